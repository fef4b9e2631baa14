package store

import (
	"cmp"
	"context"
	"maps"
	"slices"
)

// sampleRuns is how far each index is walked to find the one with the fewest runs.
const sampleRuns = 500

// A RunFilter selects the runs that match all of its fields that are set.
type RunFilter struct {
	States  []State
	Subject string
	Labels  map[string]string
}

// Runs lists runs, the newest first.
func (tn Tenant) Runs(ctx context.Context, filter RunFilter, page Page) ([]Run, string, error) {
	states := slices.Compact(slices.Sorted(slices.Values(filter.States)))
	for _, state := range states {
		if err := state.check(); err != nil {
			return nil, "", err
		}
	}
	if len(states) == 0 {
		states = []State{""}
	}
	return list(ctx, tn.store, "runs", page, func(r Run) string { return r.ID }, func(q *session, after string, n int) (runs []Run, _ error) {
		// An index gives the runs of one state in order, but not those of several.
		for _, state := range states {
			runs = append(runs, q.runs(tn.name, filter, state, after, n)...)
		}
		slices.SortStableFunc(runs, func(a, b Run) int { return cmp.Compare(b.ID, a.ID) })
		return slices.CompactFunc(runs, func(a, b Run) bool { return a.ID == b.ID }), nil
	})
}

// A walk goes through one index, from its newest run to its oldest. At most one field is set.
type walk struct {
	state   State
	subject string
	label   string // a digest
}

// where returns the conditions that lead to the index, and its column of IDs. A label's index is the table l, and any other's is r.
func (w walk) where(p *params, tenant, before string) (where, id string) {
	where, id = `r.tenant = `, `r.id`
	if w.label != "" {
		where, id = `l.label = `+p.add(w.label)+` AND l.tenant = `, `l.run`
	}
	where += p.add(tenant) + p.ofRun(w.subject, nil)
	if w.state != "" {
		where += ` AND r.state = '` + string(w.state) + `'` // a plan for one state may be bad for another
	}
	if before != "" {
		where += ` AND ` + id + ` < ` + p.add(before)
	}
	return ` WHERE ` + where, id
}

// sparsest returns the walk that goes furthest back in sampleRuns steps. A database's statistics say
// little about one subject or label, and to walk a common one in search of a rare is to read it all.
func (q *session) sparsest(walks []walk, tenant, before string) (best walk) {
	if len(walks) == 1 {
		return walks[0]
	}
	var oldest string
	for _, w := range walks {
		var p params
		var reached string
		table := `runs r`
		if w.label != "" {
			table = `labels l`
		}
		where, id := w.where(&p, tenant, before)
		if !q.get(`SELECT `+id+` FROM `+table+where+` ORDER BY `+id+` DESC LIMIT 1 OFFSET `+p.add(sampleRuns), p...)(&reached) {
			return w
		}
		if oldest == "" || reached < oldest {
			best, oldest = w, reached
		}
	}
	return best
}

// runs walks the index of one condition, and tests the others row by row: an expression has no index.
func (q *session) runs(tenant string, filter RunFilter, state State, before string, n int) []Run {
	var walks []walk
	if filter.Subject != "" {
		walks = append(walks, walk{subject: filter.Subject})
	}
	if state != "" {
		walks = append(walks, walk{state: state})
	}
	for _, key := range slices.Sorted(maps.Keys(filter.Labels)) {
		walks = append(walks, walk{label: digest(key, filter.Labels[key])})
	}
	w := q.sparsest(walks, tenant, before)

	var p params
	from, labels := `runs r`, maps.Clone(filter.Labels)
	if w.label != "" {
		from = `labels l JOIN runs r ON r.id = l.run`
		maps.DeleteFunc(labels, func(key, value string) bool { return digest(key, value) == w.label })
	}
	where, id := w.where(&p, tenant, before)
	if filter.Subject != w.subject {
		where += ` AND r.subject || '' = ` + p.add(filter.Subject)
	}
	if state != w.state {
		where += ` AND r.state || '' = ` + p.add(state)
	}
	query := `SELECT ` + runColumns + ` FROM ` + from + where + p.ofRun("", labels) + ` ORDER BY ` + id + ` DESC LIMIT ` + p.add(n)
	return all(q, func(scan row) (r Run) { scan(r.columns()...); return r }, query, p...)
}
