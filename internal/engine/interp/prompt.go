package interp

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kedid/kedid/internal/engine/agent"
	"github.com/kedid/kedid/internal/engine/model"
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
}

// A part is one segment of a draft. That of a reference has its ID as its text.
type part struct {
	text        string
	attachments []model.Attachment
}

func (b *block) draft(text *syntax.Text) (*draft, error) {
	d := &draft{block: b, parts: make([]part, len(text.Segments))}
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
			err = d.fill(part, s.Operand, func(v value.Value) (err error) {
				part.text, err = b.textOf(v, s.Operand)
				return err
			})
		case *syntax.Reference:
			part.text = d.referenceID(s.Operand)
			err = d.fill(part, s.Operand, func(v value.Value) (err error) {
				part.attachments, err = b.attach(part.text, v)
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
	for _, attachment := range p.attachments {
		err = cmp.Or(err, d.Meter.Work(len(attachment.Data)))
	}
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
	for _, part := range d.parts {
		for _, attachment := range part.attachments {
			// Equal content goes once, and later references take its first ID.
			earlier := slices.IndexFunc(p.Attachments, func(a model.Attachment) bool {
				return a.MediaType == attachment.MediaType && bytes.Equal(a.Data, attachment.Data)
			})
			if earlier < 0 {
				p.Attachments = append(p.Attachments, attachment)
			} else if attachment.ID == part.text {
				part.text = p.Attachments[earlier].ID
			}
		}
		text.WriteString(part.text)
	}
	p.Text = text.String()
	for _, capture := range d.captures {
		p.Blanks = append(p.Blanks, capture.Name)
	}
	return p, d.err
}
