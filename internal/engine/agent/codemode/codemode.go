// Package codemode hides an agent's tools behind three controls: one to find them, one to learn
// their schemas, which hydrates them, and one to run code that calls those that are hydrated.
package codemode

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kedid/kedid/internal/approval"
	"github.com/kedid/kedid/internal/engine/agent"
	"github.com/kedid/kedid/internal/engine/diag"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/script"
	"github.com/kedid/kedid/internal/engine/types"
)

const guidance = "Your tools are called from code. Find them with search_tools, and get their schemas with get_tool_schema. " +
	"Only then can execute_code call them. Reduce their results in the code, and return only what you need."

var (
	searchSpec = control("search_tools", "List the names of the tools that code can call, alphabetically. "+
		"A query keeps those that contain any of its words. For the next page, pass next_cursor with the same query.",
		optional("query", types.Str), optional("limit", types.Int), optional("cursor", types.Str))
	schemaSpec = control("get_tool_schema", "Get the descriptions and schemas of tools by their exact names. Code can then call them.",
		types.Field{Name: "tool_names", Type: types.NewList(types.Str)})
	executeSpec = control("execute_code", "Run code in which each tool whose schema you have is an async function that takes "+
		"keyword arguments: `rows = await tool(name=1)`. "+script.Rules+" Variables last until you restart, also after an error, "+
		"so use them and do not repeat calls.",
		types.Field{Name: "code", Type: types.Str}, types.Field{Name: "restart", Type: types.Bool, Default: false, HasDefault: true})
)

// control describes a tool that does nothing itself: only the calls that code makes are gated and charged.
func control(name, description string, parameters ...types.Field) agent.Tool {
	spec := agent.NewSpec(name, description, approval.ReadOnly, parameters...)
	spec.Uncharged = true
	return spec
}

func optional(name string, t *types.Type) types.Field {
	return types.Field{Name: name, Type: types.NewUnion(t, types.None), HasDefault: true}
}

// A Provider gives CodeMode to the calls that ask for it.
type Provider struct{ Scripts *script.Engine }

// A mode is CodeMode in one call.
type mode struct {
	*agent.Call
	settings
	session *script.Session

	// hidden holds every tool of the agent's, deferred or not, and catalog those that it has now, by name.
	hidden   map[string]*agent.Offer
	catalog  []*agent.Offer
	hydrated map[string]bool
}

// Open implements agent.Provider.
func (p Provider) Open(c *agent.Call) (*agent.Toolset, error) {
	options := c.State.Options("codemode")
	if options == nil {
		return nil, nil
	}
	s, err := readSettings(options)
	if err != nil || !s.enabled {
		return nil, err
	}
	if p.Scripts == nil {
		return nil, script.Unavailable()
	}
	m := &mode{Call: c, settings: s, session: p.Scripts.NewSession(c.Tasks, c.Meter), hydrated: map[string]bool{}}
	if err := m.hide(); err != nil {
		return nil, err
	}
	preloaded, err := m.preloadTools()
	if err != nil {
		return nil, err
	}

	search, schema, execute := agent.Builtin(searchSpec, m.search), agent.Builtin(schemaSpec, m.hydrate), agent.Builtin(executeSpec, m.execute)
	// Being sequential, code sees the tools that an earlier call of its reply has hydrated.
	search.Inline, schema.Inline, execute.Sequential = true, true, true
	return &agent.Toolset{
		Guidance: guidance + preloaded,
		Offer:    func(tools []*agent.Offer) []*agent.Offer { return append(m.withhold(tools), search, schema, execute) },
		Close:    m.session.Close,
	}, nil
}

// hide refuses now the tools that would be trouble once the model found them.
func (m *mode) hide() error {
	m.hidden = make(map[string]*agent.Offer, len(m.Roster.Tools))
	functions := make(map[string]string, len(m.Roster.Tools))
	for _, offer := range m.Roster.Tools {
		function := script.Identifier(offer.Name)
		if other, taken := functions[function]; taken {
			return fault.New(fault.Program, "the tools %q and %q would both be %s in code; rename one of them", other, offer.Name, function)
		}
		m.hidden[offer.Name], functions[function] = offer, offer.Name
	}
	return nil
}

// preloadTools returns the guidance for the tools that are hydrated from the start. It says nothing
// of a deferred one, which code can call once it is loaded.
func (m *mode) preloadTools() (string, error) {
	var shown []*agent.Offer
	for _, name := range m.preload {
		offer := m.hidden[name]
		if offer == nil {
			return "", fault.New(fault.Program, "preload_tools names %.100q, which is no tool of this agent%s", name, diag.Suggest(name, names(m.Roster.Tools)))
		}
		if !m.hydrated[name] && m.Available(&offer.Grant) {
			shown = append(shown, offer)
		}
		m.hydrated[name] = true
	}
	if len(m.hydrated) > m.hydratedTools {
		return "", fault.New(fault.Program, "preload_tools names %d tools, and max_hydrated_tools is %d", len(m.hydrated), m.hydratedTools)
	}
	if shown == nil {
		return "", nil
	}
	schemas, err := m.schemas(shown)
	return "\nCode can call these already: " + string(schemas), err
}

// withhold takes the agent's own tools into the catalog, and returns the runtime's.
func (m *mode) withhold(tools []*agent.Offer) (rest []*agent.Offer) {
	m.catalog = nil
	for _, offer := range tools {
		if m.hidden[offer.Name] == offer {
			m.catalog = append(m.catalog, offer)
		} else {
			rest = append(rest, offer)
		}
	}
	slices.SortFunc(m.catalog, func(a, b *agent.Offer) int {
		return cmp.Or(cmp.Compare(strings.ToLower(a.Name), strings.ToLower(b.Name)), cmp.Compare(a.Name, b.Name))
	})
	return rest
}

func names(tools []*agent.Offer) []string {
	all := make([]string, len(tools))
	for i, offer := range tools {
		all[i] = offer.Name
	}
	return all
}
