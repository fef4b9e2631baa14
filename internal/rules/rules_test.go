package rules

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kedid/kedid/internal/approval"
	"github.com/kedid/kedid/internal/identity"
)

var (
	ada   = identity.Identity{Tenant: "acme", Name: "ada", Groups: []string{"support"}, Roles: []identity.Role{identity.Runner}}
	grace = identity.Identity{Tenant: "acme", Name: "grace", Groups: []string{"finance"}}
	run   = Run{Caller: ada, Program: "desk", Subject: "customer-7", Labels: map[string]string{"region": "eu"}}
)

func load(t testing.TB, text string) (*Set, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "rules.toml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Load(path)
}

func mustLoad(t testing.TB, text string) *Set {
	t.Helper()
	s, err := load(t, text)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func refund(arguments string) approval.Request {
	return approval.Request{Tool: "refund", Source: approval.Source{Remote: true, Toolset: "billing"}, Arguments: []byte(arguments)}
}

// summary is a ruling's verdict and the names of its rules.
func summary(r approval.Ruling) string {
	words := []string{r.Verdict.String()}
	for _, rule := range r.Rules {
		words = append(words, rule.Name)
	}
	return strings.Join(words, " ")
}

func asking(when string) string {
	return fmt.Sprintf("[call.r]\nverdict = 'ask'\nwhen = '''%s'''\n", when)
}

func TestConditionsSeeTheCallAndItsRun(t *testing.T) {
	s := mustLoad(t, asking(`tool == 'refund' && toolset == 'billing' && mcp_server == '' && risk == 'mutating' &&
		arguments.lines.exists(l, l.sku.lowerAscii() == 'tea' && l.count == 2) && arguments.?note.orValue('') == '' &&
		program == 'desk' && tenant == 'acme' && subject == 'customer-7' && labels.region == 'eu' &&
		caller.name == 'ada' && caller.groups == ['support'] && caller.roles == ['runner'] `))
	if got := s.Over(run).Limit(refund(`{"lines":[{"sku":"TEA","count":2}]}`)); summary(got) != "ask r" {
		t.Errorf("got %+v", got)
	}
}

func TestNumbersCompareRightlyOrDeny(t *testing.T) {
	const matches, passes, fails = "ask r", "allow", "deny r"
	for _, c := range []struct{ when, amount, want string }{
		{"arguments.amount > 500", "500", passes},
		{"arguments.amount > 500", "500.0", passes},
		{"arguments.amount > 500", "501", matches},
		{"arguments.amount > 500", "500.5", matches},
		{"arguments.amount > 500", "5.01e2", matches},
		{"arguments.amount > 500", "500.00000000000000000001", matches},
		{"arguments.amount >= 500", "499.99999999999999999999", passes},
		{"arguments.amount > 19.99", "19.99", passes},
		{"arguments.amount == 19.99", "19.990", matches},
		{"500 < arguments.amount", "9223372036854775809", matches},
		{"arguments.amount > 9223372036854775807", "9223372036854775809", matches},
		{"arguments.amount > 9007199254740992", "9007199254740993", matches},
		{"arguments.amount > 500", "18446744073709551617", matches},
		{"arguments.amount > 500", "-18446744073709551617", passes},
		{"arguments.amount > 500", "1e999", matches},
		{"arguments.amount > 0", "1e-999", matches},
		{"arguments.amount > 500", "1e99999999999", fails},
		{"arguments.amount > 500", strings.Repeat("9", maxNumberBytes+1), fails},
		{"arguments.amount * 100 > 50000", "9223372036854775807", fails},
		{"arguments.amount > 500", `"900.00"`, fails},
		{"arguments.amount > 500", `"1.00"`, fails},
		{"arguments.amount > 500", "null", fails},
		{"arguments.amonut > 500", "1", fails},
		{"number(arguments.amount) > 500", `"500.01"`, matches},
		{"number(arguments.amount) > 500", `"500.00"`, passes},
		{"number(arguments.amount) > 500", `"1E+3"`, matches},
		{"number(arguments.amount) > 500", "501", matches},
		{"number(arguments.amount) > 500", `"NaN"`, fails},
		{"number(arguments.amount) > 500", `"9,000"`, fails},
		{"number(arguments.amount) > 500", "true", fails},
	} {
		if got := mustLoad(t, asking(c.when)).Over(run).Limit(refund(`{"amount":` + c.amount + `}`)); summary(got) != c.want {
			t.Errorf("%s for %.40s: got %+v, want %s", c.when, c.amount, got, c.want)
		}
	}
}

func TestAFailureSaysWhereAndQuotesNoArguments(t *testing.T) {
	arguments := `{"card":"s3cret","items":[` + strings.Repeat("1,", 2000) + `1]}`
	for when, want := range map[string]string{
		"true && arguments.card > 5":                              "when:1:24: a value has the wrong type",
		"labels[arguments.card] == 'x'":                           "a key or an item is missing",
		"timestamp(arguments.card).getHours() > 17":               "a value does not fit",
		"arguments.items.all(a, arguments.items.all(b, a == b)) ": "its cost passed the limit",
	} {
		got := mustLoad(t, asking(when)).Over(run).Limit(refund(arguments))
		if got.Verdict != approval.Deny || !strings.Contains(got.Reason(), want) || strings.Contains(got.Reason(), "s3cret") {
			t.Errorf("%s: got %v: %s; want a denial with %q", when, got.Verdict, got.Reason(), want)
		}
	}
}

const shop = "\ufeff" + `
default = "deny"

[call.refunds]
when = "tool == 'refund'"
verdict = "allow"

[call.large]
when = "tool == 'refund' && arguments.amount > 500"
verdict = "ask"
decider = "'finance' in decider.groups"

[call.huge]
when = "tool == 'refund' && arguments.amount > 9000"
verdict = "deny"

[approval.four-eyes]
decider = "decider.name != caller.name"

[toolset.billing]
call = "'support' in caller.groups"

[toolset.mail]
host = "caller.name == 'ada'"

[toolset."*"]
host = "toolset in caller.groups"
`

func TestDenyBeatsAskBeatsAllow(t *testing.T) {
	s := mustLoad(t, strings.ReplaceAll(shop, "\n", "\r\n"))
	for name, c := range map[string]struct {
		run     Run
		request approval.Request
		want    string
	}{
		"allowed":                        {run, refund(`{"amount":5}`), "allow four-eyes"},
		"asked about":                    {run, refund(`{"amount":501}`), "ask large four-eyes"},
		"denied":                         {run, refund(`{"amount":9001}`), "deny huge"},
		"matched by none":                {run, approval.Request{Tool: "wipe", Source: approval.Source{Remote: true}}, "deny default"},
		"the program's own":              {run, approval.Request{Tool: "refund"}, "allow four-eyes"},
		"a toolset that is not for them": {Run{Caller: grace}, refund(`{"amount":5}`), "deny toolset.billing"},
		"ephemeral":                      {Run{Caller: ada, Ephemeral: true}, refund(`{"amount":501}`), "deny large"},
	} {
		if got := s.Over(c.run).Limit(c.request); summary(got) != c.want {
			t.Errorf("%s: got %+v, want %s", name, got, c.want)
		}
	}
}

func TestADeciderMustSatisfyEveryRule(t *testing.T) {
	s := mustLoad(t, shop)
	ceiling := s.Over(run)
	request := refund(`{"amount":501}`)
	request.Rules = ceiling.Limit(request).Rules
	for _, c := range []struct {
		decider   identity.Identity
		refusedBy string
	}{
		{grace, ""},
		{identity.Identity{Name: "root", Roles: []identity.Role{identity.Admin}}, "large"},
		{identity.Identity{Name: "ada", Groups: grace.Groups}, "four-eyes"},
		{identity.Identity{Groups: grace.Groups}, "large"},
	} {
		var refusedBy string
		if refusal, ok := errors.AsType[*Refusal](s.CheckDecider(run, request, c.decider)); ok {
			refusedBy = refusal.Rule.Name
		}
		request.Approver = &c.decider
		if unfit := ceiling.Limit(request).Unfit; refusedBy != c.refusedBy || unfit != (c.refusedBy != "") {
			t.Errorf("%+v is refused by %q and unfit is %v; want %q", c.decider, refusedBy, unfit, c.refusedBy)
		}
	}
	for _, broken := range []string{"decider.groups[9] != 'x'", "no longer CEL"} {
		if request.Rules = []approval.Rule{{Decider: broken}}; s.CheckDecider(run, request, grace) == nil {
			t.Errorf("%q let a decider answer", broken)
		}
	}
}

func TestAnAskIsByDefaultForApprovers(t *testing.T) {
	s := mustLoad(t, "default = 'ask'")
	request := refund("{}")
	request.Rules = s.Over(run).Limit(request).Rules
	for role, want := range map[identity.Role]bool{identity.Approver: true, identity.Admin: true, identity.Runner: false} {
		if err := s.CheckDecider(run, request, identity.Identity{Name: "sam", Roles: []identity.Role{role}}); (err == nil) != want {
			t.Errorf("%s: got %v, want permitted=%v", role, err, want)
		}
	}
	if s.NamesDeciders() || !mustLoad(t, shop).NamesDeciders() {
		t.Error("only a decider that is written names anyone")
	}
}

func TestWhoMayHost(t *testing.T) {
	s := mustLoad(t, shop)
	for toolset, want := range map[string]bool{"mail": true, "support": true, "billing": false, "other": false} {
		if err := s.CheckHost(ada, toolset); (err == nil) != want {
			t.Errorf("hosting %s: got %v, want permitted=%v", toolset, err, want)
		}
	}
}

func TestMistakesInAFile(t *testing.T) {
	for text, want := range map[string]string{
		asking("tool == "):                         "rules.toml: [call.r] when:1:9: Syntax error",
		asking("true &&\n  tol == 'x'"):            "[call.r] when:2:3: undeclared reference to 'tol'",
		asking("'x' in caller.group"):              "[call.r] when:1:14: undeclared reference",
		asking("decider.name == 'x'"):              "undeclared reference to 'decider'",
		asking("tool"):                             "[call.r] when:1:1: it must be true or false, and is of type string",
		asking("arguments.urgent"):                 "it must be true or false",
		asking("tool.matches('(') "):               "invalid matches argument",
		asking(" "):                                "when: it is empty",
		asking("true") + "decider = 'decider'":     "[call.r] decider:1:1: undeclared",
		asking("true") + "approval_timeout = '2d'": `approval_timeout: it is a time above zero, such as "30m" or "48h", not "2d"`,
		asking("true") + "approval_timeout = '0s'": "above zero",
		asking("true") + "decidr = 'true'":         `rules.toml:4:1: unknown key "decidr"; did you mean "decider"?`,
		"[call.r]\nwhen = 'true'":                  `[call.r] verdict: it is allow, ask or deny, not ""`,
		"[call.r]\nverdict='allow'\ndecider='1<2'": `need verdict = "ask"`,
		"[approval.r]\nwhen = 'true'":              "[approval.r] needs a decider",
		"[approval.r]\nverdict = 'ask'":            `unknown key "verdict"`,
		asking("true") + "[approval.r]":            "has the name of a [call] rule",
		"[call.default]\nverdict = 'ask'":          "[call.default] needs another name",
		"# To do.\n":                               "has no rules",
		"default = 'maybe'":                        `allow, ask or deny, not "maybe"`,
		"[toolset.b]\nhost = \"tool == 'x'\"":      "[toolset.b] host:1:1: undeclared reference to 'tool'",
		"[toolset.'toolsets/b']\nhost = 'true'":    "needs a toolset's ID",
		"[toolset.b]\ndescription = 'x'":           "needs a host or a call",
		"[call.a]\n[call.b]\ndescription = 'x'":    "[call.b] verdict",
	} {
		if _, err := load(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngot %v\nwant %s", text, err, want)
		}
	}
}

func BenchmarkLimit(b *testing.B) {
	ceiling, request := mustLoad(b, shop).Over(run), refund(`{"order":"A-17","amount":501}`)
	for b.Loop() {
		ceiling.Limit(request)
	}
}
