package runs

import (
	"encoding/json"
	"fmt"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"

	"github.com/kedid/kedid/internal/engine/diag"
	"github.com/kedid/kedid/internal/engine/fault"
)

// The files named record hold the forms in which runs are stored. Their JSON names outlive any
// release, so add to them and rename none. Where a record is converted to and from the engine's own
// type, a field added there fails to compile until it has a name here.
//
// JSON that users gave is kept in strings, since encoding/json would rewrite it.

// recordVersion rises only when a release could misread what the next one writes.
const recordVersion = 1

// decoding has the faster decoder read what encoding/json writes.
var decoding = jsonv2.JoinOptions(jsonv1.FormatDurationAsNano(true), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

type envelope[R any] struct {
	Version int `json:"v"`
	Record  R   `json:"r"`
}

func encode[R any](record R) []byte {
	data, err := json.Marshal(envelope[R]{recordVersion, record})
	if err != nil {
		panic(fmt.Errorf("a %T has no JSON form: %w", record, err))
	}
	return data
}

// decode takes no data for the zero record.
func decode[R any](data []byte) (record R, err error) {
	err = decodeOver(data, &record)
	return record, err
}

// decodeOver leaves as they are the fields that data does not have.
func decodeOver[R any](data []byte, record *R) error {
	if len(data) == 0 {
		return nil
	}
	e := envelope[*R]{Record: record}
	err := jsonv2.Unmarshal(data, &e, decoding)
	switch {
	case e.Version > recordVersion:
		return fault.New(Internal, "a newer kedid stored this run, in version %d of the format", e.Version)
	case err != nil:
		return fault.New(Internal, "a stored run cannot be read: %v", err)
	default:
		return nil
	}
}

// each converts the items of a slice, and keeps nil.
func each[A, B any](items []A, convert func(A) B) (converted []B) {
	for _, item := range items {
		converted = append(converted, convert(item))
	}
	return converted
}

// raw takes an empty text for no JSON at all.
func raw(text string) json.RawMessage {
	if text == "" {
		return nil
	}
	return json.RawMessage(text)
}

type posRecord struct {
	File string `json:"file,omitempty"`
	Line int    `json:"line,omitempty"`
	Col  int    `json:"column,omitempty"`
}

type faultRecord struct {
	Reason  fault.Reason  `json:"reason"`
	Message string        `json:"message"`
	Classes []string      `json:"classes,omitempty"`
	Limit   string        `json:"limit,omitempty"`
	Pos     posRecord     `json:"position,omitzero"`
	Source  string        `json:"source,omitempty"`
	Stack   []frameRecord `json:"stack,omitempty"`
}

type frameRecord struct {
	Procedure string    `json:"procedure"`
	Caller    posRecord `json:"caller"`
}

func recordFault(f *fault.Error) *faultRecord {
	return &faultRecord{
		Reason: f.Reason, Message: f.Message, Classes: f.Classes, Limit: f.Limit, Pos: posRecord(f.Pos), Source: f.Source,
		Stack: each(f.Stack, func(f fault.Frame) frameRecord { return frameRecord{f.Procedure, posRecord(f.Caller)} }),
	}
}

func (r *faultRecord) fault() *fault.Error {
	return &fault.Error{
		Reason: r.Reason, Message: r.Message, Classes: r.Classes, Limit: r.Limit, Pos: diag.Pos(r.Pos), Source: r.Source,
		Stack: each(r.Stack, func(f frameRecord) fault.Frame {
			return fault.Frame{Procedure: f.Procedure, Caller: diag.Pos(f.Caller)}
		}),
	}
}
