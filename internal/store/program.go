package store

import (
	"context"
	"time"
)

// A Source is a program's bytes, under a digest of them. It is kept while a run or a revision uses it.
type Source struct {
	Digest string
	Bytes  []byte
}

// Source returns the bytes with a digest, or ErrNotFound.
func (s *Store) Source(ctx context.Context, digest string) ([]byte, error) { return nil, errUnbuilt }

// A Revision is one version of a named program. It never changes.
type Revision struct {
	Program string
	// Number counts from 1. A name that is deleted and used again goes on counting.
	Number int64
	// Source is a digest.
	Source     string
	Who        string
	CreateTime time.Time
}

// PushProgram makes source the latest revision of a program, making that if need be. If the latest
// has the same digest, it is returned and nothing changes.
func (s *Store) PushProgram(ctx context.Context, name string, source Source, who string) (Revision, error) {
	return Revision{}, errUnbuilt
}

// Program returns a revision, the latest if number is zero, or ErrNotFound.
func (s *Store) Program(ctx context.Context, name string, number int64) (Revision, error) {
	return Revision{}, errUnbuilt
}

// Programs lists the latest revision of each program, by name.
func (s *Store) Programs(ctx context.Context, page Page) ([]Revision, string, error) {
	return nil, "", errUnbuilt
}

// Revisions lists a program's revisions, the newest first.
func (s *Store) Revisions(ctx context.Context, name string, page Page) ([]Revision, string, error) {
	return nil, "", errUnbuilt
}

// DeleteProgram removes all of a program's revisions, or fails with ErrNotFound. Its runs keep their sources.
func (s *Store) DeleteProgram(ctx context.Context, name string) error { return errUnbuilt }
