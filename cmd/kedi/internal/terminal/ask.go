package terminal

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/kedid/kedid/client"
	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
)

// An Asker puts risky calls to the person at a terminal, one at a time.
type Asker struct {
	screen   *Screen
	keyboard keyboard
	// turn is held by the request on the screen. The others queue for it.
	turn   chan struct{}
	always map[grant]bool
}

type grant struct {
	tool string
	risk client.Risk
}

// NewAsker returns an Asker that asks on screen, and reads the answers from in.
func NewAsker(in *os.File, screen *Screen) *Asker {
	return &Asker{screen: screen, keyboard: keyboard{in}, turn: make(chan struct{}, 1), always: map[grant]bool{}}
}

// Attended reports whether there is a terminal on which to ask.
func (a *Asker) Attended() bool { return isTerminal(a.keyboard.file) && isTerminal(a.screen.err) }

// Approve is a client.Approver. With nobody to ask, it denies.
func (a *Asker) Approve(ctx context.Context, request *client.ApprovalRequest) (client.Decision, error) {
	if !a.Attended() {
		return client.Deny("there is no terminal on which to ask"), nil
	}
	if err := a.queue(ctx); err != nil {
		return client.Decision{}, err
	}
	defer func() { <-a.turn }()
	if a.always[grant{request.Tool, request.Risk}] && len(request.Refusals) == 0 && !ruleAsks(request) {
		return client.Allow(), nil
	}

	defer a.screen.hold()()
	decision, err := a.ask(ctx, request, false)
	switch {
	case errors.Is(err, io.EOF):
		a.say("\n  Denied.\n")
		return client.Deny("the user gave no answer"), nil
	case ctx.Err() != nil:
		a.say("\n  The request was withdrawn.\n")
	}
	return decision, err
}

// ruleAsks reports whether the operator wants a person to see this very call.
func ruleAsks(request *client.ApprovalRequest) bool {
	return slices.ContainsFunc(request.Rules, func(r *kediv1.Rule) bool { return r.Verdict == client.PolicyAsk })
}

// Review is a client.Approver for the runs of others. A request may be skipped, and no answer
// holds for a later one. Once the input has ended it fails with io.EOF, and decides nothing.
func (a *Asker) Review(ctx context.Context, request *client.ApprovalRequest) (client.Decision, error) {
	if err := a.queue(ctx); err != nil {
		return client.Decision{}, err
	}
	release := a.screen.hold()
	decision, err := a.ask(ctx, request, true)
	if err != nil {
		a.say("\n")
	}
	release()
	if !errors.Is(err, io.EOF) { // After that the turn is kept, so that no further question appears.
		<-a.turn
	}
	return decision, err
}

