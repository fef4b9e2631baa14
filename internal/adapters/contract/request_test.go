package contract

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/model"
	"github.com/kedid/kedid/internal/identity"
)

func TestText(t *testing.T) {
	each(t, func(t *testing.T, g target, stream bool) {
		long := strings.Repeat("<long> ", 30_000)
		c := g.serve(t, turn{text: long}).talk(stream)
		if got := c.next(); got.Text != long || got.Calls != nil || c.request(0).system != "Be brief." {
			t.Errorf("got %.100q, told %q", got.Text, c.request(0).system)
		}
		if stream && !slices.Equal(c.deltas, halves(long)) {
			t.Errorf("got the deltas %.20q", c.deltas)
		}
	})
}

func TestToolsAndThenATypedAnswer(t *testing.T) {
	each(t, func(t *testing.T, g target, stream bool) {
		first := calling("shop_look", `{"z":1}`, "pay", "", "pay", `{"z":3}`)
		first.text = "Looking."
		c := g.serve(t, first, turn{output: `{"z":4}`}, turn{output: `{"z":5}`}).talk(stream, "1shop.look", "pay")
		c.Output = []byte(amount)
		if got := c.next(); got.Text != "Looking." {
			t.Errorf("got %+v", got)
		}
		c.Messages[2].Results[1].Failed = true
		if got := c.next(); got.Text != `{"z":4}` || got.Calls != nil || stream && strings.Join(c.deltas, "") != got.Text {
			t.Errorf("got %+v after %q", got, c.deltas)
		}
		if diff := cmp.Diff([]string{`1shop.look{"z":1}`, "Error: pay{}", `pay{"z":3}`}, c.request(1).results); diff != "" {
			t.Errorf("results (-want +got):\n%s", diff)
		}

		c.say("That is wrong.")
		if got := c.next(); got.Text != `{"z":5}` || c.request(2).thoughts != count(g.reasons, 2) {
			t.Errorf("after a correction, got %+v with %d thoughts", got, c.request(2).thoughts)
		}
	})
}

func TestAnAnswerBesideCallsIsDropped(t *testing.T) {
	each(t, func(t *testing.T, g target, stream bool) {
		hasty := calling("pay", `{"z":1}`)
		hasty.output = `{"z":0}`
		c := g.serve(t, hasty, turn{output: `{"z":2}`}).talk(stream, "pay")
		c.Output = []byte(amount)
		if first, second := c.next(), c.next(); len(first.Calls) != 1 || second.Text != `{"z":2}` {
			t.Errorf("got %+v, and then %+v", first, second)
		}
	})
}

func TestBlankTurns(t *testing.T) {
	each(t, func(t *testing.T, g target, stream bool) {
		c := g.serve(t, turn{}, calling("pay", "{}"), turn{text: "Done."}).talk(stream, "pay")
		c.Instructions, c.Messages[0].Text = "", ""
		c.next()
		c.say(" ")
		c.next()
		c.Messages[len(c.Messages)-1].Results[0].Text = ""
		if got := c.next(); got.Text != "Done." {
			t.Errorf("got %+v", got)
		}
	})
}

func TestAttachments(t *testing.T) {
	each(t, func(t *testing.T, g target, stream bool) {
		c := g.serve(t, turn{text: "Seen."}).talk(stream, "pay")
		c.Messages[0].Attachments = []model.Attachment{
			{ID: "note", MediaType: "text/plain", Data: []byte("milk")},
			{ID: "map", MediaType: "image/png", Data: []byte("png")},
			{ID: "deed", MediaType: "application/pdf", Data: []byte("pdf")},
		}
		c.next()
		rest := c.request(0).body.Raw
		for _, want := range []string{"note", "milk", "map", "cG5n", "deed", "cGRm", "Go."} {
			var found bool
			if _, rest, found = strings.Cut(rest, want); !found {
				t.Fatalf("%s is not in its place in %s", want, c.request(0).body.Raw)
			}
		}
		c.Messages[0].Attachments[1].MediaType = "image/tiff"
		c.fails(fault.Unsupported, `"map" is "image/tiff"`)
	})
}

func TestRequestsAreStableAndOnlyGrow(t *testing.T) {
	each(t, func(t *testing.T, g target, stream bool) {
		const rounds = 8
		turns := slices.Repeat([]turn{calling("pay", `{"z":1}`)}, 2+rounds)
		c := g.serve(t, turns...).talk(stream, "pay", "look")
		c.set(`{"max_tokens":2000,"logit_bias":{"1":1,"2":2,"3":3},"extra_body":{"metadata":{"b":"1","a":"2"}}}`).Output = []byte(amount)
		c.next()
		c.next()
		for i := range rounds {
			if _, err := c.try(); err != nil || c.request(2+i).body.Raw != c.request(2).body.Raw {
				t.Fatalf("%v; one request gave two bodies:\n%s\n%s", err, c.request(2).body.Raw, c.request(2+i).body.Raw)
			}
		}
		for name, before := range c.request(1).body.Map() {
			if after := c.request(2).body.Map()[name]; !strings.HasPrefix(canonical(after), strings.TrimSuffix(canonical(before), "]")) {
				t.Errorf("%s changed from %s to %s", name, before.Raw, after.Raw)
			}
		}
	})
}

