package main

import (
	"testing"

	"github.com/kedid/kedid/client"
	"github.com/kedid/kedid/internal/daemon/daemontest"
	"github.com/kedid/kedid/internal/modeltest"
)

func TestReview(t *testing.T) {
	d := daemontest.Start(t, modeltest.New(t, paying(toAda), paid, paying(toBo), unpaid, paying(toBo)))
	c := client.New(d.Conn)
	start := func() string {
		program := &client.Program{Entry: "main.kedi", Files: map[string][]byte{"main.kedi": []byte(source)}}
		run, err := c.Start(t.Context(), program, client.Input{Approval: client.PolicyAsk, Subject: "ada\x1b[2J"})
		must(t, err)
		return run
	}
	pending := func() (names []string) {
		for approval, err := range c.ListApprovals(t.Context(), client.ApprovalFilter{}) {
			must(t, err)
			names = append(names, approval.Name)
		}
		return names
	}

	run := start()
	y := atTerminal(t, []string{"USER=grace"}, "approvals", "review", "--server", d.Addr)
	y.see("Approve pay?", run, "anonymous", `ada\x1b[2J`)
	y.answer(question, "a")
	y.see("allowed by grace")
	must(t, c.Wait(t.Context(), run, nil))

	// Someone else is quicker.
	run = start()
	y.see(question)
	_, err := c.Decide(t.Context(), pending()[0], client.Deny("no").By("bo"))
	must(t, err)
	y.see("denied by bo: no")
	must(t, c.Wait(t.Context(), run, nil))

	// To leave is not to deny.
	start()
	y.see(question)
	y.press("\x04")
	y.end(0)
	if names := pending(); len(names) != 1 {
		t.Errorf("pending: %v", names)
	}
}
