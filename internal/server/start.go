package server

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"

	"google.golang.org/protobuf/proto"

	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
	"github.com/kedid/kedid/internal/approval"
	"github.com/kedid/kedid/internal/engine"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/identity"
	"github.com/kedid/kedid/internal/runs"
	"github.com/kedid/kedid/internal/store"
	"github.com/kedid/kedid/internal/toolsets"
)

// This file turns a Start into what package runs needs.

// ephemeralSpec is for a run that stores nothing.
func (s *service) ephemeralSpec(ctx context.Context, start *kediv1.Start) (runs.Spec, error) {
	program, err := s.programOf(ctx, start)
	if err != nil {
		return runs.Spec{}, err
	}
	if toolsets.Used(program.message) || start.Conversation != "" {
		if s.Store == nil {
			return runs.Spec{}, errNoStore
		}
		return runs.Spec{}, fault.New(invalidRequest,
			"an ephemeral run has no toolsets and no conversation: use Run without ephemeral, or give Invoke a request_id")
	}
	return specOf(ctx, start, program), nil
}

// durableRequest is for a run that is stored. If it finds that the start has been made before, it
// returns only that run's ID.
func (s *service) durableRequest(ctx context.Context, start *kediv1.Start) (request runs.Request, earlier string, err error) {
	request = runs.Request{RequestID: start.RequestId, Conversation: conversationNames.id(start.Conversation)}
	if start.RequestId != "" {
		if request.RequestDigest, err = digestOf(start, identity.FromContext(ctx).Name); err != nil {
			return request, "", err
		}
		// What these names stood for may have changed since, and a repeat must not fail for that.
		if start.GetStoredProgram() != "" || toolsets.Used(start.GetProgram()) {
			if run, err := s.tenant(ctx).RunByRequest(ctx, request.RequestID, request.RequestDigest); !errors.Is(err, store.ErrNotFound) {
				return request, run.ID, err
			}
		}
	}
	program, err := s.programOf(ctx, start)
	if err == nil && toolsets.Used(program.message) {
		program.source, err = s.mergedSource(ctx, program.message)
	}
	request.Spec = specOf(ctx, start, program)
	return request, "", err
}

// digestOf leaves out which process is connected, and what it wants to hear. It has the caller's
// name, since a repeat attaches to the run, and so no one else's start may count as one.
func digestOf(start *kediv1.Start, caller string) (string, error) {
	bare := proto.CloneOf(start)
	bare.ProcessId, bare.TextDeltas, bare.Quiet = "", false, false
	_, digest, err := encode(bare)
	return hex.EncodeToString(digest[:]) + " " + caller, err
}

// A startProgram is the program that a Start carries or names.
type startProgram struct {
	message *kediv1.Program
	source  runs.Source
	// revision is set if it is a stored one.
	revision store.Revision
}

// programOf returns a Start's program, if that keeps the API's rules.
func (s *service) programOf(ctx context.Context, start *kediv1.Start) (p startProgram, err error) {
	if p.message = start.GetProgram(); p.message == nil {
		if p.message, p.revision, err = s.storedProgram(ctx, start.GetStoredProgram()); err != nil {
			return p, err
		}
	}
	if p.source, err = sourceOf(p.message); err == nil && start.GetProgram() != nil {
		err = s.validator.program(ctx, start, p.source.Digest)
	}
	return p, err
}

func (s *service) storedProgram(ctx context.Context, name string) (*kediv1.Program, store.Revision, error) {
	if s.Store == nil {
		return nil, store.Revision{}, errNoStore
	}
	id, number := splitRevisionName(name)
	revision, err := s.tenant(ctx).Program(ctx, id, number)
	if err != nil {
		return nil, revision, about(name, err)
	}
	encoded, err := s.tenant(ctx).Source(ctx, revision.Source)
	if err != nil {
		return nil, revision, about(name, err)
	}
	program := new(kediv1.Program)
	if err := proto.Unmarshal(encoded, program); err != nil {
		return nil, revision, fmt.Errorf("reading %s: %w", name, err)
	}
	return program, revision, nil
}

// mergedSource is sourceOf, with today's definitions of the tools that come from toolsets.
func (s *service) mergedSource(ctx context.Context, program *kediv1.Program) (runs.Source, error) {
	if !toolsets.Used(program) {
		return sourceOf(program)
	}
	if s.Store == nil {
		return runs.Source{}, errNoStore
	}
	merged, err := s.toolsets(ctx).Merge(ctx, program)
	if err != nil {
		return runs.Source{}, err
	}
	return sourceOf(merged)
}

func (s *service) compile(ctx context.Context, program *kediv1.Program) (*engine.Program, error) {
	source, err := s.mergedSource(ctx, program)
	if err != nil {
		return nil, err
	}
	return s.Runs.Compile(ctx, identity.FromContext(ctx).Tenant, source)
}

func specOf(ctx context.Context, start *kediv1.Start, p startProgram) runs.Spec {
	return runs.Spec{
		Origin: runs.Origin{
			Caller: identity.FromContext(ctx), Program: p.revision.Program, Revision: p.revision.Number, Subject: start.Subject, Labels: start.Labels,
		},
		Source: p.source,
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
		Trace:           traceOf(ctx),
	}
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
