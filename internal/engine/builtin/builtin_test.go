package builtin_test

import (
	"strings"
	"testing"

	"github.com/kedid/kedid/internal/engine/enginetest"
)

func TestResolution(t *testing.T) {
	exporting := func(text string) string { return "[who] = " + text + "\n> export: *" }
	p := scratch(t,
		"media.kedi", exporting("local"), "both.kedi", exporting("local"),
		".kedi/registry/both/main.kedi", exporting("package"),
		".kedi/registry/kit/main.kedi", "> import: part\n> export: *",
		".kedi/registry/kit/part.kedi", exporting("part"),
		".kedi/registry/require/main.kedi", exporting("package"),
		"lib/files.kedi", "> import: filesystem\n> export: *",
	)
	for module, want := range map[string]string{"media": `"local"`, "both": `"local"`, "kit": `"part"`, "kit/part": `"part"`} {
		p.expect(t, module, "who", want)
	}
	p.expect(t, "require", `require("json")`, "true")
	p.expect(t, "lib/files", `path_exists("lib")`, "true")

	for source, want := range map[string]string{
		"> import: sandbox":                  "sandbox is not supported",
		"> import: this":                     "this is not supported",
		"> import: wordle":                   "wordle is not supported",
		"> import: filesytem":                `"filesystem"`,
		"> import: filesystem:\n  chmod":     "chmod",
		"> import: filesystem\n= <chmod(a)>": "chmod",
	} {
		if _, err := p.run(t, turns(), source); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", source, err, want)
		}
	}
}

func TestModulesThatNeedPython(t *testing.T) {
	p := scratch(t)
	p.config.Python = nil
	for _, module := range []string{"errors", "require", "media", "helpers"} {
		got, err := p.run(t, turns(), "> import: "+module)
		check(t, module, got, err, "!PYTHON_UNAVAILABLE needs Python")
	}
}

func TestRequire(t *testing.T) {
	p := scratch(t)
	p.expect(t, "require", `require(["json", "os.path"], required_by="x")`, "true")
	p.expect(t, "require", `require(["json", "no_a", "no_b.c"], required_by="Reports")`,
		"!ModuleNotInstalledError Reports needs Python modules that are not installed: no_a, no_b.c")
	p.expect(t, "errors", `isinstance(ModuleNotInstalledError("a", required_by="b"), ModuleNotFoundError)`, "true")
}

func TestLLMApproval(t *testing.T) {
	const program = `
> import: helpers
> import: filesystem
> instructions: Be eager.
> model: test:judge
> settings:
  tool_reason: enabled
> use: filesystem
> approval: 'llm_approval'
[x] << Tidy up.
= <x> <path_exists(a)>`
	remove := enginetest.Call("remove_file", `{"file_path":"a","reason":"It is stale."}`)
	for decision, want := range map[string]string{"allow": `"ok false"`, "deny": `"ok true"`} {
		verdict := `{"risk":"high","confidence":"low","rationale":"It cannot be undone.","decision":"` + decision + `"}`
		host := turns(remove, enginetest.Say(verdict), enginetest.Say("ok"))
		got, err := scratch(t, "a", "").run(t, host, program)
		check(t, decision, got, err, want)
		must(t, err)

		review := host.Requests[1]
		if text := enginetest.Text(review); review.Model != "test:judge" || len(review.Tools) > 0 || strings.Contains(text, "eager") ||
			!strings.Contains(text, `"arguments": {"file_path": "a"}, "reason": "It is stale."`) {
			t.Errorf("the review was %+v", review)
		}
		if told := strings.Contains(enginetest.Text(host.Requests[2]), "It cannot be undone."); told != (decision == "deny") {
			t.Errorf("%s: the model was told the rationale: %v", decision, told)
		}
	}

	host := turns(enginetest.Call("remove_file", `{"file_path":"a"}`))
	got, err := scratch(t, "a", "").run(t, host, strings.Replace(program, "enabled", "disabled", 1))
	check(t, "without reasons", got, err, "!RuntimeError tool_reason")
}
