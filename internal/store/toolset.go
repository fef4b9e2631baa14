package store

import (
	"cmp"
	"context"
	"maps"
	"slices"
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
func (tn Tenant) Register(ctx context.Context, toolset, digest string, payload []byte, host Host) error {
	if err := cmp.Or(host.check(), tn.checkNames(toolset+digest)); err != nil {
		return err
	}
	return tn.store.write(ctx, "", func(t *tx) error {
		t.exec(`INSERT INTO definitions (toolset, digest, payload, register_time, tenant) VALUES ($1, $2, $3, $4, $5)
			ON CONFLICT (tenant, toolset, digest) DO UPDATE SET register_time = $4`, toolset, digest, payload, now(), tn.name)
		t.exec(`INSERT INTO hosts (stream, host, toolset, digest, capacity, replica, connect_time, tenant, who)
			VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)
			ON CONFLICT (stream) DO UPDATE SET toolset = $3, digest = $4, capacity = $5`,
			host.Stream, host.Host, toolset, digest, host.Capacity, t.replica, now(), tn.name, host.Who)
		return nil
	})
}

// Unregister takes a host off the list, and does what Detach does.
func (tn Tenant) Unregister(ctx context.Context, c Claimant) error {
	return tn.store.insist(ctx, "", func(t *tx) error {
		t.exec(`DELETE FROM hosts WHERE tenant = $1 AND stream = $2`, tn.name, c.Stream)
		t.detach(tn.name, c)
		return nil
	})
}

// Toolset returns a toolset, or ErrNotFound.
func (tn Tenant) Toolset(ctx context.Context, name string) (Toolset, error) {
	return read(ctx, tn.store, func(q *session) (Toolset, error) {
		toolset := q.toolset(tn.name, name)
		if len(toolset.Definitions) == 0 {
			return toolset, ErrNotFound
		}
		return toolset, nil
	})
}

func (q *session) toolset(tenant, name string) Toolset {
	hosts := map[string][]Host{}
	for scan := range q.rows(`SELECT digest, who, host, stream, capacity, replica, connect_time FROM hosts
		WHERE tenant = $1 AND toolset = $2 AND replica IN (SELECT id FROM replicas) ORDER BY connect_time, stream`, tenant, name) {
		var digest string
		var h Host
		scan(&digest, &h.Who, &h.Host, &h.Stream, &h.Capacity, &h.Replica, &h.ConnectTime)
		hosts[digest] = append(hosts[digest], h)
	}
	p := params{tenant, name}
	query := `SELECT digest, payload, register_time FROM definitions WHERE tenant = $1 AND toolset = $2`
	if len(hosts) > 0 {
		query += ` AND digest IN (` + p.add(anys(slices.Collect(maps.Keys(hosts)))...) + `)`
	}
	return Toolset{Name: name, Definitions: all(q, func(scan row) (d Definition) {
		scan(&d.Digest, &d.Payload, &d.RegisterTime)
		d.Hosts = hosts[d.Digest]
		return d
	}, query+` ORDER BY register_time DESC, digest`+limit(max(1, len(hosts))), p...)}
}

// Toolsets lists toolsets by name. Each is read on its own.
func (tn Tenant) Toolsets(ctx context.Context, page Page) ([]Toolset, string, error) {
	key := func(t Toolset) string { return t.Name }
	return list(ctx, tn.store, "toolsets", page, key, func(q *session, after string, n int) (toolsets []Toolset, _ error) {
		for _, name := range all(q, scanString, `SELECT DISTINCT toolset FROM definitions
			WHERE tenant = $1 AND toolset > $2 ORDER BY toolset LIMIT $3`, tn.name, after, n) {
			toolsets = append(toolsets, q.toolset(tn.name, name))
		}
		return toolsets, nil
	})
}
