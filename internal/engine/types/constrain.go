package types

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/big"
	"slices"

	"github.com/cockroachdb/apd/v3"

	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/value"
)

// rules are the Constraints that need reading before use.
type rules struct {
	bounds     []bound
	multipleOf value.Value
	patterns   []*pattern
}

type bound struct {
	*relation
	limit value.Value
}

// A relation is one of the four ways to bound a value.
type relation struct {
	keyword, schemaKeyword, words string
	holds                         func(order int) bool
}

var relations = [...]relation{
	{"ge", "minimum", "at least", func(order int) bool { return order >= 0 }},
	{"gt", "exclusiveMinimum", "greater than", func(order int) bool { return order > 0 }},
	{"le", "maximum", "at most", func(order int) bool { return order <= 0 }},
	{"lt", "exclusiveMaximum", "less than", func(order int) bool { return order < 0 }},
}

// limits returns the bounds of c in the order of relations.
func (c *Constraints) limits() [len(relations)]*json.RawMessage {
	return [...]*json.RawMessage{&c.GE, &c.GT, &c.LE, &c.LT}
}

func given(raw json.RawMessage) bool { return len(raw) > 0 && string(raw) != "null" }

// over returns c with what it leaves open taken from base.
func (c Constraints) over(base Constraints) Constraints {
	latest := func(a, b json.RawMessage) json.RawMessage {
		if given(a) {
			return a
		}
		return b
	}
	return Constraints{
		GE: latest(c.GE, base.GE), GT: latest(c.GT, base.GT), LE: latest(c.LE, base.LE), LT: latest(c.LT, base.LT),
		MultipleOf:    latest(c.MultipleOf, base.MultipleOf),
		MinLength:     cmp.Or(c.MinLength, base.MinLength),
		MaxLength:     cmp.Or(c.MaxLength, base.MaxLength),
		Pattern:       cmp.Or(c.Pattern, base.Pattern),
		Strict:        cmp.Or(c.Strict, base.Strict),
		AllowInfNaN:   cmp.Or(c.AllowInfNaN, base.AllowInfNaN),
		MaxDigits:     cmp.Or(c.MaxDigits, base.MaxDigits),
		DecimalPlaces: cmp.Or(c.DecimalPlaces, base.DecimalPlaces),
	}
}

// Constrain returns t narrowed by c, whose keywords replace any that t has. On a union it narrows each
// member but None. A keyword that does not fit is a *fault.Error with no place.
func Constrain(t *Type, c Constraints) (*Type, error) {
	narrow := constrainOne
	if t.Kind == KindUnion {
		narrow = constrainMembers
	}
	constrained, err := narrow(t, c)
	if err != nil {
		return nil, fault.New(fault.Program, "%v", err)
	}
	return constrained, nil
}

func constrainMembers(t *Type, c Constraints) (*Type, error) {
	union := *t
	union.Members = slices.Clone(t.Members)
	narrowed := 0
	for i, member := range t.Members {
		if member.Kind == KindNone {
			continue
		}
		if narrowed++; narrowed > 1 && c.Strict != nil {
			return nil, fmt.Errorf("the constraint strict does not fit the union %s; put it on the members", t)
		}
		var err error
		if union.Members[i], err = constrainOne(member, c); err != nil {
			return nil, err
		}
	}
	return &union, nil
}

func constrainOne(t *Type, c Constraints) (*Type, error) {
	out := *t
	out.Constraints, out.rules = c.over(t.Constraints), &rules{}
	if err := out.checkFit(); err != nil {
		return nil, err
	}
	for i, raw := range out.Constraints.limits() {
		if given(*raw) {
			limit, err := t.readLimit(relations[i].keyword, *raw)
			if err != nil {
				return nil, err
			}
			out.rules.bounds = append(out.rules.bounds, bound{&relations[i], limit})
		}
	}
	if raw := out.Constraints.MultipleOf; given(raw) {
		step, err := t.readLimit("multiple_of", raw)
		if err != nil {
			return nil, err
		}
		zero, _ := t.readLimit("", json.RawMessage("0"))
		if order, _ := compare(step, zero); order <= 0 {
			return nil, errors.New("the constraint multiple_of must be greater than 0")
		}
		out.rules.multipleOf = step
	}
	if c.Pattern != nil {
		p, err := newPattern(*c.Pattern)
		if err != nil {
			return nil, fmt.Errorf("the constraint pattern cannot be used: %w", err)
		}
		out.rules.patterns = []*pattern{p}
	} else if t.rules != nil {
		out.rules.patterns = t.rules.patterns
	}
	return &out, nil
}

