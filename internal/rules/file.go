package rules

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/kedid/kedid/internal/adapters/tomlfile"
	"github.com/kedid/kedid/internal/approval"
)

// In a file, conditions are pointers so that one left empty is a mistake, and not one left out.
type file struct {
	Default  *string
	Call     map[string]callEntry
	Approval map[string]approvalEntry
	Toolset  map[string]toolsetEntry
}

type approvalEntry struct {
	Description   string
	When, Decider *string
}

type callEntry struct {
	Description     string
	When, Decider   *string
	Verdict         string
	ApprovalTimeout *string `toml:"approval_timeout"`
}

type toolsetEntry struct {
	Description string
	Host, Call  *string
}

var keys = []string{"default", "call", "approval", "toolset", "description", "when", "verdict", "decider", "approval_timeout", "host"}

// Load reads and compiles the rules in a TOML file. Its error lists every rule that has a mistake.
func Load(path string) (*Set, error) {
	var f file
	if err := tomlfile.Read(path, &f, keys...); err != nil {
		return nil, err
	}
	s := &Set{
		fallback: approval.Rule{Name: "default", Description: "no rule allows this call", Verdict: approval.Allow, Decider: anyApprover},
		callers:  map[string]rule{}, hosts: map[string]rule{},
	}
	var mistakes []error
	note := func(place string, err error) {
		if err != nil {
			mistakes = append(mistakes, fmt.Errorf("%s: [%s] %w", path, place, err))
		}
	}
	if f.Default != nil {
		note("default", s.fallback.Verdict.UnmarshalText([]byte(*f.Default)))
	}
	for _, name := range slices.Sorted(maps.Keys(f.Call)) {
		r, err := f.Call[name].rule(name)
		s.calls = append(s.calls, r)
		note("call."+name, err)
	}
	for _, name := range slices.Sorted(maps.Keys(f.Approval)) {
		r, err := f.Approval[name].rule(name)
		if _, taken := f.Call[name]; taken {
			err = errors.New("has the name of a [call] rule")
		}
		s.approvals = append(s.approvals, r)
		note("approval."+name, err)
	}
	for _, name := range slices.Sorted(maps.Keys(f.Toolset)) {
		note("toolset."+name, s.addToolset(name, f.Toolset[name]))
	}
	if len(mistakes) > 0 {
		return nil, errors.Join(mistakes...)
	}
	if f.Default == nil && s.Len() == 0 { // It may have been cut short, and would allow everything.
		return nil, fmt.Errorf(`%s has no rules: if that is meant, write default = "allow" in it`, path)
	}
	return s, nil
}

func (e callEntry) rule(name string) (rule, error) {
	r, err := newRule(name, e.Description, e.When, e.Decider)
	switch {
	case err != nil:
	case r.Verdict.UnmarshalText([]byte(e.Verdict)) != nil:
		err = fmt.Errorf("verdict: it is allow, ask or deny, not %q", e.Verdict)
	case r.Verdict != approval.Ask && (e.Decider != nil || e.ApprovalTimeout != nil):
		err = errors.New(`has a decider or an approval_timeout, which need verdict = "ask"`)
	case e.ApprovalTimeout != nil:
		if r.ApprovalTimeout, err = time.ParseDuration(*e.ApprovalTimeout); err != nil || r.ApprovalTimeout <= 0 {
			err = fmt.Errorf(`approval_timeout: it is a time above zero, such as "30m" or "48h", not %q`, *e.ApprovalTimeout)
		}
	}
	if r.Verdict == approval.Ask {
		r.Decider = cmp.Or(r.Decider, anyApprover)
	}
	return r, err
}

func (e approvalEntry) rule(name string) (rule, error) {
	if e.Decider == nil {
		return rule{}, errors.New("needs a decider")
	}
	return newRule(name, e.Description, e.When, e.Decider)
}

func newRule(name, description string, when, decider *string) (r rule, err error) {
	r.Rule = approval.Rule{Name: name, Description: description, Verdict: approval.Allow}
	if name == "" || name == "default" || strings.HasPrefix(name, "toolset.") {
		return r, errors.New("needs another name, by which records can tell it from the default and from toolsets")
	}
	if when != nil {
		if r.when, err = compile(callEnv(), "when", *when); err != nil {
			return r, err
		}
	}
	if decider != nil {
		r.Decider = *decider
		_, err = compileDecider(r.Decider)
	}
	return r, err
}

// toolsetName is the API's form. An entry of any other would silently guard nothing.
var toolsetName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,127}$`)

func (s *Set) addToolset(name string, e toolsetEntry) error {
	switch {
	case name != anyToolset && !toolsetName.MatchString(name):
		return errors.New(`needs a toolset's ID, such as billing, or "*" for any`)
	case e.Host == nil && e.Call == nil:
		return errors.New("needs a host or a call")
	}
	denial := approval.Rule{Name: "toolset." + name, Description: e.Description, Verdict: approval.Deny}
	var hostErr, callErr error
	if e.Host != nil {
		r := rule{Rule: denial}
		r.when, hostErr = compile(hostEnv(), "host", *e.Host)
		s.hosts[name] = r
	}
	if e.Call != nil {
		r := rule{Rule: denial}
		r.when, callErr = compile(callEnv(), "call", *e.Call)
		s.callers[name] = r
	}
	return cmp.Or(hostErr, callErr)
}
