package value

import (
	"crypto/sha256"
	"fmt"
	"iter"
	"maps"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/cockroachdb/apd/v3"
)

// A Dict is Python's dict: it keeps the order of insertion, and 1, 1.0 and True are one key.
// The zero Dict is empty, and so is a nil one for reading.
type Dict struct {
	keys   keySet
	values []Value
}

// Len returns the number of entries.
func (d *Dict) Len() int {
	if d == nil {
		return 0
	}
	return len(d.values)
}

// Get returns the value under key.
func (d *Dict) Get(key Value) (Value, bool) {
	if d != nil {
		if i, ok := d.keys.find(key); ok {
			return d.values[i], true
		}
	}
	return nil, false
}

// Set stores v under key, which must be Hashable: any other key equals nothing, not even itself.
func (d *Dict) Set(key, v Value) {
	if i := d.keys.add(key); i < len(d.values) {
		d.values[i] = v
	} else {
		d.values = append(d.values, v)
	}
}

// All yields the entries in order.
func (d *Dict) All() iter.Seq2[Value, Value] {
	return func(yield func(Value, Value) bool) {
		for i := range d.Len() {
			if !yield(d.keys.list[i], d.values[i]) {
				return
			}
		}
	}
}

func (d *Dict) clone() *Dict { return &Dict{keys: d.keys.clone(), values: slices.Clone(d.values)} }

// A Set is Python's set or frozenset, but keeps the order of insertion. The zero Set is empty.
type Set struct {
	Frozen bool
	items  keySet
}

// Len returns the number of items.
func (s *Set) Len() int { return len(s.items.list) }

// Add adds item, which must be Hashable, unless an equal one is there.
func (s *Set) Add(item Value) { s.items.add(item) }

// Has reports whether s holds an item equal to item.
func (s *Set) Has(item Value) bool {
	_, ok := s.items.find(item)
	return ok
}

// All yields the items in order.
func (s *Set) All() iter.Seq[Value] { return slices.Values(s.items.list) }

// Hashable reports whether v may be a key of a Dict or an item of a Set.
func Hashable(v Value) bool {
	switch v := v.(type) {
	case nil, bool, *big.Int, float64, string, Bytes, Decimal, Date, Time, DateTime, Duration, UUID:
		return true
	case *Set:
		return v.Frozen
	default:
		return false
	}
}

type keySet struct {
	list  []Value
	index map[identity]int
}

func (s *keySet) find(v Value) (int, bool) {
	id, ok := identify(v)
	if !ok {
		return 0, false
	}
	i, ok := s.index[id]
	return i, ok
}

// add returns the position of v, which is the last if v is new.
func (s *keySet) add(v Value) int {
	if id, ok := identify(v); ok {
		if i, ok := s.index[id]; ok {
			return i
		}
		if s.index == nil {
			s.index = map[identity]int{}
		}
		s.index[id] = len(s.list)
	}
	s.list = append(s.list, v)
	return len(s.list) - 1
}

func (s *keySet) clone() keySet {
	return keySet{list: slices.Clone(s.list), index: maps.Clone(s.index)}
}

// An identity is the same for just those values that Python calls equal.
type identity struct{ kind, text string }

// identify fails for values that equal nothing: NaN, and those that are not Hashable.
func identify(v Value) (identity, bool) {
	switch v := v.(type) {
	case string:
		return identity{"str", v}, true
	case Bytes:
		return identity{"bytes", string(v)}, true
	case bool:
		if v {
			return numberIdentity(false, "1", 0), true
		}
		return numberIdentity(false, "0", 0), true
	case *big.Int:
		return numberIdentity(v.Sign() < 0, strings.TrimPrefix(v.String(), "-"), 0), true
	case float64:
		return identifyFloat(v), !math.IsNaN(v)
	case Decimal:
		if v.d.Form == apd.Finite {
			return numberIdentity(v.d.Negative, v.d.Coeff.String(), int(v.d.Exponent)), true
		}
		return identity{"infinity", strconv.FormatBool(v.d.Negative)}, v.d.Form == apd.Infinite
	case Time:
		return identity{"time", fmt.Sprint(v.Aware, v.Instant())}, true
	case DateTime:
		return identity{"datetime", fmt.Sprint(v.Time.Aware, v.Instant())}, true
	case nil, Date, Duration, UUID:
		return identity{TypeName(v), fmt.Sprint(v)}, true
	case *Set:
		if !v.Frozen || len(v.items.index) < v.Len() {
			return identity{}, false
		}
		members := make([]string, 0, v.Len())
		for id := range v.items.index {
			members = append(members, id.kind+strconv.Quote(id.text))
		}
		slices.Sort(members)
		sum := sha256.Sum256([]byte(strings.Join(members, "")))
		return identity{"frozenset", string(sum[:])}, true
	default:
		return identity{}, false
	}
}

func identifyFloat(f float64) identity {
	if math.IsInf(f, 0) || math.IsNaN(f) {
		return identity{"infinity", strconv.FormatBool(f < 0)}
	}
	const places = 767 // enough to write any float64 exactly
	digits, exponent, _ := strings.Cut(strconv.FormatFloat(math.Abs(f), 'e', places, 64), "e")
	e, _ := strconv.Atoi(exponent)
	return numberIdentity(f < 0, digits[:1]+digits[2:], e-places)
}

func numberIdentity(negative bool, digits string, exponent int) identity {
	significant := strings.TrimRight(digits, "0")
	if significant == "" {
		return identity{"number", "0"}
	}
	text := significant + "e" + strconv.Itoa(exponent+len(digits)-len(significant))
	if negative {
		text = "-" + text
	}
	return identity{"number", text}
}
