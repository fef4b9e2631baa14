//go:build linux

package codemode_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"

	"github.com/kedid/kedid/internal/approval"
	"github.com/kedid/kedid/internal/engine"
	"github.com/kedid/kedid/internal/engine/agent"
	"github.com/kedid/kedid/internal/engine/define"
	"github.com/kedid/kedid/internal/engine/effect"
	"github.com/kedid/kedid/internal/engine/enginetest"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/model"
)

var call = enginetest.Call

func execute(code string) enginetest.Turn {
	arguments, _ := json.Marshal(map[string]string{"code": code})
	return call("execute_code", string(arguments))
}

//nolint:unparam // It has the form of a tool.
func echo(c *effect.ToolCall) (string, error) { return string(c.Arguments), nil }

// A shop is a program with a few client tools, each of which returns its arguments.
type shop struct {
	*enginetest.Host
	program *define.Program
	input   engine.Input
}

// newShop makes one call under the given directives, in which ' stands for a backtick.
func newShop(directives string, turns ...enginetest.Turn) *shop {
	s := &shop{Host: &enginetest.Host{Turns: append(turns, enginetest.Say("done")), Tools: map[string]func(*effect.ToolCall) (string, error){}}}
	s.program = enginetest.Source("> use:\n  price\n  refund\n  Count\n  type\n" + strings.ReplaceAll(directives, "'", "`") + "\n[r] << Go.\n= <r>\n")
	for name, risk := range map[string]approval.Risk{
		"price": approval.ReadOnly, "Count": approval.ReadOnly, "type": approval.ReadOnly, "refund": approval.Mutating, "audit": approval.ReadOnly,
	} {
		s.program.Tools = append(s.program.Tools, define.Tool{
			Name: name, Description: "About " + name + ".", Risk: risk,
			Parameters: []define.Field{{Name: "n", Type: "int", Default: json.RawMessage("0")}},
		})
		s.program.Defaults.Tools = append(s.program.Defaults.Tools, name)
		s.Tools[name] = echo
	}
	return s
}

const preloaded = "> codemode:\n  preload_tools:\n    price\n    refund\n"

// run returns the result of each of the model's tool calls.
func (s *shop) run(t *testing.T) (results []model.ToolResult) {
	t.Helper()
	if _, err := s.Run(t, s.program, s.input); err != nil {
		t.Fatal(err)
	}
	for _, message := range s.Requests[len(s.Requests)-1].Messages {
		results = append(results, message.Results...)
	}
	return results
}

// expect runs s. Each want is a result's text, or after "!" words of a correction, or after "~" words of a result.
func (s *shop) expect(t *testing.T, wants ...string) {
	t.Helper()
	results := s.run(t)
	if len(results) != len(wants) {
		t.Fatalf("got %+v; want %q", results, wants)
	}
	for i, got := range results {
		ok := got.Text == wants[i] && !got.Failed
		if mark := wants[i][0]; mark == '!' || mark == '~' {
			ok = got.Failed == (mark == '!') && strings.Contains(got.Text, wants[i][1:])
		}
		if !ok {
			t.Errorf("result %d is %+v; want %s", i, got, wants[i])
		}
	}
}

func (s *shop) expectFailure(t *testing.T, words string) {
	t.Helper()
	if _, err := s.Run(t, s.program, s.input); err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("got %v; want a failure with %q", err, words)
	}
}

func (s *shop) expectCalls(t *testing.T, want ...string) {
	t.Helper()
	var got []string
	for _, c := range enginetest.Started[*effect.ToolCall](s.Host) {
		got = append(got, c.Tool+string(c.Arguments))
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("tool calls (-want +got):\n%s", diff)
	}
}

func (s *shop) delay(of func(effect.Request) time.Duration) {
	s.Delay = func(e effect.Effect) time.Duration { return of(e.Request) }
}

func TestWhatIsOffered(t *testing.T) {
	controls, tools := []string{"search_tools", "get_tool_schema", "execute_code"}, []string{"price", "refund", "Count", "type"}
	for directives, want := range map[string][]string{
		"":                                   tools,
		"> codemode: enabled":                controls,
		"> codemode:\n  max_nested_calls: 3": controls,
		"> codemode:\n  enabled: false":      tools,
		"> codemode: enabled\n> codemode: disabled": tools,
	} {
		s := newShop(directives)
		s.run(t)
		if diff := cmp.Diff(want, enginetest.Offered(s.Requests[0])); diff != "" {
			t.Errorf("under %q (-want +got):\n%s", directives, diff)
		}
	}
}

