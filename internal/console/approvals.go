package console

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
)

// The inbox shows arguments whole or not at all. Larger ones are decided on their own page.
const (
	maxInboxBytes  = 2000
	maxInboxValues = 30
)

// A card presents one approval.
type card struct {
	*kediv1.Approval
	// Arguments is nil if they are too large to show here, and the card then cannot allow them.
	Arguments *node
	InInbox   bool
}

func cardOf(approval *kediv1.Approval, inInbox bool) card {
	arguments := approval.GetRequest().GetArguments()
	if inInbox && len(arguments) > maxInboxBytes {
		return card{Approval: approval, InInbox: true}
	}
	c := card{Approval: approval, Arguments: valueOf(arguments), InInbox: inInbox}
	if inInbox && c.Arguments.size() > maxInboxValues {
		c.Arguments = nil
	}
	return c
}

// Pending reports whether the approval waits for a decision.
func (c card) Pending() bool { return c.State == kediv1.Approval_STATE_PENDING }

// Shown identifies the call on the card. A decision carries it back.
func (c card) Shown() string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(c.GetRequest().GetTool()+"\x00"+c.GetRequest().GetArguments())))
}

// Changes lists what an edit that has been made changed.
func (c card) Changes() []change {
	edited := valueOf(c.EditedArguments)
	if c.State != kediv1.Approval_STATE_EDITED || c.Arguments == nil || edited == nil {
		return nil
	}
	return changes("", c.Arguments, edited)
}

func (c *console) inbox(r *http.Request) (page, error) {
	p := page{Template: "inbox", Title: "Inbox", Section: "/"}
	list, err := c.approvals.ListApprovals(r.Context(), &kediv1.ListApprovalsRequest{PageSize: pageSize})
	var cards []card
	for _, approval := range list.GetApprovals() {
		cards = append(cards, cardOf(approval, true))
	}
	p.Data = cards
	return p, err
}

func approvalName(r *http.Request) string {
	return "runs/" + r.PathValue("run") + "/approvals/" + r.PathValue("approval")
}

func (c *console) card(r *http.Request) (card, error) {
	approval, err := c.approvals.GetApproval(r.Context(), &kediv1.GetApprovalRequest{Name: approvalName(r)})
	return cardOf(approval, false), err
}

func (c *console) approval(r *http.Request) (page, error) {
	shown, err := c.card(r)
	return approvalPage(shown, nil), err
}

func approvalPage(c card, problem error) page {
	return page{Template: "approval", Title: "Approval", Section: "/", Data: c, Problem: problem}
}

var actions = map[string]kediv1.ApprovalDecision_Action{
	"allow": kediv1.ApprovalDecision_ACTION_ALLOW,
	"deny":  kediv1.ApprovalDecision_ACTION_DENY,
	"edit":  kediv1.ApprovalDecision_ACTION_EDIT,
}

func (c *console) decide(r *http.Request) (page, error) {
	shown, err := c.submitted(r)
	if err != nil {
		return page{}, err
	}
	decision := &kediv1.DecideApprovalRequest{
		Name:      shown.Name,
		Action:    actions[r.PostFormValue("decision")],
		Arguments: r.PostFormValue("arguments"),
		Reason:    strings.TrimSpace(typed(r, "reason")),
	}
	if c.Auth == nil {
		decision.Decider = "console"
	}
	_, refused := c.approvals.DecideApproval(r.Context(), decision)
	if refused == nil {
		return page{Redirect: pathOf(shown.Name)}, nil
	}
	if shown, err = c.card(r); err != nil {
		return page{}, refused
	}
	if decision.Action == kediv1.ApprovalDecision_ACTION_EDIT && shown.Pending() {
		// Only the run knows every rule. The person goes on from the edit that it has refused.
		return editPage(shown, formOf(shown, valueOf(decision.Arguments)), refused)
	}
	return approvalPage(shown, refused), nil
}

// submitted returns the approval that a form is about, if its call is the one that was shown.
func (c *console) submitted(r *http.Request) (card, error) {
	if err := r.ParseForm(); err != nil {
		return card{}, status.Errorf(codes.InvalidArgument, "the form cannot be read: %v", err)
	}
	shown, err := c.card(r)
	if err == nil && r.PostFormValue("shown") != shown.Shown() {
		err = status.Error(codes.FailedPrecondition, "this is not the call that you were shown, so nothing was decided; load it again")
	}
	return shown, err
}

// typed returns a control's text with its own line ends, which a browser sends as CRLF.
func typed(r *http.Request, name string) string {
	return strings.ToValidUTF8(strings.ReplaceAll(r.PostFormValue(name), "\r\n", "\n"), "\ufffd")
}
