package server

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/grpc-ecosystem/go-grpc-middleware/v2/interceptors/logging"

	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
	"github.com/kedid/kedid/internal/engine/effect"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/identity"
	"github.com/kedid/kedid/internal/runs"
	"github.com/kedid/kedid/internal/store"
	"github.com/kedid/kedid/internal/toolsets"
)

type toolService struct {
	kediv1.UnimplementedToolServiceServer
	*service
}

func (s *toolService) ListToolsets(ctx context.Context, request *kediv1.ListToolsetsRequest) (*kediv1.ListToolsetsResponse, error) {
	return paged(request, func(page store.Page) (*kediv1.ListToolsetsResponse, error) {
		found, next, err := s.toolsets(ctx).List(ctx, page)
		return &kediv1.ListToolsetsResponse{Toolsets: found, NextPageToken: next}, err
	})
}

func (s *toolService) Host(stream kediv1.ToolService_HostServer) error {
	request, err := first(stream.Context(), s.service, stream.Recv)
	if err != nil {
		return err
	}
	ctx, cancel := s.untilStop(stream.Context())
	defer cancel(nil)
	host, err := s.register(ctx, request.GetRegister())
	if err != nil {
		return because(ctx, err)
	}
	defer host.Close()
	registered := &kediv1.Registered{ProcessId: host.Process()}
	if err := stream.Send(&kediv1.HostResponse{Kind: &kediv1.HostResponse_Registered{Registered: registered}}); err != nil {
		return err
	}

	p := peer{stream, s.Runs}
	listen(s.service, stream.Recv, func(request *kediv1.HostRequest) error {
		switch kind := request.Kind.(type) {
		case *kediv1.HostRequest_ToolResult:
			return host.Answer(ctx, s.result(kind.ToolResult, host.Process(), p))
		case *kediv1.HostRequest_Drain:
			host.Drain()
			return nil
		default:
			return fault.New(invalidRequest, "only the first message on Host may be a register")
		}
	}, func(err error) {
		if errors.Is(err, io.EOF) {
			host.HangUp()
		} else {
			cancel(err)
		}
	})
	return because(ctx, host.Serve(ctx, p))
}

func (s *toolService) register(ctx context.Context, m *kediv1.Register) (*toolsets.Host, error) {
	if m == nil {
		return nil, fault.New(invalidRequest, "the first message on Host must be a register")
	}
	logging.AddFields(ctx, logging.Fields{"toolset", m.Toolset})
	definitions, err := sourceOf(&kediv1.Program{Tools: m.Tools, Types: m.Types})
	if err != nil {
		return nil, err
	}
	// A mistake that was stored would break every program that uses the toolset.
	who := identity.FromContext(ctx)
	if err := s.Runs.CheckHost(ctx, who, toolsetNames.id(m.Toolset), definitions); err != nil {
		return nil, err
	}
	return s.toolsets(ctx).Register(ctx, who.Name, m)
}

func (s *toolService) result(m *kediv1.ToolResult, process string, p peer) toolsets.Result {
	run, id := inward(m.Id)
	call := runs.Call{Run: run, ID: id, Attempt: int(m.Attempt), Process: process}
	value, failure := toolOutcome(m)
	return toolsets.Result{
		Run: run, Key: string(id), Attempt: call.Attempt,
		Record: func(ctx context.Context) (bool, error) {
			return insist(ctx, func() (bool, error) { return s.Runs.AnswerTool(ctx, identity.FromContext(ctx), call, value, failure) })
		},
		Acknowledge: func(recorded bool) error { return p.acknowledge(m, recorded) },
	}
}

// A peer is the client of a Host stream.
type peer struct {
	stream kediv1.ToolService_HostServer
	runs   *runs.Manager
}

// Screen implements toolsets.Peer.
func (p peer) Screen(claimed []store.Wait) ([]store.Wait, error) { return p.runs.Screen(claimed) }

// Call implements toolsets.Peer.
func (p peer) Call(w store.Wait) error {
	details, err := runs.ReadWait(w)
	if err != nil {
		return err
	}
	call, ok := details.Request.(runs.ToolCall)
	if !ok {
		return fmt.Errorf("a host has claimed a %T", details.Request)
	}
	m := (&origin{run: w.Run, caller: details.Caller, subject: w.Subject, labels: w.Labels}).toolCall(call)
	return p.stream.Send(&kediv1.HostResponse{Kind: &kediv1.HostResponse_ToolCall{ToolCall: m}})
}

// Repeat implements toolsets.Peer.
func (p peer) Repeat(w store.Wait) error {
	if permitted, err := p.runs.MayRepeat(w); !permitted {
		return err
	}
	return p.Call(w)
}

// Withdraw implements toolsets.Peer.
func (p peer) Withdraw(w store.Wait) error {
	m := &kediv1.Withdrawn{Id: outward(w.Run, effect.ID(w.Key)), Attempt: int32(w.Attempt), Cause: kediv1.Withdrawn_CAUSE_ABANDONED}
	if !time.Now().Before(w.DueTime) {
		m.Cause = kediv1.Withdrawn_CAUSE_TIMED_OUT
	}
	return p.stream.Send(&kediv1.HostResponse{Kind: &kediv1.HostResponse_Withdrawn{Withdrawn: m}})
}

func (p peer) acknowledge(result *kediv1.ToolResult, recorded bool) error {
	if recorded {
		m := &kediv1.AnswerRecorded{Id: result.Id, Attempt: result.Attempt}
		return p.stream.Send(&kediv1.HostResponse{Kind: &kediv1.HostResponse_AnswerRecorded{AnswerRecorded: m}})
	}
	m := &kediv1.AnswerIgnored{Id: clip(result.Id, lineBytes), Attempt: result.Attempt}
	return p.stream.Send(&kediv1.HostResponse{Kind: &kediv1.HostResponse_AnswerIgnored{AnswerIgnored: m}})
}
