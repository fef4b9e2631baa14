package console

import (
	"maps"
	"testing"

	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
)

func TestAFormChangesOnlyWhatWasTouched(t *testing.T) {
	const schema = `{"type": "object", "required": ["n", "place"], "$defs": {"Place": {"type": "object", "properties": {"city": {"type": "string"}}}},
		"properties": {"n": {"type": "number"}, "place": {"$ref": "#/$defs/Place"}, "note": {"anyOf": [{"type": "string"}, {"type": "null"}]},
		"urgent": {"type": "boolean"}, "tags": {"type": "array"}, "tries": {"type": "integer", "default": 3}, "odd": {"type": "string"}}}`
	const arguments = `{"n":1.50,"place":{"city":"K\u00f6ln"},"note":null,"tags":[1e400],"tries":1,"odd":"a\r\nb\u202e","more":12345678901234567890}`
	for _, test := range []struct {
		typed     map[string]string // by ID
		path, now string
	}{
		{nil, "", ""},
		{map[string]string{"f2": " 2e3 "}, "n", "2e3"},
		{map[string]string{"f4": `"Bonn"`}, "place.city", `"\"Bonn\""`},
		{map[string]string{"f5-null": ""}, "note", `""`},
		{map[string]string{"f6": "1"}, "urgent", "false"},
		{map[string]string{"f7": "[ 1, 2 ]"}, "tags", "[1,2]"},
		{map[string]string{"f8": ""}, "tries", "3"},
	} {
		before := valueOf(arguments)
		f := formOf(card{Approval: &kediv1.Approval{Request: &kediv1.ApprovalRequest{ParametersSchema: schema}}}, before)
		controls := map[string]string{}
		fill(controls, f.Root)
		maps.Copy(controls, test.typed)
		text, ok := f.read(func(name string) string { return controls[name] })
		switch changed := changes("", before, valueOf(text)); {
		case !ok, test.typed == nil && text != arguments,
			test.typed != nil && (len(changed) != 1 || changed[0].Path != test.path || changed[0].After.JSON != test.now):
			t.Errorf("%v gives %s", test.typed, text)
		}
	}
}

// fill gives the controls the values that a page does.
func fill(controls map[string]string, f *field) {
	if controls[f.ID] = f.Text; f.Null {
		controls[f.ID+"-null"] = "on"
	}
	for _, member := range f.Fields {
		fill(controls, member)
	}
}

func TestHiddenCharactersAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		"Zoë, שלום, 日本 🙂":     "Zoë, שלום, 日本 🙂",
		"<mark>U+202E</mark>": "&lt;mark&gt;U+202E&lt;/mark&gt;",
		"a\u2066b\u00a0c":     "a<mark>U+2066</mark>b<mark>U+00A0</mark>c",
		"\u3164\U000e0041":    "<mark>U+3164</mark><mark>U+E0041</mark>",
		"a\r\n\x00":           "a<mark>U+000D</mark><mark>U+000A</mark><mark>U+0000</mark>",
	} {
		if got := string(visible(text, false)); got != `<bdi dir="ltr">`+want+"</bdi>" {
			t.Errorf("%+q is shown as %s", text, got)
		}
	}
}