// queue takes the turn.
func (a *Asker) queue(ctx context.Context) error {
	select {
	case a.turn <- struct{}{}:
		if ctx.Err() != nil {
			<-a.turn
			return ctx.Err()
		}
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (a *Asker) ask(ctx context.Context, request *client.ApprovalRequest, reviewing bool) (client.Decision, error) {
	arguments, err := parseArguments(request.Arguments)
	if err != nil {
		return client.Decision{}, fmt.Errorf("the arguments of %s: %w", request.Tool, err)
	}
	a.keyboard.discard()
	question := "[a]llow, al[w]ays, [e]dit or [d]eny?"
	facts := []fact{
		{"toolset", request.Toolset}, {"server", request.MCPServer},
		{"risk", request.Risk.String()}, {"reason", request.ModelReason}, {"subagent", request.Agent},
	}
	for _, rule := range request.Rules {
		facts = append(facts, fact{"rule", cmp.Or(rule.Description, rule.Name)})
	}
	if reviewing {
		question = "[a]llow, [s]kip, [e]dit or [d]eny?"
		facts = append(facts, fact{"run", request.Run}, fact{"caller", request.Caller}, fact{"subject", request.Subject})
		for _, key := range slices.Sorted(maps.Keys(request.Labels)) {
			facts = append(facts, fact{"label", key + "=" + request.Labels[key]})
		}
	}
	a.describe(request, facts, arguments)
	for {
		a.say("  %s ", question)
		answer, err := a.keyboard.line(ctx)
		if err != nil {
			return client.Decision{}, err
		}
		switch strings.ToLower(strings.TrimSpace(answer)) {
		case "a", "allow", "y", "yes":
			return client.Allow(), nil
		case "w", "always":
			if !reviewing {
				a.always[grant{request.Tool, request.Risk}] = true
				return client.Allow(), nil
			}
		case "s", "skip":
			if reviewing {
				return client.Abstain(), nil
			}
		case "d", "deny", "n", "no":
			return client.Deny("the user denied it"), nil
		case "e", "edit":
			edit, err := a.edit(ctx, arguments)
			if err != nil {
				return client.Decision{}, err
			}
			// To send a refused edit again would end the run.
			i := slices.IndexFunc(request.Refusals, func(r client.Refusal) bool { return bytes.Equal(r.Edit, edit) })
			if i < 0 {
				return client.Edit(edit), nil
			}
			a.refused(request.Refusals[i])
		}
	}
}

type fact struct{ label, value string }

func (a *Asker) describe(request *client.ApprovalRequest, facts []fact, arguments []argument) {
	a.say("\n%s\n", a.screen.style(bold, "Approve "+Line(request.Tool)+"?"))
	for _, fact := range facts {
		if fact.value != "" {
			a.say("  %-10s %s\n", fact.label+":", Line(fact.value))
		}
	}
	if len(arguments) > 0 {
		a.say("  arguments:\n")
	}
	for _, arg := range arguments {
		a.say("    %s = %s\n", Line(arg.name), JSON(arg.value))
	}
	if n := len(request.Refusals); n > 0 {
		a.refused(request.Refusals[n-1])
	}
}

func (a *Asker) refused(r client.Refusal) { a.say("  Your edit was refused: %s\n", Line(r.Reason)) }

// edit asks for each argument in turn, and returns them all as an object.
func (a *Asker) edit(ctx context.Context, arguments []argument) (json.RawMessage, error) {
	a.say("  Type each new value, or press Enter to keep the old one.\n")
	members := make([]string, len(arguments))
	for i, arg := range arguments {
		a.say("    %s [%s]: ", Line(arg.name), JSON(arg.value))
		answer, err := a.keyboard.line(ctx)
		if err != nil {
			return nil, err
		}
		members[i] = quote(arg.name) + ":" + newValue(arg.value, answer)
	}
	var edit bytes.Buffer
	err := json.Compact(&edit, []byte("{"+strings.Join(members, ",")+"}"))
	return edit.Bytes(), err
}

// newValue reads an answer as JSON, except that text needs no quotes.
func newValue(old json.RawMessage, answer string) string {
	answer = strings.TrimSpace(answer)
	switch {
	case answer == "":
		return string(old)
	case !json.Valid([]byte(answer)), old[0] == '"' && answer[0] != '"' && answer != "null":
		return quote(answer)
	default:
		return answer
	}
}

func quote(s string) string {
	text, _ := json.Marshal(s) // every string has a JSON form
	return string(text)
}

// say writes while the screen is held. Its arguments must be escaped already.
func (a *Asker) say(format string, args ...any) { a.screen.raw(fmt.Sprintf(format, args...)) }

type argument struct {
	name  string
	value json.RawMessage
}

// parseArguments returns the members of a JSON object in their order, each on one line.
func parseArguments(object json.RawMessage) ([]argument, error) {
	var compact bytes.Buffer
	if err := json.Compact(&compact, object); err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(&compact)
	if token, _ := decoder.Token(); token != json.Delim('{') {
		return nil, errors.New("not an object")
	}
	var arguments []argument
	for decoder.More() {
		name, err := decoder.Token()
		arg := argument{name: fmt.Sprint(name)}
		if err := errors.Join(err, decoder.Decode(&arg.value)); err != nil {
			return nil, err
		}
		arguments = append(arguments, arg)
	}
	return arguments, nil
}
