package contract

import (
	"slices"
	"strings"
	"testing"
)

func TestReasoningSurvivesChangesOfTools(t *testing.T) {
	each(t, func(t *testing.T, g target, stream bool) {
		offers := [][]string{{"load"}, {"load", "pay"}, {"load", "pay"}, {"pay", "look"}, {"load"}, nil}
		var turns []turn
		for _, tools := range offers[:len(offers)-1] {
			turns = append(turns, calling(tools[len(tools)-1], `{"z":1}`))
		}
		c := g.serve(t, append(turns, turn{text: "Done."})...).talk(stream)
		for i, tools := range offers {
			if c.offer(tools...); i == 2 {
				c.Tools[1].Description = "Pays, as of now."
			}
			c.next()
			sent := c.request(i)
			if !slices.Equal(sent.tools, tools) || sent.thoughts != count(g.reasons, i) || i == 2 && !strings.Contains(sent.body.Raw, "as of now") {
				t.Fatalf("request %d offers %q, and has %d thoughts", i, sent.tools, sent.thoughts)
			}
		}
	})
}

func TestAnEditedPastCostsOnlyTheThinkingBoundToIt(t *testing.T) {
	for name, tt := range map[string]struct {
		edit func(*talk)
		kept int
	}{
		"other instructions":    {func(c *talk) { c.Instructions = "Be kind." }, 0},
		"a turn dropped":        {func(c *talk) { c.Messages = c.Messages[2:] }, 0},
		"a later prompt edited": {func(c *talk) { c.Messages[2].Text = "Stop." }, 1},
	} {
		t.Run(name, func(t *testing.T) {
			c := opus.serve(t, turn{text: "One."}, turn{text: "Two."}, calling("pay", "{}"), turn{text: "Three."}).talk(false, "look")
			c.next()
			c.say("More.")
			c.offer("look", "pay")
			c.next()
			c.say("More still.")
			tt.edit(c)
			c.next()
			c.next()
			if third, fourth := c.request(2), c.request(3); third.thoughts != tt.kept || fourth.thoughts != tt.kept+1 || !strings.Contains(fourth.body.Raw, "Two.") {
				t.Errorf("%d thoughts came back, and then %d in %s", third.thoughts, fourth.thoughts, fourth.body.Raw)
			}
		})
	}
}

// A fallback takes a conversation from any model to any other, even of the same kind, and back.
func TestReasoningGoesToNoOtherProvider(t *testing.T) {
	for _, from := range targets {
		for _, to := range targets {
			t.Run(from.name+" to "+to.name, func(t *testing.T) {
				first := from.serve(t, calling("pay", `{"z":1}`, "pay", `{"z":2}`), turn{text: "Done."})
				c := first.talk(false, "pay")
				c.next()
				c.server = to.serve(t, calling("pay", `{"z":3}`))
				c.next()
				if sent := c.request(0); strings.Contains(sent.body.Raw, "sig0") || len(sent.results) != 2 {
					t.Errorf("sent %s", sent.body.Raw)
				}
				c.server = first
				c.next()
				if sent := c.request(1); sent.thoughts != count(from.reasons, 1) || len(sent.results) != 3 {
					t.Errorf("sent back %s", sent.body.Raw)
				}
			})
		}
	}
}

func TestReasoningGoesToNoOtherModel(t *testing.T) {
	each(t, func(t *testing.T, g target, stream bool) {
		c := g.serve(t, calling("pay", "{}"), turn{text: "Done."}).talk(stream, "pay")
		c.next()
		c.model += "-other"
		if c.next(); strings.Contains(c.request(1).body.Raw, "sig0") {
			t.Errorf("sent %s", c.request(1).body.Raw)
		}
	})
}

// Reasoning may be bound to an account, and a key may be replaced by another account's.
func TestRefusedReasoningIsLeftOut(t *testing.T) {
	for words, g := range map[string]target{
		"The encrypted content for item rs_0 could not be verified.":    gpt,
		"messages.1.content.0: Invalid `signature` in `thinking` block": opus,
		"Corrupted thought signature.":                                  gemini3,
	} {
		c := g.serve(t, calling("pay", "{}"), turn{text: "Done."}).talk(false, "pay")
		c.objection = func(r *request) string { return map[bool]string{true: words}[r.thoughts > 0] }
		c.next()
		if got := c.next(); got.Text != "Done." || c.objections != 1 {
			t.Errorf("%s: got %+v after %d refusals", g.name, got, c.objections)
		}
	}
}
