package engine

import (
	"encoding/json"

	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/interp"
	"github.com/kedid/kedid/internal/engine/syntax"
	"github.com/kedid/kedid/internal/engine/value"
)

// A Report is the result of running a file's test suites.
type Report struct {
	Cases []Case `json:"cases"`
}

// A Case is the outcome of one test case. Its place is that of its failure, or else its own.
type Case struct {
	Suite string `json:"suite"`
	Name  string `json:"name"`
	// Error is empty if the case passed.
	Error string `json:"error,omitempty"`
	File  string `json:"file"`
	Line  int    `json:"line"`
}

// test runs every case in order, in one module. Only a failure that ends any run stops it.
func (r *run) test(env map[string]value.Value) (json.RawMessage, error) {
	module, err := r.Interpreter.Run(r.root.file, env, interp.Definitions)
	if err != nil {
		return nil, err
	}
	report := Report{Cases: []Case{}}
	for _, stmt := range r.root.file.Body {
		suite, ok := stmt.(*syntax.Test)
		if !ok {
			continue
		}
		for _, c := range suite.Cases {
			outcome := Case{Suite: suite.Name.Name, Name: c.Name, File: c.File, Line: c.Line}
			if err := module.Exec(c.Code); err != nil {
				f := fault.From(err)
				if f.Fatal() {
					return nil, f
				}
				outcome.Error, outcome.File, outcome.Line = f.Message, f.Pos.File, f.Pos.Line
			}
			report.Cases = append(report.Cases, outcome)
		}
	}
	return json.Marshal(report)
}
