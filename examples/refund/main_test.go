package main

import (
	"io"
	"strings"
	"testing"

	"github.com/kedid/kedid/client"
	"github.com/kedid/kedid/internal/modeltest"
)

func wantDemo(t *testing.T, model string, approver func(io.Writer) client.Approver, want ...string) {
	t.Helper()
	var out strings.Builder
	if err := demo(t.Context(), &out, model, approver(&out)); err != nil {
		t.Fatal(err)
	}
	for _, text := range want {
		if !strings.Contains(out.String(), text) {
			t.Errorf("the output lacks %q:\n%s", text, &out)
		}
	}
}

func typing(text string) func(io.Writer) client.Approver {
	return func(out io.Writer) client.Approver { return byPerson(strings.NewReader(text), out) }
}

func TestScripted(t *testing.T) {
	wantDemo(t, "", byRule, "scripted", "allowed: with no terminal", "Refunded:  true", "4200 of 4200")
	wantDemo(t, "", typing("y\n"), "in full", "4200 of 4200")
	wantDemo(t, "", typing("-1\n1500\n"), "above zero", "part of", "1500 of 4200")
	wantDemo(t, "", typing("9999\n"), "Refunded:  false", " 0 of 4200")
	wantDemo(t, "", typing("n\n"), "Refunded:  false", " 0 of 4200")
	wantDemo(t, "", typing(""), "Refunded:  false", " 0 of 4200")
}

func TestOnAProvider(t *testing.T) {
	server := modeltest.New(t,
		modeltest.Turn{Calls: []modeltest.Call{{Name: "refund_order", Arguments: `{"order_id": "\u202eA-17", "cents": 5001}`}}},
		modeltest.Turn{Sees: []string{"needs a person"}, Output: `{"resolution": {"refunded": false, "reply": "\u001b[2JSorry."}}`},
	)
	for _, variable := range server.Env() {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
	wantDemo(t, modeltest.Model, byRule, "The model is "+modeltest.Model, "denied", "\ufffdA-17", `\x1b[2JSorry.`, " 0 of 4200")
}
