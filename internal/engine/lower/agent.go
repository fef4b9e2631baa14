package lower

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/kedid/kedid/internal/engine/agent"
	"github.com/kedid/kedid/internal/engine/define"
	"github.com/kedid/kedid/internal/engine/diag"
	"github.com/kedid/kedid/internal/engine/effect"
	"github.com/kedid/kedid/internal/engine/syntax"
	"github.com/kedid/kedid/internal/engine/types"
)

func (w *lowerer) lowerCapability(place string, d define.Capability) *agent.Capability {
	c := &agent.Capability{
		Name: d.Name, Identity: cmp.Or(d.Identity, "python:"+d.Name), Description: d.Description, Instructions: d.Instructions,
		Servers:      w.servers(place+".mcp_servers", d.Servers),
		Capabilities: w.capabilities.all(place+".capabilities", d.Capabilities),
		Children:     w.profiles.all(place+".subagents", d.Subagents),
		Policy:       d.Approval, Hooks: clientHooks(d.Hooks, false), Requires: d.Requires, Defer: d.Defer,
	}
	for _, client := range w.tools.all(place+".tools", d.Tools) {
		c.Tools = append(c.Tools, client.Tool)
	}
	if !w.diagnostics.Full() {
		w.try(place, func(s *agent.State) error { return s.UseCapability(c) })
	}
	return c
}

// try applies a patch to an empty state, to find now the conflicts that would fail every use of it.
func (w *lowerer) try(place string, patch func(*agent.State) error) {
	var state agent.State
	if w.spent() || w.failed(place, cmp.Or(patch(&state), state.Charge(&w.meter))) {
		return
	}
	_, err := agent.NewRoster(&state, &w.meter, nil)
	w.failed(place, err)
}

func (w *lowerer) lowerProfile(place string, d define.Profile) *agent.Profile {
	if !syntax.IsName(d.Name) {
		w.errorf(place, "%.80q cannot name a profile", d.Name)
	}
	if d.Workflow != "" && !slices.Contains(syntax.WorkflowModes, d.Workflow) {
		w.errorf(place+".workflow", "is delegate, blocking or dynamic, not %.80q", d.Workflow)
	}
	options := w.patch(place+".options", d.Options, false)
	tools := w.tools.all(place+".options.tools", d.Options.Tools)
	capabilities := w.capabilities.all(place+".capabilities", d.Capabilities)
	children := w.profiles.all(place+".subagents", d.Subagents)
	var output *types.Type
	if d.Output != "" {
		output = w.annotation(place+".output", d.Output)
	}

	p := &agent.Profile{Name: d.Name, Description: d.Description, Apply: func(s *agent.State) error {
		err := options(s)
		for _, client := range tools {
			err = cmp.Or(err, s.UseTool(client.Tool.Name, client.Tool))
		}
		for _, c := range capabilities {
			err = cmp.Or(err, s.UseCapability(c))
		}
		for _, child := range children {
			err = cmp.Or(err, s.AddChild(child))
		}
		if d.MaxAgents != 0 {
			s.SetOptions("max_agents", agent.Options{"limit": json.RawMessage(strconv.Itoa(d.MaxAgents))})
		}
		if d.Workflow != "" {
			s.SetOptions("workflow", agent.Options{"mode": json.RawMessage(strconv.Quote(d.Workflow))})
		}
		s.Output = cmp.Or(output, s.Output)
		return err
	}}
	w.try(place, p.Apply)
	return p
}

// patch returns what applies a layer of options to a state.
func (w *lowerer) patch(place string, d define.Options, enforced bool) func(*agent.State) error {
	settings, servers, hooks := w.settings(place+".settings", d.Settings), w.servers(place+".mcp_servers", d.Servers), clientHooks(d.Hooks, enforced)
	return func(s *agent.State) error {
		s.Model, s.Policy = cmp.Or(d.Model, s.Model), cmp.Or(d.Approval, s.Policy)
		err := cmp.Or(s.Require(d.Requires...), s.AddHooks(hooks...))
		if d.Effort != "" {
			err = cmp.Or(err, s.SetEffort(d.Effort))
		}
		if d.Adapter != "" {
			err = cmp.Or(err, s.SetAdapter(d.Adapter))
		}
		if d.Instructions != nil {
			s.SetInstructions(*d.Instructions)
		}
		for _, key := range slices.Sorted(maps.Keys(settings)) {
			err = cmp.Or(err, s.Set(key, settings[key]))
		}
		for _, server := range servers {
			err = cmp.Or(err, s.AddServer(server))
		}
		for directive, enabled := range map[string]*bool{"skills": d.Skills, "artifacts": d.Artifacts} {
			if enabled != nil {
				s.SetOptions(directive, agent.Options{"enabled": json.RawMessage(strconv.FormatBool(*enabled))})
			}
		}
		return err
	}
}

func (w *lowerer) settings(place string, object json.RawMessage) (settings agent.Options) {
	if object == nil || !w.isJSON(place, object) {
		return nil
	}
	if json.Unmarshal(object, &settings) != nil {
		w.errorf(place, "must be a JSON object")
	}
	known := syntax.Keys("settings")
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		if !slices.Contains(known, key) && !w.diagnostics.Full() {
			w.errorf(place, "unknown setting %.80q%s", key, diag.Suggest(key, known))
		}
	}
	maps.DeleteFunc(settings, func(key string, _ json.RawMessage) bool { return !slices.Contains(known, key) })
	return settings
}

func (w *lowerer) servers(place string, definitions []effect.Server) (servers []effect.Server) {
	for i, d := range definitions {
		if server, err := d.Normalized(); !w.failed(fmt.Sprintf("%s[%d]", place, i), err) {
			servers = append(servers, server)
		}
	}
	return servers
}
