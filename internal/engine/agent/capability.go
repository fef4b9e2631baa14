package agent

import (
	"fmt"
	"strings"

	"github.com/kedid/kedid/internal/approval"
	"github.com/kedid/kedid/internal/engine/effect"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/syntax"
)

// A Capability adds guidance, tools and the policies for those tools to an agent. It holds no state
// of a run and is not changed once made. Messages, Python and source all lower to it.
type Capability struct {
	Name, Identity            string
	Description, Instructions string
	Tools                     []*Tool
	Servers                   []effect.Server
	Capabilities              []*Capability
	Children                  []*Profile
	Policy                    *approval.Policy
	Hooks                     []Hook
	Requires                  []string
	Defer                     bool
	// Muted counts the leading Capabilities whose guidance the Instructions replace.
	Muted int
}

// A Profile is a named patch to an agent's state.
type Profile struct {
	Name, Description string
	Apply             func(*State) error
}

// TypeName names a capability in messages about a program that uses it as a value.
func (*Capability) TypeName() string { return "capability" }

// TypeName names a profile in messages about a program that uses it as a value.
func (*Profile) TypeName() string { return "profile" }

// members counts c and all that it lists.
func (c *Capability) members() int {
	return 1 + len(c.Tools) + len(c.Servers) + len(c.Capabilities) + len(c.Children) + len(c.Hooks) + len(c.Requires)
}

// Check refuses a capability whose own fields break its contract, however it was written.
func (c *Capability) Check() error {
	field, problem := c.problem()
	if problem == "" {
		return nil
	}
	return fault.New(fault.Program, "capability %.80q: %s: %s", c.Name, field, problem).Raising("ValueError")
}

func (c *Capability) problem() (field, problem string) {
	if !syntax.IsName(c.Name) {
		return "name", "must be an identifier"
	}
	if strings.TrimSpace(c.Identity) == "" {
		return "identity", "must not be blank"
	}
	exposed := make(map[string]bool, len(c.Tools))
	for _, tool := range c.Tools {
		if exposed[tool.Name] {
			return "tools", fmt.Sprintf("two tools are named %q", tool.Name)
		}
		exposed[tool.Name] = true
	}
	for _, hook := range c.Hooks {
		if hook.Point == effect.UserPromptSubmit {
			return "hooks", "user_prompt_submit is the agent's, and a capability has hooks only for its own tools"
		}
	}
	for _, server := range c.Servers {
		if _, err := server.Normalized(); err != nil {
			return "mcp_servers", err.Error()
		}
	}
	if err := new(State).Require(c.Requires...); err != nil {
		return "requires", err.Error()
	}
	return "", ""
}
