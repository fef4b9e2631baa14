package server

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc/metadata"
	grpcpeer "google.golang.org/grpc/peer"
	"google.golang.org/grpc/tap"

	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/identity"
	"github.com/kedid/kedid/internal/runs"
)

// barTime is how long a refusal for lag stands for the caller's next starts too.
const barTime = time.Second

// A turnstile refuses a flood unread. To read a start, check it and log its refusal costs over a
// third of a short run, so at twice its capacity a daemon would do little else.
//
// It knows no tenants and checks no credentials, so it bars only those whom runs has just refused.
type turnstile struct {
	runs   *runs.Manager
	barred sync.Map // from a source to its tenant
}

// A source tells apart the callers who share a proxy's connection.
type source struct{ address, authorization string }

func sourceOfCall(ctx context.Context, authorization []string) source {
	s := source{authorization: strings.Join(authorization, "\n")}
	if p, ok := grpcpeer.FromContext(ctx); ok {
		s.address = p.Addr.String()
	}
	return s
}

// note bars the caller if *err is a refusal for lag. It is for defer.
func (t *turnstile) note(ctx context.Context, err *error) {
	if f, ok := errors.AsType[*fault.Error](*err); !ok || f.Limit != runs.LagLimit {
		return
	}
	s := sourceOfCall(ctx, metadata.ValueFromIncomingContext(ctx, "authorization"))
	if _, barred := t.barred.LoadOrStore(s, identity.FromContext(ctx).Tenant); !barred {
		time.AfterFunc(barTime, func() { t.barred.Delete(s) })
	}
}

// tap runs on the connection's reader, before a call has a goroutine.
func (t *turnstile) tap(ctx context.Context, info *tap.Info) (context.Context, error) {
	switch info.FullMethodName {
	case kediv1.RunService_Run_FullMethodName, kediv1.RunService_Invoke_FullMethodName, kediv1.RunService_StartRun_FullMethodName:
		if tenant, barred := t.barred.Load(sourceOfCall(ctx, info.Header["authorization"])); barred {
			return ctx, toStatus(t.runs.RefuseAgain(tenant.(string)))
		}
	}
	return ctx, nil
}
