package console

import (
	"context"
	"net/http"
	"strconv"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
)

// A run's page reads this many events, or events of this many bytes, and links to the rest.
const (
	maxEvents     = 1000
	maxEventBytes = 4 << 20
)

// runStates are the choices of the filter.
var runStates = []kediv1.Run_State{
	kediv1.Run_STATE_QUEUED, kediv1.Run_STATE_RUNNING, kediv1.Run_STATE_PARKED, kediv1.Run_STATE_STALLED,
	kediv1.Run_STATE_SUCCEEDED, kediv1.Run_STATE_FAILED, kediv1.Run_STATE_CANCELLED,
}

type runFilter struct{ State, Subject, Label string }

func (f runFilter) request(pageToken string) (*kediv1.ListRunsRequest, error) {
	request := &kediv1.ListRunsRequest{PageSize: pageSize, PageToken: pageToken, Subject: f.Subject}
	if f.State != "" {
		state, ok := kediv1.Run_State_value["STATE_"+strings.ToUpper(f.State)]
		if !ok {
			return nil, status.Errorf(codes.InvalidArgument, "no run is in the state %q", f.State)
		}
		request.States = []kediv1.Run_State{kediv1.Run_State(state)}
	}
	if f.Label != "" {
		key, value, ok := strings.Cut(f.Label, "=")
		if !ok {
			return nil, status.Error(codes.InvalidArgument, "write a label as key=value")
		}
		request.Labels = map[string]string{key: value}
	}
	return request, nil
}

func (c *console) listRuns(r *http.Request) (page, error) {
	filter := runFilter{r.FormValue("state"), r.FormValue("subject"), r.FormValue("label")}
	var found *kediv1.ListRunsResponse
	request, err := filter.request(r.FormValue("page"))
	if err == nil {
		found, err = c.runs.ListRuns(r.Context(), request)
	}
	p := page{Template: "runs", Title: "Runs", Section: "/runs", Data: struct {
		list[*kediv1.Run]
		Filter   runFilter
		Filtered bool
		States   []kediv1.Run_State
	}{list[*kediv1.Run]{found.GetRuns(), pagerOf(r, found.GetNextPageToken())}, filter, filter != runFilter{}, runStates}}
	if status.Code(err) == codes.InvalidArgument { // The filter stays, to be corrected.
		p.Problem, err = err, nil
	}
	return p, err
}

func (c *console) run(r *http.Request) (page, error) {
	p := page{Template: "run", Title: "Run " + short(r.PathValue("run")), Section: "/runs"}
	run, err := c.runs.GetRun(r.Context(), &kediv1.GetRunRequest{Name: "runs/" + r.PathValue("run")})
	if err != nil {
		return p, err
	}
	after, _ := strconv.ParseInt(r.FormValue("page"), 10, 64) // Without one, the page is the first.
	events, err := c.events(r.Context(), run, after)
	if err != nil {
		return p, err
	}
	approvals, err := c.approvals.ListApprovals(r.Context(), &kediv1.ListApprovalsRequest{Run: run.Name, ShowClosed: true, PageSize: maxEvents})
	// Someone who may not review still sees that the run has asked.
	if err != nil && status.Code(err) != codes.PermissionDenied {
		return p, err
	}
	var next string
	if read := after + int64(len(events)); len(events) > 0 && read < run.LastSequence {
		next = strconv.FormatInt(read, 10)
	}
	p.Data = struct {
		*kediv1.Run
		Steps []*step
		Pager pager
	}{run, timelineOf(run, events, approvals.GetApprovals(), time.Now()), pagerOf(r, next)}
	return p, nil
}

// events returns those after a sequence that the run had when it was read.
func (c *console) events(ctx context.Context, run *kediv1.Run, after int64) (events []*kediv1.Event, _ error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := c.runs.WatchRun(ctx, &kediv1.WatchRunRequest{Name: run.Name, AfterSequence: after})
	if err != nil {
		return nil, err
	}
	for size := 0; after < run.LastSequence && len(events) < maxEvents && size < maxEventBytes; {
		event, err := stream.Recv()
		if err != nil {
			return nil, err
		}
		events, after, size = append(events, event), event.Sequence, size+proto.Size(event)
	}
	return events, nil
}
