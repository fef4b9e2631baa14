package console

import (
	"context"
	"encoding/base64"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/kedid/kedid/internal/auth"
	"github.com/kedid/kedid/internal/identity"
)

// A session is the person's own key or ID token, kept in their browser. It needs no sealing, since
// it is checked afresh on every request, and so replicas have no secret to share.
const (
	sessionCookie = "kedid-session"
	sessionAge    = 12 * time.Hour
	// A browser keeps 4 KiB in a cookie, and a token that lists many groups is longer.
	cookieBytes = 3600
	maxCookies  = 4
)

// authenticate returns the context in which to call the API for the bearer of a token.
func (c *console) authenticate(ctx context.Context, token string) (context.Context, error) {
	if c.Auth == nil {
		return identity.NewContext(ctx, identity.Anyone()), nil
	}
	who, err := c.Auth.Authenticate(ctx, token, nil)
	if err != nil {
		return ctx, refusal(err)
	}
	return metadata.AppendToOutgoingContext(identity.NewContext(ctx, who), "authorization", "Bearer "+token), nil
}

// refusal gives an error of package auth the status that the API would.
func refusal(err error) error {
	if errors.Is(err, auth.ErrUnavailable) {
		return status.Error(codes.Unavailable, err.Error())
	}
	return status.Error(codes.Unauthenticated, err.Error())
}

// session authenticates the person who has signed in.
func (c *console) session(r *http.Request) (context.Context, error) {
	return c.authenticate(r.Context(), string(c.recall(r, sessionCookie)))
}

// remember keeps a value in the browser, in as many cookies as it takes.
func (c *console) remember(w http.ResponseWriter, name string, value []byte, age time.Duration) error {
	parts := slices.Collect(slices.Chunk(base64.RawURLEncoding.AppendEncode(nil, value), cookieBytes))
	if len(parts) > maxCookies {
		return status.Errorf(codes.InvalidArgument, "the console can keep a token of %d bytes, and this has %d",
			base64.RawURLEncoding.DecodedLen(maxCookies*cookieBytes), len(value))
	}
	for i := range maxCookies {
		// Lax, so that a link in a chat message finds the person signed in.
		cookie := &http.Cookie{Name: c.cookieName(name, i), Path: "/", MaxAge: -1, HttpOnly: true, Secure: c.secure(), SameSite: http.SameSiteLaxMode}
		if i < len(parts) {
			cookie.Value, cookie.MaxAge = string(parts[i]), int(age.Seconds())
		}
		http.SetCookie(w, cookie)
	}
	return nil
}

func (c *console) forget(w http.ResponseWriter, name string) {
	_ = c.remember(w, name, nil, 0) // Nothing is never too long.
}

// recall returns nothing for cookies that remember did not write.
func (c *console) recall(r *http.Request, name string) []byte {
	var text strings.Builder
	for i := range maxCookies {
		if cookie, err := r.Cookie(c.cookieName(name, i)); err == nil {
			text.WriteString(cookie.Value)
		}
	}
	value, err := base64.RawURLEncoding.DecodeString(text.String())
	if err != nil {
		return nil
	}
	return value
}

func (c *console) cookieName(name string, part int) string {
	if c.secure() {
		name = "__Host-" + name // No sibling domain can then set it.
	}
	return name + "-" + strconv.Itoa(part)
}

func (c *console) secure() bool { return c.URL.Scheme == "https" }
