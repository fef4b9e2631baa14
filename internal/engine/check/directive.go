package check

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/kedid/kedid/internal/engine/diag"
	"github.com/kedid/kedid/internal/engine/syntax"
)

// A rule says which plain values a directive or a key takes. Python's are judged when it runs.
type rule struct {
	want    string // for the message, unless the choices say it
	choices []string
	accepts func(string) bool
	// callable values are Python that only a worker can call.
	callable bool
	// literal values cannot be Python.
	literal bool
}

func oneOf(choices string) rule { return rule{choices: strings.Fields(choices)} }

func wholeNumber(want string, least, most int64) rule {
	return rule{want: want, accepts: func(text string) bool {
		n, err := strconv.ParseInt(strings.ReplaceAll(text, "_", ""), 10, 64)
		return err == nil && least <= n && n <= most
	}}
}

func matching(want, pattern string) rule {
	return rule{want: want, accepts: regexp.MustCompile(`(?i)^(?:` + pattern + `)$`).MatchString}
}

const (
	unbounded = 1<<63 - 1
	decimal   = `(?:[0-9][0-9_]*\.?[0-9]*|\.[0-9]+)`
)

var (
	count    = wholeNumber("a whole number, 0 or more", 0, unbounded)
	positive = wholeNumber("a whole number, 1 or more", 1, unbounded)
	toggle   = matching("enabled or disabled", "enabled|disabled|true|false")
	boolean  = matching("true or false", "enabled|disabled|true|false")
	size     = matching(`a size such as "100kb"`, decimal+` *(?:[kmg]i?b|b)?`)
	duration = matching(`a duration such as "30s" or "1h"`, decimal+` *(?:ms|[smhd])?`)
	function = rule{want: "a function in backticks", callable: true}
	listed   = rule{want: "a list in backticks"}
	mapping  = rule{want: "a dict in backticks"}
	modes    = rule{choices: syntax.WorkflowModes}
)

// rules is keyed by a directive, by "directive.key", or by "directive.*" for all its other keys.
var rules = map[string]rule{
	"effort":     {choices: syntax.Efforts},
	"adapter":    {choices: syntax.Adapters},
	"approval":   {choices: []string{"allow", "deny", "ask"}, callable: true},
	"requires":   {choices: syntax.Requirements},
	"max_agents": positive,
	"defer":      matching("true or false", "true|false"),

	"workflow":       modes,
	"workflow.mode":  modes,
	"workflow.tools": {choices: syntax.WorkflowTools},

	"tool.risk":    oneOf("read_only mutating sensitive"),
	"tool.retries": count,
	"budget.*":     {want: "a whole number, 0 or more, written out", accepts: count.accepts, literal: true},

	"settings.tool_reason":     oneOf("enabled disabled"),
	"settings.request_retries": count,

	"mcp.transport": oneOf("stdio http streamable-http sse"),
	"mcp.args":      listed,
	"mcp.env":       mapping,
	"mcp.headers":   mapping,

	"hooks":   toggle,
	"hooks.*": function,

	"history":                      toggle,
	"history.enabled":              boolean,
	"history.processor":            function,
	"history.processor_condition":  function,
	"history.compaction_mode":      oneOf("native disabled"),
	"history.compaction_threshold": positive,

	"skills":                  toggle,
	"skills.enabled":          boolean,
	"skills.include_registry": boolean,
	"skills.include_all":      boolean,
	"skills.max_skills":       wholeNumber("a whole number from 1 to 100", 1, 100),

	"codemode":                 toggle,
	"codemode.enabled":         boolean,
	"codemode.preload_tools":   {accepts: func(string) bool { return true }},
	"codemode.request_timeout": duration,
	"codemode.*":               positive,

	"artifacts":                  toggle,
	"artifacts.enabled":          boolean,
	"artifacts.query_artifacts":  toggle,
	"artifacts.store":            oneOf("memory file"),
	"artifacts.threshold":        size,
	"artifacts.session_quota":    size,
	"artifacts.ttl":              duration,
	"artifacts.cleanup_interval": duration,
	"artifacts.idle_ttl":         matching(duration.want+", or none", decimal+` *(?:ms|[smhd])?|none`),
	"artifacts.preview_chars":    positive,
	"artifacts.read_max_chars":   positive,
	"artifacts.max_artifacts":    positive,
}

