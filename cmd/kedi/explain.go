package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protopath"
	"google.golang.org/protobuf/reflect/protorange"

	"github.com/kedid/kedid/client"
	"github.com/kedid/kedid/cmd/kedi/internal/gather"
	"github.com/kedid/kedid/cmd/kedi/internal/terminal"
	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
)

type explainCommand struct {
	programFlags
	Query string `placeholder:"NAME" help:"Explain a run of this top-level procedure."`
}

func (c *explainCommand) Run(ctx context.Context, screen *terminal.Screen) error {
	return c.open(screen, gather.Options{}, func(s *session) error {
		compiled, err := s.client.Compile(ctx, s.program, &client.CompileOptions{Explain: &c.Query})
		if err != nil {
			return err
		}
		if c.JSON {
			return s.printExplanation(compiled.Explanation)
		}
		s.warn(s.diagnostics(compiled.Warnings))
		r := &sheet{session: s}
		r.explanation(compiled.Explanation)
		if compiled.Python != nil {
			r.line("", "The program has Python, first at %s. Policies do not confine what that does itself.\n", r.at(compiled.Python))
		}
		screen.Print(strings.TrimRight(r.text.String(), "\n"))
		return nil
	})
}

// printExplanation prints the API's message, with files as the user can open them.
func (o *output) printExplanation(e *kediv1.Explanation) error {
	_ = protorange.Range(e.ProtoReflect(), func(v protopath.Values) error { // Only the visitor could fail.
		if m, ok := v.Index(-1).Value.Interface().(interface{ Interface() proto.Message }); ok {
			if p, ok := m.Interface().(*kediv1.Position); ok {
				p.File = o.path(p.File)
			}
		}
		return nil
	})
	data, err := protojson.MarshalOptions{UseProtoNames: true, EmitDefaultValues: true}.Marshal(e)
	if err != nil {
		return err
	}
	return o.printJSON(json.RawMessage(data))
}

// A sheet is an explanation for a person. Each piece of the program's text is kept to a line or a
// cell of its own, so that none can pass for the sheet's.
type sheet struct {
	*session
	text bytes.Buffer
}

func (r *sheet) line(indent, format string, args ...any) {
	fmt.Fprintf(&r.text, indent+format+"\n", args...)
}

func (r *sheet) explanation(e *kediv1.Explanation) {
	if len(e.Calls) == 0 {
		r.line("", "The program makes no model call.\n")
	}
	shown := map[string]string{}
	for _, call := range e.Calls {
		title := r.at(call.Position) + "  " + call.Kind
		if call.Procedure != "" {
			title += " in " + terminal.Line(call.Procedure)
		}
		body := &sheet{session: r.session}
		body.agents("  ", call.Agents)
		if first, repeated := shown[body.text.String()]; repeated {
			r.line("", "%s: as at %s\n", title, first)
			continue
		}
		shown[body.text.String()] = r.at(call.Position)
		r.line("", "%s\n%s", title, &body.text)
	}
	if len(e.Direct) > 0 {
		r.line("", "The program's own code may call these, and no policy applies:")
		r.tools("  ", e.Direct)
		r.line("", "")
	}
}

func (r *sheet) agents(indent string, agents []*kediv1.Explanation_Agent) {
	for _, a := range agents {
		var heading []string
		if a.Name != "" {
			heading = append(heading, "subagent "+a.Name)
		}
		if a.LoadFirst != nil {
			heading = append(heading, "after loading "+strings.Join(a.LoadFirst, ", "))
		}
		if a.When != nil {
			heading = append(heading, "if "+strings.Join(a.When, ", or "))
		}
		if heading == nil && len(agents) > 1 {
			heading = append(heading, "usually")
		}
		if heading == nil {
			r.agent(indent, a)
		} else {
			r.line(indent, "%s:", terminal.Line(strings.Join(heading, ", ")))
			r.agent(indent+"  ", a)
		}
	}
}

