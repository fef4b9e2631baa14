// Package console serves the web pages on which people decide approvals and look at runs, and a
// JSON route to the API's unary calls.
//
// It is a client of the API and keeps nothing. Every call carries the person's own bearer token,
// so the API's checks are the only ones, and any replica can serve any request.
package console

import (
	"embed"
	"net/http"
	"net/url"

	"go.uber.org/zap"
	"google.golang.org/grpc"

	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
	"github.com/kedid/kedid/internal/auth"
)

// pageSize is how many rows a list shows at once.
const pageSize = 50

//go:embed static templates
var files embed.FS

// Config is what the console needs.
type Config struct {
	// API is a connection to the daemon that adds no credentials of its own.
	API grpc.ClientConnInterface
	// Auth is nil if the daemon checks no credentials.
	Auth *auth.Authenticator
	// URL is where people reach the console. It has no path.
	URL *url.URL
	Log *zap.Logger
}

type console struct {
	Config
	approvals kediv1.ApprovalServiceClient
	programs  kediv1.ProgramServiceClient
	runs      kediv1.RunServiceClient
	tools     kediv1.ToolServiceClient
}

// New returns the handler of all that the console serves.
func New(config Config) (http.Handler, error) {
	c := &console{
		Config:    config,
		approvals: kediv1.NewApprovalServiceClient(config.API),
		programs:  kediv1.NewProgramServiceClient(config.API),
		runs:      kediv1.NewRunServiceClient(config.API),
		tools:     kediv1.NewToolServiceClient(config.API),
	}
	const approval = "/runs/{run}/approvals/{approval}"
	mux := http.NewServeMux()
	for pattern, page := range map[string]pageFunc{
		"GET /{$}":                   c.inbox,
		"GET " + approval:            c.approval,
		"POST " + approval:           c.decide,
		"GET " + approval + "/edit":  c.edit,
		"POST " + approval + "/edit": c.previewEdit,
		"GET /runs":                  c.listRuns,
		"GET /runs/{run}":            c.run,
		"GET /programs":              c.listPrograms,
		"GET /programs/{program}":    c.program,
		"GET /toolsets":              c.listToolsets,
		"/":                          notFound,
	} {
		mux.Handle(pattern, c.signedIn(page))
	}
	mux.Handle("GET /live/approvals", c.live(c.followApprovals))
	mux.Handle("GET /live/runs/{run}", c.live(c.followRun))
	if c.Auth != nil {
		mux.HandleFunc("GET /sign-in", c.offerSignIn)
		mux.HandleFunc("POST /sign-in", c.signInWithKey)
		mux.HandleFunc("GET /sign-in/oidc", c.beginLogin)
		mux.HandleFunc("GET "+callbackPath, c.finishLogin)
		mux.HandleFunc("POST /sign-out", c.signOut)
	}
	mux.Handle("GET /static/{file}", http.FileServerFS(files))
	mux.Handle("/api/", http.StripPrefix("/api", c.jsonRoute()))
	return c.guard(mux)
}

// pathOf returns the page of a resource, whose path is its name.
func pathOf(name string) string {
	return (&url.URL{Path: "/" + name}).EscapedPath()
}

// A pager holds the links below a list. Each is empty where there is no such page.
type pager struct{ First, Next string }

func pagerOf(r *http.Request, next string) (p pager) {
	query := r.URL.Query()
	if query.Has("page") {
		query.Del("page")
		p.First = withQuery(r, query)
	}
	if next != "" {
		query.Set("page", next)
		p.Next = withQuery(r, query)
	}
	return p
}

func withQuery(r *http.Request, query url.Values) string {
	return (&url.URL{Path: r.URL.Path, RawQuery: query.Encode()}).String()
}
