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
func (s *Store) Source(ctx context.Context, digest string) ([]byte, error) {
	return read(ctx, s, func(q *session) (bytes []byte, err error) {
		if !q.get(`SELECT bytes FROM sources WHERE digest = $1`, digest)(&bytes) {
			return nil, ErrNotFound
		}
		return bytes, nil
	})
}

// recentSources remembers which sources this replica has marked as used a short while ago. Retention
// cannot have reached those, so most runs start without touching their source.
type recentSources struct {
	mu      sync.Mutex
	since   time.Time
	digests map[string]bool
}

func (r *recentSources) has(digest string, retention time.Duration) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if age := time.Since(r.since); age > time.Minute || retention > 0 && age > retention/4 {
		r.since, r.digests = time.Now(), map[string]bool{}
	}
	return r.digests[digest]
}

func (r *recentSources) add(digest string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.digests[digest] = true
}

// keepSource stores a source, or puts off its end. Many runs share it, so it is locked apart from any.
func (s *Store) keepSource(ctx context.Context, source Source) error {
	if s.sources.has(source.Digest, s.config.Retention) {
		return nil
	}
	err := s.write(ctx, source.Digest, func(t *tx) error {
		if !t.exec(`UPDATE sources SET use_time = $2 WHERE digest = $1`, source.Digest, now()) {
			t.exec(`INSERT INTO sources (digest, use_time, bytes) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`, source.Digest, now(), source.Bytes)
		}
		return nil
	})
	if err == nil {
		s.sources.add(source.Digest)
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
func (s *Store) PushProgram(ctx context.Context, name string, source Source, who string) (Revision, error) {
	if err := checkNames(name, source.Digest); err != nil {
		return Revision{}, err
	}
	if err := s.keepSource(ctx, source); err != nil {
		return Revision{}, err
	}
	return written(ctx, s, name, func(t *tx) (Revision, error) {
		// An update that changes nothing still locks the program.
		var latest int64
		t.get(`INSERT INTO programs (name, latest) VALUES ($1, 0)
			ON CONFLICT (name) DO UPDATE SET latest = programs.latest RETURNING latest`, name)(&latest)
		if r, err := t.revision(name, latest); err == nil && r.Source == source.Digest {
			return r, nil
		}
		r := Revision{Program: name, Number: latest + 1, Source: source.Digest, Who: who, CreateTime: now()}
		t.exec(`UPDATE programs SET latest = $2 WHERE name = $1`, name, r.Number)
		t.exec(`INSERT INTO revisions (`+revisionColumns+`) VALUES ($1, $2, $3, $4, $5)`, name, r.Number, r.Source, who, r.CreateTime)
		return r, nil
	})
}

const (
	revisionColumns = `program, number, source, who, create_time`
	selectLatest    = `SELECT ` + revisionColumns + ` FROM programs JOIN revisions ON program = name AND number = latest`
)

func scanRevision(scan row) (r Revision) {
	scan(&r.Program, &r.Number, &r.Source, &r.Who, &r.CreateTime)
	return r
}

func (q *session) revision(name string, number int64) (Revision, error) {
	if number == 0 {
		return one(q, scanRevision, selectLatest+` WHERE name = $1`, name)
	}
	return one(q, scanRevision, `SELECT `+revisionColumns+` FROM revisions WHERE program = $1 AND number = $2`, name, number)
}

// Program returns a revision, the latest if number is zero, or ErrNotFound.
func (s *Store) Program(ctx context.Context, name string, number int64) (Revision, error) {
	return read(ctx, s, func(q *session) (Revision, error) { return q.revision(name, number) })
}

// Programs lists the latest revision of each program, by name.
func (s *Store) Programs(ctx context.Context, page Page) ([]Revision, string, error) {
	key := func(r Revision) string { return r.Program }
	return list(ctx, s, "programs", page, key, func(q *session, after string, n int) ([]Revision, error) {
		return all(q, scanRevision, selectLatest+` WHERE name > $1 ORDER BY name LIMIT $2`, after, n), nil
	})
}

// Revisions lists a program's revisions, the newest first.
func (s *Store) Revisions(ctx context.Context, name string, page Page) ([]Revision, string, error) {
	key := func(r Revision) string { return strconv.FormatInt(r.Number, 10) }
	return list(ctx, s, "revisions", page, key, func(q *session, after string, n int) ([]Revision, error) {
		below, err := strconv.ParseInt(cmp.Or(after, strconv.FormatInt(math.MaxInt64, 10)), 10, 64)
		if err != nil {
			return nil, errPageToken
		}
		return all(q, scanRevision, `SELECT `+revisionColumns+` FROM revisions
			WHERE program = $1 AND number < $2 ORDER BY number DESC LIMIT $3`, name, below, n), nil
	})
}

// DeleteProgram removes all of a program's revisions, or fails with ErrNotFound. Its runs keep their sources.
func (s *Store) DeleteProgram(ctx context.Context, name string) error {
	return s.write(ctx, name, func(t *tx) error {
		t.get(`SELECT 1 FROM programs WHERE name = $1`+t.dialect.forUpdate, name)(new(int))
		if !t.exec(`DELETE FROM revisions WHERE program = $1`, name) {
			return ErrNotFound
		}
		return nil
	})
}
