package store

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"
	"go.uber.org/zap"
)

const (
	// queuePoll is how often a replica looks for jobs. Wakes by an answer do not wait for it.
	queuePoll    = 200 * time.Millisecond
	queueWorkers = 32
	jobTimeout   = 20 * time.Second
)

// A wakeJob gives a run to a replica, if no one has held it since the epoch. The run's row is the
// truth, so a job that is late, or done twice, does nothing.
type wakeJob struct {
	Run   string `json:"run"`
	Epoch int64  `json:"epoch"`
}

func (wakeJob) Kind() string { return "wake" }

func (s *Store) openQueue() (err error) {
	workers := river.NewWorkers()
	river.AddWorker(workers, river.WorkFunc(s.workWake))
	river.AddWorker(workers, river.WorkFunc(s.workPrune))
	queues := map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: queueWorkers}}
	if s.config.Notify != nil {
		river.AddWorker(workers, river.WorkFunc(s.workNotice))
		queues[noticeQueue] = river.QueueConfig{MaxWorkers: noticeWorkers}
	}
	s.jobs, err = river.NewClient(s.driver, &river.Config{
		ID:      s.replica,
		Logger:  s.riverLog(),
		Workers: workers,
		Queues:  queues,
		Hooks:   []rivertype.Hook{river.HookInsertBeginFunc(skipScheduler)},
		PeriodicJobs: []*river.PeriodicJob{river.NewPeriodicJob(
			river.PeriodicInterval(pruneInterval),
			func() (river.JobArgs, *river.InsertOpts) { return pruneJob{}, &river.InsertOpts{MaxAttempts: 1} },
			&river.PeriodicJobOpts{RunOnStart: true},
		)},
		PollOnly:                    true,
		FetchCooldown:               5 * time.Millisecond,
		FetchPollInterval:           queuePoll,
		FetchOnlyKnownKinds:         true,
		JobTimeout:                  jobTimeout,
		RescueStuckJobsAfter:        jobTimeout + time.Second,
		CompletedJobRetentionPeriod: time.Minute,
		ReindexerSchedule:           river.NeverSchedule(),
	})
	return err
}

// skipScheduler lets a near timer be fetched when it is due. Otherwise it would wait for River's
// scheduler, which runs every five seconds, and not at all between two leaders.
func skipScheduler(_ context.Context, job *rivertype.JobInsertParams) error {
	if job.State == rivertype.JobStateScheduled && time.Until(*job.ScheduledAt) < 10*time.Minute {
		job.State = rivertype.JobStateAvailable
	}
	return nil
}

func (s *Store) riverLog() *slog.Logger {
	out, _ := zap.NewStdLogAt(s.config.Log.Named("queue"), zap.WarnLevel) // fails only for an unknown level
	return slog.New(slog.NewTextHandler(out.Writer(), &slog.HandlerOptions{Level: slog.LevelWarn}))
}

// schedule adds a job that wakes a run at a time, or if that is zero, now.
func (t *tx) schedule(last Lease, at time.Time) {
	if t.err == nil {
		_, err := t.jobs.InsertTx(t.ctx, t.sql, wakeJob(last), &river.InsertOpts{ScheduledAt: at})
		t.check(err)
	}
}

// workWake keeps its job while the database is away, since it could not be put back then. A full
// replica keeps it for a moment, so that it does not spin through the queue.
func (s *Store) workWake(ctx context.Context, job *river.Job[wakeJob]) error {
	var tenant string
	for patience := time.Now().Add(time.Second); ; {
		var err error
		if tenant == "" {
			tenant, err = read(ctx, s, func(q *session) (string, error) { return tenantOf(q, job.Args.Run), nil })
		}
		if tenant != "" {
			err = s.wakeByJob(ctx, tenant, Lease(job.Args))
		}
		full := errors.Is(err, errNoRoom)
		switch {
		case err == nil:
			return nil
		case ctx.Err() != nil, full && time.Now().After(patience):
			return river.JobSnooze(0)
		case full:
			sleep(ctx, 10*time.Millisecond)
		case errors.Is(err, ErrUnavailable):
			sleep(ctx, queuePoll)
		default:
			return err
		}
	}
}

var errNoRoom = errors.New("the replica has no room")

func (s *Store) wakeByJob(ctx context.Context, tenant string, last Lease) error {
	if s.runnerWithRoom(tenant) == nil {
		return errNoRoom
	}
	return s.write(ctx, last.Run, func(t *tx) error {
		if state, current := t.lockRun(last.Run); current != last || state != Parked && state != Queued {
			return nil
		}
		runner := t.runnerWithRoom(tenant)
		if runner == nil {
			return errNoRoom
		}
		t.resume(tenant, last, runner)
		return nil
	})
}

// redoJobs repeats the wakes that dead replicas had fetched. River would rescue them only after a minute or so.
func (t *tx) redoJobs() {
	alive := all(&t.session, scanString, `SELECT id FROM replicas`)
	if t.err != nil {
		return
	}
	running, err := t.jobs.JobListTx(t.ctx, t.sql,
		river.NewJobListParams().Kinds(wakeJob{}.Kind()).States(rivertype.JobStateRunning).First(1000))
	if !t.check(err) {
		return
	}
	for _, job := range running.Jobs {
		var args wakeJob
		if by := job.AttemptedBy; len(by) > 0 && !slices.Contains(alive, by[len(by)-1]) && t.check(json.Unmarshal(job.EncodedArgs, &args)) {
			t.schedule(Lease(args), time.Time{})
		}
	}
}