func (r *sheet) agent(indent string, a *kediv1.Explanation_Agent) {
	model := "the run's default"
	if a.Model.GetText() != "" {
		model = a.Model.Text + r.from(a.Model.Origin)
	}
	r.line(indent, "model: %s", terminal.Line(strings.Join(append([]string{model}, a.Fallbacks...), ", then ")))

	for _, text := range a.Instructions {
		title := "instructions" + r.from(text.Origin)
		if text.Deferred {
			title += ", once loaded"
		}
		if text.Uncertain {
			title += ", with inserts"
		}
		r.line(indent, "%s:", terminal.Line(title))
		for line := range strings.SplitSeq(text.Text, "\n") {
			r.line(indent, "%s", strings.TrimRight("  | "+terminal.Line(line), " "))
		}
	}
	switch {
	case len(a.Tools) > 0:
		r.line(indent, "tools:")
		r.tools(indent+"  ", a.Tools)
	case len(a.Unknowns) == 0:
		r.line(indent, "tools: none")
	}
	if len(a.Unknowns) > 0 {
		r.line(indent, "only a run can tell:")
	}
	for _, unknown := range a.Unknowns {
		r.line(indent, "  - %s", terminal.Line(unknown.Text+r.from(unknown.Origin)))
	}
	r.agents(indent, a.Subagents)
}

func (r *sheet) tools(indent string, tools []*kediv1.Explanation_Tool) {
	table := tabwriter.NewWriter(&r.text, 0, 0, 2, ' ', 0)
	row := func(cells ...string) {
		for i, cell := range cells {
			cells[i] = terminal.Line(cell)
		}
		fmt.Fprintln(table, indent+strings.Join(cells, "\t"))
	}
	row("NAME", "FROM", "RISK", "A CALL IS", "BECAUSE OF")
	for _, tool := range tools {
		name, source := tool.Name, tool.Kind
		if tool.Kind == "mcp" {
			name = "all of " + name
		}
		if tool.Owners != nil {
			source += " in " + strings.Join(tool.Owners, ", ")
		}
		if tool.LoadFirst != nil {
			source += ", once loaded"
		}
		risk := cmp.Or(word(tool.Risk), "unknown")
		if tool.RiskMayRise {
			risk += " or more"
		}
		row(name, source, risk, fate(tool), r.reasons(tool))
	}
	_ = table.Flush() // A buffer takes everything.
}

func fate(tool *kediv1.Explanation_Tool) string {
	word := map[kediv1.Policy]string{kediv1.Policy_POLICY_DENY: "denied", kediv1.Policy_POLICY_ASK: "asked about"}[tool.AtMost]
	if word = cmp.Or(word, "allowed"); !tool.Certain {
		return "at most " + word
	}
	return word
}

func (r *sheet) reasons(tool *kediv1.Explanation_Tool) string {
	var reasons []string
	if tool.AlwaysAsk {
		reasons = append(reasons, "always_ask")
	}
	if tool.Risk == kediv1.Risk_RISK_READ_ONLY && !tool.AlwaysAsk {
		reasons = append(reasons, "its risk")
	}
	for _, applied := range tool.Policies {
		reason := cmp.Or(applied.Decider, word(applied.Policy)) + r.from(applied.Origin)
		if applied.Ancestor {
			reason = "above: " + reason
		}
		if tool.Risk == kediv1.Risk_RISK_READ_ONLY {
			reason = "if more, " + reason
		}
		reasons = append(reasons, reason)
	}
	if !tool.Certain && tool.Risk > kediv1.Risk_RISK_READ_ONLY &&
		!slices.ContainsFunc(tool.Policies, func(applied *kediv1.Explanation_AppliedPolicy) bool { return applied.Decider != "" }) {
		reasons = append(reasons, "a run may bring another policy")
	}
	return cmp.Or(strings.Join(reasons, "; "), "being direct")
}

func (r *sheet) at(p *kediv1.Position) string {
	return place{File: r.path(p.File), Line: int(p.Line)}.String()
}

// from words an origin, to follow what it is the origin of.
func (r *sheet) from(o *kediv1.Explanation_Origin) string {
	var parts []string
	if o.GetHolder() != "" {
		parts = append(parts, o.Holder)
	}
	if o.GetPosition() != nil {
		parts = append(parts, r.at(o.Position))
	}
	if parts == nil {
		return ""
	}
	return " (" + strings.Join(parts, ", ") + ")"
}