func TestOnlyHydratedToolsCanBeCalledAndOnlyFromCode(t *testing.T) {
	s := newShop("> codemode: enabled",
		execute("await price()"),
		call("get_tool_schema", `{"tool_names": ["price", "prize"]}`),
		execute("await price()"),
		call("get_tool_schema", `{"tool_names": ["price", "type"]}`, "execute_code", `{"code": "[await price(n=1), await type_(n='2')]"}`),
		call("price", `{}`),
	)
	s.expect(t, "!Call get_tool_schema for price", `!no tool named "prize"`, "!get_tool_schema",
		`~"callable_name":"type_","description":"About type.","input_schema":{`, `[{"n":1},{"n":2}]`, "!No tool named")
	s.expectCalls(t, `price{"n":1}`, `type{"n":2}`)
}

func TestSearch(t *testing.T) {
	const settings = "> codemode:\n  default_search_limit: 3\n  max_search_limit: 4"
	first := newShop(settings, call("search_tools", `{}`)).run(t)[0].Text
	if got := gjson.Get(first, "tool_names").Raw; got != `["Count","price","refund"]` {
		t.Errorf("the first page is %s", first)
	}
	cursor := gjson.Get(first, "next_cursor").Raw
	newShop(settings,
		call("search_tools", `{"cursor": `+cursor+`}`),
		call("search_tools", `{"cursor": `+cursor+`, "query": "e"}`, "search_tools", `{"cursor": "3"}`),
		call("search_tools", `{"query": "COUNT refunded fund", "limit": null}`, "search_tools", `{"query": "about"}`),
		call("search_tools", `{"limit": 5}`, "search_tools", `{"limit": 0}`),
	).expect(t, `{"tool_names":["type"],"next_cursor":null}`, "!cursor", "!cursor",
		`{"tool_names":["Count","refund"],"next_cursor":null}`, `{"tool_names":[],"next_cursor":null}`, "!from 1 to 4", "!from 1 to 4")
}

func TestDeferredToolsAppearOnceLoaded(t *testing.T) {
	books := define.Capability{Name: "books", Identity: "books", Tools: []string{"audit"}, Defer: true}
	id := (&agent.Capability{Name: "books", Identity: "books"}).ID()
	s := newShop("> use: books\n> codemode:\n  preload_tools: audit",
		call("search_tools", `{"query": "audit"}`, "get_tool_schema", `{"tool_names": ["audit"]}`), execute("await audit()"),
		call("load_capability", `{"id": "`+id+`"}`),
		call("search_tools", `{"query": "audit"}`), execute("await audit()"),
	)
	s.program.Capabilities, s.program.Env = []define.Capability{books}, map[string]define.Binding{"books": {Capability: "books"}}
	s.expect(t, `~"tool_names":[]`, "!no tool named", "~NameError", "~Loaded", `~["audit"]`, `{"n":0}`)
	if strings.Contains(s.Requests[0].Instructions, "audit") {
		t.Errorf("the instructions reveal a deferred tool: %s", s.Requests[0].Instructions)
	}
}

func TestVariablesLastForTheCall(t *testing.T) {
	s := newShop(preloaded+"[first] << Begin.\n> show: <first>",
		execute("a = await price(n=7)\nprint('got it')\na['m']"), execute("print(a)\na['n']"),
		call("execute_code", `{"code": "a", "restart": true}`), execute("a = await price()"), enginetest.Say("done"),
		execute("a"),
	)
	s.expect(t, "~NameError")
	for _, want := range []string{
		"About price.", `{"output":"got it\n","error":"KeyError: 'm' (line 3)"}`, `{"output":"{'n': 7}\n","result":7}`,
		`{"output":"","error":"NameError: name 'a' is not defined (line 1)"}`,
	} {
		if text := enginetest.Text(s.Requests[4]); !strings.Contains(text, want) {
			t.Errorf("the first call lacks %s:\n%s", want, text)
		}
	}
	s.expectCalls(t, `price{"n":7}`, `price{"n":0}`)
}

func TestBadSettingsFailBeforeAnyRequest(t *testing.T) {
	for settings, words := range map[string]string{
		"preload_tools: prize": `"prize"`,
		"preload_tools: '[1]'": "preload_tools",
		"preload_tools: '[\"price\", \"type\"]'\n  max_hydrated_tools: 1": "max_hydrated_tools",
		"default_search_limit: 51":                                        "max_search_limit",
		"max_nested_calls: '0'":                                           "max_nested_calls",
		"max_print_bytes: 'True'":                                         "max_print_bytes",
		"request_timeout: '\"x\"'":                                        "request_timeout",
		"enabled: '1'":                                                    "enabled",
	} {
		s := newShop("> codemode:\n  " + settings)
		if s.expectFailure(t, words); len(s.Requests) > 0 {
			t.Errorf("%s: a request was made", settings)
		}
	}

	s, config := newShop("> codemode: enabled"), enginetest.Config()
	config.Scripts = nil
	if _, err := s.RunWith(t, config, s.program, s.input); !fault.Has(err, fault.PythonUnavailable) || len(s.Requests) > 0 {
		t.Errorf("with no sandbox: %v, after %d requests", err, len(s.Requests))
	}
}

