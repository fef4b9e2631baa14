package store

import "fmt"

// A Tenant is the part of a Store that belongs to one tenant, and the only way to anything that has
// a name. What is another tenant's is missing from it, whether it is asked for by name, by ID or
// with a page token. The Store itself reaches only the runs whose leases it has granted.
type Tenant struct {
	store *Store
	name  string
}

// Tenant returns a tenant's part of the store. Tenants are not made or listed: each begins empty.
func (s *Store) Tenant(name string) Tenant { return Tenant{store: s, name: name} }

// Watch is Store.Watch.
func (tn Tenant) Watch(topics ...Topic) (hints <-chan struct{}, stop func()) {
	return tn.store.Watch(topics...)
}

// checkNames is for a write that makes something, which must have an owner.
func (tn Tenant) checkNames(names ...string) error {
	if tn.name == "" {
		return fmt.Errorf("%w tenant: it has no name", ErrInvalid)
	}
	return checkNames(append(names, tn.name)...)
}
