package python

import (
	"cmp"
	"encoding/json"
	"errors"
	"time"

	"github.com/kedid/kedid/internal/engine/effect"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/value"
)

const (
	// nestingPerCall is how many operations one level of procedure call may reasonably have open.
	nestingPerCall = 4
	// frameOverhead is about how much longer a frame is than the small values in it.
	frameOverhead = 4
)

// An operation is a request to the worker that has not been answered.
type operation struct {
	*Backend
	id int
	// stopped is why the operation's task must stop. Python is then unwinding.
	stopped error
}

// do has the worker carry out op, and returns the results.
func (b *Backend) do(op string, args ...value.Value) ([]value.Value, error) {
	nesting := b.nesting.Get(b.Tasks) + 1
	if nesting > nestingPerCall*(b.Meter.CallDepth+1) {
		return nil, b.Tasks.Escalate(fault.Limit("max-call-depth", b.Meter.CallDepth, "Python and Kedi call each other too deeply"))
	}
	defer b.nesting.Set(b.Tasks, nesting)()

	b.operations++
	o := operation{Backend: b, id: b.operations}
	results, err := o.run(outgoing{Op: op}, args)
	return results, b.Tasks.Escalate(cmp.Or(o.stopped, err))
}

// one is do for an operation that has a single result, of type T.
func one[T any](b *Backend, op string, args ...value.Value) (result T, err error) {
	results, err := b.do(op, args...)
	if err != nil {
		return result, err
	}
	if len(results) != 1 {
		return result, b.misanswered(op)
	}
	result, ok := results[0].(T)
	if _, wantsAny := any(&result).(*value.Value); !ok && !wantsAny { // None is a nil, which is no T.
		return result, b.misanswered(op)
	}
	return result, nil
}

// doJSON is do for an operation whose result is JSON.
func (b *Backend) doJSON(op string, args ...value.Value) (json.RawMessage, error) {
	text, err := one[string](b, op, args...)
	if err != nil {
		return nil, err
	}
	if _, err := value.ParseVerbatim([]byte(text), value.MaxDepth); err != nil {
		return nil, b.misanswered(op)
	}
	return json.RawMessage(text), nil
}

func (b *Backend) misanswered(op string) error {
	return b.Tasks.Escalate(b.breakOff(malformed("a wrong answer to " + op)))
}

// breakOff ends the worker, which can no longer be kept in step. Every later operation fails with err.
func (b *Backend) breakOff(err error) error {
	if b.broken == nil {
		b.broken = err
		_ = b.worker.Close() // Close reports its error again.
	}
	return b.broken
}

func (o *operation) run(frame outgoing, args []value.Value) ([]value.Value, error) {
	for {
		in, err := o.exchange(frame, args)
		if err != nil {
			return nil, o.breakOff(err)
		}
		results, err := o.decode(in.Args)
		switch {
		case err != nil:
			return nil, o.breakOff(err)
		case in.Op == "" && in.Error != nil:
			return nil, o.failure(in.Error)
		case in.Op == "":
			return results, nil
		case o.stopped != nil && in.Op != "lookup" && in.Op != "visible" && in.Op != "names":
			return nil, o.stopped // Python tries to carry on, so its greenlet is never resumed.
		}

		frame = outgoing{}
		if args, err = o.callback(in.Op, results); err == nil {
			continue
		}
		f := fault.From(o.Tasks.Escalate(err))
		switch {
		case f.Fatal() && f.Reason != fault.Cancelled && f.Reason != fault.DeadlineExceeded:
			return nil, err
		case f.Fatal() || o.Tasks.Err() != nil:
			o.stopped = cmp.Or(o.stopped, err)
			frame.Error = &wireError{Kind: "unwind"}
		default:
			frame.Error = o.exception(err)
		}
	}
}

// exchange sends a frame with the given values, and returns the next one that needs an answer.
func (o *operation) exchange(frame outgoing, values []value.Value) (*incoming, error) {
	if o.broken != nil {
		return nil, o.broken
	}
	if err := o.send(frame, values); err != nil {
		return nil, err
	}
	for {
		in, err := o.receive()
		if err != nil || in.Op != "print" {
			return in, err
		}
		if err := o.print(in.Args); err != nil {
			return nil, err
		}
	}
}

func (o *operation) send(frame outgoing, values []value.Value) (err error) {
	frame.ID, frame.Now = o.id, o.Tasks.Now().UnixMicro()
	frame.Greeting, o.greeting = o.greeting, nil
	if o.handles.garbage >= maxGarbage {
		if err := o.Meter.Work(sweepCost); err != nil {
			return err
		}
		o.engine.collect()
		frame.Drop = o.handles.sweep()
	}
	if frame.Args, frame.Definitions, err = o.encode(values, o.Meter.ValueBytes); err != nil {
		return err
	}
	data, err := json.Marshal(frame)
	if err != nil {
		return err
	}
	if err := o.Meter.Work(len(data) / frameOverhead); err != nil {
		return err
	}
	return o.worker.Send(data)
}

// await returns the worker's next frame. The waits between two effects add up, or a worker could
// stay for ever by saying something now and then.
func (b *Backend) await() ([]byte, error) {
	if now := b.Tasks.Now(); !now.Equal(b.clock) {
		b.clock, b.waited = now, 0
	}
	began := time.Now()
	data, err := b.worker.Receive(b.ctx)
	b.waited += time.Since(began)
	if wall := b.engine.config.Wall; err == nil && wall > 0 && b.waited > wall {
		return nil, fault.Limit("max-python-wall", wall, "Python took too long to answer")
	}
	return data, err
}

func (o *operation) receive() (*incoming, error) {
	data, err := o.await()
	if err != nil {
		if _, known := errors.AsType[*fault.Error](err); !known {
			err = cmp.Or(o.Tasks.Err(), err) // which explains why the context has ended
		}
		return nil, err
	}
	// Before it is parsed, a frame is held to what escapes can make of the largest value.
	const room = 64 << 10
	if len(data) > 2*o.Meter.ValueBytes+room || crowded(data) {
		return nil, tooLarge(o.Meter.ValueBytes)
	}
	in, err := parseFrame(data)
	if err != nil {
		return nil, err
	}
	o.loans.release(in.Released)
	if in.Op != "" {
		err = o.Meter.Step()
	}
	size := 0
	for _, arg := range in.Args {
		size += len(arg.Text) + 1
	}
	return in, cmp.Or(err, o.Meter.Value(max(size-1, len(data)/frameOverhead)))
}

func (o *operation) print(args []wireValue) error {
	if len(args) != 1 || args[0].Text == "" {
		return malformed("nothing to print")
	}
	// Each is an event that may be stored, so that even a short one counts for a line.
	const least = 80
	if o.printed += max(len(args[0].Text), least); o.printed > o.Meter.ValueBytes {
		return fault.Limit("max-value-bytes", o.Meter.ValueBytes, "the program printed too much")
	}
	o.Tasks.Emit(effect.Printed{Text: args[0].Text})
	return nil
}
