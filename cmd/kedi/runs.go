package main

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/kedid/kedid/client"
	"github.com/kedid/kedid/cmd/kedi/internal/terminal"
	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
)

type runsCommands struct {
	List   listRunsCommand  `cmd:"" help:"List runs, newest first."`
	Get    getRunCommand    `cmd:"" help:"Show a run, and what it waits for."`
	Watch  watchRunCommand  `cmd:"" help:"Print a run's events, up to its last."`
	Wait   waitRunCommand   `cmd:"" help:"Wait for a run, and print what \"kedi run\" would have."`
	Cancel cancelRunCommand `cmd:"" help:"End a run."`
	Retry  retryRunCommand  `cmd:"" help:"Resume a run that has stalled."`
	Delete deleteRunCommand `cmd:"" help:"Delete a run that has ended."`
}

type listRunsCommand struct {
	serverFlags
	ownerFlags
	State []string `enum:"queued,running,parked,stalled,succeeded,failed,cancelled" help:"Only runs in these states: ${enum}."`
	Limit uint     `default:"50" help:"The most to list, or 0 for all."`
}

func (c *listRunsCommand) Run(ctx context.Context, screen *terminal.Screen) error {
	filter := client.RunFilter{Subject: c.Subject, Labels: c.Label}
	for _, state := range c.State {
		filter.States = append(filter.States, kediv1.Run_State(kediv1.Run_State_value["STATE_"+strings.ToUpper(state)]))
	}
	return c.open(screen, func(s *session) error {
		return list(s.output, s.client.ListRuns(ctx, filter), c.Limit, s.runView, "NAME", "STATE", "STARTED", "PROGRAM", "QUERY", "SUBJECT")
	})
}

// oneRunFlags are those of a command about one run.
type oneRunFlags struct {
	serverFlags
	Name string `arg:"" help:"The run's name."`
}

type getRunCommand struct{ oneRunFlags }

func (c *getRunCommand) Run(ctx context.Context, screen *terminal.Screen) error {
	return c.open(screen, func(s *session) error {
		run, err := s.client.GetRun(ctx, c.Name)
		if err != nil {
			return err
		}
		v := s.runView(run)
		if c.JSON {
			return s.printJSON(v)
		}
		s.printRun(v)
		return nil
	})
}

type waitRunCommand struct{ oneRunFlags }

func (c *waitRunCommand) Run(ctx context.Context, screen *terminal.Screen) error {
	return c.open(screen, func(s *session) error {
		result, err := c.wait(ctx, s)
		if err != nil {
			return err
		}
		return s.printResult(result)
	})
}

func (c *waitRunCommand) wait(ctx context.Context, s *session) (json.RawMessage, error) {
	progress := newProgress(s.output)
	defer progress.end()
	var last *kediv1.Event
	for event, err := range s.client.Watch(ctx, c.Name, 0) {
		if err != nil {
			return nil, err
		}
		progress.observe(event)
		s.observe(event)
		if request := event.GetApprovalRequest(); request != nil {
			s.screen.Progress("  ? " + request.Tool + " asks for approval: " + request.Name)
		}
		last = event
	}
	if failure := last.GetFailure(); failure != nil {
		return nil, &client.Error{Failure: failure}
	}
	return json.RawMessage(last.GetResult().GetValue()), nil
}

type cancelRunCommand struct {
	oneRunFlags
	Reason string `help:"Why, for the run's failure."`
}

func (c *cancelRunCommand) Run(ctx context.Context, screen *terminal.Screen) error {
	return c.open(screen, func(s *session) error { return s.printState(s.client.CancelRun(ctx, c.Name, c.Reason)) })
}

type retryRunCommand struct{ oneRunFlags }

func (c *retryRunCommand) Run(ctx context.Context, screen *terminal.Screen) error {
	return c.open(screen, func(s *session) error { return s.printState(s.client.RetryRun(ctx, c.Name)) })
}

type deleteRunCommand struct{ oneRunFlags }

func (c *deleteRunCommand) Run(ctx context.Context, screen *terminal.Screen) error {
	return c.open(screen, func(s *session) error { return s.deleted(c.Name, s.client.DeleteRun(ctx, c.Name)) })
}

func (o *output) printState(run *kediv1.Run, err error) error {
	if err != nil {
		return err
	}
	return o.tell(o.runView(run), run.Name+": "+word(run.State))
}
