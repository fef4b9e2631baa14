package store

import (
	"context"
	"errors"

	"github.com/riverqueue/river"
	"go.uber.org/zap"
)

// Notices have a queue of their own, so that a slow receiver holds up no run.
const (
	noticeQueue   = "notices"
	noticeWorkers = 16
)

// A noticeJob gives an approval to Config.Notify. River repeats it 24 times, after n⁴ seconds the nth.
type noticeJob struct {
	Tenant string `json:"tenant"`
	Run    string `json:"run"`
	ID     string `json:"id"`
}

func (noticeJob) Kind() string { return "notice" }

// announce adds a job in the approval's own transaction, so that neither exists without the other.
func (t *tx) announce(job noticeJob) {
	if t.config.Notify != nil && t.err == nil {
		_, err := t.jobs.InsertTx(t.ctx, t.sql, job, &river.InsertOpts{Queue: noticeQueue})
		t.check(err)
	}
}

func (s *Store) workNotice(ctx context.Context, job *river.Job[noticeJob]) error {
	a, err := s.Tenant(job.Args.Tenant).Approval(ctx, job.Args.Run, job.Args.ID)
	switch {
	case errors.Is(err, ErrNotFound), err == nil && a.Decision.Verdict != Pending:
		return nil
	case err == nil:
		err = s.config.Notify(ctx, a)
	}
	switch {
	case err == nil:
	case s.runner.Load() == nil: // The replica is stopping, which is not the receiver's fault.
		return river.JobSnooze(0)
	default:
		s.config.Log.Warn("the notice of an approval was not delivered",
			zap.String("run", "runs/"+job.Args.Run), zap.Int("attempt", job.Attempt), zap.Error(err))
	}
	return err
}
