package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/kedid/kedid/client"
	"github.com/kedid/kedid/cmd/kedi/internal/terminal"
	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
)

type runView struct {
	Name         string            `json:"name"`
	State        string            `json:"state"`
	Program      string            `json:"program,omitempty"`
	Query        string            `json:"query,omitempty"`
	Arguments    json.RawMessage   `json:"arguments,omitempty"`
	Caller       string            `json:"caller"`
	Subject      string            `json:"subject,omitempty"`
	Labels       map[string]string `json:"labels,omitempty"`
	Conversation string            `json:"conversation,omitempty"`
	RequestID    string            `json:"request_id,omitempty"`
	CreateTime   time.Time         `json:"create_time"`
	EndTime      time.Time         `json:"end_time,omitzero"`
	Result       json.RawMessage   `json:"result,omitempty"`
	Error        *failure          `json:"error,omitempty"`
	Usage        usage             `json:"usage"`
	LastSequence int64             `json:"last_sequence"`
	Replica      string            `json:"replica,omitempty"`
	Waits        []waitView        `json:"waits,omitempty"`
}

type waitView struct {
	ID      string `json:"id,omitempty"`
	Kind    string `json:"kind"`
	Target  string `json:"target,omitempty"`
	Toolset string `json:"toolset,omitempty"`
	place
	Source     string    `json:"source,omitempty"`
	CreateTime time.Time `json:"create_time"`
	AgeSeconds float64   `json:"age_seconds"`
	DueTime    time.Time `json:"due_time,omitzero"`
	Attempt    int32     `json:"attempt,omitempty"`
	LastError  string    `json:"last_error,omitempty"`
	Process    string    `json:"process_id,omitempty"`
}

func (o *output) runView(run *kediv1.Run) runView {
	v := runView{
		Name: run.Name, State: word(run.State), Program: run.StoredProgram, Query: run.Query, Arguments: json.RawMessage(run.Arguments),
		Caller: run.Caller, Subject: run.Subject, Labels: run.Labels, Conversation: run.Conversation, RequestID: run.RequestId,
		CreateTime: timeOf(run.CreateTime), EndTime: timeOf(run.EndTime), Result: json.RawMessage(run.Value),
		Usage: usageOf(run.Usage), LastSequence: run.LastSequence, Replica: run.Replica,
	}
	if run.Failure != nil {
		v.Error = o.failure(&client.Error{Failure: run.Failure})
		v.Error.Phase = "run" // Only a program that compiles is stored as a run.
	}
	for _, w := range run.Waits {
		v.Waits = append(v.Waits, waitView{
			ID: w.Id, Kind: word(w.Kind), Target: w.Target, Toolset: w.Toolset, place: o.place(w.Position), Source: w.SourceLine,
			CreateTime: timeOf(w.CreateTime), AgeSeconds: w.Age.AsDuration().Seconds(), DueTime: timeOf(w.DueTime),
			Attempt: w.Attempt, LastError: w.LastError, Process: w.ProcessId,
		})
	}
	return v
}

func (v runView) row() []string {
	return []string{v.Name, v.State, ago(v.CreateTime), v.Program, v.Query, v.Subject}
}

func (o *output) printRun(v runView) {
	var problem string
	if v.Error != nil {
		problem = v.Error.prefix() + v.Error.Message + " (" + v.Error.Reason + ")"
	}
	o.printFacts([][]string{
		{"run:", v.Name}, {"state:", v.State}, {"replica:", v.Replica}, {"program:", v.Program}, {"query:", v.Query},
		{"arguments:", string(v.Arguments)}, {"caller:", v.Caller}, {"subject:", v.Subject}, {"labels:", pairs(v.Labels)},
		{"conversation:", v.Conversation}, {"started:", ago(v.CreateTime)}, {"ended:", ago(v.EndTime)},
		{"used:", count(v.Usage.Requests, "request") + ", " + count(v.Usage.InputTokens+v.Usage.OutputTokens, "token")},
		{"result:", string(v.Result)}, {"error:", problem},
	})
	for _, w := range v.Waits {
		o.printWait(v.Name, w)
	}
	if v.State == word(kediv1.Run_STATE_STALLED) {
		o.screen.Print("\nOnce the cause is mended: kedi runs retry " + terminal.Line(v.Name))
	}
}

func (o *output) printWait(run string, w waitView) {
	what, due, next := strings.TrimSpace(w.Kind+" "+w.Target), "times out", ""
	switch w.Kind {
	case "approval":
		what, due, next = "approval of "+w.Target, "expires", "a decision: kedi approvals list --run "+run
	case "timer":
		what, due = "a timer", "is due"
	case "tool", "hook":
		switch {
		case w.Process != "":
			next = "an answer from process " + w.Process
		case w.Toolset != "":
			next = "a host of " + w.Toolset + " that has room"
		default:
			next = "a caller to attach and serve it"
		}
	}
	facts := [][]string{{"  needs:", next}, {"  last error:", w.LastError}}
	if w.Attempt > 1 {
		what += fmt.Sprintf(", attempt %d", w.Attempt)
	}
	if w.File != "" {
		facts = slices.Insert(facts, 0, []string{"  at:", w.String()}, []string{"  source:", strings.TrimSpace(w.Source)})
	}
	age := time.Duration(w.AgeSeconds * float64(time.Second))
	if !w.DueTime.IsZero() {
		facts = append(facts, []string{"  " + due + ":", "in " + span(w.DueTime.Sub(w.CreateTime)-age)})
	}
	o.screen.Print("\nHas waited " + span(age) + " for " + terminal.Line(what))
	o.printFacts(facts)
}

func pairs(labels map[string]string) string {
	var all []string
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		all = append(all, key+"="+labels[key])
	}
	return strings.Join(all, ", ")
}
