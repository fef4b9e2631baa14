package runs

import (
	"fmt"
	"maps"
	"slices"

	"github.com/kedid/kedid/internal/engine/effect"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/store"
)

// A replay is what was stored of a run, and that its execution has yet to come to. Until it has come
// to all of it, no effect is carried out: so a replay that diverges repeats nothing.
type replay struct {
	entries [][]byte
	// emitted counts the stored events of the program's that follow the last entry.
	emitted int
	// rows are the open waits that the program has not started again.
	rows map[effect.ID]store.Wait
	// started lists the effects that it has, in order.
	started []*wait
}

func newReplay(stored *store.Replay, emitted int) *replay {
	r := &replay{entries: stored.Entries, emitted: emitted, rows: map[effect.ID]store.Wait{}}
	for _, row := range stored.Waits {
		r.rows[effect.ID(row.ID)] = row
	}
	return r
}

// recalls reports whether entries are left.
func (r *replay) recalls() bool { return r != nil && len(r.entries) > 0 }

// behind reports whether the run had come further than its replay has.
func (r *replay) behind() bool { return r.recalls() || r != nil && len(r.rows) > 0 }

// told reports whether the program's nth event since the latest entry is stored already.
func (r *replay) told(n int) bool { return r.recalls() || r != nil && n <= r.emitted }

func (r *replay) endedEarly(err error) *fault.Error {
	if err == nil {
		return diverged("it ended sooner")
	}
	f := diverged("it failed: %s", fault.From(err).Message)
	f.Pos = fault.From(err).Pos
	return f
}

func diverged(format string, args ...any) *fault.Error {
	return fault.New(fault.Diverged, "when the run was replayed it did not do what it had done before: %s", fmt.Sprintf(format, args...))
}

// The methods below need the run's lock, unless they take it.

func (x *execution) diverge(w *wait, format string, args ...any) {
	f := diverged(format, args...)
	if w != nil {
		f.Pos = w.Pos
	}
	x.Cancel(f)
}

// matches reports whether w is what the run asked before, and otherwise stalls the run.
func (x *execution) matches(w *wait, recorded string) bool {
	if w.fingerprint != recorded {
		x.diverge(w, "its %s differs from the recorded %s", describe(w.fingerprint), describe(recorded))
	}
	return w.fingerprint == recorded
}

// restart notes an effect that the program has started in a replay.
func (x *execution) restart(w *wait) {
	w.recorded = x.replay.recalls()
	x.replay.started = append(x.replay.started, w)
	switch request := w.Request.(type) {
	case *effect.Generate:
		x.attempt(w.ID, request)
	case *effect.Connect:
		x.reserve(w.ID, request.Server)
	}
	row, ok := x.replay.rows[w.ID]
	if !ok {
		return
	}
	delete(x.replay.rows, w.ID)
	if record, err := decode[waitRecord](row.Payload); err != nil {
		x.cancel(err)
	} else if x.matches(w, record.Fingerprint) {
		row.Payload = nil
		w.row, w.stored = row, true
	}
}

// nextEntry takes an entry, or stalls the run.
func (x *execution) nextEntry() (entry entryRecord, ok bool) {
	entry, err := decode[entryRecord](x.replay.entries[0])
	if err != nil {
		x.cancel(err)
	}
	x.replay.entries[0], x.replay.entries, x.emitted = nil, x.replay.entries[1:], 0
	return entry, err == nil
}

func (x *execution) recallVerdict(today effect.Verdict) effect.Verdict {
	entry, ok := x.nextEntry()
	switch {
	case !ok:
	case entry.Verdict == nil || entry.Fingerprint != verdictFingerprint(today):
		x.diverge(nil, "it came to other arguments or another answer than in the recorded %s", describe(entry.Fingerprint))
	default:
		today.Refusal, today.Value, today.Ceiling = entry.Verdict.Refusal, raw(entry.Verdict.Value), entry.Verdict.ruling()
	}
	return today
}

// recallCompletion takes the lock. It reports false if the journal is at its end, or the run has stalled.
func (x *execution) recallCompletion() (effect.Completion, bool) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if !x.replay.recalls() {
		return effect.Completion{}, false
	}
	entry, ok := x.nextEntry()
	switch w := x.waits[entry.Effect]; {
	case !ok:
	case w == nil:
		x.diverge(nil, "it left out a recorded %s", describe(entry.Fingerprint))
	case x.matches(w, entry.Fingerprint):
		return x.deliver(w, &entry), true
	}
	return effect.Completion{}, false
}

// catchUp ends the replay, and takes up the effects that it has left open.
func (x *execution) catchUp() {
	if x.replay == nil {
		return
	}
	if len(x.replay.rows) > 0 {
		x.diverge(nil, "it left out a %s that was open", x.replay.rows[slices.Min(slices.Collect(maps.Keys(x.replay.rows)))].Kind)
		return
	}
	open := slices.DeleteFunc(x.replay.started, func(w *wait) bool { return x.waits[w.ID] != w })
	for _, w := range open {
		if w.recorded && !w.stored {
			x.diverge(w, "it made a new %s", describe(w.fingerprint))
			return
		}
	}
	x.replay = nil

	// Answers go first, in their order, so that none that came in time loses to a timer.
	answered := slices.DeleteFunc(slices.Clone(open), func(w *wait) bool { return w.row.Answer == nil })
	slices.SortStableFunc(answered, func(a, b *wait) int { return a.row.Answer.Time.Compare(b.row.Answer.Time) })
	for _, w := range open {
		if w.row.Kind == store.ApprovalWait {
			x.expiry(effect.ID(w.row.Key), w.row.DueTime)
		}
	}
	for _, w := range answered {
		x.accept(w.row)
	}
	for _, w := range open {
		switch {
		case !w.stored:
			x.begin(w)
		case w.row.Answer == nil:
			x.adopt(w)
		}
	}
}