func (c *checker) directive(s *scope, d *syntax.Directive) {
	if d.Value != nil {
		c.setting(s, d.Value, "> "+d.Name+":", d.Name)
	}
	for _, entry := range d.Entries {
		key := d.Name + "." + entry.Key.Name
		if _, ok := rules[key]; !ok {
			key = d.Name + ".*"
		}
		c.setting(s, entry.Value, entry.Key.Name, key)
	}
	switch d.Name {
	case "agent":
		c.errs.unsupported(d.Pos, `running an agent harness with "> agent:"`)
	case "package":
		c.errs.unsupported(d.Pos, "a package's manifest")
	case "subagent":
		if !syntax.IsName(d.Value.Plain) {
			c.errs.badValue(d.Value, "> subagent:", rule{want: "the name of a profile"})
		}
	case "tool":
		c.retryOn(s, entry(d, "retry_on"))
	case "mcp":
		c.server(d)
	case "workflow":
		c.workflow(d)
	case "skills":
		c.require(d, "enabled")
	case "history":
		c.require(d, "enabled")
		if mode := entry(d, "compaction_mode"); mode.Plain == "native" {
			c.errs.unsupported(mode.Pos, "native compaction")
		}
	case "artifacts":
		if query := entry(d, "query_artifacts"); query.On() {
			c.errs.unsupported(query.Pos, "query_artifacts")
		}
	}
}

// setting checks a value by the rule under key, if there is one.
func (c *checker) setting(s *scope, setting *syntax.Setting, owner, key string) {
	rule, ruled := rules[key]
	switch {
	case setting.Items != nil:
		for _, item := range setting.Items {
			c.setting(s, item, owner, key)
		}
	case setting.Python != nil && !rule.literal:
		c.fragment(s, setting.Python)
		if rule.callable {
			c.needPython(setting.Python.Pos)
		}
	case !ruled, slices.Contains(rule.choices, setting.Plain), rule.accepts != nil && rule.accepts(setting.Plain):
	default:
		c.errs.badValue(setting, owner, rule)
	}
}

// entry returns the value of a key of d, which is empty if d lacks it.
func entry(d *syntax.Directive, key string) syntax.Setting {
	for _, entry := range d.Entries {
		if entry.Key.Name == key {
			return *entry.Value
		}
	}
	return syntax.Setting{}
}

func has(d *syntax.Directive, key string) bool { return entry(d, key).Pos != diag.Pos{} }

// require reports a directive whose body lacks key.
func (c *checker) require(d *syntax.Directive, key string) {
	if len(d.Entries) > 0 && !has(d, key) {
		c.errs.missingKey(d, key)
	}
}

func (c *checker) retryOn(s *scope, classes syntax.Setting) {
	for _, class := range classes.Items {
		name := syntax.Ident{Pos: class.Pos, Name: class.Plain}
		if syntax.IsName(name.Name) && s.lookup(name.Name) == nil && !pythonExceptions[name.Name] {
			c.errs.unknownException(name)
		}
	}
}

func (c *checker) server(d *syntax.Directive) {
	switch transport := entry(d, "transport").Plain; {
	case transport == "stdio":
		c.require(d, "command")
	case slices.Contains(rules["mcp.transport"].choices, transport):
		c.require(d, "url")
	case len(d.Entries) == 1 && has(d, "name"): // the operator's server of that name
	case !has(d, "transport") && !has(d, "url"):
		c.require(d, "command")
	}
}

func (c *checker) workflow(d *syntax.Directive) {
	tools := entry(d, "tools")
	if mode := entry(d, "mode").Plain; has(d, "tools") && (mode == "blocking" || mode == "dynamic") {
		c.errs.workflowTools(tools.Pos, mode)
	}
	mayWait := func(tool *syntax.Setting) bool { return tool.Plain == "wait_subagent" || tool.Python != nil }
	if slices.ContainsFunc(tools.Items, mayWait) {
		return
	}
	for _, tool := range tools.Items {
		if tool.Plain == "subagent_status" || tool.Plain == "cancel_subagent" {
			c.errs.needsWait(tool)
		}
	}
}
