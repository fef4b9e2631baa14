package types

import (
	"fmt"
	"math"
	"math/big"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/value"
)

// enforce returns what v, a value of the kind of t, must be and is not; or "" if it meets every constraint.
func (j *judge) enforce(v value.Value, t *Type) string {
	c := &t.Constraints
	if allow := c.AllowInfNaN; !isTrue(allow) && (t.Kind == KindDecimal || allow != nil) && !finite(v) {
		return "be a finite number"
	}
	if t.rules == nil {
		return ""
	}
	for _, b := range t.rules.bounds {
		j.spend(weight(b.limit) - 1)
		if order, ok := compare(v, b.limit); !ok || !b.holds(order) {
			return "be " + b.String()
		}
	}
	if step := t.rules.multipleOf; step != nil {
		j.spend(weight(v) + weight(step))
		if !multiple(v, step) {
			return "be a multiple of " + sample(step, false)
		}
	}
	if c.MinLength != nil || c.MaxLength != nil {
		switch n, unit := length(v); {
		case c.MinLength != nil && n < *c.MinLength:
			return fmt.Sprintf("have at least %s, not %d", count(*c.MinLength, unit), n)
		case c.MaxLength != nil && n > *c.MaxLength:
			return fmt.Sprintf("have at most %s, not %d", count(*c.MaxLength, unit), n)
		}
	}
	for _, p := range t.rules.patterns {
		if j.matches(p, v.(string)) == p.negated {
			return "match the pattern " + fault.Clip(*c.Pattern, maxStringBytes)
		}
	}
	if d, ok := v.(value.Decimal); ok {
		return enforceDigits(d, c)
	}
	return ""
}

func (b bound) String() string {
	if d, ok := b.limit.(value.Duration); ok {
		return b.words + " " + d.String()
	}
	return b.words + " " + sample(b.limit, false)
}

func count(n int, unit string) string {
	if n != 1 {
		unit += "s"
	}
	return fmt.Sprint(n, " ", unit)
}

func length(v value.Value) (n int, unit string) {
	switch v := v.(type) {
	case string:
		return utf8.RuneCountInString(v), "character"
	case value.Bytes:
		return len(v), "byte"
	case *value.List:
		return len(v.Items), "item"
	case *value.Set:
		return v.Len(), "distinct item"
	default:
		return v.(*value.Dict).Len(), "key"
	}
}

func multiple(v, step value.Value) bool {
	switch v := v.(type) {
	case *big.Int:
		return new(big.Int).Rem(v, step.(*big.Int)).Sign() == 0
	case float64:
		const tolerance = 1e-9
		m := step.(float64)
		// The conversion forbids a fused multiply-add, which would round differently on some processors.
		return math.Abs(float64(math.Round(v/m)*m)-v) <= tolerance
	}
	d := v.(value.Decimal)
	digits, exponent := significant(d)
	stepDigits, stepExponent := significant(step.(value.Decimal))
	if !d.Finite() || digits == "" || exponent < stepExponent {
		return d.Finite() && digits == ""
	}
	// Modular, so that 1e99999 is never written out.
	n, _ := new(big.Int).SetString(digits, 10)
	m, _ := new(big.Int).SetString(stepDigits, 10)
	n.Mul(n, new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(exponent-stepExponent)), m))
	return n.Rem(n, m).Sign() == 0
}

// significant returns the size of d as digits, with no zero at either end, times ten to the exponent.
func significant(d value.Decimal) (digits string, exponent int) {
	all := d.Number().Coeff.String()
	digits = strings.TrimRight(all, "0")
	return digits, int(d.Number().Exponent) + len(all) - len(digits)
}

func enforceDigits(d value.Decimal, c *Constraints) string {
	digits, exponent := significant(d)
	whole, places := max(len(digits)+exponent, 0), max(-exponent, 0)
	if digits == "" {
		whole, places = 0, 0
		if d.Number().Exponent >= 0 {
			whole = 1
		}
	}
	switch most, after := c.MaxDigits, c.DecimalPlaces; {
	case most != nil && whole+places > *most:
		return "have at most " + count(*most, "digit")
	case after != nil && places > *after:
		return "have at most " + count(*after, "digit") + " after the decimal point"
	case most != nil && after != nil && whole > max(*most-*after, 0):
		return "have at most " + count(max(*most-*after, 0), "digit") + " before the decimal point"
	default:
		return ""
	}
}

func (j *judge) matches(p *pattern, text string) bool {
	const instructionsPerStep, stepsPerCompiledInstruction, stepsPerFold = 32, 8, 40_000
	re, ok := j.compiled[p]
	if !ok {
		source := p.expanded()
		if !j.spend(len(source) + p.size*stepsPerCompiledInstruction + p.folds*stepsPerFold) {
			return false
		}
		var err error
		if re, err = regexp.Compile(source); err != nil {
			j.err = fault.New(fault.Program, "the pattern %s cannot be used", sample(p.source, false))
			return false
		}
		if j.compiled == nil {
			j.compiled = map[*pattern]*regexp.Regexp{}
		}
		j.compiled[p] = re
	}
	return j.spend(len(text)*p.size/instructionsPerStep) && re.MatchString(text)
}
