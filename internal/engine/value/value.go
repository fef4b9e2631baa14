// Package value holds the values of programs that need no Python, and their written forms.
// They mirror Python's, so that a program means the same on either back end.
package value

import (
	"math/big"
	"slices"
)

// A Value is nil (None), a bool, *big.Int, float64, string, Bytes, Decimal, Date, Time, DateTime,
// Duration, UUID, *List, *Set, *Dict or *Record. A *big.Int is never mutated.
//
// Any other Go value is opaque: it has no written form, and may offer `TypeName() string`.
type Value = any

// Bytes is Python's bytes, which are as immutable as a string.
type Bytes string

// A List is Python's list.
type List struct{ Items []Value }

// A Class is the type of a Record.
type Class interface {
	RecordName() string
	FieldName(i int) string
	FieldIndex(name string) (int, bool)
}

// A Record is an instance of a record type.
type Record struct {
	Class Class
	// Fields holds a value for each field of Class, in order.
	Fields []Value
	// Absent, unless nil, marks the optional fields that were not given. They hold None, and JSON omits them.
	Absent []bool
	// Extra, unless nil, holds the undeclared keys of a record whose type keeps them.
	Extra *Dict
}

// Get returns the named field.
func (r *Record) Get(name string) (Value, bool) {
	if i, ok := r.Class.FieldIndex(name); ok {
		return r.Fields[i], true
	}
	return r.Extra.Get(name)
}

// IsContainer reports whether v holds other values: it is a *List, *Set, *Dict or *Record.
func IsContainer(v Value) bool {
	switch v.(type) {
	case *List, *Set, *Dict, *Record:
		return true
	default:
		return false
	}
}

// TypeName returns Python's name for the type of v, for messages.
func TypeName(v Value) string {
	switch v := v.(type) {
	case nil:
		return "None"
	case bool:
		return "bool"
	case *big.Int:
		return "int"
	case float64:
		return "float"
	case string:
		return "str"
	case Bytes:
		return "bytes"
	case *List:
		return "list"
	case *Dict:
		return "dict"
	case *Set:
		if v.Frozen {
			return "frozenset"
		}
		return "set"
	case *Record:
		return v.Class.RecordName()
	case interface{ TypeName() string }:
		return v.TypeName()
	default:
		return "object"
	}
}

// Copy returns a deep copy of v. Parts that are shared within v are shared within the copy.
func Copy(v Value) Value {
	// A work list, as a loop can nest a list deeper than a stack can follow.
	pending := []*Value{&v}
	copies := map[Value]Value{}
	for len(pending) > 0 {
		slot := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		if !IsContainer(*slot) {
			continue
		}
		clone, ok := copies[*slot]
		if !ok {
			var parts [][]Value
			clone, parts = shallowCopy(*slot)
			copies[*slot] = clone
			for _, part := range parts {
				for i := range part {
					pending = append(pending, &part[i])
				}
			}
		}
		*slot = clone
	}
	return v
}

// shallowCopy also returns the slices of the clone that may hold mutable values.
func shallowCopy(v Value) (clone Value, parts [][]Value) {
	switch v := v.(type) {
	case *List:
		l := &List{Items: slices.Clone(v.Items)}
		return l, [][]Value{l.Items}
	case *Set:
		return &Set{Frozen: v.Frozen, items: v.items.clone()}, nil
	case *Dict:
		d := v.clone()
		return d, [][]Value{d.values}
	case *Record:
		r := &Record{Class: v.Class, Fields: slices.Clone(v.Fields), Absent: v.Absent}
		if v.Extra == nil {
			return r, [][]Value{r.Fields}
		}
		r.Extra = v.Extra.clone()
		return r, [][]Value{r.Fields, r.Extra.values}
	default:
		return v, nil
	}
}
