package store

import (
	"context"
	"time"
)

// A Toolset is a name under which hosts serve tools.
type Toolset struct {
	Name string
	// Definitions are those of the connected hosts, the last registered first. With no host
	// connected, there is one: the last registered.
	Definitions []Definition
}

// A Definition is one version of a toolset's tools.
type Definition struct {
	Digest       string
	Payload      []byte
	RegisterTime time.Time
	Hosts        []Host
}

// A Host is a connected stream that serves a toolset.
type Host struct {
	// Claimant's Stream must be unique among all replicas.
	Claimant
	Capacity int
	// Replica and ConnectTime are set by the store.
	Replica     string
	ConnectTime time.Time
}

// Register stores a definition, and lists host as serving it until Unregister or the end of this replica.
func (s *Store) Register(ctx context.Context, toolset, digest string, payload []byte, host Host) error {
	return errUnbuilt
}

// Unregister takes a host off the list, and does what Detach does.
func (s *Store) Unregister(ctx context.Context, c Claimant) error { return errUnbuilt }

// Toolset returns a toolset, or ErrNotFound.
func (s *Store) Toolset(ctx context.Context, name string) (Toolset, error) {
	return Toolset{}, errUnbuilt
}

// Toolsets lists toolsets by name. Each is read on its own.
func (s *Store) Toolsets(ctx context.Context, page Page) ([]Toolset, string, error) {
	return nil, "", errUnbuilt
}
