package server

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/grpc-ecosystem/go-grpc-middleware/v2/interceptors/logging"
	"google.golang.org/protobuf/types/known/timestamppb"

	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
	"github.com/kedid/kedid/internal/approval"
	"github.com/kedid/kedid/internal/engine"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/runs"
)

type runService struct {
	kediv1.UnimplementedRunServiceServer
	Config
}

func (s *runService) Invoke(ctx context.Context, request *kediv1.InvokeRequest) (*kediv1.InvokeResponse, error) {
	spec, err := specOf(request.Start)
	if err != nil {
		return nil, err
	}
	run := s.Runs.New(ctx, spec)
	result, err := execute(ctx, run)
	if err != nil {
		return nil, err
	}
	return &kediv1.InvokeResponse{Run: runName(run), Value: text(result.Value), Usage: usage(result.Usage)}, nil
}

// Run executes the program on the handler's goroutine, and leaves receiving and sending to others.
// Those block at the client's pleasure, and only the handler's return can unblock them.
func (s *runService) Run(stream kediv1.RunService_RunServer) error {
	opened := make(chan opening, 1)
	go s.receive(stream, opened)

	patience := time.NewTimer(s.MaxStartWait)
	defer patience.Stop()
	var first opening
	select {
	case first = <-opened:
	case <-patience.C:
		first.err = fault.Limit("max-start-wait", s.MaxStartWait, "the stream sent no start")
	}
	if first.err != nil {
		// The status says the same, so it is no loss if this cannot be sent.
		_ = stream.Send(&kediv1.Event{Sequence: 1, Time: timestamppb.Now(), Kind: &kediv1.Event_Failure{Failure: failureOf(first.err)}})
		return first.err
	}
	_, err := execute(stream.Context(), first.run)
	return err
}

// execute carries out a run, and names it in the call's line of the log.
func execute(ctx context.Context, run *runs.Run) (runs.Result, error) {
	logging.AddFields(ctx, logging.Fields{"run", runName(run)})
	return run.Execute()
}

// An opening is what came of a stream's first message.
type opening struct {
	run *runs.Run
	err error
}

// receive reads a stream to its end. It reports on the first message, and gives the rest to the run.
func (s *runService) receive(stream kediv1.RunService_RunServer, opened chan<- opening) {
	var x *exchange
	err := func() (err error) {
		// No interceptor guards this goroutine.
		defer func() {
			if p := recover(); p != nil {
				err = runs.Panicked(s.Log, p)
			}
		}()
		if x, err = s.open(stream); err != nil {
			return err
		}
		opened <- opening{run: x.run}
		return x.listen()
	}()
	switch {
	case x == nil:
		opened <- opening{err: faultOf(err)}
	case errors.Is(err, io.EOF):
		x.run.HangUp()
	default:
		x.run.Cancel(faultOf(err))
	}
}

func (s *runService) open(stream kediv1.RunService_RunServer) (*exchange, error) {
	request, err := stream.Recv()
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	start := request.GetStart()
	if start == nil {
		return nil, fault.New(invalidRequest, "the first message on Run must be a start")
	}
	spec, err := specOf(start)
	if err != nil {
		return nil, err
	}
	x := &exchange{stream: stream, subject: start.Subject, labels: start.Labels}
	spec.Send = x.send
	x.run = s.Runs.New(stream.Context(), spec)
	return x, nil
}

func specOf(start *kediv1.Start) (runs.Spec, error) {
	source, err := sourceOf(start.GetProgram())
	if err != nil {
		return runs.Spec{}, err
	}
	return runs.Spec{
		Source: source,
		Input: engine.Input{
			Query:     start.Query,
			Tests:     start.Tests,
			Arguments: optionalJSON(start.Arguments),
			Model:     start.Model,
			Approval:  definePolicy(start.Approval),
			Ceilings:  ceilings(start.Ceiling),
		},
		Timeout:         start.Timeout.AsDuration(),
		ApprovalTimeout: start.ApprovalTimeout.AsDuration(),
		Deltas:          start.TextDeltas,
	}, nil
}

func ceilings(c *kediv1.Ceiling) []approval.Ceiling {
	if c == nil {
		return nil
	}
	return []approval.Ceiling{approval.CallerCeiling{
		Mutating:  verdicts[c.Mutating],
		Sensitive: verdicts[c.Sensitive],
		Tools:     eachValue(c.Tools, func(p kediv1.Policy) approval.Verdict { return verdicts[p] }),
	}}
}

func runName(run *runs.Run) string { return "runs/" + run.ID() }
