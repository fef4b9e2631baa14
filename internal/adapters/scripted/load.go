package scripted

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/kedid/kedid/internal/adapters/tomlfile"
)

type turn struct {
	When   string `toml:"when"`
	Text   string `toml:"text"`
	Output string `toml:"output"`
	Calls  []call `toml:"calls"`
}

type call struct {
	Name      string `toml:"name"`
	Arguments string `toml:"arguments"`
}

var keys = []string{"turn", "when", "text", "output", "calls", "name", "arguments"}

// Load reads the script at path.
func Load(path string) (*Script, error) {
	var file struct {
		Turns []turn `toml:"turn"`
	}
	if err := tomlfile.Read(path, &file, keys...); err != nil {
		return nil, err
	}
	if len(file.Turns) == 0 {
		return nil, fmt.Errorf("%s: a script needs at least one [[turn]]", path)
	}
	for i, t := range file.Turns {
		if err := t.check(); err != nil {
			return nil, fmt.Errorf("%s: turn %d: %w", path, i+1, err)
		}
	}
	return &Script{file.Turns}, nil
}

func (t turn) check() error {
	switch {
	case t.Text == "" && t.Output == "" && len(t.Calls) == 0:
		return errors.New("it needs text, output or calls")
	case t.Output != "" && (t.Text != "" || len(t.Calls) > 0):
		return errors.New("output cannot be combined with text or calls")
	case t.Output != "":
		return checkObject("output", t.Output)
	}
	for _, c := range t.Calls {
		if c.Name == "" {
			return errors.New("a call needs a name")
		}
		if c.Arguments != "" {
			if err := checkObject(c.Name+"'s arguments", c.Arguments); err != nil {
				return err
			}
		}
	}
	return nil
}

func checkObject(what, text string) error {
	var object map[string]json.RawMessage
	err := json.Unmarshal([]byte(text), &object)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("%s must be JSON: %w", what, syntax)
	}
	if object == nil {
		return fmt.Errorf(`%s must be a JSON object, such as '{"name": "value"}'`, what)
	}
	return nil
}