// checkFit reports the first constraint of t that makes no sense for it.
func (t *Type) checkFit() error {
	c, k := t.Constraints, t.Kind
	ordered, sized := k.numeric() || k.temporal(), k.textual() || k == KindBytes || t.Elem != nil
	for _, keyword := range []struct {
		name        string
		given, fits bool
		count       *int
	}{
		{"ge", given(c.GE), ordered, nil},
		{"gt", given(c.GT), ordered, nil},
		{"le", given(c.LE), ordered, nil},
		{"lt", given(c.LT), ordered, nil},
		{"multiple_of", given(c.MultipleOf), k.numeric(), nil},
		{"min_length", c.MinLength != nil, sized, c.MinLength},
		{"max_length", c.MaxLength != nil, sized, c.MaxLength},
		{"pattern", c.Pattern != nil, k.textual(), nil},
		{"strict", c.Strict != nil, k != KindUnion && k != KindForeign, nil},
		{"allow_inf_nan", c.AllowInfNaN != nil, k == KindFloat || k == KindDecimal, nil},
		{"max_digits", c.MaxDigits != nil, k == KindDecimal, c.MaxDigits},
		{"decimal_places", c.DecimalPlaces != nil, k == KindDecimal, c.DecimalPlaces},
	} {
		if keyword.given && !keyword.fits {
			return fmt.Errorf("the constraint %s does not fit the type %s", keyword.name, t)
		}
		if keyword.count != nil && *keyword.count < 0 {
			return fmt.Errorf("the constraint %s cannot be negative", keyword.name)
		}
	}
	if isTrue(c.AllowInfNaN) && (c.MaxDigits != nil || c.DecimalPlaces != nil) {
		return errors.New("the constraint allow_inf_nan cannot be true together with max_digits or decimal_places")
	}
	return nil
}

func isTrue(flag *bool) bool { return flag != nil && *flag }

// readLimit reads a bound as a value of t.
func (t *Type) readLimit(keyword string, raw json.RawMessage) (value.Value, error) {
	written, err := value.ParseVerbatim(raw, 1)
	if err != nil {
		return nil, fmt.Errorf("the constraint %s must be a JSON number or string: %w", keyword, err)
	}
	limit, fit := convert(written, t.Kind)
	// The only conversions wanted are 5.0 for an int and seconds for a duration.
	ok := fit > coerced || fit == coerced && is[value.Number](written) && (t.Kind == KindInt || t.Kind == KindDuration)
	if !ok || !finite(limit) {
		return nil, fmt.Errorf("the constraint %s must be %s, not %s", keyword, t.expectation(), describeJSON(written))
	}
	return limit, nil
}

func finite(v value.Value) bool {
	switch v := v.(type) {
	case float64:
		return !math.IsNaN(v) && !math.IsInf(v, 0)
	case value.Decimal:
		return v.Finite()
	default:
		return true
	}
}

// compare orders a and b, which are of one kind. It fails for NaN.
func compare(a, b value.Value) (order int, ok bool) {
	switch a := a.(type) {
	case *big.Int:
		return a.Cmp(b.(*big.Int)), true
	case float64:
		return cmp.Compare(a, b.(float64)), !math.IsNaN(a)
	case value.Decimal:
		if !a.Finite() && a.Number().Form != apd.Infinite {
			return 0, false
		}
		return a.Number().Cmp(b.(value.Decimal).Number()), true
	case value.Date:
		return compare(value.DateTime{Date: a}, value.DateTime{Date: b.(value.Date)})
	case value.Time:
		return compare(value.DateTime{Time: a}, value.DateTime{Time: b.(value.Time)})
	case value.DateTime:
		b := b.(value.DateTime)
		// Unless both have a zone, the clocks are compared as they read.
		if !a.Time.Aware || !b.Time.Aware {
			a.Time.Offset, b.Time.Offset = 0, 0
		}
		return cmp.Compare(a.Instant(), b.Instant()), true
	case value.Duration:
		b := b.(value.Duration)
		return cmp.Or(cmp.Compare(a.Seconds, b.Seconds), cmp.Compare(a.Microseconds, b.Microseconds)), true
	default:
		return 0, false
	}
}
