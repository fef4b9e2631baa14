package interp

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/kedid/kedid/internal/engine/agent"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/syntax"
	"github.com/kedid/kedid/internal/engine/types"
	"github.com/kedid/kedid/internal/engine/value"
)

// readMetadata evaluates the `> tool:` block of p.
func (p *procedure) readMetadata() error {
	p.metadata = agent.Tool{Name: p.node.Name.Name, Description: p.node.Doc}
	if p.node.Tool == nil {
		return nil
	}
	b, tool := p.home, &p.metadata
	for _, entry := range p.node.Tool.Entries {
		var err error
		switch entry.Key.Name {
		case "name":
			tool.Name, err = b.word(entry.Value)
		case "description":
			tool.Description, err = b.word(entry.Value)
		case "risk":
			var risk string
			if risk, err = b.word(entry.Value); err == nil {
				err = tool.Risk.UnmarshalText([]byte(risk))
			}
		case "retries":
			tool.Retries, err = b.count(entry)
		case "retry_on":
			tool.RetryOn, err = b.exceptions(entry.Value)
		}
		if err != nil {
			return b.place(err, entry.Value.Pos)
		}
	}
	return nil
}

// exceptions returns the names of the classes that a retry_on lists.
func (b *block) exceptions(list *syntax.Setting) ([]string, error) {
	names := []string{}
	add := func(class value.Value) error {
		name, err := b.Backend.Exception(class)
		if name == "" && err == nil {
			err = mistake("TypeError", "retry_on takes only subclasses of Exception")
		}
		names = append(names, name)
		return err
	}
	if list.Python != nil {
		err := b.each(list.Python, add)
		return names, err
	}
	for _, item := range list.Items {
		code := item.Python
		if code == nil {
			if fault.Ancestry(item.Plain) != nil && b.isBuiltin(item) {
				names = append(names, item.Plain)
				continue
			}
			code = &syntax.Python{Pos: item.Pos, Code: item.Plain}
		}
		class, err := b.eval(code)
		if err == nil {
			err = add(class)
		}
		if err != nil {
			return nil, b.place(err, item.Pos)
		}
	}
	return names, nil
}

// isBuiltin reports whether the program has left a name as Python has it.
func (b *block) isBuiltin(name *syntax.Setting) bool {
	_, rebound, err := b.Backend.Prelude(name.File, name.Plain)
	return !rebound && err == nil && b.scope.find(name.Plain) == nil
}

// each calls visit with the items of a Python expression.
func (b *block) each(code *syntax.Python, visit func(value.Value) error) error {
	source, err := b.eval(code)
	if err != nil {
		return err
	}
	items, err := b.Backend.Iterate(source)
	if err != nil {
		return err
	}
	for {
		item, ok, err := items.Next()
		if ok && err == nil {
			err = visit(item)
		}
		if !ok || err != nil {
			return cmp.Or(err, items.Close())
		}
	}
}

// Parameters returns the record that the arguments of p make as JSON.
func (p *procedure) Parameters() (*types.Type, error) {
	if err := p.prepare(); err != nil {
		return nil, err
	}
	fields := make([]types.Field, len(p.node.Params))
	for i, param := range p.node.Params {
		t, err := p.ParameterType(i)
		if err != nil {
			return nil, err
		}
		fields[i] = types.Field{Name: param.Name, Type: t}
		if param.Default == nil {
			continue
		}
		// A default that would not survive the trip through JSON is left for the call to fill in.
		data, err := p.home.Backend.JSON(p.defaults[i])
		if err == nil {
			fields[i].Default, err = p.home.Backend.Decode(data, t, types.Strict)
		}
		fields[i].HasDefault, fields[i].Optional = err == nil, err != nil
	}
	record := types.NewRecord(p.node.Name.Name, fields...)
	record.Closed = true
	return record, nil
}

// Tool implements backend.Function.
func (p *procedure) Tool() (*agent.Tool, error) {
	if p.tool != nil {
		return p.tool, nil
	}
	parameters, err := p.Parameters()
	if err != nil {
		return nil, err
	}
	returns, err := p.resultType()
	if err != nil {
		return nil, err
	}
	values, tool := p.home.Backend, p.metadata
	tool.Description = strings.TrimSpace(fmt.Sprintf("%s\n\nReturns: %v", strings.TrimSpace(tool.Description), returns))
	if tool.Parameters, err = p.home.schemaOf(parameters); err != nil {
		return nil, err
	}
	tool.Validate = func(arguments json.RawMessage) (json.RawMessage, error) {
		record, err := values.Decode(arguments, parameters, types.Strict)
		if err != nil {
			return nil, err
		}
		return agent.Canonical(values.JSON(record))
	}
	tool.Body = procedureBody{p, parameters}
	p.tool = &tool
	return p.tool, nil
}

// A procedureBody is a procedure as the body of a tool.
type procedureBody struct {
	procedure  *procedure
	parameters *types.Type
}

func (body procedureBody) Call(call agent.Invocation) (json.RawMessage, error) {
	p := body.procedure
	args, keywords, err := p.unpack(call.Input, body.parameters, types.Strict)
	if err != nil {
		return nil, err
	}
	v, err := p.call(args, keywords, call.ID)
	if err != nil {
		return nil, err
	}
	data, err := p.home.Backend.JSON(v)
	if err != nil && !fault.From(err).Fatal() {
		err = fault.New(fault.InvalidResult, "the result of %s cannot be sent to the model: %s", p.node.Name.Name, fault.From(err).Detail())
	}
	return data, err
}

// unpack turns a JSON object into fresh keyword arguments.
func (p *procedure) unpack(object json.RawMessage, parameters *types.Type, mode types.Mode) (args []value.Value, keywords []string, err error) {
	record, err := p.home.Backend.Decode(object, parameters, mode)
	if err != nil {
		return nil, nil, err
	}
	for _, field := range parameters.Fields {
		if !gjson.GetBytes(object, field.Name).Exists() {
			continue
		}
		v, err := p.home.Backend.Field(record, field.Name)
		if err != nil {
			return nil, nil, err
		}
		args, keywords = append(args, v), append(keywords, field.Name)
	}
	return args, keywords, nil
}
