// Package explain tells what each model call of a program may do, without running the program.
//
// It follows the source as the interpreter would, building real agent.States, and lets package
// agent say what a call under each would offer. Where the interpreter would evaluate something, it
// does one of two things. If there are a few answers, as for a guard, it takes each in turn, and a
// call then has several variants. Otherwise it leaves a placeholder, and assumes the most permissive.
package explain

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/kedid/kedid/internal/approval"
	"github.com/kedid/kedid/internal/engine/agent"
	"github.com/kedid/kedid/internal/engine/builtin"
	"github.com/kedid/kedid/internal/engine/check"
	"github.com/kedid/kedid/internal/engine/diag"
	"github.com/kedid/kedid/internal/engine/effect"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/interp"
	"github.com/kedid/kedid/internal/engine/lower"
	"github.com/kedid/kedid/internal/engine/syntax"
)

// An Explanation covers all that one run may come to.
type Explanation struct {
	// Calls are in order of place, the root file's first.
	Calls []Call
	// Direct holds the tools that program code may call itself, to which no policy applies.
	Direct []Tool
}

// A Call is a model call in the source.
type Call struct {
	Pos diag.Pos
	// Kind is "template", "invoke", "claim" or "task".
	Kind      string
	Procedure string
	// Targets are what the answer is to fill.
	Targets []*syntax.Target
	// Agents are the ways in which the call may be configured.
	Agents []Agent
}

// An Agent is one configuration of a call, or of a subagent.
type Agent struct {
	// Name is a subagent's, and LoadFirst the deferred capabilities that withhold it.
	Name      string
	LoadFirst []string
	// When lists conditions, under any of which this is the configuration. With none it always is.
	When []string

	// Model has no Text if the run's default is used.
	Model        Text
	Fallbacks    []string
	Instructions []Text
	Tools        []Tool
	Subagents    []Agent
	// Unknowns are what else only a run can tell.
	Unknowns []Text
}

// An Origin is where something was set.
type Origin struct {
	// Holder is as in "capability billing", or empty for a directive that stands alone.
	Holder string
	// Pos is unset for what a client defined.
	Pos diag.Pos
}

// A Text is a piece of configuration.
type Text struct {
	Text string
	Origin
	// Uncertain says that Text has inserts, or is code whose value counts.
	Uncertain bool
	// Deferred marks instructions that only a load brings.
	Deferred bool
}

// A Tool is one that an agent has.
type Tool struct {
	Name string
	// Kind is "client", "procedure", "built-in", "runtime", "python", or "mcp" for all of a server's.
	Kind string
	// Parameters is a JSON Schema, or nil if only a run can tell.
	Parameters json.RawMessage
	// Owners are capabilities, outermost first. LoadFirst are those of them that withhold the tool.
	Owners, LoadFirst []string
	// Risk is nil if only a run can tell. RiskMayRise says that arguments can raise it.
	Risk        *approval.Risk
	RiskMayRise bool
	AlwaysAsk   bool
	// Policies must all agree to a risky call: those of a subagent's ancestors, and then the local one.
	Policies []Policy
	// AtMost is the best that a call can hope for. If Certain, it is what every call gets.
	AtMost  approval.Verdict
	Certain bool
}

// A Policy is one of those that decide a call.
type Policy struct {
	// Decider, if set, stands in for Verdict: it is who or what will decide.
	Verdict approval.Verdict
	Decider string
	Origin
	Ancestor bool
}

// A Unit is a checked program, and the place where a run of it starts.
type Unit struct {
	Root *syntax.File
	*lower.Query
	// Procedure, if set, is the one of Root's that is run.
	Procedure string
	Imports   map[*syntax.Import]*syntax.File
	Facts     map[*syntax.Python]check.Facts
	Python    bool
}

// maxBytes keeps an Explanation well inside a message.
const maxBytes = 8 << 20

type explainer struct {
	*Unit
	runtime *agent.Runtime
	// err is the first limit that was passed. All work stops at it.
	err   error
	bytes int

	start    *variant
	modules  map[*syntax.File]*module
	files    []*syntax.File
	native   builtin.Run
	builtins map[string]map[name][]*meaning
	// run holds the top-level code of all files, and pending the procedures yet to be explained.
	run     []syntax.Node
	pending []procedureAt
	calls   []Call
	choices
	// profileInCode says that code can get hold of a profile, which Python cannot make by itself.
	profileInCode bool

	// These say what the values in an agent.State stand for.
	profiles map[*agent.Profile]*profile
	guidance map[*agent.Capability]Text
	policies map[*approval.Policy]Origin
	// unknownRisk holds the tools whose Risk is a placeholder.
	unknownRisk map[*agent.Tool]bool
	kinds       map[*agent.Tool]string
}

// Explain explains a unit, in a task of the runtime's. Its error is a *fault.Error.
func Explain(u *Unit, runtime *agent.Runtime) (*Explanation, error) {
	x := &explainer{
		Unit: u, runtime: runtime, modules: map[*syntax.File]*module{}, builtins: map[string]map[name][]*meaning{},
		profiles: map[*agent.Profile]*profile{}, guidance: map[*agent.Capability]Text{}, policies: map[*approval.Policy]Origin{},
		unknownRisk: map[*agent.Tool]bool{}, kinds: map[*agent.Tool]string{},
	}
	runtime.Connect = func(server effect.Server) ([]*agent.Tool, func(), error) {
		return []*agent.Tool{serverTools(server)}, nil, nil
	}
	x.start, x.profileInCode = x.initial(), x.codeMentionsProfile()

	selection := interp.Everything
	if u.Procedure != "" {
		selection = interp.Declarations
	}
	x.module(u.Root, x.environment(), selection)
	x.procedures()
	direct := x.direct()
	if x.err != nil {
		return nil, x.err
	}

	rank := map[string]int{u.Root.Path: -1}
	slices.SortStableFunc(x.calls, func(a, b Call) int {
		return cmp.Or(rank[a.Pos.File]-rank[b.Pos.File], cmp.Compare(a.Pos.File, b.Pos.File), a.Pos.Line-b.Pos.Line, a.Pos.Col-b.Pos.Col)
	})
	return &Explanation{Calls: x.calls, Direct: direct}, nil
}

// spend counts n steps, and reports whether work may go on.
func (x *explainer) spend(n int) bool {
	x.err = cmp.Or(x.err, x.runtime.Tasks.Err())
	for ; n > 0 && x.err == nil; n-- {
		if x.runtime.Meter.Step() != nil {
			x.err = fault.Limit("max-steps", x.runtime.Meter.Steps, "the program is too intricate to explain")
		}
	}
	return x.err == nil
}

// grow counts texts that go into the explanation.
func (x *explainer) grow(texts ...string) {
	for _, text := range texts {
		x.bytes += 32 + len(text)
	}
	if x.bytes > maxBytes && x.err == nil {
		x.err = fault.Limit("max-explanation-bytes", maxBytes, "the explanation is too large; explain one query at a time")
	}
}
