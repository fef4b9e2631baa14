package explain

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/kedid/kedid/internal/engine/agent"
	"github.com/kedid/kedid/internal/engine/effect"
	"github.com/kedid/kedid/internal/engine/syntax"
)

func quote(code *syntax.Python) string { return "`" + strings.TrimSpace(code.Code) + "`" }

func isPython(node syntax.Node) bool {
	_, ok := node.(*syntax.Python)
	return ok
}

// setting returns a value that is a string, or else its code.
func setting(s *syntax.Setting) (text string, known bool) {
	if s.Python == nil {
		return s.Plain, true
	}
	if text, ok := stringConstant(s.Python.Simple); ok {
		return text, true
	}
	return quote(s.Python), false
}

// settings is setting for one value or a list.
func settings(s *syntax.Setting) (texts []string) {
	items := s.Items
	if items == nil {
		items = []*syntax.Setting{s}
	}
	if s.Python != nil {
		if texts, ok := stringList(s.Python.Simple); ok {
			return texts
		}
	}
	for _, item := range items {
		text, _ := setting(item)
		texts = append(texts, text)
	}
	return texts
}

func stringList(expr syntax.Simple) (texts []string, ok bool) {
	list, ok := expr.(*syntax.List)
	if !ok {
		return nil, false
	}
	for _, item := range list.Items {
		text, ok := stringConstant(item)
		if !ok {
			return nil, false
		}
		texts = append(texts, text)
	}
	return texts, true
}

func stringConstant(expr syntax.Simple) (text string, ok bool) {
	if constant, isConstant := expr.(*syntax.Constant); isConstant {
		text, ok = constant.Value.(string)
	}
	return text, ok
}

// key returns the value of a directive's key, for which one on its own line also stands.
func key(d *syntax.Directive, name string) *syntax.Setting {
	for _, entry := range d.Entries {
		if entry.Key.Name == name {
			return entry.Value
		}
	}
	return d.Value
}

// render returns a text with its inserts as they were written.
func (x *explainer) render(text *syntax.Text, origin Origin) Text {
	var out strings.Builder
	uncertain := false
	for _, segment := range text.Segments {
		switch s := segment.(type) {
		case *syntax.Chars:
			out.WriteString(s.Value)
		case *syntax.Insert:
			uncertain = true
			if code, ok := s.Operand.(*syntax.Python); ok {
				out.WriteString("<" + quote(code) + ">")
			} else if id, ok := s.Operand.(*syntax.Ident); ok {
				out.WriteString("<" + id.Name + ">")
			}
		}
	}
	x.spend(len(text.Segments) + out.Len()/256)
	return Text{Text: out.String(), Origin: origin, Uncertain: uncertain}
}

// server returns enough of a server to name it. Each directive gives one of its own.
func server(d *syntax.Directive) effect.Server {
	s := effect.Server{Transport: "stdio", Env: map[string]string{"place": d.Place()}}
	for _, entry := range d.Entries {
		switch text, _ := setting(entry.Value); entry.Key.Name {
		case "name":
			s.Name = text
		case "command", "url":
			s.Command = strings.TrimSpace(s.Command + " " + text)
		case "args":
			s.Args = settings(entry.Value)
		}
	}
	s.Command = cmp.Or(s.Command, s.Name)
	return s
}

// serverTools stands for all the tools of a server. Its Description is the name to show.
func serverTools(s effect.Server) *agent.Tool {
	address := strings.Join(append([]string{cmp.Or(s.Command, s.URL, s.Name)}, s.Args...), " ")
	if s.Name != "" && s.Name != address {
		address = s.Name + ": " + address
	}
	return &agent.Tool{Name: fmt.Sprintf("mcp_%x", sha256.Sum256(fmt.Append(nil, s))), Description: address, Body: standIn{}, MCP: true}
}

// mayBeSameServer reports whether a run may find two servers to be one, which then has the owners of both.
func mayBeSameServer(a, b *agent.Offer) bool {
	return a != b && a.MCP && b.MCP && (a.Description == b.Description || strings.Contains(a.Description+b.Description, "`"))
}

// procedureTool returns a procedure as a tool, whose metadata may be placeholders.
func (x *explainer) procedureTool(p *syntax.Procedure) *agent.Tool {
	tool := &agent.Tool{Name: p.Name.Name, Body: standIn{p}}
	x.kinds[tool] = "procedure"
	if p.Tool == nil {
		return tool
	}
	if value := key(p.Tool, "name"); value != nil {
		tool.Name, _ = setting(value)
	}
	if value := key(p.Tool, "risk"); value != nil {
		text, _ := setting(value)
		x.unknownRisk[tool] = tool.Risk.UnmarshalText([]byte(text)) != nil
	}
	return tool
}

// A standIn is the body of a tool that is never called. It tells the tool from others.
type standIn struct{ of any }

func (standIn) Call(agent.Invocation) (json.RawMessage, error) { return nil, errors.ErrUnsupported }
