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

	Subject   string            `help:"Whom the run is for. Tools and reviewers see it."`
	Label     map[string]string `mapsep:"none" placeholder:"KEY=VALUE" help:"A further fact about the run. May be repeated."`
	Ephemeral bool              `xor:"detach,conversation,request" help:"Have the daemon store nothing of the run."`
}

func (f *runFlags) wanted() gather.Options {
	return gather.Options{Data: !f.ownFiles(), Include: f.Include}
}

type runCommand struct {
	runFlags
	Query        string `placeholder:"NAME" help:"Run this top-level procedure, with the arguments as its parameters."`
	Detach       bool   `xor:"detach" help:"Start the run in a daemon, print its name, and do not wait."`
	Conversation string `xor:"conversation" placeholder:"NAME" help:"Make the run the next turn of a conversation that the daemon keeps."`
	RequestID    string `xor:"request" placeholder:"ID" help:"Make the command safe to repeat: the same ID gives the same run."`
}

func (c *runCommand) Run(ctx context.Context, screen *terminal.Screen) error {
	c.durable = c.Detach || c.Conversation != "" || c.RequestID != ""
	input := client.Input{Query: c.Query, Conversation: c.Conversation, RequestID: c.RequestID}
	return c.open(screen, c.wanted(), func(s *session) error {
		if c.Detach {
			return c.detach(ctx, s, input)
		}
		result, err := c.run(ctx, s, input)
		if err != nil {
			return err
		}
		return s.printResult(result)
	})
}

func (c *runCommand) detach(ctx context.Context, s *session, input client.Input) error {
	if err := c.complete(ctx, s, &input); err != nil {
		return err
	}
	name, err := s.client.Start(ctx, s.program, input)
	if err != nil {
		return err
	}
	if input.Approval == client.PolicyAsk {
		s.screen.Warn("kedi: risky calls will wait for a reviewer: kedi approvals review --run " + terminal.Line(name))
	}
	return s.printJSON(map[string]string{"run": name})
}

// complete fills in input from the flags.
func (f *runFlags) complete(ctx context.Context, s *session, input *client.Input) (err error) {
	asker := terminal.NewAsker(os.Stdin, s.screen)
	input.Model, input.Timeout, input.Subject, input.Labels = f.Model, f.Timeout, f.Subject, f.Label
	input.Ephemeral = f.Ephemeral || !f.remote()
	input.Approver, input.Approval = signed(asker.Approve), f.policy(asker.Attended())
	if input.Approval == client.PolicyAsk && !asker.Attended() && !input.Ephemeral {
		input.Approver = s.awaitReviewer
	}
	input.Arguments, err = s.arguments(ctx, input.Query, f.Arg)
	return err
}

func (s *session) awaitReviewer(_ context.Context, request *client.ApprovalRequest) (client.Decision, error) {
	s.screen.Warn(terminal.Line("kedi: " + request.Tool + " waits for a reviewer: kedi approvals allow|deny|edit " + request.Name))
	return client.Abstain(), nil
}

// run completes input, runs it, and shows what happens on the way.
func (f *runFlags) run(ctx context.Context, s *session, input client.Input) (json.RawMessage, error) {
	if err := f.complete(ctx, s, &input); err != nil {
		return nil, err
	}
	progress := newProgress(s.output)
	defer progress.end()
	input.TextDeltas = s.screen.Live()
	input.Observer = func(event *kediv1.Event) {
		if request := event.GetApprovalRequest(); event.ObserveOnly && len(request.GetRules()) > 0 {
			s.screen.Warn("kedi: " + terminal.Line("the operator's rules leave "+request.Tool+" for someone else to approve: "+request.Name))
		}
		progress.observe(event)
		s.observe(event)
	}

	var result json.RawMessage
	err := s.client.Run(ctx, s.program, input, &result)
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

// printResult prints the outcome with --json. Otherwise it prints nothing for None, a string as
// its text, and any other value as JSON.
func (o *output) printResult(result json.RawMessage) error {
	if o.json {
		return o.succeed(result)
	}
	var text *string
	if json.Unmarshal(result, &text) == nil {
		if text != nil {
			o.screen.Print(*text)
		}
		return nil
	}
	var indented bytes.Buffer
	if err := json.Indent(&indented, result, "", "  "); err != nil {
		return err
	}
	o.screen.PrintJSON(indented.Bytes())
	return nil
}
