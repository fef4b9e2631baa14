package terminal

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode"
)

func TestTextAndLine(t *testing.T) {
	for _, test := range []struct{ in, text, line string }{
		{"naïve 猫 👍", "naïve 猫 👍", "naïve 猫 👍"},
		{"a\tb\r\nc", "a\tb\nc", `a\tb\r\nc`},
		{"\x1b[2J\a\r\x7f", `\x1b[2J\a\r\x7f`, `\x1b[2J\a\r\x7f`},
		{"\u009b\u202e\u2066\u2028", `\u009b\u202e\u2066\u2028`, `\u009b\u202e\u2066\u2028`},
		{"a\u200db", "a\u200db", `a\u200db`},
		{"\x9b", "\ufffd", "\ufffd"},
	} {
		if got := Text(test.in); got != test.text {
			t.Errorf("Text(%q) = %q, want %q", test.in, got, test.text)
		}
		if got := Line(test.in); got != test.line {
			t.Errorf("Line(%q) = %q, want %q", test.in, got, test.line)
		}
	}
}

func TestJSONKeepsEveryCharacter(t *testing.T) {
	var all strings.Builder
	for r := range rune(0x20000) {
		all.WriteRune(r)
	}
	all.WriteRune(unicode.MaxRune)
	text, _ := json.Marshal(all.String())
	escaped := JSON(text)
	if i := strings.IndexFunc(escaped, steers); i >= 0 {
		t.Errorf("%+q is raw", []rune(escaped[i:])[0])
	}
	var back string
	if err := json.Unmarshal([]byte(escaped), &back); err != nil || back != all.String() {
		t.Errorf("the value changed (error: %v)", err)
	}
}