func TestLimitsAreCorrections(t *testing.T) {
	for _, test := range []struct {
		setting      string
		within, past enginetest.Turn
	}{
		{"max_code_chars: 3", execute("'é'"), execute("1234")},
		{"max_nested_calls: 2", execute("[await price() for _ in 'ab']"), execute("[await price() for _ in 'abc']")},
		{"max_tool_result_bytes: 7", execute("await price(n=1)"), execute("await price(n=10)")},
		{"max_total_tool_result_bytes: 14", execute("[await price() for _ in 'ab']"), execute("[await price() for _ in 'abc']")},
		{"max_print_bytes: 3", execute("print(12)"), execute("print(123)")},
		{"max_hydrated_tools: 3", call("get_tool_schema", `{"tool_names": ["price", "type"]}`), call("get_tool_schema", `{"tool_names": ["Count"]}`)},
		{"max_discovery_result_bytes: 50", call("search_tools", `{"query": "price"}`), call("get_tool_schema", `{"tool_names": ["Count"]}`)},
	} {
		name, _, _ := strings.Cut(test.setting, ":")
		t.Run(name, func(t *testing.T) {
			newShop(preloaded+"  "+test.setting, test.within, test.past).expect(t, "~", "!"+name)
		})
	}
	newShop(preloaded, execute("a = 1\nb = 'x' * 2**30"), execute("a")).expect(t, "!variables are lost", "~NameError")
	newShop(preloaded+"  request_timeout: 50ms", execute("while True: pass")).expect(t, "!out of time")
}

func TestConcurrentCallsAreBounded(t *testing.T) {
	// Each call takes 10 s, so four fit in 25 s only two at a time.
	for setting, want := range map[string]string{"2": "4", "1": "!request_timeout is 25s"} {
		s := newShop(preloaded+"  request_timeout: 25\n  max_concurrent_calls: "+setting, execute("len(await asyncio.gather(*[price() for _ in 'abcd']))"))
		s.delay(func(r effect.Request) (d time.Duration) {
			if _, ok := r.(*effect.ToolCall); ok {
				d = 10 * time.Second
			}
			return d
		})
		s.expect(t, want)
	}
}

func TestTimeoutSeesARiskyCallThrough(t *testing.T) {
	s := newShop(preloaded+"> approval: allow", execute("a = 1\nawait refund()\nawait price()"), execute("a"))
	s.delay(func(r effect.Request) (d time.Duration) {
		if _, ok := r.(*effect.ToolCall); ok {
			d = time.Hour
		}
		return d
	})
	s.expect(t, "!already called refund", "1")
	s.expectCalls(t, `refund{"n":0}`)
}

func TestApprovalStopsTheClockAndItsEditIsTold(t *testing.T) {
	s := newShop(preloaded, execute("(await refund(n=100))['n']"))
	s.input.Approval = &approval.Policy{Verdict: approval.Ask}
	s.Approve = func(*effect.Approval) approval.Decision {
		return approval.Decision{Allow: true, Edit: json.RawMessage(`{"n": 5}`)}
	}
	s.delay(func(r effect.Request) (d time.Duration) {
		if _, ok := r.(*effect.Approval); ok {
			d = 48 * time.Hour
		}
		return d
	})
	s.expect(t, `~"result":5,"note":"An approver edited a call of refund, and it ran with {\"n\":5}`)
	s.expectCalls(t, `refund{"n":5}`)
}

func TestRefusalsCannotBeCaught(t *testing.T) {
	catching := func(call string) enginetest.Turn {
		return execute("kept = 1\ntry:\n  await " + call + "\nexcept BaseException:\n  await price(n=99)")
	}
	s := newShop(preloaded, catching("refund()"), catching("price(n='x')"), catching("price(n=13)"), execute("kept"), execute("await price(n=1)"))
	s.program.Defaults.Hooks = []define.Hook{{Name: "guard", Point: effect.PreToolUse}}
	s.Hook = func(_ string, event effect.HookEvent) effect.HookDecision {
		switch {
		case event.Tool != "price":
			return effect.HookDecision{Action: "continue"}
		case string(event.Arguments) == `{"n":13}`:
			return effect.HookDecision{Action: "deny", Reason: "unlucky"}
		default:
			return effect.HookDecision{Action: "edit", Arguments: json.RawMessage(`{"n": 2}`)}
		}
	}
	s.expect(t, "!refund was denied", "!not valid", "!unlucky", "1", `{"n":2}`)
	s.expectCalls(t, `price{"n":2}`)

	s = newShop(preloaded+"> approval: allow", catching("refund()"))
	s.input.Ceilings = []approval.Ceiling{approval.CallerCeiling{Mutating: approval.Deny}}
	s.expect(t, "!denied")
	s.expectCalls(t)
}

