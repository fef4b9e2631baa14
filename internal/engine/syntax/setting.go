package syntax

import (
	"slices"
	"strings"

	"github.com/kedid/kedid/internal/engine/diag"
)

// A shape says where a Directive may stand, and in which forms.
type shape struct {
	in     place
	line   bool     // a value on its own line
	list   bool     // a body of values
	keys   []string // a body of `key: value` lines
	nested bool     // which are written `> key: value`
	opaque bool     // a body that is passed over, as the checker refuses the directive
}

var shapes = map[string]shape{
	"model":      {in: inAgent, line: true},
	"effort":     {in: inAgent, line: true},
	"adapter":    {in: inAgent, line: true},
	"fallback":   {in: inAgent, line: true, list: true},
	"agent":      {in: inAgent, opaque: true},
	"package":    {in: inCode, opaque: true},
	"approval":   {in: anywhere, line: true},
	"requires":   {in: anywhere, line: true, list: true},
	"subagent":   {in: inProfile | inCapability, line: true},
	"max_agents": {in: inProfile, line: true},
	"defer":      {in: inCapability, line: true},
	"workflow":   {in: inProfile, line: true, nested: true, keys: strings.Fields("mode tools")},
	"tool":       {in: inCode, keys: strings.Fields("name description risk retries retry_on")},
	"budget":     {in: inAgent, keys: strings.Fields("request_limit tool_attempt_limit")},
	"mcp":        {in: anywhere, keys: strings.Fields("name transport command args env cwd url headers")},
	"hooks": {in: anywhere, line: true, keys: strings.Fields(`
		user_prompt_submit pre_tool_use post_tool_use post_tool_use_failure post_tool_result_failure`)},
	"history": {in: inAgent, line: true, keys: strings.Fields(`
		enabled processor processor_condition compaction_mode compaction_threshold`)},
	"skills": {in: inAgent, line: true, keys: strings.Fields(`
		enabled cwd max_skills include_registry include_all exclude_paths`)},
	"codemode": {in: inAgent, line: true, keys: strings.Fields(`
		enabled preload_tools default_search_limit max_search_limit max_hydrated_tools max_code_chars
		max_nested_calls max_concurrent_calls request_timeout max_total_tool_result_bytes
		max_tool_result_bytes max_discovery_result_bytes max_print_bytes`)},
	"artifacts": {in: inAgent, line: true, keys: strings.Fields(`
		enabled threshold preview_chars read_max_chars ttl idle_ttl session_quota max_artifacts
		exclude_tools query_artifacts store path cleanup_interval`)},
	"settings": {in: inAgent, keys: slices.Concat(ProviderSettings, strings.Fields(runtimeSettings+foreignSettings))},
}

const (
	runtimeSettings = `
		tool_reason request_retries context_limit media_limit`
	// These mean something to other implementations of Kedi, whose programs should still compile.
	foreignSettings = `
		allowed_tools api_key approval_policy base_url cache callbacks config configurable_fields
		configurable_prefix cwd decision_boolean_threshold decision_tool_call_threshold disable_streaming
		disallowed_tools env fallback_model finetuning_model launch_kwargs max_budget_usd max_retries max_turns
		metadata model_kwargs model_provider model_type num_retries organization permission_mode personality
		provider rate_limiter reasoning reasoning_effort request_timeout response_cache response_cache_ttl
		sandbox stop stream_usage streaming summary tags tools train_kwargs use_developer_role voice`
)

// listKeys are the keys whose plain values are always Items.
var listKeys = map[string]string{
	"tool": "retry_on", "workflow": "tools", "codemode": "preload_tools", "artifacts": "exclude_tools", "skills": "exclude_paths",
}

// On reports whether s is a plain word that switches something on.
func (s Setting) On() bool {
	return strings.EqualFold(s.Plain, "enabled") || strings.EqualFold(s.Plain, "true")
}

