//go:build linux

package chaos

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/status"

	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
)

// A recorder writes a history. It listens on the wire, since the client drops repeats that would
// show a fault of the daemon's.
type recorder struct {
	mu      sync.Mutex
	history History
	streams atomic.Int64
}

func (r *recorder) record(f func(*History)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	f(&r.history)
}

func (r *recorder) taps() []grpc.DialOption {
	return []grpc.DialOption{grpc.WithUnaryInterceptor(r.tapCall), grpc.WithStreamInterceptor(r.tapStream)}
}

func (r *recorder) tapCall(ctx context.Context, method string, request, response any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	err := invoke(ctx, method, request, response, conn, options...)
	decision, ok := request.(*kediv1.DecideApprovalRequest)
	if !ok {
		return err
	}
	for _, detail := range append(status.Convert(err).Details(), response) {
		if approval, ok := detail.(*kediv1.Approval); ok && approval.Name != "" {
			r.record(func(h *History) {
				h.Replies = append(h.Replies, Reply{Approval: decision.Name, Decider: decision.Decider, Counted: err == nil, Winner: approval.Decider})
			})
		}
	}
	return err
}

func (r *recorder) tapStream(ctx context.Context, desc *grpc.StreamDesc, conn *grpc.ClientConn, method string, open grpc.Streamer, options ...grpc.CallOption) (grpc.ClientStream, error) {
	stream, err := open(ctx, desc, conn, method, options...)
	if err != nil {
		return nil, err
	}
	return &tap{ClientStream: stream, recorder: r, id: r.streams.Add(1)}, nil
}

// A tap records one stream. Its fields need the recorder's lock.
type tap struct {
	grpc.ClientStream
	*recorder
	id      int64
	process string
	feed    Feed
}

func (t *tap) SendMsg(m any) error {
	t.record(func(*History) {
		switch m := m.(type) {
		case *kediv1.WatchRunRequest:
			t.feed.Run, t.feed.After = m.Name, m.AfterSequence
		case *kediv1.HostRequest:
			t.process = cmp.Or(t.process, m.GetRegister().GetProcessId())
		case *kediv1.RunRequest:
			t.process = cmp.Or(t.process, m.GetStart().GetProcessId(), m.GetAttach().GetProcessId())
			if attach := m.GetAttach(); attach != nil {
				t.feed.Run, t.feed.After = attach.Run, attach.AfterSequence
			}
		}
	})
	return t.ClientStream.SendMsg(m)
}

func (t *tap) RecvMsg(m any) error {
	if err := t.ClientStream.RecvMsg(m); err != nil {
		return err
	}
	t.record(func(h *History) {
		switch m := m.(type) {
		case *kediv1.Event:
			t.event(h, m)
		case *kediv1.HostResponse:
			t.deliver(h, m.GetToolCall())
			if ack := m.GetAnswerRecorded(); ack != nil {
				h.Recorded[Attempt{ack.Id, ack.Attempt}] = time.Now()
			}
		}
	})
	return nil
}

func (t *tap) event(h *History, e *kediv1.Event) {
	if !e.ObserveOnly {
		t.deliver(h, e.GetToolCall())
	}
	if a := e.GetAnswerIgnored().GetApproval(); a != nil {
		h.Replies = append(h.Replies, Reply{Approval: a.Name, Decider: "the caller", Winner: a.Decider})
	}
	t.feed.Run = cmp.Or(t.feed.Run, e.GetStarted().GetRun())
	if e.Sequence == 0 {
		return
	}
	if t.feed.Events = append(t.feed.Events, e); len(t.feed.Events) == 1 {
		h.Feeds = append(h.Feeds, &t.feed)
	}
}

func (t *tap) deliver(h *History, call *kediv1.ToolCall) {
	if call != nil {
		h.Deliveries = append(h.Deliveries, Delivery{ToolCall: call, Process: t.process, Stream: t.id, Time: time.Now()})
	}
}
