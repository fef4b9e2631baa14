package runs

import (
	"cmp"
	"context"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"time"

	"github.com/kedid/kedid/internal/engine"
	"github.com/kedid/kedid/internal/engine/effect"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/identity"
	"github.com/kedid/kedid/internal/store"
	"github.com/kedid/kedid/internal/telemetry"
)

// An execution is one pass of a durable run through its program, and that program's effect.Host.
// It first replays the journal, and then adds to it.
//
// Whatever cuts it short ends its context, and the cause tells the holder what is to become of the run.
type execution struct {
	*Run
	holder  *holder
	row     store.Run
	tenant  store.Tenant
	program *engine.Program
	// unready says why the program could not be started, and doomed that it is not to be.
	unready error
	doomed  bool
	// clock is the time of the last completion.
	clock time.Time
	// lastErrors holds, for each task, why its last effect failed.
	lastErrors map[string]string

	// The rest needs the run's lock.

	// replay is nil once the execution has caught up with all that was stored.
	replay *replay
	// waits holds the effects that the program has started, and neither abandoned nor seen complete.
	waits map[effect.ID]*wait
	batch batch
	// reports are sent once the batch is committed.
	reports []telemetry.Report
	// sequence is that of the last event, and emitted counts the program's since the last entry.
	sequence int64
	emitted  int
}

func (h *holder) newExecution(stored *store.Replay) (*execution, error) {
	m, row := h.manager, stored.Run
	h.caller = row.Caller.Name
	spec, specErr := h.readSpec(row)
	progress, err := decode[progressRecord](row.Usage)
	if err = cmp.Or(err, specErr); err != nil && row.Cancel == nil {
		return nil, err
	}
	x := &execution{
		Run: m.newRun(identity.NewContext(m.life, row.Caller), row.ID, spec.spec(row.Query)), holder: h, row: row, tenant: m.tenant(row.Caller),
		clock: spec.Start, lastErrors: map[string]string{},
		replay: newReplay(stored, progress.Emitted), waits: map[effect.ID]*wait{}, sequence: row.LastEvent,
	}
	x.events, x.usage, x.model, x.caller.gone = x, progress.Usage.usage(), spec.DefaultModel, spec.NoCaller
	x.spec.Source.Size = spec.SourceSize
	x.spec.Origin = originOf(row)
	x.observe(row.Conversation)
	return x, nil
}

func (h *holder) readSpec(row store.Run) (specRecord, error) {
	if h.spec != nil {
		return *h.spec, nil
	}
	// A limit that is newer than the run has today's value.
	spec := specRecord{Limits: h.manager.config.Engine.Config().Limits}
	err := decodeOver(row.Spec, &spec)
	return spec, err
}

// deadline is zero if the run has none.
func (x *execution) deadline() time.Time {
	if x.spec.Timeout <= 0 {
		return time.Time{}
	}
	return x.spec.Input.Start.Add(x.spec.Timeout)
}

func (x *execution) run() (json.RawMessage, error) {
	if err := x.doom(); err != nil {
		x.doomed = true
		return nil, err
	}
	if deadline := x.deadline(); !deadline.IsZero() {
		defer time.AfterFunc(time.Until(deadline), func() { x.Cancel(x.overdue()) }).Stop()
	}
	x.workers.Go(x.listen)
	if x.unready = x.prepare(); x.unready != nil {
		return nil, x.unready
	}
	return x.play(x.program, x)
}

// doom returns why the run is to end without a replay, if it is.
func (x *execution) doom() error {
	switch deadline := x.deadline(); {
	case x.row.Cancel != nil:
		return Cancelled(x.row.Cancel.Reason)
	case !deadline.IsZero() && time.Now().After(deadline):
		return x.overdue()
	case x.row.Takeovers >= maxTakeovers:
		return fault.New(Internal, "%d replicas in a row died while they held this run, and it made no progress", x.row.Takeovers)
	default:
		return nil
	}
}

// prepare fetches the run's program and its conversation.
func (x *execution) prepare() (err error) {
	if x.program, err = x.compile(); err != nil {
		return err
	}
	if err := x.manager.replayable(x.program, x.spec.Input); err != nil || x.row.Conversation == "" {
		return err
	}
	stored, err := fetch(x.ctx, func() (store.Conversation, error) { return x.tenant.Conversation(x.ctx, x.row.Conversation) })
	if err != nil {
		return err
	}
	conversation := new(engine.Conversation)
	for _, turn := range stored.Turns {
		calls, err := decode[[]turnRecord](turn.Payload)
		if err != nil {
			return err
		}
		conversation.Earlier = append(conversation.Earlier, each(calls, turnRecord.turn)...)
	}
	x.spec.Input.Conversation = conversation
	return nil
}

