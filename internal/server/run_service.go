package server

import (
	"context"

	"github.com/grpc-ecosystem/go-grpc-middleware/v2/interceptors/logging"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/timestamppb"

	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/identity"
	"github.com/kedid/kedid/internal/runs"
	"github.com/kedid/kedid/internal/store"
)

type runService struct {
	kediv1.UnimplementedRunServiceServer
	*service
	turnstile *turnstile
}

func (s *runService) Run(stream kediv1.RunService_RunServer) (err error) {
	defer s.turnstile.note(stream.Context(), &err)
	request, err := first(stream.Context(), s.service, stream.Recv)
	var serve func() error
	switch start := request.GetStart(); {
	case err != nil:
	case request.GetAttach() != nil:
		return s.attach(stream, request.GetAttach())
	case start == nil:
		err = fault.New(invalidRequest, "the first message on Run must be a start or an attach")
	case start.Ephemeral || s.Store == nil:
		serve, err = s.startEphemeral(stream, start)
	default:
		serve, err = s.startDurable(stream, start)
	}
	if err != nil {
		// The status says the same, so it is no loss if this cannot be sent.
		_ = stream.Send(&kediv1.Event{Sequence: 1, Time: timestamppb.Now(), Kind: &kediv1.Event_Failure{Failure: failureOf(err)}})
		return err
	}
	return serve()
}

func (s *runService) Invoke(ctx context.Context, request *kediv1.InvokeRequest) (_ *kediv1.InvokeResponse, err error) {
	defer s.turnstile.note(ctx, &err)
	invoke := s.invokeDurable
	if request.Start.RequestId == "" || s.Store == nil {
		invoke = s.invokeEphemeral
	}
	id, result, err := invoke(ctx, request.Start)
	if err != nil {
		return nil, err
	}
	return &kediv1.InvokeResponse{Run: runNames.name(id), Value: text(result.Value), Usage: usage(result.Usage)}, nil
}

func (s *runService) StartRun(ctx context.Context, request *kediv1.StartRunRequest) (_ *kediv1.Run, err error) {
	defer s.turnstile.note(ctx, &err)
	durable, earlier, err := s.durableRequest(ctx, request.Start)
	if err != nil {
		return nil, err
	}
	var run store.Run
	if earlier != "" {
		run, err = s.tenant(ctx).Run(ctx, earlier)
	} else {
		run, err = s.Runs.Start(ctx, durable)
	}
	if err != nil {
		return nil, err
	}
	logRun(ctx, run.ID)
	return runMessage(run)
}

func (s *runService) GetRun(ctx context.Context, request *kediv1.GetRunRequest) (*kediv1.Run, error) {
	run, err := s.tenant(ctx).Run(ctx, runNames.id(request.Name))
	if err != nil {
		return nil, about(request.Name, err)
	}
	m, err := runMessage(run)
	if err != nil || run.State.Finished() {
		return m, err
	}
	waits, err := s.tenant(ctx).Waits(ctx, run.ID)
	if err != nil {
		return nil, err
	}
	m.Waits, err = eachOrError(waits[:min(len(waits), maxWaits)], waitMessage)
	return m, err
}

func (s *runService) ListRuns(ctx context.Context, request *kediv1.ListRunsRequest) (*kediv1.ListRunsResponse, error) {
	filter := store.RunFilter{
		States:  each(request.States, func(state kediv1.Run_State) store.State { return runStates[state] }),
		Subject: request.Subject,
		Labels:  request.Labels,
	}
	return paged(request, func(page store.Page) (*kediv1.ListRunsResponse, error) {
		found, next, err := s.tenant(ctx).Runs(ctx, filter, page)
		if err != nil {
			return nil, err
		}
		messages, err := eachOrError(found, runMessage)
		return &kediv1.ListRunsResponse{Runs: messages, NextPageToken: next}, err
	})
}

func (s *runService) WatchRun(request *kediv1.WatchRunRequest, stream kediv1.RunService_WatchRunServer) error {
	ctx, cancel := s.untilAged(stream.Context())
	defer cancel(nil)
	reader, o, err := s.read(ctx, request.Name, runs.Reading{After: request.AfterSequence, Deltas: request.TextDeltas})
	if err != nil {
		return because(ctx, err)
	}
	defer reader.Close()
	_, err = reader.Follow(ctx, o.sender(stream.Send))
	return about(request.Name, because(ctx, err))
}

func (s *runService) CancelRun(ctx context.Context, request *kediv1.CancelRunRequest) (*kediv1.Run, error) {
	id := runNames.id(request.Name)
	logRun(ctx, id)
	if err := s.checkOwn(ctx, id, "cancel it"); err != nil {
		return nil, about(request.Name, err)
	}
	run, err := s.Runs.Cancel(ctx, identity.FromContext(ctx), id, request.Reason)
	if err != nil {
		return nil, about(request.Name, err)
	}
	return runMessage(run)
}

func (s *runService) RetryRun(ctx context.Context, request *kediv1.RetryRunRequest) (*kediv1.Run, error) {
	id := runNames.id(request.Name)
	logRun(ctx, id)
	if err := s.checkOwn(ctx, id, "retry it"); err != nil {
		return nil, about(request.Name, err)
	}
	run, err := s.Runs.Retry(ctx, identity.FromContext(ctx), id)
	if err != nil {
		return nil, unless("only a stalled run can be retried", about(request.Name, err))
	}
	return runMessage(run)
}

func (s *runService) DeleteRun(ctx context.Context, request *kediv1.DeleteRunRequest) (*emptypb.Empty, error) {
	id := runNames.id(request.Name)
	logRun(ctx, id)
	err := s.tenant(ctx).DeleteRun(ctx, id)
	return new(emptypb.Empty), unless("only a run that has ended can be deleted", about(request.Name, err))
}

func (s *runService) GetConversation(ctx context.Context, request *kediv1.GetConversationRequest) (*kediv1.Conversation, error) {
	conversation, err := s.tenant(ctx).Conversation(ctx, conversationNames.id(request.Name))
	if err != nil {
		return nil, about(request.Name, err)
	}
	return conversationMessage(conversation)
}

func (s *runService) DeleteConversation(ctx context.Context, request *kediv1.DeleteConversationRequest) (*emptypb.Empty, error) {
	logging.AddFields(ctx, logging.Fields{"conversation", request.Name})
	return new(emptypb.Empty), about(request.Name, s.tenant(ctx).DeleteConversation(ctx, conversationNames.id(request.Name)))
}

// logRun names a run in the call's line of the log.
func logRun(ctx context.Context, id string) {
	logging.AddFields(ctx, logging.Fields{"run", runNames.name(id)})
}
