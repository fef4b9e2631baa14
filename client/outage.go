package client

import (
	"context"
	"math/rand/v2"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
)

const (
	firstDelay, maxDelay = 50 * time.Millisecond, 2 * time.Second
	// patience is how long to keep trying where no run is known to exist, or the caller wants to leave.
	patience = 30 * time.Second
)

// An outage paces the attempts to replace a stream that has broken.
type outage struct {
	notify func(error)
	since  time.Time
	delay  time.Duration
}

func (c *Client) outage() *outage { return &outage{notify: c.OnDisconnect} }

// end records that the daemon has been heard from.
func (o *outage) end() { o.delay = 0 }

func (o *outage) long() bool { return o.delay > 0 && time.Since(o.since) > patience }

// hopeless reports whether the wait that e asks for would outlast the caller's patience or deadline.
func (o *outage) hopeless(ctx context.Context, e *Error) bool {
	if e.RetryDelay == nil {
		return false
	}
	limit := time.Now().Add(patience)
	if o.delay > 0 {
		limit = o.since.Add(patience)
	}
	next := time.Now().Add(e.RetryDelay.AsDuration())
	deadline, hasDeadline := ctx.Deadline()
	return next.After(limit) || hasDeadline && next.After(deadline)
}

// retry waits if e says that the call did nothing and may be made again, and reports whether to make it.
func (o *outage) retry(ctx context.Context, e *Error) bool {
	return e.RetryDelay != nil && !o.hopeless(ctx, e) && o.pause(ctx, e)
}

// pause waits before the next attempt, and reports whether ctx still lasts.
func (o *outage) pause(ctx context.Context, cause *Error) bool {
	if cause.Reason == "STREAM_AGED" { // The daemon is well, and has served the stream for long.
		o.end()
		return ctx.Err() == nil
	}
	if o.delay == 0 {
		o.since = time.Now()
		if o.notify != nil && ctx.Err() == nil {
			o.notify(cause)
		}
	}
	o.delay = min(max(2*o.delay, firstDelay), maxDelay)
	sleep(ctx.Done(), max(o.delay/2, cause.RetryDelay.AsDuration())+rand.N(o.delay/2))
	return ctx.Err() == nil
}

// transient reports whether e is about the way to the daemon or its store, and not about the request.
func (e *Error) transient() bool {
	if e.RetryDelay != nil {
		return true
	}
	switch codes.Code(e.Code) {
	case codes.Unauthenticated:
		return e.Reason == "CREDENTIALS_EXPIRED" // They were good when the stream began. The next has fresh ones.
	case codes.Unavailable:
		return e.Reason != "MODEL_UNAVAILABLE"
	case codes.Internal:
		return strings.HasPrefix(e.Message, "stream terminated by RST_STREAM") // as by a proxy
	default:
		return false
	}
}

// A patientConn repeats a unary call that is refused for now.
type patientConn struct{ grpc.ClientConnInterface }

func (c patientConn) Invoke(ctx context.Context, method string, request, response any, options ...grpc.CallOption) error {
	var outage outage
	for {
		err := c.ClientConnInterface.Invoke(ctx, method, request, response, options...)
		if err == nil || !outage.retry(ctx, statusError(err)) {
			return err
		}
	}
}
