package runs

import (
	"cmp"
	"time"

	"go.uber.org/zap"

	"github.com/kedid/kedid/internal/engine/diag"
	"github.com/kedid/kedid/internal/engine/effect"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/telemetry"
)

// This file tells metrics, traces and the log what a run does.
//
// An ephemeral run reports each thing as it happens. A durable run reports it with the commit that
// stores it, since only that happens once however often the run is replayed.

// observe must be called once the run has its start time, and before it does anything.
func (r *Run) observe(conversation string) {
	s := &r.spec
	r.observed = r.manager.config.Telemetry.Observe(telemetry.About{
		ID: r.id, Tenant: r.tenantName(), Program: s.Origin.Program, Query: s.Input.Query, Conversation: conversation,
		Arguments: s.Input.Arguments, Start: s.Input.Start, Trace: s.Trace,
	})
}

// unwanted is how an effect ends, for telemetry, if the program no longer waits for it.
var unwanted = effect.Completion{Err: fault.New(fault.Cancelled, "the run no longer waits for it")}

// ended describes the end of an effect.
func (r *Run) ended(p *pending, start time.Time, c effect.Completion) telemetry.Report {
	if p.cause == Expired {
		c.Err = telemetry.ErrExpired
	}
	return r.observed.Effect(p.Effect, start, c)
}

// emittedAt describes an event of the program's.
func (r *Run) emittedAt(at time.Time, event effect.Event) telemetry.Report {
	switch event := event.(type) {
	case effect.CallStatus:
		return r.observed.Call(event, at)
	case effect.Forbidden:
		return r.observed.Forbidden()
	default:
		return nil
	}
}

// report keeps a report for the next commit. It needs the lock.
func (x *execution) report(r telemetry.Report) {
	if r != nil {
		x.reports = append(x.reports, r)
	}
}

// reportEnd is report for the end of a wait, which may have been opened on another replica.
func (x *execution) reportEnd(w *wait, c effect.Completion) {
	x.report(x.ended(w.pending, cmp.Or(w.row.CreateTime, c.Time), c))
}

// reportStoredWaits ends the requests to clients of a run that ends without a replay.
func (x *execution) reportStoredWaits() {
	for _, row := range x.replay.rows {
		record, _ := decode[waitRecord](row.Payload) // A run may be cancelled because it cannot be read.
		e := effect.Effect{Call: record.Call, Pos: diag.Pos{File: row.File, Line: row.Line}}
		switch request := record.Request.body().(type) {
		case ToolCall:
			e.Request = &request.ToolCall
		case Approval:
			e.Request = &request.Approval
		case HookCall:
			e.Request = &effect.HookCall{Hook: request.Hook}
		}
		x.report(x.observed.Effect(e, row.CreateTime, unwanted))
	}
}

// reportStoredCalls ends the calls of such a run, or the spans within them would have no parent.
func (x *execution) reportStoredCalls() {
	if !x.observed.Traced() {
		return
	}
	for after := int64(0); after < x.row.LastEvent; {
		feed, err := x.tenant.Events(x.manager.life, x.id, after)
		if err != nil || len(feed.Events) == 0 {
			return // The run's end does not wait for its trace.
		}
		for _, event := range feed.Events {
			record, _ := decode[*eventRecord](event.Payload)
			if status, ok := record.body().(effect.CallStatus); ok {
				x.observed.Call(status, event.Time) // Those that ended were reported then.
			}
			after = event.Sequence
		}
	}
	x.reports = append(x.reports, x.observed.CancelCalls()...)
}

func send(reports []telemetry.Report) {
	for _, r := range reports {
		r.Send()
	}
}

// concluded records the end of a durable run, which no call may be there to see.
func (x *execution) concluded(result Result, err error) {
	send(x.reports)
	x.observed.End(result.Value, x.usage.Usage, err)
	entry := x.manager.config.Log.Check(zap.InfoLevel, "a run has ended")
	if entry == nil {
		return
	}
	fields := append(x.holder.fields(), zap.String("outcome", telemetry.Outcome(err)), zap.Duration("took", time.Since(x.spec.Input.Start)),
		zap.Int64("input_tokens", x.usage.Input), zap.Int64("output_tokens", x.usage.Output))
	if trace := x.spec.Trace.ID(); trace != "" {
		fields = append(fields, zap.String("trace", trace))
	}
	entry.Write(append(fields, x.manager.failureFields(err)...)...)
}

// failureFields leaves out the message, which may quote a prompt or an argument.
func (m *Manager) failureFields(err error) []zap.Field {
	switch {
	case err == nil:
		return nil
	case m.config.Telemetry.RecordContent:
		return []zap.Field{zap.String("reason", telemetry.Reason(err)), zap.String("error", err.Error())}
	default:
		return []zap.Field{zap.String("reason", telemetry.Reason(err))}
	}
}

// fields name a durable run in the log.
func (h *holder) fields() []zap.Field {
	return []zap.Field{zap.String("run", "runs/"+h.lease.Run), zap.String("tenant", h.tenant), zap.String("caller", h.caller)}
}

func (h *holder) log() *zap.Logger { return h.manager.config.Log.With(h.fields()...) }
