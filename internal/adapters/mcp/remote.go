package mcp

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/kedid/kedid/internal/engine/effect"
)

// wire reuses no connection. A call sent on one that the server was just closing would have an
// unknown outcome, and net/http sends a request again only on a connection that it has reused.
var wire = func() *http.Transport {
	t := http.DefaultTransport.(*http.Transport).Clone()
	t.DisableKeepAlives = true
	return t
}()

// A remote is a server at a URL.
type remote struct {
	server  effect.Server
	origin  *url.URL
	version atomic.Pointer[string]
	// broken ends every request, the SDK's farewell included.
	broken   context.Context //nolint:containedctx // RoundTrip has only the request's.
	breakOff context.CancelFunc
}

func newRemote(ctx context.Context, server effect.Server) *remote {
	r := &remote{server: server}
	r.broken, r.breakOff = context.WithCancel(context.Background())
	context.AfterFunc(ctx, func() { time.AfterFunc(grace, r.breakOff) })
	return r
}

func (r *remote) Connect(ctx context.Context) (_ sdk.Connection, err error) {
	if r.origin, err = parseURL(r.server.URL); err != nil {
		return nil, err
	}
	client := &http.Client{Transport: r}
	if r.server.Transport == "sse" {
		return (&sdk.SSEClientTransport{Endpoint: r.server.URL, HTTPClient: client}).Connect(ctx)
	}
	// The SDK's retries only ask for the rest of an answer's stream. They never repeat the call.
	return (&sdk.StreamableClientTransport{Endpoint: r.server.URL, HTTPClient: client, DisableStandaloneSSE: true, MaxRetries: 2}).Connect(ctx)
}

// RoundTrip keeps requests to the server's own origin, wherever a redirect or an SSE endpoint points.
func (r *remote) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.URL.Scheme != r.origin.Scheme || !strings.EqualFold(request.URL.Host, r.origin.Host) {
		return nil, errors.New("the server points to another host")
	}
	ctx, cancel := context.WithCancel(request.Context())
	forget := context.AfterFunc(r.broken, cancel)
	done := func() { forget(); cancel() }

	request = request.Clone(ctx)
	for name, value := range r.server.Headers {
		request.Header.Set(name, value)
	}
	// The SDK tells the version only to a transport of its own, which the tap hides.
	if version := r.version.Load(); version != nil {
		request.Header.Set("Mcp-Protocol-Version", *version)
	}
	response, err := wire.RoundTrip(request)
	if err != nil {
		done()
		return nil, err
	}
	// The SDK bounds each event of a stream, and nothing else.
	if response.StatusCode != http.StatusOK || !strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream") {
		response.Body = http.MaxBytesReader(nil, response.Body, sdk.DefaultMaxEventSize)
	}
	response.Body = body{response.Body, done}
	return response, nil
}

type body struct {
	io.ReadCloser
	done func()
}

func (b body) Close() error {
	defer b.done()
	return b.ReadCloser.Close()
}

func (r *remote) negotiated(version string) { r.version.Store(&version) }

func (r *remote) wait() { r.breakOff() }

func (*remote) epitaph() string { return "" }
