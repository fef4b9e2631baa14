package scripted

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/pelletier/go-toml/v2"

	"github.com/kedid/kedid/internal/engine/diag"
)

// maxBytes bounds a script, which is held in memory and searched at every request.
const maxBytes = 16 << 20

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
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, maxBytes+1))
	if err != nil {
		return nil, err
	}
	if len(data) > maxBytes {
		return nil, fmt.Errorf("%s: a script may have at most %d MiB", path, maxBytes>>20)
	}
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	data = bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n")) // Or strings of several lines would keep them.

	var file struct {
		Turns []turn `toml:"turn"`
	}
	if err := toml.NewDecoder(bytes.NewReader(data)).DisallowUnknownFields().Decode(&file); err != nil {
		return nil, placed(path, err)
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

// placed gives an error of the TOML decoder's its file, line and column.
func placed(path string, err error) error {
	if unknown, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		first := &unknown.Errors[0]
		line, column := first.Position()
		key := first.Key()[len(first.Key())-1]
		return fmt.Errorf("%s:%d:%d: unknown key %q%s", path, line, column, key, diag.Suggest(key, keys))
	}
	if malformed, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, column := malformed.Position()
		return fmt.Errorf("%s:%d:%d: %w", path, line, column, err)
	}
	return fmt.Errorf("%s: %w", path, err)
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
