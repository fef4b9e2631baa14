package python

import (
	"context"
	"encoding/json"

	"github.com/kedid/kedid/internal/engine/check"
	"github.com/kedid/kedid/internal/engine/diag"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/python/worker"
	"github.com/kedid/kedid/internal/engine/syntax"
)

// batchBytes is about how much source one frame carries, which keeps its answer within a frame too.
const batchBytes = 128 << 10

// A finding is what the worker says of one fragment.
type finding struct {
	Error *placedText
	Reads []placedText
	Binds []string
	Open  bool
}

type placedText struct {
	Text      string
	Line, Col int
}

func (p placedText) in(code *syntax.Python) diag.Pos {
	return diag.Pos{File: code.File, Line: max(p.Line, code.Line), Col: max(p.Col, 1)}
}

// Analyze parses fragments in a worker, and runs none of them. One with a syntax error has no facts.
func (e *Engine) Analyze(ctx context.Context, fragments []*syntax.Python) (map[*syntax.Python]check.Facts, diag.List, error) {
	facts := make(map[*syntax.Python]check.Facts, len(fragments))
	if len(fragments) == 0 {
		return facts, nil, nil
	}
	w, err := e.pool.Start(ctx, worker.Spec{})
	if err != nil {
		return nil, nil, err
	}
	defer w.Close()

	var mistakes diag.List
	for len(fragments) > 0 {
		findings, err := analyzeSome(ctx, w, fragments)
		if err != nil {
			return nil, nil, err
		}
		for i, found := range findings {
			code := fragments[i]
			if found.Error != nil {
				mistakes.Errorf(found.Error.in(code), "python-syntax", "SyntaxError: %s", fault.Clip(found.Error.Text, maxMessage))
				continue
			}
			f := check.Facts{Binds: found.Binds, Open: found.Open}
			for _, read := range found.Reads {
				f.Reads = append(f.Reads, syntax.Ident{Pos: read.in(code), Name: read.Text})
			}
			facts[code] = f
		}
		fragments = fragments[len(findings):]
	}
	return facts, mistakes, nil
}

// analyzeSome returns the findings for the first of fragments, and as many more as fit in a batch.
func analyzeSome(ctx context.Context, w conn, fragments []*syntax.Python) ([]finding, error) {
	const overhead = 64
	var batch [][]any
	for size := 0; size < batchBytes && len(batch) < len(fragments); {
		code := fragments[len(batch)]
		batch = append(batch, []any{code.Line, max(code.Col, 1), code.Form, code.Code})
		size += len(code.Code) + overhead
	}
	text, err := json.Marshal(batch)
	if err != nil {
		return nil, err
	}
	request, err := json.Marshal(outgoing{Op: "analyze", Args: []wireValue{{Kind: "str", Text: string(text)}}})
	if err != nil {
		return nil, err
	}
	if err := w.Send(request); err != nil {
		return nil, err
	}
	data, err := w.Receive(ctx)
	if err != nil {
		return nil, err
	}
	reply, err := parseFrame(data)
	if err != nil {
		return nil, err
	}
	var findings []finding
	if len(reply.Args) != 1 || json.Unmarshal([]byte(reply.Args[0].Text), &findings) != nil || len(findings) != len(batch) {
		return nil, malformed("a wrong answer to analyze")
	}
	return findings, nil
}
