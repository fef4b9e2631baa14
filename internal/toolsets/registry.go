// Package toolsets keeps the tools that long-lived services offer to every run of their tenant:
// it stores their registrations, merges those into programs, and gives their calls to the hosts.
//
// No one assigns a call. It waits in the store, and a host with room claims it there through
// whichever replica it is connected to, before it is sent. So no attempt reaches two processes.
package toolsets

import (
	"context"

	"go.uber.org/zap"
	"google.golang.org/protobuf/types/known/timestamppb"

	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
	"github.com/kedid/kedid/internal/store"
)

// A Registry holds one tenant's toolsets. It is safe for concurrent use.
type Registry struct {
	store store.Tenant
	log   *zap.Logger
}

// New returns the registry that s holds.
func New(s store.Tenant, log *zap.Logger) *Registry { return &Registry{store: s, log: log} }

// List returns a page of toolsets, and the token of the next.
func (r *Registry) List(ctx context.Context, page store.Page) ([]*kediv1.Toolset, string, error) {
	stored, next, err := r.store.Toolsets(ctx, page)
	if err != nil {
		return nil, "", err
	}
	toolsets := make([]*kediv1.Toolset, len(stored))
	for i, toolset := range stored {
		if toolsets[i], err = describe(toolset); err != nil {
			return nil, "", err
		}
	}
	return toolsets, next, nil
}

func describe(toolset store.Toolset) (*kediv1.Toolset, error) {
	latest := toolset.Definitions[0]
	m, err := decode(latest.Payload)
	if err != nil {
		return nil, err
	}
	m.Name, m.UpdateTime = Prefix+toolset.Name, timestamppb.New(latest.RegisterTime)
	for i, d := range toolset.Definitions {
		for _, host := range d.Hosts {
			m.Hosts = append(m.Hosts, &kediv1.ToolHost{
				Identity: host.Who, ProcessId: host.Host, Replica: host.Replica, Capacity: int32(host.Capacity), Outdated: i > 0,
			})
		}
	}
	return m, nil
}
