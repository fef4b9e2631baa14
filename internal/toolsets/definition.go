package toolsets

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
)

// A definition is what one registration says. It is stored as a Toolset message.
type definition struct {
	tools map[string]*kediv1.Tool
	types map[string]*kediv1.Type
}

func define(m *kediv1.Toolset) definition {
	d := definition{tools: map[string]*kediv1.Tool{}, types: map[string]*kediv1.Type{}}
	for _, tool := range m.Tools {
		d.tools[tool.Name] = tool
	}
	for _, t := range m.Types {
		d.types[t.Name] = t
	}
	return d
}

func decode(payload []byte) (*kediv1.Toolset, error) {
	m := new(kediv1.Toolset)
	if err := proto.Unmarshal(payload, m); err != nil {
		return nil, fmt.Errorf("reading a stored toolset: %w", err)
	}
	return m, nil
}

// encode returns a message's bytes, and a digest of them.
func encode(m proto.Message) (payload []byte, digest string, err error) {
	if payload, err = (proto.MarshalOptions{Deterministic: true}).Marshal(m); err != nil {
		return nil, "", fmt.Errorf("encoding a toolset: %w", err)
	}
	sum := sha256.Sum256(payload)
	return payload, hex.EncodeToString(sum[:16]), nil
}

// token matches the names in an annotation, and its strings so that what they hold is passed over.
var token = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[\pL\pN\pM_]+`)

// annotations returns the places in tools and types that hold an annotation.
func annotations(tools []*kediv1.Tool, types []*kediv1.Type) (places []*string) {
	add := func(own *string, fields []*kediv1.Field) {
		places = append(places, own)
		for _, field := range fields {
			places = append(places, &field.Type)
		}
	}
	for _, tool := range tools {
		add(&tool.Returns, tool.Parameters)
		add(&tool.ParametersType, nil)
	}
	for _, t := range types {
		add(&t.Alias, t.Fields)
	}
	return places
}

// uses returns copies of the types that tools need, by name, and the other names in their annotations.
func (d definition) uses(tools ...*kediv1.Tool) (types []*kediv1.Type, builtin []string) {
	seen := map[string]bool{}
	for places := annotations(tools, nil); len(places) > 0; places = places[1:] {
		for _, name := range token.FindAllString(*places[0], -1) {
			if seen[name] {
				continue
			}
			seen[name] = true
			if t, defined := d.types[name]; defined {
				types = append(types, proto.CloneOf(t))
				places = append(places, annotations(nil, []*kediv1.Type{t})...)
			} else {
				builtin = append(builtin, name)
			}
		}
	}
	slices.SortFunc(types, func(a, b *kediv1.Type) int { return strings.Compare(a.Name, b.Name) })
	return types, builtin
}

// shape is a digest of a tool's name, parameters and result. Rewording a description keeps it.
func (d definition) shape(tool *kediv1.Tool) (string, error) {
	bare := proto.CloneOf(&kediv1.Tool{
		Name: tool.Name, Parameters: tool.Parameters, ParametersSchema: tool.ParametersSchema, ParametersType: tool.ParametersType, Returns: tool.Returns,
	})
	types, _ := d.uses(bare)
	fields := slices.Clone(bare.Parameters)
	for _, t := range types {
		t.Description, t.Inject = "", nil
		fields = append(fields, t.Fields...)
	}
	for _, field := range fields {
		field.Description = ""
	}
	_, digest, err := encode(&kediv1.Toolset{Tools: []*kediv1.Tool{bare}, Types: types})
	return digest, err
}

// The terms of a tool are the care that its owner asks for.
type terms struct {
	risk                  kediv1.Risk
	alwaysAsk, idempotent bool
}

func termsOf(tool *kediv1.Tool) terms {
	t := terms{risk: tool.Risk, alwaysAsk: tool.AlwaysAsk, idempotent: tool.Idempotent}
	if t.risk == kediv1.Risk_RISK_UNSPECIFIED {
		t.risk = kediv1.Risk_RISK_MUTATING
	}
	return t
}

// and returns the laxest terms that meet both.
func (t terms) and(u terms) terms {
	return terms{risk: max(t.risk, u.risk), alwaysAsk: t.alwaysAsk || u.alwaysAsk, idempotent: t.idempotent && u.idempotent}
}

// schemaID names a shape and the terms under which a run calls it. A call goes only to a host that
// offers its schema ID, and so never to one that has since asked for more care than the run takes.
func schemaID(shape string, t terms) string {
	return fmt.Sprintf("%s.%d.%t.%t", shape, t.risk, t.alwaysAsk, t.idempotent)
}

// offers returns the schema IDs of the calls that a host of d accepts.
func (d definition) offers() ([]string, error) {
	var ids []string
	for _, tool := range d.tools {
		shape, err := d.shape(tool)
		if err != nil {
			return nil, err
		}
		own := termsOf(tool)
		for risk := own.risk; risk <= kediv1.Risk_RISK_SENSITIVE; risk++ {
			for _, t := range []terms{{risk, false, false}, {risk, false, true}, {risk, true, false}, {risk, true, true}} {
				if t.and(own) == t {
					ids = append(ids, schemaID(shape, t))
				}
			}
		}
	}
	return ids, nil
}
