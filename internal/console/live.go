package console

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
)

// heartbeat keeps a proxy from closing a quiet stream.
const heartbeat = 20 * time.Second

// A feed sends server-sent events to one page. The end of its request's context reports any
// failure to write.
type feed struct {
	mu sync.Mutex
	w  http.ResponseWriter
}

func (f *feed) send(event string, data any) {
	text, _ := json.Marshal(data) // It is a string or a number.
	f.mu.Lock()
	defer f.mu.Unlock()
	_, _ = fmt.Fprintf(f.w, "event: %s\ndata: %s\n\n", event, text)
	_ = http.NewResponseController(f.w).Flush()
}

// live serves a feed for as long as follow lasts. The page connects again when it ends.
func (c *console) live(follow func(*http.Request, *feed) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		w.Header().Set("X-Accel-Buffering", "no") // For nginx.
		f := &feed{w: w}
		ctx, err := c.session(r)
		if err == nil {
			ctx, stop := context.WithCancel(ctx)
			var beating sync.WaitGroup
			beating.Go(func() { f.beat(ctx) })
			defer beating.Wait()
			defer stop()
			err = follow(r.WithContext(ctx), f)
		}
		// A browser does not tell a page the status of a stream.
		switch status.Code(err) {
		case codes.Unauthenticated:
			f.send("signed-out", nil)
		case codes.PermissionDenied:
			f.send("refused", nil)
		}
	})
}

func (f *feed) beat(ctx context.Context) {
	for ticks := time.Tick(heartbeat); ; {
		select {
		case <-ticks:
			f.send("heartbeat", nil)
		case <-ctx.Done():
			return
		}
	}
}

// followApprovals sends the cards of the oldest pending approvals, and each again when it closes.
// The next oldest then takes its place, so that a backlog of any size costs a page the same.
func (c *console) followApprovals(r *http.Request, f *feed) error {
	stream, err := c.approvals.Review(r.Context())
	if err != nil {
		return err
	}
	start := &kediv1.ReviewRequest{Kind: &kediv1.ReviewRequest_Start{Start: &kediv1.ReviewStart{Run: r.FormValue("run")}}}
	if err := stream.Send(start); err != nil && !errors.Is(err, io.EOF) { // Recv says why it has ended.
		return err
	}
	var pending []string // The first pageSize have been sent.
	for caughtUp := false; ; {
		response, err := stream.Recv()
		if err != nil {
			return err
		}
		switch kind := response.Kind.(type) {
		case *kediv1.ReviewResponse_CaughtUp:
			caughtUp = true
			f.send("caught-up", nil)
		case *kediv1.ReviewResponse_Pending:
			if pending = append(pending, kind.Pending.Name); len(pending) <= pageSize {
				err = f.sendCard(kind.Pending)
			}
		case *kediv1.ReviewResponse_Closed:
			at := slices.Index(pending, kind.Closed.Name)
			pending = slices.DeleteFunc(pending, func(name string) bool { return name == kind.Closed.Name })
			if err = f.sendCard(kind.Closed); err == nil && at < pageSize && len(pending) >= pageSize {
				err = c.promote(r.Context(), f, pending[pageSize-1])
			}
		}
		if err != nil {
			return err
		}
		if caughtUp {
			f.send("count", len(pending))
		}
	}
}

func (c *console) promote(ctx context.Context, f *feed, name string) error {
	approval, err := c.approvals.GetApproval(ctx, &kediv1.GetApprovalRequest{Name: name})
	if err != nil {
		return err
	}
	return f.sendCard(approval)
}

func (f *feed) sendCard(approval *kediv1.Approval) error {
	var html strings.Builder
	if err := templates().ExecuteTemplate(&html, "card", cardOf(approval, true)); err != nil {
		return err
	}
	f.send("card", html.String())
	return nil
}

// followRun says when a run has a new event, and the page then loads itself again.
func (c *console) followRun(r *http.Request, f *feed) error {
	after, _ := strconv.ParseInt(r.FormValue("after"), 10, 64) // Without one, every event is new.
	stream, err := c.runs.WatchRun(r.Context(), &kediv1.WatchRunRequest{Name: "runs/" + r.PathValue("run"), AfterSequence: after})
	if err != nil {
		return err
	}
	f.send("caught-up", nil)
	for {
		event, err := stream.Recv()
		if err != nil {
			return err
		}
		f.send("changed", event.Sequence)
	}
}
