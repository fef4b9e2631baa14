package interp

import (
	"encoding/json"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/kedid/kedid/internal/engine/agent"
	"github.com/kedid/kedid/internal/engine/syntax"
	"github.com/kedid/kedid/internal/engine/types"
	"github.com/kedid/kedid/internal/engine/value"
)

// A question is a draft, and the form of its answer.
type question struct {
	*draft
	claim bool
	// form is the type of the whole answer, or nil for plain text.
	form   *types.Type
	schema json.RawMessage
	// fields names the parts of the answer that are wanted. With none, the whole of it is.
	fields      []types.Field
	answerBytes int
}

// expect asks for an object with the given fields.
func (q *question) expect(fields ...types.Field) (err error) {
	q.form, q.fields = types.NewRecord("Answer", fields...), fields
	q.schema, err = q.schemaOf(q.form)
	return err
}

// expectOne asks for one value. Providers want an object, so any other is wrapped in one.
func (q *question) expectOne(t *types.Type) (err error) {
	if q.schema, err = q.schemaOf(t); err != nil {
		return err
	}
	if q.form = t; t.IsObject() || gjson.GetBytes(q.schema, "type").Str == "object" {
		return nil
	}
	return q.expect(types.Field{Name: "result", Type: t})
}

// ask makes the call in the current task, under state, and returns the values wanted.
func (q *question) ask(state agent.State) ([]value.Value, error) {
	var answer value.Value
	text, err := q.Call(state, func() (agent.Prompt, error) {
		p, err := q.prompt()
		p.Claim = q.claim
		if q.form != nil {
			p.Output = &agent.Output{Schema: q.schema, Validate: func(reply json.RawMessage) (err error) {
				answer, err = q.Backend.Decode(reply, q.form, types.Lax)
				return err
			}}
		}
		return p, err
	})
	q.answerBytes = len(text)
	switch {
	case err != nil:
		return nil, err
	case q.form == nil:
		return []value.Value{text}, nil
	case q.fields == nil:
		return []value.Value{answer}, nil
	}
	values := make([]value.Value, len(q.fields))
	for i, field := range q.fields {
		if values[i], err = q.Backend.Field(answer, field.Name); err != nil {
			return nil, err
		}
	}
	return values, nil
}

// start makes the call in a task of its own, and binds targets to the values that it will give.
func (q *question) start(targets ...types.Field) error {
	answer, state, pos := new(promise), q.state, q.Tasks.Current().Pos
	for i, target := range targets {
		q.scope.bind(target.Name, binding{promise: answer, index: i, contract: target.Type})
	}
	call := func() error {
		values, err := q.ask(state)
		for i := 0; i < len(values) && err == nil; i++ {
			_, err = q.keep(state.Options("artifacts"), values[i], q.answerBytes)
		}
		answer.keep(values, q.place(err, pos))
		return answer.err
	}
	if q.Parallel == 1 {
		return call()
	}
	_, err := q.frame.calls.Go(q.Tasks, call)
	return err
}

func (b *block) question(text *syntax.Text) (*question, error) {
	d, err := b.draft(text)
	if err != nil {
		return nil, err
	}
	q := &question{draft: d}
	if len(d.captures) > 0 {
		err = q.expect(d.captures...)
	}
	return q, err
}

func (b *block) template(s *syntax.Template) error {
	q, err := b.question(s.Text)
	if err != nil {
		return err
	}
	return q.start(q.captures...)
}

func (b *block) invoke(s *syntax.Invoke) error {
	t, err := b.resolve(s.Target.Type)
	if err != nil {
		return err
	}
	q, err := b.question(s.Text)
	if err == nil && t != types.Str {
		err = q.expectOne(t)
	}
	if err != nil {
		return err
	}
	return q.start(types.Field{Name: s.Target.Name, Type: t})
}

func (b *block) claim(text *syntax.Text) (bool, error) {
	q, err := b.question(text)
	if err == nil {
		q.claim, err = true, q.expectOne(types.Bool)
	}
	if err != nil {
		return false, err
	}
	values, err := q.ask(b.state)
	return err == nil && values[0] == true, err
}

// complete runs a text that has captures as a template, and returns it with its blanks filled.
func (b *block) complete(text *syntax.Text) (string, error) {
	q, err := b.question(text)
	if err != nil {
		return "", err
	}
	if err := q.start(q.captures...); err != nil {
		return "", err
	}
	parts := make([]string, len(text.Segments))
	for i, segment := range text.Segments {
		if target, ok := segment.(*syntax.Target); ok {
			if parts[i], err = b.insert(&target.Ident); err != nil {
				return "", err
			}
		}
	}
	// Only now that the call has ended are all its inserts rendered.
	for i, segment := range text.Segments {
		switch s := segment.(type) {
		case *syntax.Chars:
			parts[i] = s.Value
		case *syntax.Insert, *syntax.Reference:
			parts[i] = q.parts[i].text
		}
	}
	completed := strings.Join(parts, "")
	return completed, b.Meter.Value(len(completed))
}
