package server

import (
	"context"
	"reflect"
	"strings"
	"time"

	"github.com/grpc-ecosystem/go-grpc-middleware/v2/interceptors/logging"
	"google.golang.org/grpc"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/reflection/grpc_reflection_v1alpha"
	"google.golang.org/grpc/status"

	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/identity"
)

// This file decides who may make which call.

// grants holds, for each method, the roles of which a caller needs one. No one may call a method
// that is not here, unless it is a probe.
var grants = map[string][]identity.Role{
	kediv1.ProgramService_Compile_FullMethodName:       {identity.Author, identity.Runner},
	kediv1.ProgramService_CreateProgram_FullMethodName: {identity.Author},
	kediv1.ProgramService_GetProgram_FullMethodName:    {identity.Author, identity.Runner, identity.Approver},
	kediv1.ProgramService_ListPrograms_FullMethodName:  {identity.Author, identity.Runner, identity.Approver},
	kediv1.ProgramService_DeleteProgram_FullMethodName: {identity.Author},

	kediv1.RunService_Run_FullMethodName:                {identity.Runner},
	kediv1.RunService_Invoke_FullMethodName:             {identity.Runner},
	kediv1.RunService_StartRun_FullMethodName:           {identity.Runner},
	kediv1.RunService_GetRun_FullMethodName:             {identity.Runner, identity.Approver},
	kediv1.RunService_ListRuns_FullMethodName:           {identity.Runner, identity.Approver},
	kediv1.RunService_WatchRun_FullMethodName:           {identity.Runner, identity.Approver},
	kediv1.RunService_CancelRun_FullMethodName:          {identity.Runner},
	kediv1.RunService_RetryRun_FullMethodName:           {identity.Runner},
	kediv1.RunService_DeleteRun_FullMethodName:          {identity.Admin}, // It deletes the record of the run's decisions.
	kediv1.RunService_GetConversation_FullMethodName:    {identity.Runner, identity.Approver},
	kediv1.RunService_DeleteConversation_FullMethodName: {identity.Runner},

	kediv1.ToolService_Host_FullMethodName:         {identity.Host},
	kediv1.ToolService_ListToolsets_FullMethodName: identity.Roles,

	kediv1.ApprovalService_Review_FullMethodName:         {identity.Approver},
	kediv1.ApprovalService_GetApproval_FullMethodName:    {identity.Runner, identity.Approver},
	kediv1.ApprovalService_ListApprovals_FullMethodName:  {identity.Runner, identity.Approver},
	kediv1.ApprovalService_DecideApproval_FullMethodName: {identity.Runner, identity.Approver},

	grpc_reflection_v1.ServerReflection_ServerReflectionInfo_FullMethodName:      identity.Roles,
	grpc_reflection_v1alpha.ServerReflection_ServerReflectionInfo_FullMethodName: identity.Roles,
}

// probes need no identity, since the kubelet and load balancers have none.
var probes = map[string]bool{
	grpc_health_v1.Health_Check_FullMethodName: true,
	grpc_health_v1.Health_List_FullMethodName:  true,
	grpc_health_v1.Health_Watch_FullMethodName: true,
}

// A doorman lets in the calls that their callers' roles permit.
type doorman struct {
	authenticate func(context.Context) (identity.Identity, error)
	changed      func() <-chan struct{} // nil if the answers never do
}

func anyone(context.Context) (identity.Identity, error) { return identity.Anyone(), nil }

// admit returns ctx with its caller's identity.
func (d doorman) admit(ctx context.Context, method string) (context.Context, error) {
	if probes[method] {
		return ctx, nil
	}
	who, err := d.authenticate(ctx)
	if _, isStatus := status.FromError(err); !isStatus {
		return nil, fault.New(unauthenticated, "%v", err)
	} else if err != nil {
		return nil, err
	}
	if who.Tenant == "" || who.Name == "" {
		return nil, fault.New(unauthenticated, "the credentials name no tenant, or no one in it")
	}
	logging.AddFields(ctx, logging.Fields{"tenant", who.Tenant, "caller", who.Name})
	switch roles, listed := grants[method]; {
	case !who.Expires.IsZero() && !time.Now().Before(who.Expires):
		return nil, fault.New(unauthenticated, "the credentials have expired")
	case !listed:
		return nil, fault.New(permissionDenied, "no role may call %s", method)
	case !who.Has(roles...):
		names := each(roles, func(r identity.Role) string { return string(r) })
		return nil, fault.New(permissionDenied, "%s needs the role %s, which %s does not have",
			method[strings.LastIndexByte(method, '/')+1:], strings.Join(names, " or "), who.Name)
	}
	return identity.NewContext(ctx, who), nil
}

func (d doorman) unary(ctx context.Context, request any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
	ctx, err := d.admit(ctx, info.FullMethod)
	if err != nil {
		return nil, err
	}
	return handler(ctx, request)
}

// stream also ends a stream when its credentials expire, are revoked or change their rights. To
// its handler that is a disconnect.
func (d doorman) stream(service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
	var changed <-chan struct{}
	if d.changed != nil && !probes[info.FullMethod] {
		changed = d.changed() // Before the check, so that no change can fall between the two.
	}
	ctx, err := d.admit(stream.Context(), info.FullMethod)
	if err != nil {
		return err
	}
	if who := identity.FromContext(ctx); changed != nil || !who.Expires.IsZero() {
		// Not a deadline, which a run would report as its own.
		var cancel context.CancelCauseFunc
		ctx, cancel = context.WithCancelCause(ctx)
		defer cancel(nil)
		go func() {
			d.await(ctx, who, changed)
			cancel(errExpired())
		}()
	}
	admitted := admittedStream{stream, ctx}
	if err = handler(service, admitted); err != nil && admitted.expired() {
		return errExpired()
	}
	return err
}

// await returns when ctx ends, or when the credentials in it no longer make their bearer who.
func (d doorman) await(ctx context.Context, who identity.Identity, changed <-chan struct{}) {
	var expiry <-chan time.Time
	if !who.Expires.IsZero() {
		expiry = time.After(time.Until(who.Expires))
	}
	for {
		select {
		case <-changed:
		case <-expiry:
			return
		case <-ctx.Done():
			return
		}
		changed = d.changed()
		if now, err := d.authenticate(ctx); err != nil || !reflect.DeepEqual(now, who) {
			return
		}
	}
}

func errExpired() error {
	return fault.New(credentialsExpired, "the stream's credentials have expired or changed; connect again with fresh ones")
}

// An admittedStream has its caller in its context, and carries nothing once that has expired.
type admittedStream struct {
	grpc.ServerStream
	ctx context.Context //nolint:containedctx // It is the stream's.
}

func (s admittedStream) Context() context.Context { return s.ctx }

func (s admittedStream) expired() bool { return fault.Has(context.Cause(s.ctx), credentialsExpired) }

func (s admittedStream) SendMsg(m any) error {
	if s.expired() {
		return errExpired()
	}
	return s.ServerStream.SendMsg(m)
}

func (s admittedStream) RecvMsg(m any) error {
	if err := s.ServerStream.RecvMsg(m); !s.expired() {
		return err
	}
	return errExpired()
}
