package interp

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/kedid/kedid/internal/engine/agent"
	"github.com/kedid/kedid/internal/engine/backend"
	"github.com/kedid/kedid/internal/engine/syntax"
	"github.com/kedid/kedid/internal/engine/task"
	"github.com/kedid/kedid/internal/engine/types"
	"github.com/kedid/kedid/internal/engine/value"
)

// A promise is the values of a call that may still be under way.
type promise struct {
	done   task.Latch
	kept   bool
	values []value.Value
	err    error
	// followers run as the promise is kept, before any other code can see the values and change them.
	followers []func()
}

func (p *promise) keep(values []value.Value, err error) {
	p.kept, p.values, p.err = true, values, err
	for _, follow := range p.followers {
		follow()
	}
	p.followers = nil
	p.done.Open()
}

func (p *promise) wait(s *task.Scheduler) error {
	if err := p.done.Wait(s); err != nil {
		return err
	}
	return p.err
}

// A draft is a prompt as its statement found it. All is rendered but the names that were pending,
// so no later write can change it, and no later statement need wait for it.
type draft struct {
	*block
	parts    []part
	size     int
	captures []types.Field
	awaited  []*promise
	// err is the first failure to render a pending name.
	err error
	// results counts the references to each procedure's results, which are numbered.
	results map[string]int
	// mediaLimit is the setting as the statement found it.
	mediaLimit int
}

// A part is one segment of a draft. That of a reference has its ID as its text.
type part struct {
	text      string
	reference *reference
}

func (b *block) draft(text *syntax.Text) (*draft, error) {
	d := &draft{block: b, parts: make([]part, len(text.Segments)), mediaLimit: b.state.Count("media_limit", backend.MaxMediaBytes)}
	hasBlanks := len(text.Captures()) > 0
	for i, segment := range text.Segments {
		part := &d.parts[i]
		var err error
		switch s := segment.(type) {
		case *syntax.Chars:
			if part.text = s.Value; hasBlanks {
				part.text = s.Marked
			}
			err = d.count(part)
		case *syntax.Target:
			part.text = "[" + s.Name + "]"
			err = d.capture(s)
		case *syntax.Insert:
			captured, options := b.isCapture(s.Operand), b.state.Options("artifacts")
			err = d.fill(part, s.Operand, func(v value.Value) (err error) {
				if part.text, err = b.textOf(v, s.Operand); err != nil || !captured {
					return err
				}
				reference, err := b.keep(options, v, len(part.text))
				part.text = cmp.Or(reference, part.text)
				return err
			})
		case *syntax.Reference:
			part.text = d.referenceID(s.Operand)
			err = d.fill(part, s.Operand, func(v value.Value) (err error) {
				part.reference, err = d.attach(part.text, v)
				return b.blame(err, "attach", s.Operand)
			})
		}
		if err != nil {
			return nil, err
		}
	}
	return d, nil
}

func (d *draft) capture(target *syntax.Target) error {
	t, err := d.resolve(target.Type)
	d.captures = append(d.captures, types.Field{Name: target.Name, Type: t})
	return d.place(err, target.Pos)
}

// fill gives write the operand's value: now, or as soon as it has one.
func (d *draft) fill(p *part, operand syntax.Operand, write func(value.Value) error) error {
	filled := func(v value.Value) error {
		if err := write(v); err != nil {
			return err
		}
		return d.count(p)
	}
	if id, ok := operand.(*syntax.Ident); ok {
		if found := d.scope.find(id.Name); found != nil && found.promise != nil && !found.promise.kept {
			promise, index := found.promise, found.index
			d.awaited = append(d.awaited, promise)
			promise.followers = append(promise.followers, func() {
				if promise.err == nil && d.err == nil {
					d.err = filled(promise.values[index])
				}
			})
			return nil
		}
	}
	v, err := d.operand(operand)
	if err != nil {
		return err
	}
	return filled(v)
}

func (d *draft) count(p *part) error {
	err := d.grow(d.size, len(p.text))
	d.size += len(p.text)
	return err
}

func (d *draft) referenceID(operand syntax.Operand) string {
	call, ok := operand.(*syntax.Call)
	if !ok {
		return operand.(*syntax.Ident).Name
	}
	if d.results == nil {
		d.results = map[string]int{}
	}
	d.results[call.Func.Name]++
	return fmt.Sprintf("%s_result_%d", call.Func.Name, d.results[call.Func.Name])
}

// prompt waits for the pending names, and puts the draft together.
func (d *draft) prompt() (agent.Prompt, error) {
	var p agent.Prompt
	for _, promise := range d.awaited {
		if err := promise.wait(d.Tasks); err != nil {
			return p, err
		}
	}
	var text strings.Builder
	attached := attachments{mediaLimit: d.mediaLimit}
	for i := range d.parts {
		part := &d.parts[i]
		if part.reference != nil {
			var err error
			if part.text, err = attached.refer(part.reference); err != nil {
				return p, err
			}
		}
		text.WriteString(part.text)
	}
	p.Text, p.Attachments = text.String(), attached.list
	for _, capture := range d.captures {
		p.Blanks = append(p.Blanks, capture.Name)
	}
	return p, d.err
}
