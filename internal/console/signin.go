package console

import (
	"encoding/json"
	"net/http"
	"net/url"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/kedid/kedid/internal/auth"
)

const (
	callbackPath = "/sign-in/callback"
	loginCookie  = "kedid-login"
	loginAge     = 10 * time.Minute
)

// A login is a code flow under way, which the browser keeps while it visits the issuer.
type login struct {
	auth.Login
	Next string
}

func (c *console) offerSignIn(w http.ResponseWriter, r *http.Request) {
	c.signInPage(w, r, r.FormValue("next"), nil)
}

func (c *console) signInPage(w http.ResponseWriter, r *http.Request, next string, problem error) {
	c.render(w, r, page{Template: "sign-in", Title: "Sign in", Problem: problem, Data: struct {
		Issuers []string
		// Origin is where a login must begin, since its cookie has to come back from the issuer.
		Origin, Next string
	}{c.Auth.Logins(), c.URL.String(), ownPath(next)}})
}

func (c *console) signInWithKey(w http.ResponseWriter, r *http.Request) {
	c.signIn(w, r, strings.TrimSpace(r.PostFormValue("key")), r.PostFormValue("next"))
}

func (c *console) beginLogin(w http.ResponseWriter, r *http.Request) {
	l := login{auth.NewLogin(r.FormValue("issuer"), c.URL.String()+callbackPath), ownPath(r.FormValue("next"))}
	address, err := c.Auth.LoginURL(r.Context(), l.Login)
	if err != nil {
		c.signInPage(w, r, l.Next, refusal(err))
		return
	}
	kept, err := json.Marshal(l)
	if err == nil {
		err = c.remember(w, loginCookie, kept, loginAge)
	}
	if err != nil {
		c.signInPage(w, r, l.Next, err)
		return
	}
	http.Redirect(w, r, address, http.StatusSeeOther)
}

func (c *console) finishLogin(w http.ResponseWriter, r *http.Request) {
	var l login
	if json.Unmarshal(c.recall(r, loginCookie), &l) != nil {
		c.signInPage(w, r, "", status.Error(codes.Unauthenticated, "this sign-in took too long, or began in another browser"))
		return
	}
	c.forget(w, loginCookie)
	token, err := c.Auth.Redeem(r.Context(), l.Login, r.URL.Query())
	if err != nil {
		c.signInPage(w, r, l.Next, refusal(err))
		return
	}
	c.signIn(w, r, token, l.Next)
}

func (c *console) signIn(w http.ResponseWriter, r *http.Request, token, next string) {
	_, err := c.authenticate(r.Context(), token)
	if err == nil {
		err = c.remember(w, sessionCookie, []byte(token), sessionAge)
	}
	if err != nil {
		c.signInPage(w, r, next, err)
		return
	}
	http.Redirect(w, r, ownPath(next), http.StatusSeeOther)
}

func (c *console) signOut(w http.ResponseWriter, r *http.Request) {
	c.forget(w, sessionCookie)
	http.Redirect(w, r, "/sign-in", http.StatusSeeOther)
}

// ownPath returns a place on this site, whatever a link has asked for.
func ownPath(next string) string {
	asked, err := url.ParseRequestURI(next)
	if err != nil {
		return "/"
	}
	// To a browser, "//host" and "/\host" are other sites. String escapes the backslash.
	return (&url.URL{Path: "/" + strings.TrimLeft(asked.Path, "/"), RawQuery: asked.RawQuery}).String()
}
