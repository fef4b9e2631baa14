package check

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kedid/kedid/internal/engine/diag"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/syntax"
	"github.com/kedid/kedid/internal/engine/types"
)

// mistakes has one method for each mistake, which keeps their wording in one place.
type mistakes struct {
	list         diag.List
	unregistered nameSet
}

// closed reports whether further mistakes are dropped, so that none need be put into words.
func (m *mistakes) closed() bool { return m.list.Full() && m.list.Failed() }

func (m *mistakes) errorf(pos diag.Pos, code, format string, args ...any) {
	if !m.closed() {
		m.list.Errorf(pos, code, format, args...)
	}
}

// unknown reports a name that is not bound as a noun, with the nearest that is, or else a hint.
func (m *mistakes) unknown(name syntax.Ident, code, noun, hint string, candidates func() []string) {
	if m.closed() {
		return
	}
	if suggestion := diag.Suggest(name.Name, candidates()); suggestion != "" {
		hint = suggestion
	}
	m.errorf(name.Pos, code, "unknown %s %q%s", noun, name.Name, hint)
}

func among(s *scope, keep func(*binding) bool, builtins ...nameSet) func() []string {
	return func() []string {
		names := s.visible(keep)
		for _, set := range builtins {
			names = slices.AppendSeq(names, maps.Keys(set))
		}
		return names
	}
}

func keys[V any](set map[string]V) func() []string {
	return func() []string {
		if len(set) > maxCandidates {
			return nil
		}
		return slices.Collect(maps.Keys(set))
	}
}

func ofKind(kinds ...Kind) func(*binding) bool {
	return func(b *binding) bool { return b == unknown || slices.Contains(kinds, b.Kind) }
}

func (m *mistakes) unknownName(name syntax.Ident, s *scope) {
	m.unknown(name, "unknown-name", "name", "", among(s, anything))
}

func (m *mistakes) likelyUnknownName(name syntax.Ident, s *scope) {
	if !m.list.Full() {
		m.list.Warnf(name.Pos, "unknown-name", "unknown name %q%s", name.Name, diag.Suggest(name.Name, among(s, anything, pythonBuiltins)()))
	}
}

func (m *mistakes) unknownUpdate(name syntax.Ident, s *scope) {
	m.unknown(name, "unknown-name", "name", `; declare it with "=" before updating it`, among(s, ofKind(Value)))
}

func (m *mistakes) unknownProcedure(name syntax.Ident, s *scope) {
	if !m.unregisteredTool(name) {
		m.unknown(name, "unknown-name", "procedure", "", among(s, ofKind(Procedure, Tool)))
	}
}

func (m *mistakes) unknownTool(name syntax.Ident, s *scope) {
	if !m.unregisteredTool(name) {
		m.unknown(name, "unknown-tool", "tool, profile or capability", "", among(s, ofKind(Procedure, Tool, Profile, Capability)))
	}
}

func (m *mistakes) unregisteredTool(name syntax.Ident) bool {
	if !m.unregistered[name.Name] {
		return false
	}
	m.errorf(name.Pos, "unknown-tool", "tool %q is declared but not registered; list it in the tools of the query or of the program's defaults", name.Name)
	return true
}

func (m *mistakes) unknownProfile(name syntax.Ident, s *scope) {
	m.unknown(name, "unknown-profile", "profile", "", among(s, ofKind(Profile)))
}

func (m *mistakes) unknownChild(name syntax.Ident, declared bool, children nameSet) {
	if declared {
		m.errorf(name.Pos, "unknown-profile", `%q is not a subagent; permit it with "> subagent:" in a profile that is in use`, name.Name)
		return
	}
	m.unknown(name, "unknown-profile", "subagent", "", keys(children))
}

func (m *mistakes) unknownTask(name syntax.Ident, s *scope) {
	m.unknown(name, "unknown-name", "task", "", among(s, mayHoldAnything))
}

func (m *mistakes) unknownException(name syntax.Ident) {
	m.unknown(name, "unknown-name", "exception class", "", keys(pythonExceptions))
}

func (m *mistakes) unknownExport(name syntax.Ident, top *scope) {
	if top.module.prelude[name.Name] {
		m.errorf(name.Pos, "unknown-name", "%q belongs to the prelude, whose names cannot be exported", name.Name)
		return
	}
	m.unknown(name, "unknown-name", "name", "", keys(top.now))
}

func (m *mistakes) notExported(name syntax.Ident, path string, exports map[string]*binding) {
	if !m.closed() {
		m.errorf(name.Pos, "not-exported", "module %.80q does not export %q%s", path, name.Name, diag.Suggest(name.Name, keys(exports)()))
	}
}

