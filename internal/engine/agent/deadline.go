package agent

import (
	"cmp"
	"slices"
	"time"

	"github.com/kedid/kedid/internal/engine/effect"
	"github.com/kedid/kedid/internal/engine/task"
)

// Within runs work in a task of its own and waits for it. Once work has taken longer than limit,
// it is cancelled and Within returns late. The time in which an approval under it waits for a
// person does not count.
//
// A late that is a fatal fault ends the run if the caller passes it on.
func (r *Runtime) Within(limit time.Duration, late error, work func() error) error {
	d := &deadline{tasks: r.Tasks}
	inner := *r.site()
	inner.deadlines = append(slices.Clip(inner.deadlines), d)
	worker, err := r.Tasks.Go(func() error {
		defer r.sites.Set(r.Tasks, &inner)()
		return work()
	})
	if err != nil {
		return err
	}
	if worker.Done() {
		return worker.Wait()
	}

	var expired error
	clock, err := r.Tasks.Go(func() error {
		err := d.sleep(limit)
		if r.Tasks.Err() == nil && !worker.Done() {
			expired = cmp.Or(err, late)
			worker.Cancel(expired)
		}
		return nil
	})
	if err != nil {
		worker.Cancel(err)
		return err
	}
	err = worker.Wait()
	clock.Cancel(late)
	return cmp.Or(expired, err)
}

// A deadline is a clock that can be stopped.
type deadline struct {
	tasks *task.Scheduler
	// waiting counts the approvals that keep the clock stopped. The first of them began at since.
	waiting int
	since   time.Time
	resumed *task.Latch
	// owed is the time for which the clock has stood, and that sleep has yet to make up for.
	owed time.Duration
}

// sleep blocks until the clock has run for the given time.
func (d *deadline) sleep(left time.Duration) error {
	for left > 0 {
		if _, err := d.tasks.Do(&effect.Timer{Duration: left}); err != nil {
			return err
		}
		rang := d.tasks.Now()
		for d.waiting > 0 {
			if err := d.resumed.Wait(d.tasks); err != nil {
				return err
			}
		}
		left, d.owed = d.owed-d.tasks.Now().Sub(rang), 0
	}
	return nil
}

// Waited returns how much of the run's time has passed while some approval waited for a person.
func (r *Runtime) Waited() time.Duration {
	if r.waits.waiting > 0 {
		return r.waits.owed + r.Tasks.Now().Sub(r.waits.since)
	}
	return r.waits.owed
}

// stopClocks stops every deadline around the current task until resume is called.
func (r *Runtime) stopClocks() (resume func()) {
	deadlines := append(slices.Clip(r.site().deadlines), &r.waits)
	for _, d := range deadlines {
		if d.waiting++; d.waiting == 1 {
			d.since, d.resumed = r.Tasks.Now(), new(task.Latch)
		}
	}
	return func() {
		for _, d := range deadlines {
			if d.waiting--; d.waiting == 0 {
				d.owed += r.Tasks.Now().Sub(d.since)
				d.resumed.Open()
			}
		}
	}
}
