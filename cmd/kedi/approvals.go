package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"time"

	"github.com/kedid/kedid/client"
	"github.com/kedid/kedid/cmd/kedi/internal/terminal"
	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
)

type approvalsCommands struct {
	List   listApprovalsCommand `cmd:"" help:"List the calls that wait for a decision, oldest first."`
	Allow  allowCommand         `cmd:"" help:"Let a call run as it is."`
	Deny   denyCommand          `cmd:"" help:"Keep a call from running."`
	Edit   editCommand          `cmd:"" help:"Let a call run with other arguments."`
	Review reviewCommand        `cmd:"" help:"Decide calls at the terminal, as they come."`
}

type approvalView struct {
	Name            string            `json:"name"`
	Run             string            `json:"run"`
	Tool            string            `json:"tool"`
	Toolset         string            `json:"toolset,omitempty"`
	Server          string            `json:"mcp_server,omitempty"`
	Arguments       json.RawMessage   `json:"arguments,omitempty"`
	Risk            string            `json:"risk"`
	ModelReason     string            `json:"model_reason,omitempty"`
	Agent           string            `json:"agent,omitempty"`
	Caller          string            `json:"caller"`
	Subject         string            `json:"subject,omitempty"`
	Labels          map[string]string `json:"labels,omitempty"`
	Rules           []ruleView        `json:"rules,omitempty"`
	State           string            `json:"state"`
	CreateTime      time.Time         `json:"create_time,omitzero"`
	ExpireTime      time.Time         `json:"expire_time,omitzero"`
	DecideTime      time.Time         `json:"decide_time,omitzero"`
	Decider         string            `json:"decider,omitempty"`
	Reason          string            `json:"reason,omitempty"`
	EditedArguments json.RawMessage   `json:"edited_arguments,omitempty"`
}

type ruleView struct {
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
	Verdict     string `json:"verdict,omitempty"`
	Problem     string `json:"problem,omitempty"`
}

func viewRules(rules []*kediv1.Rule) (views []ruleView) {
	for _, rule := range rules {
		views = append(views, ruleView{Name: rule.Name, Description: rule.Description, Verdict: word(rule.Verdict), Problem: rule.Problem})
	}
	return views
}

func viewApproval(a *kediv1.Approval) approvalView {
	r := a.Request
	return approvalView{
		Name: a.Name, Run: r.GetRun(), Tool: r.GetTool(), Arguments: json.RawMessage(r.GetArguments()), Risk: word(r.GetRisk()),
		ModelReason: r.GetModelReason(), Agent: r.GetAgent(), Subject: r.GetSubject(), Labels: r.GetLabels(), State: word(a.State),
		Caller: r.GetCaller(), Toolset: r.GetToolset(), Server: r.GetMcpServer(), Rules: viewRules(r.GetRules()),
		CreateTime: timeOf(a.CreateTime), ExpireTime: timeOf(r.GetExpireTime()), DecideTime: timeOf(a.DecideTime),
		Decider: a.Decider, Reason: a.Reason, EditedArguments: json.RawMessage(a.EditedArguments),
	}
}

func (v approvalView) row() []string {
	return []string{v.Name, v.State, ago(v.CreateTime), v.Subject, v.Tool, string(v.Arguments)}
}

// approvalFlags select approvals.
type approvalFlags struct {
	serverFlags
	ownerFlags
	OfRun string `name:"run" placeholder:"NAME" help:"Only those of this run."`
}

func (f *approvalFlags) filter(closed bool) client.ApprovalFilter {
	return client.ApprovalFilter{Run: f.OfRun, Subject: f.Subject, Labels: f.Label, Closed: closed}
}

type listApprovalsCommand struct {
	approvalFlags
	All bool `help:"Also those that are no longer pending."`
}

