// Package approval decides whether a tool call may run, and with which arguments.
//
// The zero value of each type here is its safe one: an unclassified tool is mutating, and an
// unset policy or decision denies.
package approval

import (
	"encoding/json"
	"fmt"

	"github.com/kedid/kedid/internal/identity"
)

// Risk says what a tool can do. Risks are ordered.
type Risk int

// The risks.
const (
	ReadOnly Risk = iota - 1
	Mutating
	Sensitive
)

var riskNames = map[Risk]string{ReadOnly: "read_only", Mutating: "mutating", Sensitive: "sensitive"}

func (r Risk) String() string { return riskNames[r] }

// MarshalText gives the name by which programs know r.
func (r Risk) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// UnmarshalText reads a risk's name.
func (r *Risk) UnmarshalText(text []byte) error {
	for risk, name := range riskNames {
		if name == string(text) {
			*r = risk
			return nil
		}
	}
	return fmt.Errorf("risk is read_only, mutating or sensitive, not %q", text)
}

// A Verdict is what a rule says of a call. Of two verdicts the lower wins.
type Verdict int

// The verdicts.
const (
	Deny Verdict = iota
	Ask
	Allow
)

var verdictNames = map[Verdict]string{Deny: "deny", Ask: "ask", Allow: "allow"}

func (v Verdict) String() string { return verdictNames[v] }

// UnmarshalText reads a verdict's name.
func (v *Verdict) UnmarshalText(text []byte) error {
	for verdict, name := range verdictNames {
		if name == string(text) {
			*v = verdict
			return nil
		}
	}
	return fmt.Errorf("a policy is allow, ask or deny, not %q", text)
}

// A Policy is a program's own rule for risky calls: its Handler if it has one, or else its Verdict.
// Policies compare with ==.
type Policy struct {
	Verdict Verdict
	Handler Handler
}

func (p Policy) String() string {
	if p.Handler != nil {
		return "a handler"
	}
	return p.Verdict.String()
}

// A Handler is program code that decides calls. Implementations must be comparable.
type Handler interface {
	Decide(Request) (Decision, error)
}

// A Request is a call that awaits a decision.
type Request struct {
	Tool        string
	Description string
	Source
	// Arguments are valid, and have their defaults filled in.
	Arguments json.RawMessage
	Risk      Risk
	// Reason is why the model says it wants the call. It authorises nothing.
	Reason string
	// Agent names the subagent that makes the call, and is empty for the program's own agent.
	Agent string

	// Approver has agreed to exactly these arguments. It is nil if no person has.
	Approver *identity.Identity
	// Rules are the operator's that bind the request, once it is put to a person.
	Rules []Rule
}

// A Source says who serves a tool. It is zero for the program's own, and for those built in.
type Source struct {
	// Remote marks a tool of a client's or of an MCP server.
	Remote bool
	// Toolset is empty for a tool that the run's caller serves.
	Toolset string
	// Server is the operator's name for an MCP server, whatever the program calls it.
	Server string
	// Declared is the risk that a client's tool has by its owner's word, before a program raises it.
	Declared *Risk
}

// A Decision answers a Request.
type Decision struct {
	Allow bool
	// Edit, if set with Allow, replaces all the arguments.
	Edit   json.RawMessage
	Reason string
	// Decider is the person who answers, and is zero for a handler.
	Decider identity.Identity
}
