package interp

import (
	"encoding/json"
	"strings"

	"github.com/kedid/kedid/internal/engine/agent"
	"github.com/kedid/kedid/internal/engine/backend/native"
	"github.com/kedid/kedid/internal/engine/syntax"
	"github.com/kedid/kedid/internal/engine/value"
)

// word evaluates a setting that is a string.
func (b *block) word(s *syntax.Setting) (string, error) {
	if s.Python == nil {
		return s.Plain, nil
	}
	v, err := b.eval(s.Python)
	text, ok := v.(string)
	if !ok && err == nil {
		err = mistake("TypeError", "`%.200s` must give a str, not %s", s.Python.Code, value.TypeName(v))
	}
	return text, err
}

// words evaluates a setting that is one string, or a list of them.
func (b *block) words(s *syntax.Setting) (words []string, err error) {
	if s.Items == nil && s.Python == nil {
		return []string{s.Plain}, nil
	}
	data, err := b.json(s)
	if err != nil {
		return nil, err
	}
	if data[0] != '[' {
		data = json.RawMessage("[" + string(data) + "]")
	}
	if json.Unmarshal(data, &words) != nil {
		return nil, mistake("TypeError", "expected a str or a list of them, not %.200s", data)
	}
	return words, nil
}

// count evaluates a key that is a whole number.
func (b *block) count(entry *syntax.Entry) (int, error) {
	data, err := b.json(entry.Value)
	if err != nil {
		return 0, err
	}
	var n *int
	if json.Unmarshal(data, &n) != nil || n == nil || *n < 0 {
		return 0, mistake("ValueError", "%s is a whole number of at least 0, not %.80s", entry.Key.Name, data)
	}
	return *n, nil
}

// toggle evaluates a setting that is on or off. Python must give exactly a bool.
func (b *block) toggle(s *syntax.Setting) (bool, error) {
	if s.Python != nil {
		return b.condition(s.Python)
	}
	return s.On(), nil
}

// json evaluates any setting.
func (b *block) json(s *syntax.Setting) (json.RawMessage, error) {
	switch {
	case s.Python != nil:
		v, err := b.eval(s.Python)
		if err != nil {
			return nil, err
		}
		data, err := b.Backend.JSON(v)
		if err != nil {
			return nil, err
		}
		return data, b.Meter.Value(len(data))
	case s.Items != nil:
		items := make([]string, len(s.Items))
		for i, item := range s.Items {
			var err error
			if items[i], err = b.word(item); err != nil {
				return nil, err
			}
		}
		return json.Marshal(items)
	default:
		if err := b.Meter.Work(len(s.Plain)); err != nil {
			return nil, err
		}
		return value.JSON(b.plain(s.Plain), b.Meter.ValueBytes)
	}
}

// plain reads text as the literal that it is, or else as itself.
func (b *block) plain(text string) value.Value {
	switch strings.ToLower(text) {
	case "true":
		return true
	case "false":
		return false
	case "null", "none":
		return nil
	}
	if v, ok := native.Literal(text, b.Meter); ok {
		return v
	}
	return text
}

// options evaluates the keys of a directive. A value on its own line stands for the key lone.
func (b *block) options(d *syntax.Directive, lone string) (agent.Options, error) {
	entries := d.Entries
	if d.Value != nil {
		entries = []*syntax.Entry{{Key: syntax.Ident{Name: lone}, Value: d.Value}}
	}
	options := make(agent.Options, len(entries))
	for _, entry := range entries {
		var err error
		if options[entry.Key.Name], err = b.json(entry.Value); err != nil {
			return nil, b.place(err, entry.Value.Pos)
		}
	}
	return options, nil
}