func (m *mistakes) wrongKind(name syntax.Ident, b *binding, want string) {
	if !m.closed() {
		m.errorf(name.Pos, "wrong-kind", "%q is %s, not %s", name.Name, describe(b), want)
	}
}

func (m *mistakes) noTextForm(name syntax.Ident, b *binding) {
	if m.closed() {
		return
	}
	hint := ""
	switch {
	case b.Kind == Procedure, b.Kind == Tool:
		hint = fmt.Sprintf("; call it as <%s(...)>", name.Name)
	case b.Kind == Value && b.Type.Kind == types.KindRecord:
		hint = fmt.Sprintf("; insert a field, as in <`%s.field`>, or attach it to a prompt as <<%[1]s>>", name.Name)
	}
	m.errorf(name.Pos, "no-text-form", "%q is %s, which has no text form%s", name.Name, describe(b), hint)
}

func describe(b *binding) string {
	if b.Kind == Value && b.Type != nil {
		return fmt.Sprintf("a value of type %.200s", b.Type)
	}
	return "a " + b.Kind.String()
}

func (m *mistakes) badAnnotation(err *fault.Error) {
	m.errorf(err.Pos, "bad-type", "%s", err.Message)
}

func (m *mistakes) readAfterCapture(name syntax.Ident) {
	m.errorf(name.Pos, "read-after-capture", "%q is captured earlier in this prompt, so it has no value yet; read it in a later statement", name.Name)
}

func (m *mistakes) reservedArgs(pos diag.Pos, how string) {
	m.errorf(pos, "reserved-name", `"args" holds the program's arguments, and cannot be %s`, how)
}

func (m *mistakes) updatedParameter(name syntax.Ident) {
	m.errorf(name.Pos, "read-only", `parameter %q cannot be updated; declare a name with "=" instead`, name.Name)
}

func (m *mistakes) argumentCount(call *syntax.Call, procedure *signature) {
	if given := len(call.Args); given < procedure.required {
		m.errorf(call.Pos, "argument-count", "the call of %q lacks an argument for %.80q", call.Func.Name, procedure.Params[given].Name)
	} else {
		m.errorf(call.Args[len(procedure.params)].Position(), "argument-count",
			`too many arguments: %q takes %d, but is given %d; in text, write \, for a comma`, call.Func.Name, len(procedure.params), given)
	}
}

func (m *mistakes) mismatch(pos diag.Pos, to slot, contract *types.Type, err error) {
	m.errorf(pos, "type-mismatch", to.format+" has type %.200s: %v", to.name, contract, err)
}

func (m *mistakes) textMismatch(pos diag.Pos, to slot, contract *types.Type) {
	m.errorf(pos, "type-mismatch", to.format+" has type %.200s, but this is text; write other values in backticks", to.name, contract)
}

func (m *mistakes) profileInCapability(name syntax.Ident) {
	m.errorf(name.Pos, "wrong-kind", "%q is a profile, which a capability cannot use", name.Name)
}

func (m *mistakes) cycle(name syntax.Ident, from *agent) {
	m.errorf(name.Pos, "cycle", "%q leads back to %s %.80q; uses and subagents cannot form a cycle", name.Name, from.kind, from.Name.Name)
}

func (m *mistakes) unsupported(pos diag.Pos, what string) {
	m.errorf(pos, "unsupported", "%s is not supported", what)
}

func (m *mistakes) badValue(setting *syntax.Setting, owner string, r rule) {
	if m.closed() {
		return
	}
	want, given := r.want, fmt.Sprintf("%.80q", setting.Plain)
	if last := len(r.choices) - 1; last > 0 {
		want = strings.Join(r.choices[:last], ", ") + " or " + r.choices[last]
	}
	if setting.Python != nil {
		given = "Python"
	}
	m.errorf(setting.Pos, "bad-value", "%q takes %s, not %s%s", owner, want, given, diag.Suggest(setting.Plain, r.choices))
}

func (m *mistakes) missingKey(d *syntax.Directive, key string) {
	m.errorf(d.Pos, "missing-key", `this "> %s:" needs the key %q`, d.Name, key)
}

func (m *mistakes) workflowTools(pos diag.Pos, mode string) {
	m.errorf(pos, "bad-value", `only a "delegate" workflow has a choice of tools, and this one is %q`, mode)
}

func (m *mistakes) needsWait(tool *syntax.Setting) {
	m.errorf(tool.Pos, "bad-value", `%q needs "wait_subagent" among the tools`, tool.Plain)
}