func TestCacheBreakpoints(t *testing.T) {
	c := opus.serve(t, calling("pay", "{}"), calling("pay", "{}"), turn{text: "Done."}, turn{text: "Hi."}).talk(false, "look", "pay")
	c.next()
	c.next()
	c.next()
	for _, place := range []string{"tools.1", "system.0", "messages.2.content.0", "messages.4.content.0"} {
		if c.request(2).body.Get(place+".cache_control.type").Str != "ephemeral" {
			t.Errorf("no breakpoint at %s in %s", place, c.request(2).body.Raw)
		}
	}
	c.server.talk(false).next()
	if lone := c.request(3).body; strings.Contains(lone.Get("messages").Raw, "cache_control") || !lone.Get("system.0.cache_control").Exists() {
		t.Errorf("a lone prompt is sent as %s", lone.Raw)
	}
}

func TestSettings(t *testing.T) {
	const sampling = `"temperature":0.7,"top_p":0.5,"seed":3,"max_tokens":5000`
	for _, tt := range []struct {
		target
		effort, settings string
		// want has the JSON at each path, or nothing.
		want string
	}{
		{gpt, "xhigh", sampling + `,"service_tier":"flex"`, `reasoning.effort="xhigh" max_output_tokens=5000 top_p= service_tier="flex"`},
		{responsesLocal, "", sampling + `,"parallel_tool_calls":false`, `temperature=0.7 top_p=0.5 reasoning= parallel_tool_calls=false`},
		{gpt, "", `"tool_choice":"pay"`, `tool_choice="required" tools.#=1 tools.0.name="pay"`},
		{chatOfficial, "", sampling + `,"thinking":false`, `reasoning_effort= temperature=0.7 max_completion_tokens=5000`},
		{opus, "", ``, `max_tokens=32000 stream=true thinking= output_config= tool_choice=`},
		{opus, "minimal", sampling, `thinking.type="adaptive" output_config.effort="low" max_tokens=5000 stream=`},
		{opus, "", `"thinking":false,"parallel_tool_calls":false`, `thinking= output_config.effort="low" tool_choice.disable_parallel_tool_use=true`},
		{haiku, "high", ``, `thinking.budget_tokens=16384 output_config=`},
		{haiku, "high", sampling, `thinking.budget_tokens=4000 temperature=`},
		{haiku, "", sampling + `,"stop_sequences":["END"],"tool_choice":"required"`, `temperature=0.7 top_p= stop_sequences=["END"] tool_choice.type="any"`},
		{messagesLocal, "", `"tool_choice":"none","service_tier":"default"`, `max_tokens=4096 tool_choice.type="none" service_tier="standard_only"`},
		{gemini3, "", ``, `generationConfig={} toolConfig.functionCallingConfig.mode="VALIDATED"`},
		{gemini3, "minimal", sampling, `generationConfig={"maxOutputTokens":5000,"seed":3,"temperature":0.7,"thinkingConfig":{"thinkingLevel":"LOW"},"topP":0.5}`},
		{gemini3, "xhigh", `"tool_choice":"required"`, `generationConfig.thinkingConfig.thinkingLevel="HIGH" toolConfig.functionCallingConfig.mode="ANY"`},
		{gemini2, "", `"thinking":false,"service_tier":"flex"`, `generationConfig.thinkingConfig.thinkingBudget=0 serviceTier="flex"`},
	} {
		t.Run(tt.name, func(t *testing.T) {
			c := tt.serve(t, turn{text: "."}).talk(false, "look", "pay").set("{" + tt.settings + "}")
			c.Effort = tt.effort
			c.next()
			for want := range strings.FieldsSeq(tt.want) {
				path, _, _ := strings.Cut(want, "=")
				if got := path + "=" + c.request(0).body.Get(path).Raw; got != want {
					t.Errorf("with %s: got %s, want %s", tt.settings, got, want)
				}
			}
		})
	}
}

func TestEveryEffort(t *testing.T) {
	for _, g := range []target{gpt, opus, haiku, messagesLocal, gemini3, gemini2} {
		for effort := range strings.FieldsSeq("minimal low medium high xhigh") {
			c := g.serve(t, turn{output: `{"z":1}`}).talk(false).set(`{"temperature":0}`)
			c.Effort, c.Output = effort, []byte(amount)
			if got := c.next(); got.Text != `{"z":1}` {
				t.Errorf("%s at %s: got %+v", g.name, effort, got)
			}
		}
	}
}

