package mcp

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/kedid/kedid/internal/engine/effect"
	"github.com/kedid/kedid/internal/engine/fault"
)

// ReadList reads the operator's servers from a JSON file with an "mcpServers" object, the form that
// other MCP clients use. An empty path lists none. ${NAME} in a value is a variable of getenv's.
func ReadList(path string, getenv func(string) string) (map[string]effect.Server, error) {
	if path == "" {
		return nil, nil
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("--mcp-config: %w", err)
	}
	listed, err := parseList(bytes.TrimPrefix(data, []byte("\ufeff")), getenv)
	if err != nil {
		return nil, fmt.Errorf("--mcp-config: %s: %w", path, err)
	}
	return listed, nil
}

// An entry may have further keys, which belong to other clients that share the file.
type entry struct {
	effect.Server
	Type     string
	Disabled bool
}

func parseList(data []byte, getenv func(string) string) (map[string]effect.Server, error) {
	var file struct{ MCPServers map[string]entry }
	err := json.Unmarshal(data, &file)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return nil, fmt.Errorf("line %d: %w", 1+bytes.Count(data[:syntax.Offset], []byte("\n")), err)
	}
	if err != nil {
		return nil, err
	}
	if file.MCPServers == nil {
		return nil, errors.New(`there is no "mcpServers" object`)
	}
	listed := map[string]effect.Server{}
	for _, name := range slices.Sorted(maps.Keys(file.MCPServers)) {
		if e := file.MCPServers[name]; !e.Disabled {
			if listed[name], err = e.server(name, getenv); err != nil {
				return nil, fmt.Errorf("server %q: %w", name, err)
			}
		}
	}
	return listed, nil
}

var variable = regexp.MustCompile(`\$\{\w+\}`)

func (e entry) server(name string, getenv func(string) string) (effect.Server, error) {
	s := e.Server
	s.Name, s.Transport = name, cmp.Or(e.Type, s.Transport)
	s, err := s.Normalized()
	if err != nil || s.Transport == "" {
		return s, errors.New(`it needs a "command", or a "url"; its "type", if it has one, is stdio, http or sse`)
	}

	expand := func(text string) string {
		return variable.ReplaceAllStringFunc(text, func(reference string) string {
			value := getenv(strings.Trim(reference, "${}"))
			if value == "" {
				err = fmt.Errorf("%s is not set", reference)
			}
			return value
		})
	}
	s.Command, s.Dir, s.URL = expand(s.Command), expand(s.Dir), expand(s.URL)
	for i, arg := range s.Args {
		s.Args[i] = expand(arg)
	}
	for _, values := range []map[string]string{s.Env, s.Headers} {
		for key, value := range values {
			values[key] = expand(value)
		}
	}
	if err == nil && s.Transport != "stdio" {
		_, err = parseURL(s.URL)
	}
	return s, err
}

func parseURL(text string) (*url.URL, error) {
	address, err := url.Parse(text)
	if err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https" {
		return nil, errors.New("its url must be an http or https address")
	}
	return address, nil
}

// permitted returns the server to open for the one that a program asks for.
func (c *Connector) permitted(asked effect.Server) (effect.Server, error) {
	named, isNamed := c.config.Listed[asked.Name]
	switch {
	case asked.Transport == "" && isNamed:
		return named, nil
	case asked.Transport == "":
		return asked, c.refusal(asked, "is not listed")
	case c.config.AnyServer:
		return asked, nil
	case len(asked.Env) > 0 || len(asked.Headers) > 0:
		// Accepting the operator's own values would let a program test its guesses at them.
		return asked, c.refusal(asked, "cannot be given env or headers by a program")
	case isNamed && repeats(asked, named):
		return named, nil
	}

	matches := slices.DeleteFunc(slices.Collect(maps.Values(c.config.Listed)), func(s effect.Server) bool { return !repeats(asked, s) })
	switch len(matches) {
	case 0:
		return asked, c.refusal(asked, "is not listed with exactly that command, args and cwd, or that url")
	case 1:
		return matches[0], nil
	default:
		return asked, c.refusal(asked, "is listed more than once, so it needs its name")
	}
}

func repeats(asked, listed effect.Server) bool {
	return asked.Command == listed.Command && slices.Equal(asked.Args, listed.Args) && asked.URL == listed.URL &&
		(asked.Dir == "" || asked.Dir == listed.Dir)
}

func (c *Connector) refusal(asked effect.Server, problem string) error {
	names := cmp.Or(strings.Join(slices.Sorted(maps.Keys(c.config.Listed)), ", "), "none")
	return fault.New(fault.Denied, "the MCP server %s %s; servers are listed in the file that --mcp-config or KEDI_MCP_CONFIG names (listed: %.300s)",
		label(asked), problem, names)
}
