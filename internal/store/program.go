package store

import (
	"cmp"
	"context"
	"math"
	"strconv"
	"sync"
	"time"
)

// A Source is a program's bytes, under a digest of them. It is kept while a run or a revision uses it.
type Source struct {
	Digest string
	Bytes  []byte
}

// Source returns the bytes with a digest, or ErrNotFound.
func (tn Tenant) Source(ctx context.Context, digest string) ([]byte, error) {
	return read(ctx, tn.store, func(q *session) (bytes []byte, err error) {
		if !q.get(`SELECT bytes FROM sources WHERE tenant = $1 AND digest = $2`, tn.name, digest)(&bytes) {
			return nil, ErrNotFound
		}
		return bytes, nil
	})
}

// recentSources remembers which sources this replica has marked as used a short while ago. Retention
// cannot have reached those, so most runs start without touching their source.
type recentSources struct {
	mu    sync.Mutex
	since time.Time
	keys  map[sourceKey]bool
}

type sourceKey struct{ tenant, digest string }

func (r *recentSources) has(key sourceKey, retention time.Duration) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if age := time.Since(r.since); age > time.Minute || retention > 0 && age > retention/4 {
		r.since, r.keys = time.Now(), map[sourceKey]bool{}
	}
	return r.keys[key]
}

func (r *recentSources) add(key sourceKey) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.keys[key] = true
}

// keepSource stores a source, or puts off its end. Many runs share it, so it is locked apart from any.
func (tn Tenant) keepSource(ctx context.Context, source Source) error {
	s, key := tn.store, sourceKey{tn.name, source.Digest}
	if s.sources.has(key, s.config.Retention) {
		return nil
	}
	err := s.write(ctx, source.Digest, func(t *tx) error {
		if !t.exec(`UPDATE sources SET use_time = $3 WHERE tenant = $1 AND digest = $2`, tn.name, source.Digest, now()) {
			t.exec(`INSERT INTO sources (tenant, digest, use_time, bytes) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING`,
				tn.name, source.Digest, now(), source.Bytes)
		}
		return nil
	})
	if err == nil {
		s.sources.add(key)
	}
	return err
}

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
func (tn Tenant) PushProgram(ctx context.Context, name string, source Source, who string) (Revision, error) {
	if err := tn.checkNames(name, source.Digest); err != nil {
		return Revision{}, err
	}
	if err := tn.keepSource(ctx, source); err != nil {
		return Revision{}, err
	}
	return written(ctx, tn.store, name, func(t *tx) (Revision, error) {
		// An update that changes nothing still locks the program.
		var latest int64
		t.get(`INSERT INTO programs (tenant, name, latest) VALUES ($1, $2, 0)
			ON CONFLICT (tenant, name) DO UPDATE SET latest = programs.latest RETURNING latest`, tn.name, name)(&latest)
		if r, err := t.revision(tn.name, name, latest); err == nil && r.Source == source.Digest {
			return r, nil
		}
		r := Revision{Program: name, Number: latest + 1, Source: source.Digest, Who: who, CreateTime: now()}
		t.exec(`UPDATE programs SET latest = $3 WHERE tenant = $1 AND name = $2`, tn.name, name, r.Number)
		t.exec(`INSERT INTO revisions (tenant, `+revisionColumns+`) VALUES ($1, $2, $3, $4, $5, $6)`, tn.name, name, r.Number, r.Source, who, r.CreateTime)
		return r, nil
	})
}

const (
	revisionColumns = `program, number, source, who, create_time`
	selectLatest    = `SELECT ` + revisionColumns + ` FROM programs p
		JOIN revisions r ON r.tenant = p.tenant AND program = name AND number = latest WHERE p.tenant = $1`
)

func scanRevision(scan row) (r Revision) {
	scan(&r.Program, &r.Number, &r.Source, &r.Who, &r.CreateTime)
	return r
}

func (q *session) revision(tenant, name string, number int64) (Revision, error) {
	if number == 0 {
		return one(q, scanRevision, selectLatest+` AND name = $2`, tenant, name)
	}
	return one(q, scanRevision, `SELECT `+revisionColumns+` FROM revisions WHERE tenant = $1 AND program = $2 AND number = $3`, tenant, name, number)
}

// Program returns a revision, the latest if number is zero, or ErrNotFound.
func (tn Tenant) Program(ctx context.Context, name string, number int64) (Revision, error) {
	return read(ctx, tn.store, func(q *session) (Revision, error) { return q.revision(tn.name, name, number) })
}

// Programs lists the latest revision of each program, by name.
func (tn Tenant) Programs(ctx context.Context, page Page) ([]Revision, string, error) {
	key := func(r Revision) string { return r.Program }
	return list(ctx, tn.store, "programs", page, key, func(q *session, after string, n int) ([]Revision, error) {
		return all(q, scanRevision, selectLatest+` AND name > $2 ORDER BY name LIMIT $3`, tn.name, after, n), nil
	})
}

// Revisions lists a program's revisions, the newest first.
func (tn Tenant) Revisions(ctx context.Context, name string, page Page) ([]Revision, string, error) {
	key := func(r Revision) string { return strconv.FormatInt(r.Number, 10) }
	return list(ctx, tn.store, "revisions", page, key, func(q *session, after string, n int) ([]Revision, error) {
		below, err := strconv.ParseInt(cmp.Or(after, strconv.FormatInt(math.MaxInt64, 10)), 10, 64)
		if err != nil {
			return nil, errPageToken
		}
		return all(q, scanRevision, `SELECT `+revisionColumns+` FROM revisions
			WHERE tenant = $1 AND program = $2 AND number < $3 ORDER BY number DESC LIMIT $4`, tn.name, name, below, n), nil
	})
}

// DeleteProgram removes all of a program's revisions, or fails with ErrNotFound. Its runs keep their sources.
func (tn Tenant) DeleteProgram(ctx context.Context, name string) error {
	return tn.store.write(ctx, name, func(t *tx) error {
		t.get(`SELECT 1 FROM programs WHERE tenant = $1 AND name = $2`+t.dialect.forUpdate, tn.name, name)(new(int))
		if !t.exec(`DELETE FROM revisions WHERE tenant = $1 AND program = $2`, tn.name, name) {
			return ErrNotFound
		}
		return nil
	})
}
