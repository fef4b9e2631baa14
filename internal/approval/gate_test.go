package approval

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// A party is a handler or a person who gives the listed decisions, and then allows.
type party struct {
	decisions []Decision
	saw       []string
}

func (p *party) Decide(r Request) (Decision, error) {
	p.saw = append(p.saw, string(r.Arguments))
	if len(p.decisions) == 0 {
		return Decision{Allow: true}, nil
	}
	d := p.decisions[0]
	p.decisions = p.decisions[1:]
	return d, nil
}

func (p *party) ask(r Request, refused *EditError) (Decision, error) {
	if refused != nil {
		p.saw = append(p.saw, "refused: "+refused.Message)
	}
	return p.Decide(r)
}

func edit(arguments string) Decision { return Decision{Allow: true, Edit: json.RawMessage(arguments)} }

// examine takes an amount, which is sensitive from 100 up.
func examine(edit json.RawMessage) (json.RawMessage, Risk, error) {
	amount, err := strconv.Atoi(string(edit))
	switch {
	case err != nil:
		return nil, 0, &EditError{"not a number"}
	case amount >= 100:
		return edit, Sensitive, nil
	default:
		return edit, Mutating, nil
	}
}

func refund(risk Risk) Request {
	return Request{Tool: "refund", Arguments: json.RawMessage("10"), Risk: risk}
}

func TestVerdicts(t *testing.T) {
	open := CallerCeiling{Mutating: Allow, Sensitive: Allow}
	for name, c := range map[string]struct {
		risk     Risk
		ceilings []Ceiling
		policies []Verdict
		allowed  bool
		asked    int
	}{
		"read-only passes a denying policy":   {risk: ReadOnly, policies: []Verdict{Deny}, allowed: true},
		"read-only is not put to a person":    {risk: ReadOnly, policies: []Verdict{Ask}, allowed: true},
		"the zero policy denies":              {policies: []Verdict{0}},
		"an unknown verdict denies":           {policies: []Verdict{7}},
		"an ancestor's denial is final":       {policies: []Verdict{Deny, Allow}},
		"the zero ceiling denies":             {ceilings: []Ceiling{CallerCeiling{}}, policies: []Verdict{Allow}},
		"an open ceiling allows nothing more": {ceilings: []Ceiling{open}, policies: []Verdict{Deny}},
		"a ceiling goes by risk":              {risk: Sensitive, ceilings: []Ceiling{CallerCeiling{Mutating: Allow}}, policies: []Verdict{Allow}},
		"a tool's entry reaches read-only":    {risk: ReadOnly, ceilings: []Ceiling{CallerCeiling{Tools: map[string]Verdict{"refund": Deny}}}},
		"a tool's entry cannot raise":         {ceilings: []Ceiling{CallerCeiling{Tools: map[string]Verdict{"refund": Allow}}}},
		"always ask reaches read-only":        {risk: ReadOnly, ceilings: []Ceiling{AlwaysAsk{}}, allowed: true, asked: 1},
		"several asks make one":               {ceilings: []Ceiling{AlwaysAsk{}, CallerCeiling{Mutating: Ask}}, policies: []Verdict{Ask, Ask}, allowed: true, asked: 1},
		"deny beats ask":                      {ceilings: []Ceiling{AlwaysAsk{}}, policies: []Verdict{Deny}},
	} {
		t.Run(name, func(t *testing.T) {
			person := new(party)
			gate := Gate{Ceilings: c.ceilings, Examine: examine, Ask: person.ask}
			for _, verdict := range c.policies {
				gate.Policies = append(gate.Policies, Policy{Verdict: verdict})
			}
			outcome, err := gate.Pass(refund(c.risk))
			if err != nil || outcome.Allowed != c.allowed || len(person.saw) != c.asked {
				t.Errorf("got %+v, %v after %d asks; want allowed=%v after %d", outcome, err, len(person.saw), c.allowed, c.asked)
			}
		})
	}
}

