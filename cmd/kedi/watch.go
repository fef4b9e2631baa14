package main

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"google.golang.org/protobuf/encoding/protojson"

	"github.com/kedid/kedid/client"
	"github.com/kedid/kedid/cmd/kedi/internal/terminal"
	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
)

type watchRunCommand struct {
	oneRunFlags
	After int64 `placeholder:"SEQUENCE" help:"Begin after this event."`
}

func (c *watchRunCommand) Run(ctx context.Context, screen *terminal.Screen) error {
	return c.open(screen, func(s *session) error {
		for event, err := range s.client.Watch(ctx, c.Name, c.After) {
			if err == nil && event.Sequence != 0 {
				err = s.printEvent(event)
			}
			if err != nil {
				return err
			}
			if event.GetFailure() != nil {
				return errReported
			}
		}
		return nil
	})
}

func (o *output) printEvent(event *kediv1.Event) error {
	text, err := protojson.MarshalOptions{UseProtoNames: true}.Marshal(event)
	if err != nil {
		return err
	}
	kind, detail := o.describe(event)
	line := fmt.Sprintf("%3d %s %-9s %s", event.Sequence, event.Time.AsTime().Local().Format(time.TimeOnly), kind, detail)
	return o.tell(json.RawMessage(text), strings.TrimRight(line, " "))
}

func (o *output) describe(event *kediv1.Event) (kind, detail string) {
	switch e := event.Kind.(type) {
	case *kediv1.Event_Started:
		return "started", e.Started.Run
	case *kediv1.Event_Result:
		return "result", e.Result.Value
	case *kediv1.Event_Failure:
		return "failure", e.Failure.Reason + ": " + (&client.Error{Failure: e.Failure}).Error()
	case *kediv1.Event_ToolCall:
		return "tool", fmt.Sprintf("%s %s, attempt %d", e.ToolCall.Tool, e.ToolCall.Arguments, e.ToolCall.Attempt)
	case *kediv1.Event_ToolOutcome:
		return "tool", strings.TrimSuffix(e.ToolOutcome.Tool+" "+word(e.ToolOutcome.State)+": "+e.ToolOutcome.Detail, ": ")
	case *kediv1.Event_ApprovalRequest:
		return "approval", e.ApprovalRequest.Name + " " + e.ApprovalRequest.Tool + " " + e.ApprovalRequest.Arguments
	case *kediv1.Event_HookRequest:
		return "hook", e.HookRequest.Hook
	case *kediv1.Event_Withdrawn:
		return "withdrawn", e.Withdrawn.Id + " " + word(e.Withdrawn.Cause)
	case *kediv1.Event_Shown:
		return "shown", e.Shown.Text
	case *kediv1.Event_Printed:
		return "printed", strings.TrimSuffix(e.Printed.Text, "\n")
	case *kediv1.Event_CallStatus:
		return "call", o.place(e.CallStatus.Position).prefix() + word(e.CallStatus.State)
	case *kediv1.Event_ModelMessage:
		return "model", e.ModelMessage.Text
	case *kediv1.Event_ModelUsage:
		return "usage", count(e.ModelUsage.Usage.GetInputTokens()+e.ModelUsage.Usage.GetOutputTokens(), "token")
	default:
		return "other", ""
	}
}
