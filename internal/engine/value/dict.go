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

// NewDict returns an empty Dict with room for n entries.
func NewDict(n int) *Dict {
	room := make([]Value, 2*n)
	return &Dict{keys: keySet{list: room[:0:n]}, values: room[n:n]}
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
	list []Value
	// index is nil while list holds just a few strs. Most dicts do, and a map would triple their size.
	index map[identity]int
}

const maxUnindexed = 8

func (s *keySet) find(v Value) (int, bool) {
	if s.index == nil {
		i := slices.Index(s.list, v)
		return i, i >= 0
	}
	id, ok := identify(v)
	if !ok {
		return 0, false
	}
	i, ok := s.index[id]
	return i, ok
}

// add returns the position of v, which is the last if v is new.
func (s *keySet) add(v Value) int {
	if i, ok := s.find(v); ok {
		return i
	}
	last := len(s.list)
	s.list = append(s.list, v)
	from := last
	if s.index == nil {
		if _, ok := v.(string); ok && last < maxUnindexed {
			return last
		}
		s.index, from = map[identity]int{}, 0
	}
	for i := from; i <= last; i++ {
		if id, ok := identify(s.list[i]); ok {
			s.index[id] = i
		}
	}
	return last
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
			return floatIdentity(1), true
		}
		return floatIdentity(0), true
	case *big.Int:
		if f, accuracy := v.Float64(); accuracy == big.Exact {
			return floatIdentity(f), true
		}
		return numberIdentity(v.String(), 0), true
	case float64:
		return floatIdentity(v), !math.IsNaN(v)
	case Decimal:
		return decimalIdentity(&v.d), v.Finite() || v.d.Form == apd.Infinite
	case Time:
		return identity{"time", fmt.Sprint(v.Aware, v.Instant())}, true
	case DateTime:
		return identity{"datetime", fmt.Sprint(v.Time.Aware, v.Instant())}, true
	case nil, Date, Duration, UUID:
		return identity{TypeName(v), fmt.Sprint(v)}, true
	case *Set:
		return setIdentity(v)
	default:
		return identity{}, false
	}
}

func setIdentity(s *Set) (identity, bool) {
	members := make([]string, s.Len())
	for i, item := range s.items.list {
		id, ok := identify(item)
		if !ok {
			return identity{}, false
		}
		members[i] = id.kind + strconv.Quote(id.text)
	}
	slices.Sort(members)
	sum := sha256.Sum256([]byte(strings.Join(members, "")))
	return identity{"frozenset", string(sum[:])}, s.Frozen
}

func floatIdentity(f float64) identity {
	if f == 0 {
		return identity{"float", "0"} // of either sign
	}
	return identity{"float", strconv.FormatFloat(f, 'b', -1, 64)}
}

// numberIdentity identifies digits times ten to the exponent, as a float if one equals it.
func numberIdentity(digits string, exponent int) identity {
	significant := strings.TrimRight(digits, "0")
	if strings.TrimPrefix(significant, "-") == "" {
		return floatIdentity(0)
	}
	exponent += len(digits) - len(significant)
	text := significant + "e" + strconv.Itoa(exponent)
	// Outside this range no float is equal, and the fraction would be costly to form.
	if -2*len(significant) <= exponent && exponent <= 22 {
		fraction, _ := new(big.Rat).SetString(text)
		if f, exact := fraction.Float64(); exact {
			return floatIdentity(f)
		}
	}
	return identity{"number", text}
}

func decimalIdentity(d *apd.Decimal) identity {
	sign, digits := 1, d.Coeff.String()
	if d.Negative {
		sign, digits = -1, "-"+digits
	}
	if d.Form == apd.Infinite {
		return floatIdentity(math.Inf(sign))
	}
	return numberIdentity(digits, int(d.Exponent))
}
