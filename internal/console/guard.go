package console

import (
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"google.golang.org/grpc/metadata"

	"github.com/kedid/kedid/internal/server"
)

// maxBodyBytes bounds a request's body, as the API bounds a message.
const maxBodyBytes = 16 << 20

var securityHeaders = map[string]string{
	"Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; " +
		"connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
	"Cross-Origin-Opener-Policy":   "same-origin",
	"Cross-Origin-Resource-Policy": "same-origin",
	"Referrer-Policy":              "same-origin",
	"X-Content-Type-Options":       "nosniff",
	"X-Frame-Options":              "DENY",
	"Cache-Control":                "no-store",
}

// guard keeps other sites, which a person may have open in the same browser, away from next.
// A daemon with no credentials has nothing else between them and its API.
func (c *console) guard(next http.Handler) (http.Handler, error) {
	origins := http.NewCrossOriginProtection()
	// A proxy may have rewritten the Host that an Origin is otherwise compared with.
	if err := origins.AddTrustedOrigin(c.URL.String()); err != nil {
		return nil, err
	}
	next = origins.Handler(http.MaxBytesHandler(next, maxBodyBytes))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for name, value := range securityHeaders {
			w.Header().Set(name, value)
		}
		// A page cannot borrow a bearer token, so services may call the daemon by any name.
		needsToken := c.Auth != nil && strings.HasPrefix(r.URL.Path, "/api/")
		if host := (&url.URL{Host: r.Host}).Hostname(); !needsToken && !c.answersTo(host) {
			http.Error(w, fmt.Sprintf("The console does not answer to the name %+q. If that is its name, give it as --console-url.", host),
				http.StatusMisdirectedRequest)
			return
		}
		next.ServeHTTP(w, r.WithContext(metadata.AppendToOutgoingContext(r.Context(), server.PeerHeader, r.RemoteAddr)))
	}), nil
}

// answersTo refuses any name that a stranger's DNS could point at the console, which would make
// the stranger's pages and the console one origin. An address cannot be pointed anywhere.
func (c *console) answersTo(host string) bool {
	_, err := netip.ParseAddr(host)
	return err == nil || strings.EqualFold(host, "localhost") || strings.EqualFold(host, c.URL.Hostname())
}
