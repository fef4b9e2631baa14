package server

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/kedid/kedid/internal/engine/fault"
)

// untilAged returns the context of a stream that its client can resume, on any replica.
//
// At MaxConnectionAge gRPC sends a client's new calls to a new connection. The old one stays for as
// long as it has streams, since to close it would end ephemeral runs. So these streams end themselves.
func (s *service) untilAged(parent context.Context) (context.Context, context.CancelCauseFunc) {
	ctx, cancel := context.WithCancelCause(parent)
	if s.MaxConnectionAge == 0 {
		return ctx, cancel
	}
	// gRPC gives a connection up to a tenth more, and the stream must not come back on the same one.
	// The rest keeps streams that began together from ending together.
	tenth := s.MaxConnectionAge / 10
	aged := time.AfterFunc(s.MaxConnectionAge+tenth+rand.N(tenth+1), func() {
		cancel(fault.New(streamAged, "the stream is older than --max-connection-age; connect again, and resume"))
	})
	return ctx, func(cause error) { aged.Stop(); cancel(cause) }
}
