package console

import (
	"bytes"
	"cmp"
	"html/template"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"go.uber.org/zap"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/kedid/kedid/internal/identity"
)

// A page is what a handler wants shown.
type page struct {
	Template string
	Title    string
	// Section is the path of the tab that the page is under.
	Section string
	Data    any
	// Problem is shown above the content, and decides the response's status.
	Problem error
	// Redirect, if it is set, is where to go instead.
	Redirect string
}

// A pageFunc calls the API in its request's context. Its error takes the place of the page.
type pageFunc func(*http.Request) (page, error)

// The command line links this package too, and should not pay for parsing.
var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(templateFuncs).ParseFS(files, "templates/*.html"))
})

// signedIn serves a page to those who have signed in, and asks others to.
func (c *console) signedIn(build pageFunc) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var p page
		ctx, err := c.session(r)
		if r = r.WithContext(ctx); err == nil {
			p, err = build(r)
		}
		switch {
		case status.Code(err) == codes.Unauthenticated && r.Method == http.MethodGet:
			http.Redirect(w, r, "/sign-in?next="+url.QueryEscape(r.URL.RequestURI()), http.StatusSeeOther)
		case err != nil:
			c.render(w, r, page{Template: "error", Title: troubleOf(err).title, Section: p.Section, Data: err, Problem: err})
		case p.Redirect != "":
			http.Redirect(w, r, p.Redirect, http.StatusSeeOther)
		default:
			c.render(w, r, p)
		}
	})
}

func (c *console) render(w http.ResponseWriter, r *http.Request, p page) {
	var content, whole bytes.Buffer
	err := templates().ExecuteTemplate(&content, p.Template, p)
	if err == nil {
		err = templates().ExecuteTemplate(&whole, "layout", struct {
			page
			Content template.HTML
			Who     identity.Identity
			Now     int64
		}{p, template.HTML(content.String()), identity.FromContext(r.Context()), time.Now().UnixMilli()})
	}
	if err != nil {
		c.Log.Error("cannot render a page of the console", zap.String("template", p.Template), zap.Error(err))
		http.Error(w, "The console has a bug, which the daemon's log describes.", http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(troubleOf(p.Problem).status)
	_, _ = whole.WriteTo(w) // The browser has gone.
}

func notFound(*http.Request) (page, error) {
	return page{}, status.Error(codes.NotFound, "the console has no such page")
}

// A trouble is how a page presents a status of the API.
type trouble struct {
	status int
	title  string
}

var troubles = map[codes.Code]trouble{
	codes.OK:                 {http.StatusOK, ""},
	codes.InvalidArgument:    {http.StatusBadRequest, "That request is not valid"},
	codes.Unauthenticated:    {http.StatusUnauthorized, "You are signed out"},
	codes.PermissionDenied:   {http.StatusForbidden, "Not permitted"},
	codes.NotFound:           {http.StatusNotFound, "Not found"},
	codes.FailedPrecondition: {http.StatusConflict, "That is no longer possible"},
	codes.ResourceExhausted:  {http.StatusTooManyRequests, "A limit has been reached"},
	codes.Unavailable:        {http.StatusServiceUnavailable, "Not available just now"},
}

func troubleOf(err error) trouble {
	return cmp.Or(troubles[status.Code(err)], trouble{http.StatusInternalServerError, "Something went wrong"})
}

// sentence words an error for a person.
func sentence(err error) string {
	return capital(strings.TrimSuffix(status.Convert(err).Message(), ".")) + "."
}
