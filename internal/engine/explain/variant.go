package explain

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/kedid/kedid/internal/approval"
	"github.com/kedid/kedid/internal/engine/agent"
	"github.com/kedid/kedid/internal/engine/diag"
	"github.com/kedid/kedid/internal/engine/fault"
)

// maxVariants is how many configurations of one statement are told apart.
const maxVariants = 64

// A variant is one configuration that a statement may have. Only fork's callback changes one.
type variant struct {
	state               agent.State
	model, instructions Text
	// when holds the conditions that all led here.
	when     []string
	unknowns []Text
	// open is set once something unknown was used. If that is a capability, it can take over any
	// tool that has no policy of its own.
	open bool
	// Called as a handler, a procedure loses the capabilities that it shares with the agent it
	// judges. inherited says that it may have some, and regranted that it has used more since.
	inherited, regranted bool

	preview *agent.Preview
	failure error
}

// An undecided is a policy that only a run can tell: who or what will decide.
type undecided string

// Decide makes u a handler. Nothing is run, so it is never asked.
func (undecided) Decide(approval.Request) (approval.Decision, error) { return approval.Decision{}, nil }

func (x *explainer) policy(policy approval.Policy, origin Origin) *approval.Policy {
	x.policies[&policy] = origin
	return &policy
}

var options = Origin{Holder: "the options"}

// initial returns what every module starts from.
func (x *explainer) initial() *variant {
	v := &variant{state: x.State, instructions: Text{Origin: options}}
	// A query's options lie above what a caller chooses, and the program's defaults below.
	v.model = Text{Text: x.State.Model, Origin: options, Uncertain: x.Options.Model == ""}
	v.state.Model = ""
	switch {
	case x.Options.Approval != nil:
		v.state.Policy = x.policy(*x.Options.Approval, options)
	case x.State.Policy != nil:
		v.state.Policy = x.policy(approval.Policy{Handler: undecided("the caller, or by default " + x.State.Policy.String())}, Origin{})
	default:
		v.state.Policy = x.policy(approval.Policy{Handler: undecided("the caller")}, Origin{})
	}
	return v
}

func (v *variant) assume(condition string) { v.when = append(slices.Clip(v.when), condition) }

func (v *variant) note(origin Origin, format string, args ...any) {
	if note := (Text{Text: fmt.Sprintf(format, args...), Origin: origin, Uncertain: true}); !slices.Contains(v.unknowns, note) {
		v.unknowns = append(slices.Clip(v.unknowns), note)
	}
}

// forget gives up all that a profile could change.
func (x *explainer) forget(v *variant, origin Origin, cause string) {
	v.open = true
	v.model = Text{Text: cause, Origin: origin, Uncertain: true}
	v.state.Model, v.state.Policy = cause, x.policy(approval.Policy{Handler: undecided(cause)}, origin)
}

// check notes what would fail a run. With other values in place of the placeholders it might not.
func (x *explainer) check(v *variant, origin Origin, err error) {
	if err != nil {
		v.note(origin, "a run seems bound to fail, and if it does not the call may have any tool: %.500s", fault.From(err).Message)
		x.forget(v, origin, "unknown")
	}
}

// choices steers a function down each of its paths in turn.
type choices struct {
	trail []choice
	made  int
	// evaluated counts the guards met, which are code.
	evaluated int
}

type choice struct{ taken, of int }

// choose picks one of n answers.
func (c *choices) choose(n int) int {
	if n == 1 {
		return 0
	}
	if c.made == len(c.trail) {
		c.trail = append(c.trail, choice{of: n})
	}
	c.made++
	return c.trail[c.made-1].taken
}

// advance moves to the next path, and reports whether there is one.
func (c *choices) advance() bool {
	for c.made = 0; len(c.trail) > 0; c.trail = c.trail[:len(c.trail)-1] {
		if last := &c.trail[len(c.trail)-1]; last.taken+1 < last.of {
			last.taken++
			return true
		}
	}
	return false
}

// fork applies a change to copies of the variants, once for each way in which its choices can go.
func (x *explainer) fork(variants []*variant, pos diag.Pos, change func(*variant)) (forked []*variant) {
	for _, v := range variants {
		for more := true; more && x.spend(1); more = x.advance() {
			next := *v
			next.preview, next.failure = nil, nil
			change(&next)
			if forked = append(forked, &next); len(forked) > maxVariants {
				x.trail, x.made = nil, 0
				return x.lost(pos)
			}
		}
	}
	return forked
}

// lost stands for more variants than are worth reading.
func (x *explainer) lost(pos diag.Pos) []*variant {
	v := new(variant)
	v.note(Origin{Pos: pos}, "there are more than %d configurations here, so the call may have any tool, instructions or subagent", maxVariants)
	x.forget(v, Origin{Pos: pos}, "unknown")
	return []*variant{v}
}

// cost is about how many steps it takes to settle who owns what under v.
func (v *variant) cost() int {
	grants, capabilities := v.state.Size()
	return (1 + grants) * (1 + capabilities)
}

// look returns what a call under v would offer.
func (x *explainer) look(v *variant) (*agent.Preview, error) {
	if v.preview == nil && v.failure == nil && x.spend(v.cost()) {
		v.preview, v.failure = x.runtime.Preview(v.state)
	}
	return v.preview, cmp.Or(x.err, v.failure)
}