func (x *execution) compile() (*engine.Program, error) {
	var digest Digest
	if _, err := hex.AppendDecode(digest[:0], []byte(x.row.Source)); err != nil {
		return nil, err
	}
	m := x.manager
	return m.programs.Get(x.ctx, x.row.Caller.Tenant, digest, x.spec.Source.Size, func() (*engine.Program, error) {
		data, err := fetch(x.ctx, func() ([]byte, error) { return x.tenant.Source(x.ctx, x.row.Source) })
		if err != nil {
			return nil, err
		}
		source, err := m.config.Define(data)
		if err != nil {
			return nil, fmt.Errorf("reading the run's program: %w", err)
		}
		return m.config.Engine.Compile(x.ctx, source)
	})
}

// Start implements effect.Host.
func (x *execution) Start(e effect.Effect) {
	w := &wait{pending: &pending{Effect: e}, fingerprint: fingerprint(e.Request)}
	x.mu.Lock()
	defer x.mu.Unlock()
	x.open[e.ID], x.waits[e.ID] = w.pending, w
	switch {
	case x.ctx.Err() != nil:
	case x.replay != nil:
		x.restart(w)
	default:
		x.begin(w)
	}
}

// Abandon implements effect.Host.
func (x *execution) Abandon(id effect.ID) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if w, ok := x.waits[id]; ok {
		if w.cause = Abandoned; w.stored {
			x.reportEnd(w, unwanted)
		}
		x.end(w)
	}
	x.disconnect(id)
}

// Emit implements effect.Host.
func (x *execution) Emit(event effect.Event) {
	x.mu.Lock()
	report := x.emittedAt(x.clock, event)
	if x.emitted++; !x.replay.told(x.emitted) {
		x.report(report)
		if forbidden, ok := event.(effect.Forbidden); ok {
			x.addForbidden(forbidden)
		} else {
			x.add(event)
		}
	}
	full := x.batch.full()
	x.mu.Unlock()
	if full {
		x.flush()
	}
}

// Uphold implements effect.Host.
func (x *execution) Uphold(today effect.Verdict) effect.Verdict {
	defer x.manager.probe(x)
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.replay.recalls() {
		return x.recallVerdict(today)
	}
	x.record(encode(entryRecord{
		Fingerprint: verdictFingerprint(today),
		Verdict:     &verdictRecord{today.Refusal, string(today.Value), recordRuling(today.Ceiling)},
	}))
	return today
}

// Next implements effect.Host.
func (x *execution) Next(ctx context.Context) (effect.Completion, error) {
	if ctx.Err() != nil {
		return effect.Completion{}, ctx.Err()
	}
	if completion, ok := x.recallCompletion(); ok {
		return completion, nil
	}
	// Once is enough. What comes with a completion, such as a reply's usage, can wait for its entry.
	x.flush()
	for stopping := x.manager.stopping; ; {
		if x.manager.probe(x); ctx.Err() != nil {
			return effect.Completion{}, ctx.Err()
		}
		if completion, ok := x.take(); ok {
			if completion, ok = x.journal(completion); ok {
				x.manager.probe(x)
				return completion, nil
			}
			x.flush()
			continue
		}
		if closed(x.manager.stopping) {
			stopping = nil
			x.leave()
		}
		select {
		case <-x.completed:
		case <-stopping:
		case <-time.After(x.manager.config.ParkGrace):
			x.leave()
		case <-ctx.Done():
		}
	}
}

// journal adds a completion to the journal, unless its effect has been abandoned.
func (x *execution) journal(c effect.Completion) (effect.Completion, bool) {
	x.mu.Lock()
	defer x.mu.Unlock()
	w, ok := x.waits[c.ID]
	if !ok {
		return c, false
	}
	if c.Time = c.Time.UTC(); c.Time.Before(x.clock) { // Another replica's clock may have been ahead.
		c.Time = x.clock
	}
	data := encode(entryRecord{Fingerprint: w.fingerprint, Effect: c.ID, Time: c.Time, completionRecord: recordCompletion(c)})
	// The program gets exactly what a replay will give it.
	entry, err := decode[entryRecord](data)
	if err != nil {
		x.cancel(err)
		return c, false
	}
	x.record(data)
	x.reportEnd(w, c)
	x.addUnsent(w, c.Err)
	return x.deliver(w, &entry), true
}

// deliver ends a wait with an entry of the journal. It needs the lock.
func (x *execution) deliver(w *wait, entry *entryRecord) effect.Completion {
	x.end(w)
	c := entry.completion()
	c.ID, c.Time, x.clock = entry.Effect, entry.Time, entry.Time
	if c.Err != nil {
		x.lastErrors[w.task()] = c.Err.Error()
	} else if _, backoff := w.Request.(*effect.Timer); !backoff {
		delete(x.lastErrors, w.task())
	}
	return c
}
