package server

import (
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
	"github.com/kedid/kedid/internal/engine/diag"
	"github.com/kedid/kedid/internal/engine/effect"
	"github.com/kedid/kedid/internal/engine/model"
	"github.com/kedid/kedid/internal/runs"
	"github.com/kedid/kedid/internal/store"
)

// This file describes what the store keeps.

// These keep a run and a conversation inside a message.
const (
	maxWaits     = 500
	maxTurnBytes = MaxMessageBytes * 3 / 4
)

var (
	runStates = map[kediv1.Run_State]store.State{
		kediv1.Run_STATE_QUEUED:    store.Queued,
		kediv1.Run_STATE_RUNNING:   store.Running,
		kediv1.Run_STATE_PARKED:    store.Parked,
		kediv1.Run_STATE_STALLED:   store.Stalled,
		kediv1.Run_STATE_SUCCEEDED: store.Succeeded,
		kediv1.Run_STATE_FAILED:    store.Failed,
		kediv1.Run_STATE_CANCELLED: store.Cancelled,
	}
	wireRunStates = invert(runStates)
	wireWaitKinds = map[store.Kind]kediv1.Wait_Kind{
		store.ToolWait:     kediv1.Wait_KIND_TOOL,
		store.ApprovalWait: kediv1.Wait_KIND_APPROVAL,
		store.HookWait:     kediv1.Wait_KIND_HOOK,
		store.TimerWait:    kediv1.Wait_KIND_TIMER,
		store.ModelWait:    kediv1.Wait_KIND_MODEL,
		store.MCPWait:      kediv1.Wait_KIND_MCP,
	}
	wireApprovalStates = map[store.Verdict]kediv1.Approval_State{
		store.Pending:   kediv1.Approval_STATE_PENDING,
		store.Allowed:   kediv1.Approval_STATE_ALLOWED,
		store.Edited:    kediv1.Approval_STATE_EDITED,
		store.Denied:    kediv1.Approval_STATE_DENIED,
		store.Expired:   kediv1.Approval_STATE_EXPIRED,
		store.Withdrawn: kediv1.Approval_STATE_WITHDRAWN,
		store.Forbidden: kediv1.Approval_STATE_FORBIDDEN,
	}
)

func runMessage(run store.Run) (*kediv1.Run, error) {
	details, err := runs.ReadRun(run)
	if err != nil {
		return nil, err
	}
	m := &kediv1.Run{
		Name:          runNames.name(run.ID),
		State:         wireRunStates[run.State],
		StoredProgram: revisionName(run.Program, run.Revision),
		Query:         run.Query,
		Arguments:     text(details.Arguments),
		Caller:        run.Caller.Name,
		Subject:       run.Subject,
		Labels:        run.Labels,
		Conversation:  conversationNames.name(run.Conversation),
		RequestId:     run.RequestID,
		CreateTime:    timestamp(run.CreateTime),
		UpdateTime:    timestamp(run.UpdateTime),
		EndTime:       timestamp(run.EndTime),
		Value:         text(details.Value),
		Usage:         usage(details.Usage),
		LastSequence:  run.LastEvent,
		Replica:       run.Replica,
	}
	if details.Failure != nil {
		m.Failure = failureOf(runs.Failure{Err: details.Failure, Usage: details.Usage})
	}
	return m, nil
}

func waitMessage(w store.Wait) (*kediv1.Wait, error) {
	details, err := runs.ReadWait(w)
	if err != nil {
		return nil, err
	}
	m := &kediv1.Wait{
		Kind:       wireWaitKinds[w.Kind],
		Target:     clip(w.Target, statusNameBytes),
		Toolset:    toolsetNames.name(w.Toolset),
		Position:   position(diag.Pos{File: w.File, Line: w.Line, Col: w.Column}),
		SourceLine: clip(details.Source, lineBytes),
		CreateTime: timestamp(w.CreateTime),
		Age:        durationpb.New(max(0, time.Since(w.CreateTime))),
		DueTime:    timestamp(w.DueTime),
		Attempt:    int32(w.Attempt),
		LastError:  clip(w.LastError, lineBytes),
		ProcessId:  w.Claimant.Host,
	}
	if details.Request != nil {
		m.Id = outward(w.Run, effect.ID(w.Key))
	}
	return m, nil
}

func conversationMessage(c store.Conversation) (*kediv1.Conversation, error) {
	m := &kediv1.Conversation{
		Name:       conversationNames.name(c.Name),
		OpenRun:    runNames.name(c.OpenRun),
		TurnCount:  int32(len(c.Turns)),
		CreateTime: timestamp(c.CreateTime),
		UpdateTime: timestamp(c.UpdateTime),
	}
	room := maxTurnBytes
	for _, turn := range slices.Backward(c.Turns) {
		messages, err := runs.ReadTurn(turn)
		if err != nil {
			return nil, err
		}
		added := &kediv1.Turn{Run: runNames.name(turn.Run), Messages: each(messages, turnMessage)}
		if room -= proto.Size(added); room < 0 {
			break
		}
		m.Turns = append(m.Turns, added)
	}
	slices.Reverse(m.Turns)
	return m, nil
}

var wireRoles = map[model.Role]kediv1.Turn_Role{
	model.User:      kediv1.Turn_ROLE_USER,
	model.Assistant: kediv1.Turn_ROLE_ASSISTANT,
	model.Tools:     kediv1.Turn_ROLE_TOOLS,
}

func turnMessage(m model.Message) *kediv1.Turn_Message {
	return &kediv1.Turn_Message{
		Role: wireRoles[m.Role],
		Text: text(m.Text),
		ToolCalls: each(m.Calls, func(c model.ToolCall) *kediv1.Turn_ToolCall {
			return &kediv1.Turn_ToolCall{Id: text(c.ID), Tool: text(c.Name), Arguments: text(c.Arguments)}
		}),
		ToolResults: each(m.Results, func(r model.ToolResult) *kediv1.Turn_ToolResult {
			return &kediv1.Turn_ToolResult{Id: text(r.CallID), Tool: text(r.Name), Text: text(r.Text), Failed: r.Failed}
		}),
	}
}

func approvalMessage(a store.Approval) (*kediv1.Approval, error) {
	request, err := runs.ReadApproval(a)
	if err != nil {
		return nil, err
	}
	m := briefApproval(a)
	m.Decider, m.Reason, m.EditedArguments = a.Decision.Who, a.Decision.Reason, text(a.Decision.Arguments)
	if request.ID != "" { // It is not, once its run has been deleted.
		m.Request = (&origin{run: a.Run, caller: a.Caller.Name, subject: a.Subject, labels: a.Labels}).approvalRequest(request)
	}
	return m, nil
}

// briefApproval says what was decided, in a size that fits in a status.
func briefApproval(a store.Approval) *kediv1.Approval {
	return &kediv1.Approval{
		Name:       approvalName(a.Run, a.ID),
		State:      wireApprovalStates[a.Decision.Verdict],
		CreateTime: timestamp(a.CreateTime),
		DecideTime: timestamp(a.Decision.Time),
		Decider:    clip(a.Decision.Who, statusNameBytes),
		Reason:     clip(a.Decision.Reason, statusTextBytes),
	}
}

// eachOrError is each, for a conversion that may fail.
func eachOrError[From, To any](list []From, convert func(From) (To, error)) (converted []To, err error) {
	converted = make([]To, len(list))
	for i, item := range list {
		if converted[i], err = convert(item); err != nil {
			return nil, err
		}
	}
	return converted, nil
}
