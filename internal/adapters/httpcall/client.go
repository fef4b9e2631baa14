// Package httpcall is what the providers' HTTP APIs have in common: connections, bounds on a
// reply, and the meaning of a failure.
package httpcall

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/model"
)

// Limits bound a reply once its headers have come.
type Limits struct {
	// Idle is the longest wait for the next bytes.
	Idle time.Duration
	// MaxBytes is the most that may arrive, after decompression and with a stream's framing.
	MaxBytes int64
}

// DefaultLimits leave room for a model that reasons in silence, and for a stream of 128,000 tokens.
var DefaultLimits = Limits{Idle: 5 * time.Minute, MaxBytes: 64 << 20}

// NewClient returns a client for many requests at once to few hosts. Reading a body past the
// limits fails with a *model.Error.
func NewClient(limits Limits) *http.Client {
	base := http.DefaultTransport.(*http.Transport).Clone()
	// The default keeps two, so that every burst of requests would dial and shake hands anew.
	base.MaxIdleConns, base.MaxIdleConnsPerHost = 0, 1024
	// Over HTTP/1.1 each request that waits for a model has a connection, and so this. It is for
	// headers: most of a body passes it by.
	base.ReadBufferSize = 1 << 10
	return &http.Client{
		Transport: &transport{base, limits},
		// A key is for one endpoint, and so is a prompt.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

type transport struct {
	*http.Transport
	limits Limits
}

func (t *transport) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancel(request.Context())
	request = request.WithContext(ctx)
	// An SDK may wrap the body. Unless net/http sees that it is in memory, it sends the headers in a packet of their own.
	if request.Body != nil && request.GetBody != nil {
		if bare, err := request.GetBody(); err == nil {
			defer request.Body.Close()
			request.Body = bare
		}
	}
	response, err := t.Transport.RoundTrip(request)
	if err != nil {
		cancel()
		return nil, err
	}
	response.Body = &body{source: response.Body, limits: t.limits, abort: cancel}
	return response, nil
}

type body struct {
	source io.ReadCloser
	limits Limits
	abort  func()
	read   int64
	ended  bool
}

func (b *body) Read(p []byte) (int, error) {
	// The clock runs only in here, so a slow reader is not taken for a silent server.
	idle := time.AfterFunc(b.limits.Idle, b.abort)
	n, err := b.source.Read(p)
	if !idle.Stop() {
		return n, &model.Error{Reason: fault.ModelUnavailable, Message: fmt.Sprintf("the reply stalled for %v", b.limits.Idle)}
	}
	if b.read += int64(n); b.read > b.limits.MaxBytes {
		return 0, &model.Error{Reason: fault.ModelFailed, Message: fmt.Sprintf("the reply is over %d bytes", b.limits.MaxBytes)}
	}
	b.ended = err != nil
	return n, err
}

// Close first reads what little may follow a stream's last event, or the connection would be lost.
func (b *body) Close() error {
	defer b.abort()
	if !b.ended {
		defer time.AfterFunc(100*time.Millisecond, b.abort).Stop()
		_, _ = io.CopyN(io.Discard, b.source, 4096)
	}
	return b.source.Close()
}