func (c *listApprovalsCommand) Run(ctx context.Context, screen *terminal.Screen) error {
	return c.open(screen, func(s *session) error {
		return list(s.output, s.client.ListApprovals(ctx, c.filter(c.All)), 0, viewApproval, "NAME", "STATE", "ASKED", "SUBJECT", "TOOL", "ARGUMENTS")
	})
}

type decisionFlags struct {
	serverFlags
	Name   string `arg:"" help:"The approval's name."`
	Reason string `help:"Why, for the record and the model."`
}

func (f *decisionFlags) decide(ctx context.Context, screen *terminal.Screen, decision client.Decision) error {
	return f.open(screen, func(s *session) error {
		approval, err := s.client.Decide(ctx, f.Name, decision.Because(f.Reason).By(decider()))
		if err != nil {
			return err
		}
		return s.printVerdict(approval)
	})
}

// printVerdict says what became of an approval, as in "denied by ada: too dear".
func (o *output) printVerdict(a *kediv1.Approval) error {
	line := a.Name + ": " + word(a.State)
	if a.Decider != "" {
		line += " by " + a.Decider
	}
	if a.Reason != "" {
		line += ": " + a.Reason
	}
	return o.tell(viewApproval(a), line)
}

// decider is the user's name, for the record of a decision.
func decider() string { return cmp.Or(os.Getenv("USER"), "kedi") }

// signed returns an approver whose decisions are recorded as the user's.
func signed(approver client.Approver) client.Approver {
	return func(ctx context.Context, request *client.ApprovalRequest) (client.Decision, error) {
		decision, err := approver(ctx, request)
		return decision.By(decider()), err
	}
}

type allowCommand struct{ decisionFlags }

func (c *allowCommand) Run(ctx context.Context, screen *terminal.Screen) error {
	return c.decide(ctx, screen, client.Allow())
}

type denyCommand struct{ decisionFlags }

func (c *denyCommand) Run(ctx context.Context, screen *terminal.Screen) error {
	return c.decide(ctx, screen, client.Deny(c.Reason))
}

type editCommand struct {
	decisionFlags
	Arguments jsonObject `required:"" placeholder:"JSON" help:"An object that replaces all the call's arguments."`
}

func (c *editCommand) Run(ctx context.Context, screen *terminal.Screen) error {
	return c.decide(ctx, screen, client.Edit(json.RawMessage(c.Arguments)))
}

type jsonObject string

func (o *jsonObject) UnmarshalText(text []byte) error {
	var members map[string]json.RawMessage
	if json.Unmarshal(text, &members) != nil || members == nil {
		return errors.New(`must be a JSON object, such as '{"cents": 500}'`)
	}
	*o = jsonObject(text)
	return nil
}

type reviewCommand struct{ approvalFlags }

func (c *reviewCommand) Run(ctx context.Context, screen *terminal.Screen) error {
	return c.open(screen, func(s *session) error {
		asker := terminal.NewAsker(os.Stdin, screen)
		if !asker.Attended() {
			return refusal(reasonUsage, errors.New(`review needs a terminal; without one use "kedi approvals list" and "allow", "deny" or "edit"`))
		}
		for _, err := range s.client.ListApprovals(ctx, c.filter(false)) { // Review itself would wait for a daemon to appear.
			if err != nil {
				return err
			}
			break
		}
		screen.Status("Waiting for calls to approve. Ctrl-C ends the review.")
		defer screen.Status("")
		err := s.client.Review(ctx, client.Reviewer{
			Filter:   c.filter(false),
			Approver: signed(asker.Review),
			Closed: func(approval *kediv1.Approval) {
				if err := s.printVerdict(approval); err != nil {
					screen.Warn("kedi: " + err.Error())
				}
			},
			Refused: func(approval *kediv1.Approval, err error) {
				screen.Warn("kedi: " + terminal.Line(approval.Name+" is still pending: "+err.Error()))
			},
		})
		if errors.Is(err, io.EOF) {
			return nil
		}
		return err
	})
}