func TestATypedAnswerWithToolsForbidden(t *testing.T) {
	each(t, func(t *testing.T, g target, stream bool) {
		c := g.serve(t, turn{output: `{"z":1}`}).talk(stream, "pay").set(`{"tool_choice":"none"}`)
		c.Output = []byte(amount)
		if got, sent := c.next(), c.request(0); got.Text != `{"z":1}` || !sent.format.Exists() && !strings.Contains(sent.system, `"z"`) {
			t.Errorf("got %+v for %s", got, sent.body.Raw)
		}
	})
}

func TestWhatCannotBeSent(t *testing.T) {
	gpt.serve(t).talk(false).set(`{"stop_sequences":["END"]}`).fails(fault.Unsupported, "no stop_sequences")
	opus.serve(t).talk(false, "pay").set(`{"tool_choice":"pay"}`).fails(fault.Unsupported, "cannot be forced")
	haiku.serve(t).talk(false).set(`{"thinking":true,"max_tokens":1024}`).fails(fault.Unsupported, "above 1024")
	gemini3.serve(t).talk(false).set(`{"seed":4294967296}`).fails(fault.Unsupported, "32 bits")
	for _, name := range []string{"../files", "a?b", "a:b", "a#b", "a/b", "a%2fb"} {
		odd := gemini3
		odd.model = name
		odd.serve(t).talk(false).fails(fault.UnknownModel, "only letters")
	}
	each(t, func(t *testing.T, g target, stream bool) {
		g.serve(t).talk(stream).set(`{"extra_headers":{"X-Goog-Api-Key":"mine"}}`).fails(fault.Unsupported, "cannot set")
		g.serve(t).talk(stream).set(`{"extra_body":{"container":"theirs"}}`).fails(fault.Unsupported, "in a daemon, only")
	})
}

func TestOnlyTheEndpointCounts(t *testing.T) {
	elsewhere := chatLocal.serve(t).url
	for name := range strings.FieldsSeq("OPENAI_BASE_URL ANTHROPIC_BASE_URL GOOGLE_GEMINI_BASE_URL GOOGLE_VERTEX_BASE_URL") {
		t.Setenv(name, elsewhere)
	}
	for name := range strings.FieldsSeq(`OPENAI_API_KEY OPENAI_ORG_ID ANTHROPIC_API_KEY ANTHROPIC_AUTH_TOKEN ANTHROPIC_PROFILE
		GOOGLE_API_KEY GOOGLE_GENAI_API_VERSION`) {
		t.Setenv(name, "private")
	}
	t.Setenv("OPENAI_CUSTOM_HEADERS", "X-Team: private")
	t.Setenv("ANTHROPIC_CUSTOM_HEADERS", "X-Team: private")
	each(t, func(t *testing.T, g target, stream bool) {
		c := g.serve(t, turn{text: "."}).talk(stream).set(`{"extra_headers":{"X-Title":"Shop"}}`)
		c.Model = g.model
		e, keys := c.endpoint(), []string{key, "broken\nkey"}
		e.Header = http.Header{"X-Region": {"north"}}
		e.Key = func() (next string, err error) {
			if len(keys) == 0 {
				return "", errors.New("the file is gone")
			}
			next, keys = keys[0], keys[1:]
			return next, nil
		}
		provider := g.open(e)
		for _, want := range []string{"<nil>", "THE_KEY holds a control character", "the file is gone"} {
			if _, err := provider.Generate(t.Context(), &c.Request, nil); fmt.Sprint(err) != want {
				t.Fatalf("got %v, want %s", err, want)
			}
		}
		if h := c.request(0).header; strings.Contains(fmt.Sprint(h), "private") || h.Get("X-Region") != "north" || h.Get("X-Title") != "Shop" {
			t.Errorf("sent %v", h)
		}
	})
}

func TestOnlyOpenAIGetsACacheKeyForEachTenant(t *testing.T) {
	each(t, func(t *testing.T, g target, stream bool) {
		c := g.serve(t, slices.Repeat([]turn{{text: "Hello."}}, 4)...).talk(stream)
		c.Model = g.model
		var keys []string
		for n, tenant := range []string{identity.DefaultTenant, "acme", "acme", "globex"} {
			ctx := identity.NewContext(t.Context(), identity.Identity{Tenant: tenant})
			if _, err := g.open(c.endpoint()).Generate(ctx, &c.Request, nil); err != nil {
				t.Fatal(err)
			}
			keys = append(keys, c.request(n).body.Get("prompt_cache_key").Raw)
		}
		want := 1
		if g.name == chatOfficial.name || g.name == gpt.name {
			want = 3
		}
		if keys[0] != "" || keys[1] != keys[2] || len(slices.Compact(slices.Clone(keys))) != want || strings.Contains(keys[1], "acme") {
			t.Errorf("the keys are %q", keys)
		}
	})
}
