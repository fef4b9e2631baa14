package client_test

import (
	"context"
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/testing/protocmp"

	"github.com/kedid/kedid/client"
	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
	"github.com/kedid/kedid/internal/daemon/daemontest"
	"github.com/kedid/kedid/internal/engine/python/pyenv"
	"github.com/kedid/kedid/internal/modeltest"
)

// The API's own ApprovalDecision stands for a user's message, since it has an enum and a CEL rule.
const (
	breaksRule = `{"action": "ACTION_ALLOW", "arguments": "{}"}`
	ruleText   = "only ACTION_EDIT carries arguments"
	meetsRule  = `{"action": "ACTION_EDIT", "arguments": "{}"}`
)

var edited = &kediv1.ApprovalDecision{Action: kediv1.ApprovalDecision_ACTION_EDIT, Arguments: "{}"}

func TestMessageAsResult(t *testing.T) {
	pyenv.ForTest(t)
	program := &client.Program{
		Types:   []*client.Type{client.TypeOf[*kediv1.ApprovalDecision]()},
		Queries: []client.Query{{Name: "q", Source: ">> We decide on [d: ApprovalDecision].\n= `[d]`", Returns: "list[ApprovalDecision]"}},
	}
	for _, backend := range []string{"auto", "python"} {
		t.Run(backend, func(t *testing.T) {
			d := daemontest.Start(t, modeltest.New(t,
				modeltest.Turn{SchemaHas: []string{"ACTION_EDIT", ruleText}, Output: `{"d": ` + breaksRule + `}`},
				modeltest.Turn{Sees: []string{ruleText}, Output: `{"d": ` + meetsRule + `}`},
			), "--backend", backend)
			var got []*kediv1.ApprovalDecision
			must(t, connect(t, d.Addr).Run(t.Context(), program, client.Input{Query: "q"}, &got))
			if diff := cmp.Diff([]*kediv1.ApprovalDecision{edited}, got, protocmp.Transform()); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestMessageAsArguments(t *testing.T) {
	for name, shared := range map[string]bool{"own": false, "toolset": true} {
		t.Run(name, func(t *testing.T) {
			c := connect(t, start(t,
				modeltest.Turn{Calls: []modeltest.Call{{Name: "pay", Arguments: breaksRule}}},
				modeltest.Turn{Sees: []string{ruleText}, Calls: []modeltest.Call{{Name: "pay", Arguments: meetsRule}}},
				done("ACTION_DENY"),
			).Addr)
			calls := make(chan *kediv1.ApprovalDecision, 2)
			body := client.Func(func(_ context.Context, in *kediv1.ApprovalDecision) (*kediv1.ApprovalDecision, error) {
				calls <- in
				return &kediv1.ApprovalDecision{Action: kediv1.ApprovalDecision_ACTION_DENY}, nil
			})
			program := paying(client.Tool{Body: body})
			if shared {
				program = hosted
				drain, ended := host(t, c, body)
				defer func() { drain(); must(t, <-ended) }()
			}
			must(t, c.Run(t.Context(), program, allowed, nil))
			if diff := cmp.Diff(edited, <-calls, protocmp.Transform()); diff != "" || len(calls) > 0 {
				t.Errorf("%d more calls; %s", len(calls), diff)
			}
		})
	}
}

func TestMessageInsideAStructIsRefused(t *testing.T) {
	type wrapper struct{ Decision *kediv1.ApprovalDecision }
	program := &client.Program{Types: []*client.Type{client.TypeOf[wrapper]()}, Queries: []client.Query{{Name: "q", Source: "= hi"}}}
	err := connect(t, start(t).Addr).Run(t.Context(), program, client.Input{Query: "q"}, nil)
	if err == nil || !strings.Contains(err.Error(), "must be a whole type") {
		t.Errorf("got %v", err)
	}
}

func TestNumbersTravelBothWays(t *testing.T) {
	program := &client.Program{Queries: []client.Query{{
		Name: "q", Parameters: []client.Parameter{{Name: "n", Type: "Any"}}, Source: "= `{'Typed': n, 'Any': {'in': [n]}}`",
	}}}
	const n json.Number = "18446744073709551617"
	var got struct {
		Typed json.Number
		Any   any
	}
	must(t, connect(t, start(t).Addr).Run(t.Context(), program, client.Input{Query: "q", Arguments: map[string]any{"n": n}}, &got))
	if want := (map[string]any{"in": []any{n}}); got.Typed != n || !cmp.Equal(got.Any, want) {
		t.Errorf("got %#v", got)
	}
}
