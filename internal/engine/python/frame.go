package python

import (
	"bytes"
	"encoding/json"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/kedid/kedid/internal/engine/fault"
)

// An outgoing frame starts an operation, or answers a callback if it has no Op.
type outgoing struct {
	ID int    `json:"id"`
	Op string `json:"op,omitempty"`
	// Definitions, of types and withheld objects, are read before Args, and the handles in Drop are
	// dropped after.
	Definitions []wireValue `json:"definitions,omitempty"`
	Args        []wireValue `json:"args,omitempty"`
	Drop        []int       `json:"drop,omitempty"`
	Error       *wireError  `json:"error,omitempty"`
	// Now is the run's clock, in microseconds.
	Now      int64     `json:"now,omitempty"`
	Greeting *greeting `json:"greeting,omitempty"`
}

// A greeting tells a worker of its run. It goes with the first frame.
type greeting struct {
	Root     string `json:"root"`
	MaxValue int    `json:"max_value"`
	Seed     uint64 `json:"seed"`
}

// An incoming frame is a callback, or ends the operation if it has no Op.
type incoming struct {
	Op    string      `json:"op"`
	Args  []wireValue `json:"args"`
	Error *wireError  `json:"error"`
	// Released lists the loans that the worker has finished with.
	Released []int `json:"released"`
}

// A wireValue is a value, or the definition of a type. Its Kind says which other fields it has.
type wireValue struct {
	Kind    string  `json:"k"`
	ID      int     `json:"id,omitempty"`
	Text    string  `json:"s,omitempty"`
	Numbers []int64 `json:"n,omitempty"`
	// Only Go sends Items, so nothing that a worker sends is nested.
	Items sentOnly `json:"items,omitempty"`
}

type sentOnly []wireValue

func (*sentOnly) UnmarshalJSON([]byte) error { return malformed("a nested value") }

// A wireError is an exception, unless it has a Kind.
type wireError struct {
	Kind    string   `json:"kind,omitempty"`
	Message string   `json:"message,omitempty"`
	Classes []string `json:"classes,omitempty"`
	// Loan identifies an error of Go's.
	Loan int `json:"loan,omitempty"`

	File string `json:"file,omitempty"`
	Line int    `json:"line,omitempty"`
	Col  int    `json:"col,omitempty"`

	Violations []struct {
		Path    []any  `json:"path"`
		Message string `json:"message"`
	} `json:"violations,omitempty"`
}

func parseFrame(data []byte) (*incoming, error) {
	var frame incoming
	if err := json.Unmarshal(data, &frame); err != nil {
		return nil, malformed("a frame that cannot be read")
	}
	return &frame, nil
}

// crowded reports whether a frame has so many parts that parsing it would take many times its size.
func crowded(data []byte) bool {
	const maxTokens = 1 << 20
	if len(data) <= maxTokens {
		return false
	}
	tokens := jsontext.NewDecoder(bytes.NewBuffer(data), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	for range maxTokens {
		if _, err := tokens.ReadToken(); err != nil {
			return false
		}
	}
	return true
}

// malformed returns the error for a worker that breaks the protocol by sending what.
func malformed(what string) *fault.Error {
	return fault.New(fault.WorkerCrashed, "the Python worker broke the protocol: it sent %s", what)
}
