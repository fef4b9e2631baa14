package main

import (
	"bytes"
	"context"
	"encoding/json"
	"os"
	"time"

	"github.com/kedid/kedid/client"
	"github.com/kedid/kedid/cmd/kedi/internal/gather"
	"github.com/kedid/kedid/cmd/kedi/internal/terminal"
	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
)

// runFlags are those of the commands that run something.
type runFlags struct {
	programFlags
	Arg      []string      `sep:"none" placeholder:"NAME[=VALUE]" help:"An argument. A name alone is true. May be repeated."`
	Model    string        `env:"KEDI_MODEL" placeholder:"PROVIDER:NAME" help:"The model, where the source names none."`
	Approval *string       `enum:"allow,deny,ask" placeholder:"allow|deny|ask" help:"What becomes of a risky call, where the source does not say. By default ask on a terminal, and otherwise deny."`
	Timeout  time.Duration `placeholder:"DURATION" help:"How long the run may take, such as 30s."`
	Include  []string      `sep:"none" placeholder:"GLOB" help:"More files for a server or the sandbox, relative to the entry's folder. May be repeated."`
}

func (f *runFlags) wanted() gather.Options {
	return gather.Options{Data: !f.ownFiles(), Include: f.Include}
}

type runCommand struct {
	runFlags
	Query string `placeholder:"NAME" help:"Run this top-level procedure, with the arguments as its parameters."`
}

func (c *runCommand) Run(ctx context.Context, screen *terminal.Screen) error {
	return c.open(screen, c.wanted(), func(s *session) error {
		result, err := c.run(ctx, s, client.Input{Query: c.Query})
		if err != nil {
			return err
		}
		if c.JSON {
			return s.succeed(result)
		}
		return printResult(screen, result)
	})
}

// run completes input from the flags, runs it, and shows what happens on the way.
func (f *runFlags) run(ctx context.Context, s *session, input client.Input) (json.RawMessage, error) {
	var err error
	if input.Arguments, err = s.arguments(ctx, input.Query, f.Arg); err != nil {
		return nil, err
	}
	asker := terminal.NewAsker(os.Stdin, s.screen)
	input.Approver, input.Approval = asker.Approve, f.policy(asker.Attended())
	input.Model, input.Timeout = f.Model, f.Timeout

	progress := newProgress(s.output)
	defer progress.end()
	input.TextDeltas = s.screen.Live()
	input.Observer = func(event *kediv1.Event) {
		progress.observe(event)
		s.observe(event)
	}

	var result json.RawMessage
	err = s.client.Run(ctx, s.program, input, &result)
	return result, err
}

func (f *runFlags) policy(attended bool) client.Policy {
	switch {
	case f.Approval != nil:
		return map[string]client.Policy{"allow": client.PolicyAllow, "deny": client.PolicyDeny, "ask": client.PolicyAsk}[*f.Approval]
	case attended:
		return client.PolicyAsk
	default:
		return client.PolicyDeny
	}
}

// printResult prints nothing for None, a string as its text, and any other value as JSON.
func printResult(screen *terminal.Screen, result json.RawMessage) error {
	var text *string
	if json.Unmarshal(result, &text) == nil {
		if text != nil {
			screen.Print(*text)
		}
		return nil
	}
	var indented bytes.Buffer
	if err := json.Indent(&indented, result, "", "  "); err != nil {
		return err
	}
	screen.PrintJSON(indented.Bytes())
	return nil
}
