// Package types holds Kedi's types, and judges values by them as Pydantic would.
package types

import (
	"cmp"
	"encoding/json"
	"slices"
	"sync"

	"github.com/kedid/kedid/internal/engine/value"
)

// A Kind is the form of a Type.
type Kind int

// The kinds.
const (
	KindAny Kind = iota
	KindNone
	KindBool
	KindInt
	KindFloat
	KindStr
	KindBytes
	KindDecimal
	KindDate
	KindTime
	KindDateTime
	KindDuration
	KindUUID
	KindRegex
	KindEmail
	KindHTTPURL
	KindFileURL
	KindList
	KindSet
	KindFrozenSet
	KindDict
	KindUnion
	KindLiteral
	KindRecord
	// KindForeign is a type that only Python can judge.
	KindForeign
)

// A Type never changes once it is in use, so runs share it. Make one with this package's functions.
type Type struct {
	Kind Kind
	// Name is set for scalars, records and foreign types.
	Name        string
	Description string
	// Constraints is what Constrain has applied. A union's are on its members.
	Constraints Constraints

	Key      *Type         // of a dict
	Elem     *Type         // the items of a list or set, or the values of a dict
	Members  []*Type       // of a union
	Literals []value.Value // of a Literal: None, bools, ints, floats and strs
	Handle   any           // of a foreign type

	// Shape is set for records alone. Described and constrained copies share it, so it is the
	// record's identity, and fields that are filled in later reach the copies too.
	*Shape

	rules *rules // Constraints, compiled; nil if there are none

	// Only a JSON Schema can say these.
	format    string // of a str
	exclusive bool   // a union of which just one member may match

	quoted bool // a number that JSON may also give as a string
}

// A Shape is the layout of a record. It may be filled in after NewRecord, until the type is first used.
type Shape struct {
	Fields []Field
	// Closed refuses keys that name no field. Otherwise they are dropped, unless Extra is set.
	Closed bool
	// Extra, unless nil, is the type of the other keys' values, which are then kept.
	Extra *Type
	// Rule, unless nil, judges the record as a whole once its fields have passed.
	Rule Rule

	indexOnce, nativeOnce sync.Once
	index                 map[string]int
	isNative              bool
}

// A Field is a field of a record.
type Field struct {
	Name       string
	Type       *Type
	Default    value.Value
	HasDefault bool
	// Optional lets a field with no default be left out. It then reads as None, and stays out of JSON.
	Optional bool
	// Alias, unless empty, is another key under which JSON may give a field of a record that has a Rule.
	Alias string
}

// Required reports whether f must be given.
func (f Field) Required() bool { return !f.HasDefault && !f.Optional }

// Constraints narrow a type. A nil field changes nothing.
type Constraints struct {
	// Bounds are JSON: numbers, or strings for decimals, dates, times and durations.
	GE, GT, LE, LT, MultipleOf json.RawMessage

	MinLength, MaxLength     *int
	Pattern                  *string
	Strict, AllowInfNaN      *bool
	MaxDigits, DecimalPlaces *int
}

// The types that take no arguments. The values of Regex, Email, HTTPURL and FileURL are strs.
var (
	Any      = &Type{Kind: KindAny, Name: "Any"}
	None     = &Type{Kind: KindNone, Name: "None"}
	Bool     = &Type{Kind: KindBool, Name: "bool"}
	Int      = &Type{Kind: KindInt, Name: "int"}
	Float    = &Type{Kind: KindFloat, Name: "float"}
	Str      = &Type{Kind: KindStr, Name: "str"}
	Bytes    = &Type{Kind: KindBytes, Name: "bytes"}
	Decimal  = &Type{Kind: KindDecimal, Name: "Decimal"}
	Date     = &Type{Kind: KindDate, Name: "date"}
	Time     = &Type{Kind: KindTime, Name: "time"}
	DateTime = &Type{Kind: KindDateTime, Name: "datetime"}
	Duration = &Type{Kind: KindDuration, Name: "timedelta"}
	UUID     = &Type{Kind: KindUUID, Name: "UUID"}
	Regex    = &Type{Kind: KindRegex, Name: "Regex"}
	Email    = &Type{Kind: KindEmail, Name: "Email"}
	HTTPURL  = &Type{Kind: KindHTTPURL, Name: "HttpUrl"}
	FileURL  = &Type{Kind: KindFileURL, Name: "FileUrl"}
)

// NewList returns list[elem].
func NewList(elem *Type) *Type { return &Type{Kind: KindList, Elem: elem} }

// NewSet returns set[elem].
func NewSet(elem *Type) *Type { return &Type{Kind: KindSet, Elem: elem} }

// NewFrozenSet returns frozenset[elem].
func NewFrozenSet(elem *Type) *Type { return &Type{Kind: KindFrozenSet, Elem: elem} }

// NewDict returns dict[key, elem].
func NewDict(key, elem *Type) *Type { return &Type{Kind: KindDict, Key: key, Elem: elem} }

// NewLiteral returns the type of just the given values.
func NewLiteral(values ...value.Value) *Type { return &Type{Kind: KindLiteral, Literals: values} }

// NewForeign returns a type that only Python can judge, which knows it by handle.
func NewForeign(name string, handle any) *Type {
	return &Type{Kind: KindForeign, Name: name, Handle: handle}
}

// NewRecord returns a record type that is distinct from every other.
func NewRecord(name string, fields ...Field) *Type {
	return &Type{Kind: KindRecord, Name: name, Shape: &Shape{Fields: fields}}
}

// NewUnion returns the type that accepts what any of members does. Unions among them are merged in.
func NewUnion(members ...*Type) *Type {
	var flat []*Type
	description := ""
	seen := map[*Type]bool{}
	for _, member := range members {
		parts := []*Type{member}
		if member.Kind == KindUnion && !member.exclusive {
			parts, description = member.Members, cmp.Or(description, member.Description)
		}
		for _, part := range parts {
			if !seen[part] {
				seen[part] = true
				flat = append(flat, part)
			}
		}
	}
	if len(flat) == 1 {
		return flat[0]
	}
	return &Type{Kind: KindUnion, Description: description, Members: slices.Clip(flat)}
}

// Describe returns t with a description for its schema.
func Describe(t *Type, text string) *Type {
	described := *t
	described.Description = text
	return &described
}

// Quoted returns a number's type that takes "4" for 4 even when it is strict.
func Quoted(t *Type) *Type {
	quoted := *t
	quoted.quoted = true
	return &quoted
}

// IsObject reports whether the schema of t can be a reply's or a tool's as it is, with no wrapping.
// Only a record's can: a dict's names no properties, which structured output needs at the top.
func (t *Type) IsObject() bool { return t.Kind == KindRecord }

// RecordName makes a record type a value.Class.
func (t *Type) RecordName() string { return t.Name }

// FieldName returns the name of field i.
func (s *Shape) FieldName(i int) string { return s.Fields[i].Name }

// FieldIndex returns the position of the named field.
func (s *Shape) FieldIndex(name string) (int, bool) {
	s.indexOnce.Do(func() {
		s.index = make(map[string]int, len(s.Fields))
		for i, f := range s.Fields {
			s.index[f.Name] = i
		}
	})
	i, ok := s.index[name]
	return i, ok
}

// TypeName names t in messages about a program that uses it as a value.
func (*Type) TypeName() string { return "type" }
