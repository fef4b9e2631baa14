package agent

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/kedid/kedid/internal/approval"
	"github.com/kedid/kedid/internal/engine/types"
)

// loads is what a conversation has been told about deferred capabilities, by identity.
type loads struct{ loaded, guided, listed []string }

// A loader tracks which capabilities are active in one call.
//
// What a load reveals goes into that load's result and never into the system message, which must
// not change within a call.
type loader struct {
	state *State
	loads
	// told is the part of loads that tool results hold, and that a later call may find in its history.
	told   loads
	active map[*Capability]bool
	// loadable is fixed for each request, so that one reply cannot load both a parent and its child.
	loadable []*Capability
}

func newLoader(s *State, earlier loads) *loader {
	l := &loader{state: s, loads: earlier}
	l.refresh()
	return l
}

func (l *loader) isActive(c *Capability) bool { return l.active[c] }

func (l *loader) isOpen(c *Capability) bool { return !c.Defer || slices.Contains(l.loaded, c.Identity) }

// refresh finds the active capabilities, and returns the deferred ones just beyond them.
func (l *loader) refresh() (discoverable []*Capability) {
	if len(l.state.uses) > 0 {
		l.active = map[*Capability]bool{}
	}
	l.state.walk(l.state.uses, func(c *Capability) bool {
		if !l.isOpen(c) {
			discoverable = append(discoverable, c)
		}
		return l.isOpen(c)
	}, func(c *Capability) { l.active[c] = true })
	return discoverable
}

// guidance returns the instructions of the active capabilities that the model has yet to be given.
func (l *loader) guidance() (texts []string) {
	give := func(c *Capability) {
		if !slices.Contains(l.guided, c.Identity) {
			l.guided, texts = append(l.guided, c.Identity), append(texts, c.Instructions)
		}
	}
	for _, c := range l.state.guidance {
		give(l.state.latest[c.Identity])
	}
	l.state.walkGuidance(l.state.uses, l.isOpen, give)
	return texts
}

// catalog lists the discoverable capabilities that the model has yet to be told of.
func (l *loader) catalog() string {
	var entries strings.Builder
	for _, c := range l.refresh() {
		if !slices.Contains(l.listed, c.Identity) {
			l.listed = append(l.listed, c.Identity)
			fmt.Fprintf(&entries, "\n- %s: %s", c.ID(), cmp.Or(c.Description, c.Name))
		}
	}
	if entries.Len() == 0 {
		return ""
	}
	return "These capabilities are not loaded. To get the tools and guidance of one, call load_capability with its id." + entries.String()
}

// ID is the name by which a model loads c.
func (c *Capability) ID() string {
	sum := sha256.Sum256([]byte(c.Identity))
	return fmt.Sprintf("kedi_%s_%x", c.Name, sum[:6])
}

// toolset returns the loader's part in a call, or nil if nothing is deferred.
func (l *loader) toolset() *Toolset {
	deferred := false
	l.state.walk(l.state.uses, func(*Capability) bool { return true }, func(c *Capability) { deferred = deferred || c.Defer })
	if !deferred {
		return nil
	}
	spec := loadSpec
	// An ID that cannot be loaded is an invalid argument, and so reaches no hook.
	spec.Validate = func(given json.RawMessage) (json.RawMessage, error) {
		valid, err := loadSpec.Validate(given)
		if err == nil {
			_, err = l.find(gjson.GetBytes(valid, "id").Str)
		}
		return valid, err
	}
	load := Builtin(spec, l.load)
	// Being sequential, a load is judged only after the others of its reply.
	load.Inline, load.Sequential = true, true
	return &Toolset{
		Guidance: l.catalog(),
		Offer: func(tools []*Offer) []*Offer {
			l.loadable = l.refresh()
			return append(tools, load)
		},
	}
}

var loadSpec = NewSpec("load_capability", "Load a capability by its id, to get its guidance now and its tools from the next turn.",
	approval.ReadOnly, types.Field{Name: "id", Type: types.Str})

// find returns the capability that id would load, or types.Violations.
func (l *loader) find(id string) (*Capability, error) {
	i := slices.IndexFunc(l.loadable, func(c *Capability) bool { return c.ID() == id && !l.isOpen(c) })
	if i < 0 {
		return nil, types.Violations{{Message: fmt.Sprintf("%.200q is not a capability that can be loaded now: it is not listed, or already loaded", id)}}
	}
	return l.loadable[i], nil
}

func (l *loader) load(arguments struct{ ID string }) (any, error) {
	c, err := l.find(arguments.ID)
	if err != nil {
		return nil, err
	}
	guided, listed := len(l.guided), len(l.listed)
	l.loaded = append(l.loaded, c.Identity)
	text := paragraphs(slices.Concat([]string{"Loaded " + c.ID() + "."}, l.guidance(), []string{l.catalog()}))
	l.told.add(loads{[]string{c.Identity}, l.guided[guided:], l.listed[listed:]})
	return text, nil
}

func (l *loads) add(more loads) {
	l.loaded = append(l.loaded, more.loaded...)
	l.guided = append(l.guided, more.guided...)
	l.listed = append(l.listed, more.listed...)
}
