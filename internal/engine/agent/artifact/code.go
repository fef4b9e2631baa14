package artifact

import (
	"encoding/json"
	"errors"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/kedid/kedid/internal/approval"
	"github.com/kedid/kedid/internal/engine/agent"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/script"
	"github.com/kedid/kedid/internal/engine/types"
)

// The limits of one run of code, besides script.DefaultLimits.
const (
	codeChars     = 20_000
	codeRefs      = 32
	codeReadChars = 64_000
	codeReadBytes = 32_000_000
	codeTime      = 5 * time.Second
)

var codeSpec = agent.NewSpec("run_artifact_code", "Filter, join or sum up the listed artifacts with code. It has these functions, "+
	"none async: get_artifact(ref_id), the whole value; iter_artifact(ref_id, chunk_chars), its text in pieces; "+
	"find_artifact(ref_id, pattern); read_artifact(ref_id, offset); artifact_metadata(ref_id). "+script.Rules,
	approval.ReadOnly, types.Field{Name: "code", Type: types.Str}, types.Field{Name: "artifact_refs", Type: types.NewList(types.Str)})

// A helper is a function that code gets.
type helper struct {
	agent.Tool
	positional []string
	body       func(*view, *artifact, arguments) (any, error)
}

func newHelper(name string, body func(*view, *artifact, arguments) (any, error), more ...types.Field) helper {
	parameters := append([]types.Field{refID}, more...)
	h := helper{Tool: agent.NewSpec(name, "", approval.ReadOnly, parameters...), body: body}
	for _, field := range parameters {
		h.positional = append(h.positional, field.Name)
	}
	return h
}

var helpers = []helper{
	newHelper("get_artifact", func(_ *view, a *artifact, _ arguments) (any, error) { return a.value(), nil }),
	newHelper("artifact_metadata", func(_ *view, a *artifact, _ arguments) (any, error) { return a.metadata, nil }),
	newHelper("read_artifact", func(_ *view, a *artifact, in arguments) (any, error) {
		chars, err := in.chars(codeReadChars)
		if err != nil {
			return nil, err
		}
		return a.page(in, chars), nil
	}, number("offset", 0), offsetFrom, number("max_chars", -1)),
	newHelper("find_artifact", func(v *view, a *artifact, in arguments) (any, error) {
		found, err := v.matches(a, in, codeReadChars)
		return found.Matches, err
	}, types.Field{Name: "pattern", Type: types.Str}, number("max_matches", 20), number("context_chars", contextChars)),
	newHelper("iter_artifact", func(_ *view, a *artifact, in arguments) (any, error) {
		if in.ChunkChars < 1 {
			return nil, agent.Correctf("chunk_chars must be above 0.")
		}
		return a.pieces(in.ChunkChars), nil
	}, number("chunk_chars", 4000)),
}

// pieces returns the text as a JSON array of strings, each of so many characters.
func (p payload) pieces(chars int) json.RawMessage {
	array := []byte("[")
	for rest := p.text; rest != ""; {
		end := 0
		for n := 0; n < chars && end < len(rest); n++ {
			_, size := utf8.DecodeRuneInString(rest[end:])
			end += size
		}
		if len(array) > 1 {
			array = append(array, ',')
		}
		array, _ = jsontext.AppendQuote(array, rest[:end]) // What is not UTF-8 is replaced.
		rest = rest[end:]
	}
	return append(array, ']')
}

type codeArguments struct {
	Code string
	Refs []string `json:"artifact_refs"`
}

// A reduction is one run of code over artifacts.
type reduction struct {
	*view
	allowed []string
	// given counts the bytes that the code has been given.
	given int
}

func (v *view) runCode(in codeArguments) (any, error) {
	if len(in.Refs) > codeRefs || utf8.RuneCountInString(in.Code) > codeChars {
		return nil, agent.Correctf("The code may have at most %d characters, and %d artifacts.", codeChars, codeRefs)
	}
	for _, id := range in.Refs {
		if _, err := v.use(id); err != nil {
			return nil, err
		}
	}
	r := &reduction{view: v, allowed: in.Refs}
	code := script.Code{Source: in.Code, Limits: script.Limits{Compute: codeTime}}
	for _, h := range helpers {
		code.Functions = append(code.Functions, script.Function{
			Name: h.Name, Positional: h.positional,
			Call: func(call *script.Call) (json.RawMessage, error) { return r.call(h, call.Arguments) },
		})
	}
	session := v.scripts.NewSession(v.runtime.Tasks, v.runtime.Meter)
	defer session.Close()
	result, err := session.Run(code)

	_, mistake := errors.AsType[*script.Error](err)
	switch {
	case mistake && result.Output != "":
		return nil, agent.Correctf("%v\nIt had printed: %s", err, result.Output)
	case mistake:
		return nil, agent.Correctf("%v", err)
	case fault.Has(err, fault.PythonUnavailable): // The program never asked for Python, and can do without.
		return nil, agent.Correctf("Code cannot be run here. Use read_artifact.")
	case result.Output != "":
		return map[string]any{"result": result.Value, "output": result.Output, "output_truncated": result.Truncated}, err
	default:
		return result.Value, err
	}
}

func (r *reduction) call(h helper, data json.RawMessage) (json.RawMessage, error) {
	result, err := r.answer(h, data)
	if correction, ok := errors.AsType[*agent.Correction](err); ok {
		return nil, script.Exception(h.Name + ": " + correction.Text)
	}
	if err != nil {
		return nil, err
	}
	if data, err = agent.Marshal(result); err != nil {
		return nil, err
	}
	if r.given += len(data); r.given > codeReadBytes {
		return nil, agent.Correctf("The code was stopped: it may read at most %d bytes.", codeReadBytes)
	}
	return data, r.runtime.Meter.Work(len(data))
}

func (r *reduction) answer(h helper, data json.RawMessage) (any, error) {
	var in arguments
	data, err := h.Validate(data)
	if err == nil {
		err = json.Unmarshal(data, &in)
	}
	if err != nil {
		return nil, agent.Correctf("The arguments are not valid: %v", err)
	}
	if !slices.Contains(r.allowed, in.ID) {
		return nil, agent.Correctf("%.100q is not in artifact_refs.", in.ID)
	}
	a, err := r.use(in.ID)
	if err != nil {
		return nil, err
	}
	return h.body(r.view, a, in)
}
