package store

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"math/rand/v2"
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
	s.jobs, err = river.NewClient(s.driver, &river.Config{
		ID:      s.replica,
		Logger:  s.riverLog(),
		Workers: workers,
		Queues:  map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: queueWorkers}},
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

// enqueue leaves a locked run to any replica.
func (t *tx) enqueue(last Lease) {
	t.exec(`UPDATE runs SET state = 'queued', replica = '', update_time = $2 WHERE id = $1`, last.Run, now())
	t.schedule(last, time.Time{})
}

// wake gives a locked run that has no holder to the Runner, or if that has no room, queues it.
func (t *tx) wake(last Lease) {
	if runner := t.runnerWithRoom(); runner != nil {
		t.resume(last, runner)
	} else {
		t.enqueue(last)
	}
}

func (s *Store) runnerWithRoom() Runner {
	if runner := s.runner.Load(); runner != nil && (*runner).HasRoom() {
		return *runner
	}
	return nil
}

// A grant is a lease that a transaction makes.
type grant struct {
	Lease
	ticket int64
}

func newGrant(run string, epoch int64) grant { return grant{Lease{run, epoch}, rand.Int64()} }

func (t *tx) resume(last Lease, runner Runner) {
	g := newGrant(last.Run, last.Epoch+1)
	t.exec(`UPDATE runs SET state = 'running', replica = $2, epoch = $3, ticket = $4, last_commit = 0, update_time = $5
		WHERE id = $1`, g.Run, t.replica, g.Epoch, g.ticket, now())
	t.granted = append(t.granted, g)
	t.after = append(t.after, func() { runner.Resume(g.Lease) })
}

// giveUp queues the runs that a transaction of unknown outcome may have given to this replica. It
// looks twice, since the database may still be at work on that transaction.
func (s *Store) giveUp(grants []grant) {
	for _, g := range grants {
		release := func(t *tx) error {
			if t.exec(`UPDATE runs SET replica = '' WHERE id = $1 AND ticket = $2 AND state = 'running'`, g.Run, g.ticket) {
				t.enqueue(g.Lease)
			}
			return nil
		}
		s.chores.add(chore{run: g.Run, apply: release}, chore{run: g.Run, apply: release, due: time.Now().Add(postgresTimeout)})
	}
}

func (s *Store) workWake(ctx context.Context, job *river.Job[wakeJob]) error {
	last := Lease(job.Args)
	// A full replica keeps the job for a moment, so that it does not spin through the queue.
	for patience := time.Now().Add(time.Second); s.runnerWithRoom() == nil; {
		if s.runner.Load() == nil || time.Now().After(patience) || !sleep(ctx, 10*time.Millisecond) {
			return river.JobSnooze(0)
		}
	}
	later, err := written(ctx, s, last.Run, func(t *tx) (bool, error) {
		state, current := t.lockRun(last.Run)
		if current != last || state != Parked && state != Queued {
			return false, nil
		}
		runner := t.runnerWithRoom()
		if runner != nil {
			t.resume(last, runner)
		}
		return runner == nil, nil
	})
	if later || errors.Is(err, ErrUnavailable) || err != nil && ctx.Err() != nil {
		return river.JobSnooze(0)
	}
	return err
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
