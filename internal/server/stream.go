package server

import (
	"context"
	"errors"
	"io"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/runs"
	"github.com/kedid/kedid/internal/stack"
	"github.com/kedid/kedid/internal/store"
)

// Receiving blocks at the client's pleasure, and only a handler's return can unblock it. So no
// handler receives on its own goroutine.

// retryDelay is the wait for a store that is away.
const retryDelay = 250 * time.Millisecond

// first returns a stream's first message, or nil if the client half-closes without one.
func first[M any](ctx context.Context, s *service, recv func() (*M, error)) (*M, error) {
	var message *M
	received := make(chan error, 1)
	go func() {
		stack.Large()
		received <- s.guard(func() (err error) {
			message, err = receive(recv)
			return err
		})
	}()
	patience := time.NewTimer(s.MaxStartWait)
	defer patience.Stop()
	select {
	case err := <-received:
		if errors.Is(err, io.EOF) {
			return nil, nil
		}
		return message, err
	case <-patience.C:
		return nil, fault.Limit("max-start-wait", s.MaxStartWait, "the stream sent no first message")
	case <-s.serving.Done():
		return nil, context.Cause(s.serving)
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// listen hands a stream's further messages to handle, one at a time on a goroutine of its own. It
// then calls end with the error of either, or with io.EOF if the client has half-closed.
func listen[M any](s *service, recv func() (*M, error), handle func(*M) error, end func(error)) {
	go func() {
		stack.Small()
		end(s.guard(func() error {
			for {
				message, err := receive(recv)
				if err == nil {
					err = handle(message)
				}
				if err != nil {
					return err
				}
			}
		}))
	}()
}

// receive blames the client for a message that cannot be decoded, which gRPC calls an internal error.
func receive[M any](recv func() (*M, error)) (*M, error) {
	message, err := recv()
	if status.Code(err) == codes.Internal {
		return nil, faultOf(err)
	}
	return message, err
}

// guard does for a goroutine what the interceptors do for a handler: it makes a panic an error.
func (s *service) guard(f func() error) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = runs.Panicked(s.Log, p)
		}
	}()
	return f()
}

// untilStop returns the context of a stream that has no end of its own. It ends when the daemon
// begins to stop or the stream has aged, so that the client reconnects elsewhere.
func (s *service) untilStop(parent context.Context) (context.Context, context.CancelCauseFunc) {
	ctx, cancel := s.untilAged(parent)
	stop := context.AfterFunc(s.serving, func() { cancel(context.Cause(s.serving)) })
	return ctx, func(cause error) { stop(); cancel(cause) }
}

// because returns why ctx has ended if that is what err comes of, and otherwise err.
func because(ctx context.Context, err error) error {
	if _, ended := errors.AsType[runs.Failure](err); err != nil && !ended && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// insist stores an answer, trying for as long as the store is away and its stream lasts.
func insist[T any](ctx context.Context, try func() (T, error)) (T, error) {
	for {
		value, err := try()
		if !errors.Is(err, store.ErrUnavailable) || errors.Is(err, store.ErrClosed) {
			return value, err
		}
		select {
		case <-time.After(retryDelay):
		case <-ctx.Done():
			return value, context.Cause(ctx)
		}
	}
}