func TestADenialWithdrawsTheApprovalsBesideIt(t *testing.T) {
	s := newShop(preloaded, execute("await asyncio.gather(refund(n=1), refund(n=2))"))
	s.input.Approval = &approval.Policy{Verdict: approval.Ask}
	s.Approve = func(a *effect.Approval) approval.Decision {
		return approval.Decision{Allow: string(a.Request.Arguments) == `{"n":2}`}
	}
	s.delay(func(r effect.Request) (d time.Duration) {
		if a, ok := r.(*effect.Approval); ok && string(a.Request.Arguments) == `{"n":2}` {
			d = time.Second
		}
		return d
	})
	s.expect(t, "!denied")
	s.expectCalls(t)
}

func TestFailuresOfTools(t *testing.T) {
	catching := execute("try:\n  await price()\nexcept RuntimeError as e:\n  r = str(e)\nr")
	failing := func(class string, turns ...enginetest.Turn) *shop {
		s := newShop(preloaded, turns...)
		s.Tools["price"] = func(*effect.ToolCall) (string, error) {
			return "", fault.New(fault.ToolFailed, "%s: sold out", class).Raising(class)
		}
		return s
	}
	failing("ValueError", catching, execute("await price()")).expect(t, "~sold out", "!sold out")
	failing("TypeError", catching).expectFailure(t, "sold out")
}

func TestAHookThatRaisesFailsTheCall(t *testing.T) {
	const hook = "'''\ndef guard(event):\n    if event.tool_name == \"price\":\n        raise ValueError(\"broken guard\")\n'''\n"
	s := newShop("> hooks:\n  pre_tool_use: 'guard'\n"+preloaded, execute("await price()"))
	s.program.Files["main.kedi"] = slices.Concat([]byte(strings.ReplaceAll(hook, "'", "`")), s.program.Files["main.kedi"])
	s.expectFailure(t, "broken guard")
}

func TestProceduresOverlapAndKeepTheirInterpreter(t *testing.T) {
	const source = `'''
from datetime import timedelta
secret = 1
'''
@guess(word: str) -> str:
  [r] << Guess <word>.
  = 'r.upper()'
> use: guess
> approval: allow
> codemode:
  preload_tools: guess
  request_timeout: 'timedelta(minutes=2)'
[r] << Go.
`
	s := newShop("", execute("await asyncio.gather(guess(word='a'), guess(word='b'))").On("Go."), execute("secret").On("Go."),
		enginetest.Say("x").On("Guess a").After(100*time.Second), enginetest.Say("y").On("Guess b").After(90*time.Second))
	s.program = enginetest.Source(strings.ReplaceAll(source, "'", "`"))
	s.expect(t, `["X","Y"]`, "~NameError")
}

func TestOnlyNestedCallsAreCharged(t *testing.T) {
	const budget = "> codemode: enabled\n> budget:\n  tool_attempt_limit: 1"
	turns := []enginetest.Turn{call("search_tools", `{}`), call("get_tool_schema", `{"tool_names": ["price"]}`), execute("await price()")}
	newShop(budget, turns...).expect(t, "~price", "~price", `{"n":0}`)
	newShop(budget, append(turns, execute("try:\n  await price()\nexcept BaseException:\n  pass"))...).expectFailure(t, "tool_attempt_limit")
}

func TestOnlyTheFinalValueIsAdmitted(t *testing.T) {
	s := newShop(preloaded+"> artifacts:\n  threshold: 100", execute("big = await price(n=10**200)\nlen(str(big['n']))"), execute("big"),
		call("get_tool_schema", `{"tool_names": ["type"]}`), call("read_artifact", `{"ref_id": "tool_call_result_1", "max_chars": 2}`))
	s.expect(t, "201", `~"ref_id":"tool_call_result_1"`, "~input_schema", `~"content":"{\""`)
}

func TestNestedCallsGiveReasons(t *testing.T) {
	s := newShop(preloaded+"> settings:\n  tool_reason: enabled", execute("await refund(n=1, reason='broken')"))
	s.input.Approval = &approval.Policy{Verdict: approval.Ask}
	s.Approve = func(a *effect.Approval) approval.Decision {
		return approval.Decision{Allow: a.Request.Reason == "broken"}
	}
	if s.expect(t, `{"n":1}`); !strings.Contains(s.Requests[0].Instructions, `"reason"`) {
		t.Errorf("the schema has no reason: %s", s.Requests[0].Instructions)
	}
}