// setting parses a Directive from after its colon.
func (p *parser) setting(pos diag.Pos, c context, name Ident) *Directive {
	directive, shape := &Directive{Pos: pos, Name: name.Name}, shapes[name.Name]
	switch p.space(); {
	case shape.opaque:
		p.skipBody(c.width)
	case !p.atEnd() && shape.line:
		directive.Value = p.scalar(name.Name)
	case !p.atEnd():
		p.failf(p.pos(), "syntax", `"> %s:" takes an indented body of "key: value" lines`, name.Name)
	case shape.list:
		directive.Value = p.items(c.width, name.Name)
	case shape.keys != nil:
		directive.Entries = p.entries(c.width, name.Name)
	default:
		p.expected("a value")
	}
	if name.Name == "tool" && !c.direct {
		p.misplacedTool(pos)
	}
	if name.Name == "hooks" && c.holder == "capability" {
		p.capabilityHooks(directive)
	}
	return directive
}

// capabilityHooks reports the hooks that reach beyond a capability's own tools.
func (p *parser) capabilityHooks(hooks *Directive) {
	if v := hooks.Value; v != nil && (strings.EqualFold(v.Plain, "disabled") || strings.EqualFold(v.Plain, "false")) {
		p.errorf(v.Pos, "misplaced", "a capability cannot disable hooks")
	}
	for _, entry := range hooks.Entries {
		if entry.Key.Name == "user_prompt_submit" {
			p.errorf(entry.Key.Pos, "misplaced", "a capability cannot hook %q, only the calls of its own tools", entry.Key.Name)
		}
	}
}

func (p *parser) misplacedTool(pos diag.Pos) {
	p.errorf(pos, "misplaced", `"> tool:" comes once in a procedure, before its first statement`)
}

func (p *parser) entries(outer int, directive string) (entries []*Entry) {
	shape, seen := shapes[directive], nameSet{}
	p.body(outer, func() {
		width := p.width
		if pos := p.pos(); p.take(">") != shape.nested {
			form := "key: value"
			if shape.nested {
				form = "> " + form
			}
			p.failf(pos, "syntax", `each line under "> %s:" has the form %q`, directive, form)
		}
		entry := &Entry{Key: p.name("a key")}
		key := entry.Key.Name
		if !slices.Contains(shape.keys, key) {
			p.failf(entry.Key.Pos, "unknown-key", `"> %s:" has no key %q%s`, directive, key, diag.Suggest(key, shape.keys))
		}
		p.once(seen, entry.Key, "key")
		p.expect(":", "after the key")
		isList := listKeys[directive] == key
		switch p.space(); {
		case !p.atEnd():
			entry.Value = p.scalar(directive)
			if isList && entry.Value.Python == nil {
				entry.Value = listOf(directive, entry.Value)
			}
		case isList:
			entry.Value = p.items(width, directive)
		default:
			p.expected("a value")
		}
		entries = append(entries, entry)
	})
	return entries
}

// listOf returns the list that one plain value stands for.
func listOf(directive string, value *Setting) *Setting {
	if directive != "workflow" || value.Plain != "all" {
		return &Setting{Pos: value.Pos, Items: []*Setting{value}}
	}
	list := &Setting{Pos: value.Pos}
	for _, tool := range WorkflowTools {
		list.Items = append(list.Items, &Setting{Pos: value.Pos, Plain: tool})
	}
	return list
}

func (p *parser) items(outer int, directive string) *Setting {
	list := &Setting{Pos: p.pos()}
	p.body(outer, func() { list.Items = append(list.Items, p.scalar(directive)) })
	if list.Items == nil {
		panic(bailout{})
	}
	return list
}

// scalar parses the value that fills the rest of the line.
func (p *parser) scalar(directive string) *Setting {
	setting := &Setting{Pos: p.pos()}
	if p.sees("`") {
		if end := closing(p.rest()); end < 0 || isEnd(p.rest()[end+1:]) {
			setting.Python = p.python(Expression)
			return setting
		}
	}
	var plain strings.Builder
	kept := 0 // the length of plain without its trailing unescaped space
	for ; !p.atEnd(); p.at++ {
		c, escaped := p.line[p.at], ""
		// A plain value of "> settings:" may be a Python literal, whose escapes are its own.
		if c == '\\' && p.at+1 < len(p.line) && (directive != "settings" || p.line[p.at+1] == '#') {
			escaped = unescape(rune(p.line[p.at+1]))
		}
		if escaped != "" {
			plain.WriteString(escaped)
			p.at++
		} else {
			plain.WriteByte(c)
		}
		if c != ' ' && c != '\t' {
			kept = plain.Len()
		}
	}
	setting.Plain = plain.String()[:kept]
	return setting
}