func TestEdits(t *testing.T) {
	for name, c := range map[string]struct {
		handler, person       []Decision
		ceiling               CallerCeiling
		handlerSaw, personSaw []string
		want                  string
	}{
		"a person sees the handler's edit": {
			handler: []Decision{edit("5")}, ceiling: CallerCeiling{Mutating: Ask},
			handlerSaw: []string{"10"}, personSaw: []string{"5"}, want: "5",
		},
		"the handler sees a person's edit": {
			person: []Decision{edit("5")}, ceiling: CallerCeiling{Mutating: Ask},
			handlerSaw: []string{"10", "5"}, personSaw: []string{"10"}, want: "5",
		},
		"an invalid edit leaves the request open": {
			person: []Decision{edit("x"), edit("5")}, ceiling: CallerCeiling{Mutating: Ask},
			handlerSaw: []string{"10", "5"}, personSaw: []string{"10", "refused: not a number", "10"}, want: "5",
		},
		"an edit that raises the risk is asked about again": {
			handler: []Decision{edit("500")}, ceiling: CallerCeiling{Mutating: Allow, Sensitive: Allow},
			handlerSaw: []string{"10", "500"}, want: "500",
		},
		"an edit meets the ceiling again": {
			person: []Decision{edit("500")}, ceiling: CallerCeiling{Mutating: Ask},
			handlerSaw: []string{"10"}, personSaw: []string{"10"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			handler, person := &party{decisions: c.handler}, &party{decisions: c.person}
			gate := Gate{Ceilings: []Ceiling{c.ceiling}, Policies: []Policy{{Handler: handler}}, Examine: examine, Ask: person.ask}
			outcome, err := gate.Pass(refund(Mutating))
			if err != nil || string(outcome.Arguments) != c.want || outcome.Allowed != (c.want != "") || outcome.Edited != outcome.Allowed {
				t.Errorf("got %+v, %v; want the arguments %q", outcome, err, c.want)
			}
			if diff := cmp.Diff([][]string{c.handlerSaw, c.personSaw}, [][]string{handler.saw, person.saw}); diff != "" {
				t.Errorf("what the handler and the person saw (-want +got):\n%s", diff)
			}
		})
	}
}

func TestHandlersInvalidEditIsAnError(t *testing.T) {
	gate := Gate{Policies: []Policy{{Handler: &party{decisions: []Decision{edit("x")}}}}, Examine: examine}
	outcome, err := gate.Pass(refund(Mutating))
	if _, ok := errors.AsType[*EditError](err); !ok || outcome.Allowed {
		t.Errorf("got %+v, %v; want an EditError", outcome, err)
	}
}

func TestEndlessQuarrelDenies(t *testing.T) {
	gate := Gate{Examine: examine, Policies: []Policy{
		{Handler: &party{decisions: slices.Repeat([]Decision{edit("1")}, 100)}},
		{Handler: &party{decisions: slices.Repeat([]Decision{edit("2")}, 100)}},
	}}
	if outcome, err := gate.Pass(refund(Mutating)); err != nil || outcome.Allowed {
		t.Errorf("got %+v, %v; want a denial", outcome, err)
	}
}

// consenting remembers the arguments that a party last agreed to.
type consenting struct {
	random *rand.Rand
	agreed string
}

func (c *consenting) Decide(r Request) (Decision, error) {
	c.agreed = string(r.Arguments)
	switch c.random.IntN(10) {
	case 0:
		c.agreed = ""
		return Decision{}, nil
	case 1, 2, 3:
		c.agreed = fmt.Sprint(c.random.IntN(150))
		return edit(c.agreed), nil
	default:
		return Decision{Allow: true}, nil
	}
}

func TestAllowedArgumentsHaveEveryConsent(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	edited := 0
	for range 2000 {
		parties := []*consenting{{random: random}, {random: random}, {random: random}}
		gate := Gate{
			Ceilings: []Ceiling{AlwaysAsk{}}, Policies: []Policy{{Handler: parties[0]}, {Handler: parties[1]}}, Examine: examine,
			Ask: func(r Request, _ *EditError) (Decision, error) { return parties[2].Decide(r) },
		}
		outcome, err := gate.Pass(refund(Mutating))
		if err != nil {
			t.Fatal(err)
		}
		for i, p := range parties {
			if outcome.Allowed && p.agreed != string(outcome.Arguments) {
				t.Fatalf("%s may run, but party %d agreed to %q", outcome.Arguments, i, p.agreed)
			}
		}
		if outcome.Edited {
			edited++
		}
	}
	if edited < 100 {
		t.Errorf("only %d calls ran edited, which tests too little", edited)
	}
}
