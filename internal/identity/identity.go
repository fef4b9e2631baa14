// Package identity says who is calling: the tenant that they belong to, and what they may do in it.
package identity

import (
	"context"
	"fmt"
	"slices"
	"time"
)

// DefaultTenant owns everything in a daemon that has no credentials configured.
const DefaultTenant = "default"

// A Role is a part that an identity may play in its tenant.
type Role string

// The roles.
const (
	// Author stores and deletes programs.
	Author Role = "author"
	// Runner starts runs and follows them.
	Runner Role = "runner"
	// Host serves toolsets.
	Host Role = "host"
	// Approver decides approvals.
	Approver Role = "approver"
	// Admin has every other role. It is still bound to its tenant, and by the operator's rules.
	Admin Role = "admin"
)

// Roles lists every role.
var Roles = []Role{Author, Runner, Host, Approver, Admin}

// UnmarshalText refuses a name that is no role's.
func (r *Role) UnmarshalText(text []byte) error {
	if !slices.Contains(Roles, Role(text)) {
		return fmt.Errorf("a role is author, runner, host, approver or admin, not %q", text)
	}
	*r = Role(text)
	return nil
}

// An Identity is a caller whose credentials have been checked. The zero Identity may do nothing.
type Identity struct {
	Tenant string
	// Name is unique in the tenant, and is what records keep.
	Name  string
	Roles []Role
	// Groups mean nothing to kedid itself. The operator's rules may ask for them.
	Groups []string
	// Expires is when the credentials cease to hold, and is zero if they never do.
	Expires time.Time
	// Anonymous is set when the daemon checks no credentials, and so knows no names.
	Anonymous bool
}

// Anyone is every caller of a daemon that has no credentials configured.
func Anyone() Identity {
	return Identity{Tenant: DefaultTenant, Name: "anonymous", Roles: []Role{Admin}, Anonymous: true}
}

// Has reports whether i may play any of the roles.
func (i Identity) Has(roles ...Role) bool {
	return slices.ContainsFunc(i.Roles, func(r Role) bool { return r == Admin || slices.Contains(roles, r) })
}

type key struct{}

// NewContext returns a context whose caller is i.
func NewContext(ctx context.Context, i Identity) context.Context {
	return context.WithValue(ctx, key{}, i)
}

// FromContext returns the caller, or the zero Identity if ctx has none.
func FromContext(ctx context.Context) Identity {
	i, _ := ctx.Value(key{}).(Identity)
	return i
}
