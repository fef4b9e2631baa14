package client

import (
	"context"
	"math/rand/v2"
	"strings"
	"time"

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

// pause waits before the next attempt, and reports whether ctx still lasts.
func (o *outage) pause(ctx context.Context, cause error) bool {
	if o.delay == 0 {
		o.since = time.Now()
		if o.notify != nil && ctx.Err() == nil {
			o.notify(cause)
		}
	}
	o.delay = min(max(2*o.delay, firstDelay), maxDelay)
	select {
	case <-time.After(o.delay/2 + rand.N(o.delay/2)):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// transient reports whether e is about the way to the daemon or its store, and not about the request.
func (e *Error) transient() bool {
	switch codes.Code(e.Code) {
	case codes.Unavailable:
		return e.Reason != "MODEL_UNAVAILABLE"
	case codes.Internal:
		return strings.HasPrefix(e.Message, "stream terminated by RST_STREAM") // as by a proxy
	default:
		return false
	}
}
