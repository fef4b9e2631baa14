package task

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/kedid/kedid/internal/engine/effect"
	"github.com/kedid/kedid/internal/engine/fault"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// clock is a host of timers alone, which completes the earliest without waiting.
type clock struct {
	now       time.Time
	due       []effect.Completion
	abandoned []effect.ID
}

func (c *clock) Start(e effect.Effect) {
	c.due = append(c.due, effect.Completion{ID: e.ID, Time: c.now.Add(e.Request.(*effect.Timer).Duration)})
	slices.SortStableFunc(c.due, func(a, b effect.Completion) int { return a.Time.Compare(b.Time) })
}

func (c *clock) Next(ctx context.Context) (effect.Completion, error) {
	next := c.due[0]
	c.due, c.now = c.due[1:], next.Time
	return next, ctx.Err()
}

func (c *clock) Abandon(id effect.ID) { c.abandoned = append(c.abandoned, id) }
func (*clock) Emit(effect.Event)      {}

func (*clock) Uphold(v effect.Verdict) effect.Verdict { return v }

type fixture struct {
	*Scheduler
	clock
	log []string
}

func newFixture(ctx context.Context) *fixture {
	f := new(fixture)
	f.Scheduler = New(ctx, &f.clock, time.Time{}, 10)
	return f
}

func (f *fixture) sleep(d time.Duration) error {
	done, err := f.Do(&effect.Timer{Duration: d})
	f.log = append(f.log, fmt.Sprintf("%s@%d", done.ID, f.Now().Nanosecond()))
	return err
}

func (f *fixture) sleeper(d time.Duration) func() error { return func() error { return f.sleep(d) } }

func (f *fixture) expectLog(t *testing.T, want string) {
	t.Helper()
	if got := strings.Join(f.log, " "); got != want {
		t.Errorf("log is %q, want %q", got, want)
	}
}

func TestTasksStartInOrderAndWakeAsEffectsComplete(t *testing.T) {
	f := newFixture(t.Context())
	err := f.Run(func() error {
		var group Group
		for _, d := range []time.Duration{30, 10, 20} {
			if _, err := group.Go(f.Scheduler, func() error {
				f.log = append(f.log, f.Current().id)
				return f.sleep(d)
			}); err != nil {
				return err
			}
		}
		f.log = append(f.log, "main")
		return group.Wait()
	})
	if err != nil {
		t.Fatal(err)
	}
	f.expectLog(t, "1.1 1.2 1.3 main 1.2-1@10 1.3-1@20 1.1-1@30")
}

func TestGroupWaitsForAllAndReportsTheFirstStarted(t *testing.T) {
	f := newFixture(t.Context())
	err := f.Run(func() error {
		var group Group
		for _, d := range []time.Duration{20, 10, 30} {
			_, _ = group.Go(f.Scheduler, func() error { return errors.Join(f.sleep(d), errors.New(d.String())) })
		}
		return group.Wait()
	})
	if err == nil || err.Error() != "20ns" {
		t.Errorf("got %v, want the failure of the first task", err)
	}
	f.expectLog(t, "1.2-1@10 1.1-1@20 1.3-1@30")
}

func TestCancelReachesDescendantsAlone(t *testing.T) {
	f := newFixture(t.Context())
	cause := fault.New(fault.Cancelled, "enough")
	err := f.Run(func() error {
		var grandchild *Task
		child, _ := f.Go(func() error {
			grandchild, _ = f.Go(f.sleeper(50))
			return f.sleep(40)
		})
		sibling, _ := f.Go(f.sleeper(30))
		child.Cancel(cause)
		if a, b := child.Wait(), grandchild.Wait(); !errors.Is(a, cause) || !errors.Is(b, cause) {
			t.Errorf("the cancelled tasks ended with %v and %v", a, b)
		}
		return sibling.Wait()
	})
	if want := []effect.ID{"1.1-1", "1.1.1-1"}; err != nil || !slices.Equal(f.abandoned, want) {
		t.Errorf("got %v, abandoning %v; want success, abandoning %v", err, f.abandoned, want)
	}
}

func TestFatalErrorEndsTheRunEvenIfIgnored(t *testing.T) {
	f := newFixture(t.Context())
	err := f.Run(func() error {
		_, _ = f.Go(func() error { return fault.New(fault.OutcomeUnknown, "lost") })
		_ = f.sleep(10)
		return nil
	})
	if !fault.Has(err, fault.OutcomeUnknown) || len(f.due) > 0 {
		t.Errorf("got %v after starting %v; want the fatal error, and no effect after it", err, f.due)
	}
}

func TestContextEndsTheRun(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	f := newFixture(ctx)
	err := f.Run(func() error {
		_, _ = f.Go(f.sleeper(10))
		cancel()
		return f.sleep(20)
	})
	if !fault.Has(err, fault.Cancelled) {
		t.Errorf("got %v, want a cancellation", err)
	}
}

func TestDeadlockIsAnError(t *testing.T) {
	f := newFixture(t.Context())
	if err := f.Run(func() error { return new(Latch).Wait(f.Scheduler) }); !fault.Has(err, fault.Program) {
		t.Errorf("got %v, want the program's fault", err)
	}
}

func TestTooManyTasks(t *testing.T) {
	f := newFixture(t.Context())
	err := f.Run(func() (err error) {
		for err == nil {
			_, err = f.Go(f.sleeper(10))
		}
		return err
	})
	if err == nil || fault.From(err).Limit != "max-tasks" {
		t.Errorf("got %v, want max-tasks", err)
	}
}

func TestPanicLeavesNoCoroutine(t *testing.T) {
	f := newFixture(t.Context())
	defer func() {
		if got := recover(); got != "boom" {
			t.Errorf("recovered %v", got)
		}
		goleak.VerifyNone(t)
	}()
	_ = f.Run(func() error {
		_, _ = f.Go(f.sleeper(10))
		_, _ = f.Go(func() error { panic("boom") })
		return f.sleep(20)
	})
}

func TestSemaphoreIsFairAndSkipsThoseWhoGaveUp(t *testing.T) {
	f := newFixture(t.Context())
	places := NewSemaphore(1)
	err := f.Run(func() error {
		var tasks []*Task
		for range 3 {
			task, _ := f.Go(func() error {
				if err := places.Acquire(f.Scheduler); err != nil {
					return err
				}
				defer places.Release()
				return f.sleep(10)
			})
			tasks = append(tasks, task)
		}
		tasks[1].Cancel(errors.New("gave up"))
		return tasks[2].Wait()
	})
	if err != nil {
		t.Fatal(err)
	}
	f.expectLog(t, "1.1-1@10 1.3-1@20")
}

func TestLocalIsInheritedNotShared(t *testing.T) {
	f := newFixture(t.Context())
	var local Local[string]
	_ = f.Run(func() error {
		restore := local.Set(f.Scheduler, "parent")
		child, _ := f.Go(func() error {
			err := f.sleep(10)
			f.log = append(f.log, local.Get(f.Scheduler))
			local.Set(f.Scheduler, "child")
			return err
		})
		restore()
		err := child.Wait()
		f.log = append(f.log, "["+local.Get(f.Scheduler)+"]")
		return err
	})
	f.expectLog(t, "1.1-1@10 parent []")
}
