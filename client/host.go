package client

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"iter"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
)

// A Toolset is tools that one service offers to every durable run. A program uses one of them by
// setting [Tool.Toolset].
type Toolset struct {
	Name  string
	Tools []*Tool
	// Types are those that the tools' Returns name.
	Types []*Type
	// Capacity is the most calls that this host is given at once. Zero is 16.
	Capacity int
	// Ready is called once, when the toolset is registered and programs can use it.
	Ready func()
}

// Host serves a toolset's calls until ctx ends. It then takes no more, finishes those that it has,
// and returns nil. It waits for a daemon that is away, and its calls run on meanwhile.
func (c *Client) Host(ctx context.Context, toolset *Toolset) error {
	defined, err := define(&Program{Types: toolset.Types, Defaults: Options{Tools: toolset.Tools}})
	if err != nil {
		return err
	}
	h := &host{
		definition: defined,
		register: &kediv1.Register{
			Toolset:   qualify("toolsets/", toolset.Name),
			Tools:     defined.program.Tools,
			Types:     defined.program.Types,
			Capacity:  int32(toolset.Capacity),
			ProcessId: rand.Text(),
		},
		ready:    toolset.Ready,
		calls:    map[requestKey]*hostedCall{},
		finished: make(chan struct{}, 1),
	}
	work, abandon := context.WithCancel(context.WithoutCancel(ctx))
	defer awaitCallbacks(&h.serving)
	defer abandon()

	for outage := c.outage(); ctx.Err() == nil || h.busy(); {
		err := h.stream(work, ctx.Done(), c.tools, outage)
		if errors.Is(err, io.EOF) {
			err = status.Error(codes.Unavailable, "the daemon ended the stream")
		}
		switch e := statusError(err); {
		case ctx.Err() != nil && !h.busy():
		case !e.transient(), ctx.Err() != nil && outage.long():
			return e
		case ctx.Err() != nil:
			outage.pause(work, e)
		default:
			outage.pause(ctx, e)
		}
	}
	return nil
}

// A host is one process ID, and all that has been run under it.
type host struct {
	*definition
	register *kediv1.Register
	ready    func()
	serving  sync.WaitGroup
	finished chan struct{}

	mu     sync.Mutex
	calls  map[requestKey]*hostedCall // until the daemon has the result, or wants none
	closed recent
}

type hostedCall struct {
	withdraw context.CancelFunc
	result   *kediv1.ToolResult
	sentOn   kediv1.ToolService_HostClient
}

// stream serves one stream, and returns what ended it. Calls run under ctx.
func (h *host) stream(ctx context.Context, drain <-chan struct{}, service kediv1.ToolServiceClient, outage *outage) error {
	streamCtx, hangUp := context.WithCancel(ctx)
	var plumbing sync.WaitGroup
	defer plumbing.Wait()
	defer hangUp()
	plumbing.Go(func() { // A daemon that does not answer must not keep a host that has nothing left to do.
		select {
		case <-drain:
		case <-streamCtx.Done():
		}
		for streamCtx.Err() == nil {
			if sleep(streamCtx.Done(), confirmation); !h.busy() {
				hangUp()
			}
		}
	})
	stream, err := service.Host(streamCtx, callOptions...)
	if err != nil {
		return err
	}
	plumbing.Go(func() { h.send(streamCtx, drain, stream) })

	for {
		message, err := stream.Recv()
		if err != nil {
			return err
		}
		outage.end()
		switch kind := message.Kind.(type) {
		case *kediv1.HostResponse_Registered:
			if h.ready != nil {
				h.ready()
				h.ready = nil
			}
		case *kediv1.HostResponse_ToolCall:
			h.serve(ctx, kind.ToolCall)
		case *kediv1.HostResponse_Withdrawn:
			h.close(requestKey{kind.Withdrawn.Id, kind.Withdrawn.Attempt})
		case *kediv1.HostResponse_AnswerRecorded:
			h.close(requestKey{kind.AnswerRecorded.Id, kind.AnswerRecorded.Attempt})
		case *kediv1.HostResponse_AnswerIgnored:
			h.close(requestKey{kind.AnswerIgnored.Id, kind.AnswerIgnored.Attempt})
		}
	}
}

// send stops at an error, which ends the stream and so is reported by Recv.
func (h *host) send(ctx context.Context, drain <-chan struct{}, stream kediv1.ToolService_HostClient) {
	if stream.Send(&kediv1.HostRequest{Kind: &kediv1.HostRequest_Register{Register: h.register}}) != nil {
		return
	}
	for {
		for _, result := range h.unsent(stream) {
			if stream.Send(&kediv1.HostRequest{Kind: &kediv1.HostRequest_ToolResult{ToolResult: result}}) != nil {
				return
			}
		}
		select {
		case <-h.finished:
		case <-drain:
			drain = nil
			if stream.Send(&kediv1.HostRequest{Kind: &kediv1.HostRequest_Drain{Drain: &kediv1.Drain{}}}) != nil {
				return
			}
		case <-ctx.Done():
			return
		}
	}
}

// unsent returns the results that stream has not carried, and notes that it will.
func (h *host) unsent(stream kediv1.ToolService_HostClient) []*kediv1.ToolResult {
	h.mu.Lock()
	defer h.mu.Unlock()
	var results []*kediv1.ToolResult
	for _, c := range h.calls {
		if c.result != nil && c.sentOn != stream {
			c.sentOn, results = stream, append(results, c.result)
		}
	}
	return results
}

func (h *host) serve(ctx context.Context, call *kediv1.ToolCall) {
	key := requestKey{call.Id, call.Attempt}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.calls[key] != nil || h.closed.has(key) {
		return
	}
	ctx, withdraw := context.WithCancel(ctx)
	c := &hostedCall{withdraw: withdraw}
	h.calls[key] = c

	h.serving.Go(func() {
		if call.Timeout != nil { // The daemon's word that the call has timed out may be lost.
			defer time.AfterFunc(call.Timeout.AsDuration()+grace, func() { h.close(key) }).Stop()
		}
		result, _ := h.attempt(ctx, call)
		h.mu.Lock()
		defer h.mu.Unlock()
		c.result = result
		signal(h.finished)
	})
}

func (h *host) close(key requestKey) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if c, ok := h.calls[key]; ok {
		c.withdraw()
		delete(h.calls, key)
	}
	h.closed.add(key)
}

func (h *host) busy() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return len(h.calls) > 0
}

// recent holds at least the last remembered keys, and at most twice as many. The daemon does not
// send a closed call again, so only one that was on its way at the time needs recognising.
type recent struct{ young, old map[requestKey]bool }

// remembered is more than the greatest capacity.
const remembered = 1 << 14

func (r *recent) has(key requestKey) bool { return r.young[key] || r.old[key] }

func (r *recent) add(key requestKey) {
	if r.young == nil || len(r.young) == remembered {
		r.young, r.old = map[requestKey]bool{}, r.young
	}
	r.young[key] = true
}

// ListToolsets yields the toolsets that have been registered, with their hosts.
func (c *Client) ListToolsets(ctx context.Context) iter.Seq2[*kediv1.Toolset, error] {
	return pages(func(token string) ([]*kediv1.Toolset, string, error) {
		page, err := call(ctx, c.tools.ListToolsets, &kediv1.ListToolsetsRequest{PageToken: token})
		return page.GetToolsets(), page.GetNextPageToken(), err
	})
}
