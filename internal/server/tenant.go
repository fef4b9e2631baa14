package server

import (
	"context"

	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/identity"
	"github.com/kedid/kedid/internal/store"
	"github.com/kedid/kedid/internal/toolsets"
)

// This file decides what a call that has been let in can reach.

// tenant returns the caller's part of the store. A handler has no other way to anything in it.
func (s *service) tenant(ctx context.Context) store.Tenant {
	return s.Store.Tenant(identity.FromContext(ctx).Tenant)
}

func (s *service) toolsets(ctx context.Context) *toolsets.Registry {
	return toolsets.New(s.tenant(ctx), s.Log)
}

// checkCaller leaves an act to whoever started the run, and to admins.
func checkCaller(ctx context.Context, run store.Run, act string) error {
	if who := identity.FromContext(ctx); who.Name != run.Caller.Name && !who.Has(identity.Admin) {
		return fault.New(permissionDenied, "%s started %s, and only they or an admin may %s", run.Caller.Name, runNames.name(run.ID), act)
	}
	return nil
}

// checkOwn is checkCaller for a run that has not been read.
func (s *service) checkOwn(ctx context.Context, id, act string) error {
	run, err := s.tenant(ctx).Run(ctx, id)
	if err != nil {
		return err
	}
	return checkCaller(ctx, run, act)
}

// decider returns who makes a decision. The name that a client gives counts only if credentials give none.
func decider(ctx context.Context, given string) identity.Identity {
	who := identity.FromContext(ctx)
	if who.Anonymous {
		who.Name = given
	}
	return who
}
