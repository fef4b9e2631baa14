// Package skill lets a model read, when it asks to, the instruction files that a program may use.
package skill

import (
	"encoding/json"
	"math/big"
	"slices"

	"github.com/kedid/kedid/internal/approval"
	"github.com/kedid/kedid/internal/engine/agent"
	"github.com/kedid/kedid/internal/engine/agent/option"
	"github.com/kedid/kedid/internal/engine/types"
	"github.com/kedid/kedid/internal/engine/workspace"
)

const (
	defaultSkills = 20
	maxSkills     = 100
)

var (
	listSpec = agent.NewSpec("list_skills", "List the names of the skills, sorted. limit is from 1 to 100.", approval.ReadOnly,
		// Programs and prompts written for Kedi pass "all", though only include_all merges the roots.
		types.Field{Name: "all", Type: types.Bool, Default: false, HasDefault: true},
		types.Field{Name: "limit", Type: types.Int, Default: big.NewInt(defaultSkills), HasDefault: true})
	readSpec = agent.NewSpec("read_skill", "Read the instructions of one skill.", approval.ReadOnly,
		types.Field{Name: "skill_name", Type: types.Str})
)

const guidance = "A skill is a set of instructions for one kind of task. Find them with list_skills. If one fits this task, " +
	"read it with read_skill before you answer, and follow it for this task only. Do not say that you have read a skill unless the tool returned it."

// A Provider finds the skills of one run.
type Provider struct {
	// Dir is the program's folder. Home and KediHome are the user's, or empty.
	Dir, Home, KediHome string
	// Folder opens a folder as a workspace that no path can leave.
	Folder func(path string) (*workspace.Workspace, error)

	// found spares each call a search of its own. A model that wants one calls list_skills.
	found map[string]catalog
}

// Open implements agent.Provider.
func (p *Provider) Open(call *agent.Call) (*agent.Toolset, error) {
	options := call.State.Options("skills")
	s, err := readSettings(options)
	if err != nil || !s.enabled {
		return nil, err
	}
	key, err := json.Marshal(options)
	if err != nil {
		return nil, err
	}
	skills, ok := p.found[string(key)]
	refresh := func() (err error) {
		if skills, err = p.discover(s); err == nil {
			p.found[string(key)] = skills
		}
		return err
	}
	if p.found == nil {
		p.found = map[string]catalog{}
	}
	if !ok {
		if err := refresh(); err != nil {
			return nil, err
		}
	}

	list := agent.Builtin(listSpec, func(in struct{ Limit int }) (any, error) {
		if in.Limit < 1 || in.Limit > maxSkills {
			return nil, &agent.Correction{Text: "limit is a whole number from 1 to 100."}
		}
		err := refresh()
		return skills.names[:min(len(skills.names), in.Limit)], err
	})
	read := agent.Builtin(readSpec, func(in map[string]string) (any, error) { return p.text(skills, in["skill_name"]) })
	return &agent.Toolset{
		Guidance: guidance,
		Offer:    func(tools []*agent.Offer) []*agent.Offer { return slices.Concat(tools, []*agent.Offer{list, read}) },
	}, nil
}

// settings are the keys of `> skills:`.
type settings struct {
	enabled, registry, merge bool
	cwd                      string
	max                      int
	exclude                  []string
}

func readSettings(options agent.Options) (settings, error) {
	s := settings{registry: true, max: defaultSkills}
	r := option.Reader{Directive: "skills", Options: options}
	r.Switch("enabled", &s.enabled)
	r.Switch("include_registry", &s.registry)
	r.Switch("include_all", &s.merge)
	r.Word("cwd", &s.cwd)
	r.Names("exclude_paths", &s.exclude)
	if r.Count("max_skills", &s.max); s.max > maxSkills {
		r.Refuse("max_skills", "at most 100")
	}
	return s, r.Err
}
