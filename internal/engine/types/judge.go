package types

import (
	"math"
	"math/big"
	"regexp"
	"time"

	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/limits"
	"github.com/kedid/kedid/internal/engine/value"
)

// A Mode says whether Decode converts between kinds of JSON.
type Mode int

// The modes.
const (
	// Lax also takes "4" or 4.0 for an int, "yes" for a bool, Unix time for a date, and the like.
	Lax Mode = iota
	// Strict takes only the JSON that a type's own values are written as.
	Strict
)

// maxSteps bounds the work of one Check or Decode, at a few seconds. A step is one part of a value tried
// against one type; long texts, long numbers and patterns cost more. A 4 MiB value has 2 million parts at most.
var maxSteps = 10_000_000

// Check returns v as a value of t. Nothing is converted but an int to a float. Lists, sets and dicts come
// back as fresh containers; records, and whatever meets Any, come back themselves.
//
// The error is Violations if v breaks t, and otherwise a *fault.Error.
func Check(v value.Value, t *Type) (value.Value, error) {
	return (&judge{}).run(v, t)
}

// Decode reads JSON as a value of t, filling in defaults.
//
// The error is Violations if data is not JSON or breaks t, and otherwise a *fault.Error.
func Decode(data []byte, t *Type, mode Mode, maxNesting int) (value.Value, error) {
	return (&judge{now: time.Now}).decode(data, t, mode, maxNesting)
}

// DecodeFor is Decode for a run. A Rule reads the run's clock, so that replay agrees, and the
// defaults that are filled in count as its bytes.
func DecodeFor(meter *limits.Meter, data []byte, t *Type, mode Mode) (value.Value, error) {
	return (&judge{now: meter.Now, pay: meter.Work}).decode(data, t, mode, meter.Nesting)
}

func (j *judge) decode(data []byte, t *Type, mode Mode, maxNesting int) (value.Value, error) {
	v, err := value.ParseVerbatim(data, maxNesting)
	if fault.Has(err, fault.InvalidValue) {
		return nil, Violations{{Message: err.Error()}}
	}
	if err != nil {
		return nil, err
	}
	j.json, j.lax = true, mode == Lax
	return j.run(v, t)
}

// A judge walks a value and a type together.
type judge struct {
	json  bool // whether values come from value.ParseVerbatim
	lax   bool
	inKey bool // whether the value is a key of a JSON object, where even numbers are strings
	ruled bool // whether a Rule further out will judge the value
	now   func() time.Time
	// pay, if set, is told the bytes that copies of defaults will take.
	pay func(bytes int) error

	steps, depth int
	unions       int // how many enclose the part being judged
	err          error

	// verdicts spares judging a container twice, which would make shared structure, and unions of
	// recursive records, exponential.
	verdicts map[trial]verdict
	compiled map[*pattern]*regexp.Regexp
}

type trial struct {
	container value.Value
	t         *Type
	ruled     bool
}

// A verdict is a converted value, or what is wrong with one.
type verdict struct {
	value value.Value
	fit   fit
	// records is whether value holds any, and fields is how many of their fields were given.
	records  bool
	fields   int
	problems []problem
}

func (v *verdict) failed() bool { return len(v.problems) > 0 }
func (v *verdict) full() bool   { return len(v.problems) >= maxViolations }

// include takes in the verdict on the part under key, and returns that part's value.
func (v *verdict) include(key any, part verdict) value.Value {
	v.fit, v.records, v.fields = min(v.fit, part.fit), v.records || part.records, v.fields+part.fields
	for _, p := range part.problems[:min(len(part.problems), maxViolations-len(v.problems))] {
		p.at = &step{key, p.at}
		v.problems = append(v.problems, p)
	}
	return part.value
}

func mismatch(v value.Value, t *Type) verdict { return verdict{problems: []problem{{got: v, want: t}}} }
func refusal(message string) verdict          { return verdict{problems: []problem{{message: message}}} }

func (j *judge) run(v value.Value, t *Type) (value.Value, error) {
	result := j.value(v, t)
	if j.err != nil {
		return nil, j.err
	}
	if !result.failed() {
		return result.value, nil
	}
	violations := make(Violations, len(result.problems))
	for i, p := range result.problems {
		violations[i] = j.word(p)
	}
	return nil, violations
}

// spend reports whether work may go on.
func (j *judge) spend(steps int) bool {
	if j.steps += steps; j.steps > maxSteps && j.err == nil {
		j.err = fault.Limit("max-validation-steps", maxSteps, "a value takes too much work to validate")
	}
	return j.err == nil
}

// weight returns the steps that reading, comparing or hashing v may take.
func weight(v value.Value) int {
	const bytesPerStep = 64
	digits := 0
	switch v := v.(type) {
	case string:
		return 1 + len(v)/bytesPerStep
	case value.Bytes:
		return 1 + len(v)/bytesPerStep
	case *value.Set:
		if v.Frozen {
			return 1 + v.Len()
		}
	case value.Number:
		digits = len(v)
	case *big.Int:
		digits = v.BitLen() / 3
	case value.Decimal:
		digits = v.Number().Coeff.BitLen() / 3
	}
	return 1 + digits/8
}

func (j *judge) value(v value.Value, t *Type) verdict {
	if j.depth > value.MaxDepth && j.err == nil {
		j.err = value.TooDeep()
	}
	if !j.spend(weight(v)) {
		return mismatch(v, t)
	}
	// Parsed JSON shares nothing, so only a union can come back to a part of it.
	remember := j.depth > 0 && value.IsContainer(v) && (!j.json || j.unions > 0) && t.Kind != KindAny
	if remember {
		if known, ok := j.verdicts[trial{v, t, j.ruled}]; ok {
			return known
		}
	}
	j.depth++
	result := j.byKind(v, t)
	j.depth--
	if !result.failed() {
		if unmet := j.enforce(result.value, t); unmet != "" {
			quoting := !value.IsContainer(v) && t.Constraints.MinLength == nil && t.Constraints.MaxLength == nil
			result = verdict{problems: []problem{{message: "must " + unmet, got: v, quoting: quoting}}}
		}
	}
	if remember && !result.superficial() {
		const stepsPerVerdict = 8
		j.spend(stepsPerVerdict)
		if j.verdicts == nil {
			j.verdicts = map[trial]verdict{}
		}
		j.verdicts[trial{v, t, j.ruled}] = result
	}
	return result
}

// superficial reports whether the value was not even of the right kind.
func (v *verdict) superficial() bool {
	return v.failed() && v.problems[0].at == nil && v.problems[0].want != nil
}

func (j *judge) byKind(v value.Value, t *Type) verdict {
	switch t.Kind {
	case KindForeign:
		j.err = foreign(t)
		return mismatch(v, t)
	case KindAny:
		return j.anything(v)
	case KindUnion:
		return j.union(v, t)
	case KindLiteral:
		return j.literal(v, t)
	case KindList:
		return j.list(v, t)
	case KindSet, KindFrozenSet:
		return j.set(v, t)
	case KindDict:
		return j.dict(v, t)
	case KindRecord:
		if t.Rule != nil && j.json && !j.ruled {
			return j.ruledRecord(v, t)
		}
		return j.record(v, t)
	default:
		return j.scalar(v, t)
	}
}

func foreign(t *Type) error {
	return fault.New(fault.Unsupported, "the type %s exists only in Python, and cannot be used here", t)
}

func (j *judge) anything(v value.Value) verdict {
	result := verdict{value: v}
	if j.json {
		switch v := v.(type) {
		case *value.List:
			result = j.list(v, anyList)
		case *value.Dict:
			result = j.dict(v, anyDict)
		case value.Number:
			var err error
			if result.value, err = v.Value(); err != nil {
				return refusal(err.Error())
			}
		}
	}
	result.fit = widened
	return result
}

func (j *judge) scalar(v value.Value, t *Type) verdict {
	text, isText := v.(string)
	if isText && (t.Kind != KindStr && t.Kind != KindBytes || t.format != "") {
		cost := min(len(text), value.MaxDigits) / 2
		if t.Kind == KindRegex || t.format == "regex" {
			cost *= 64
		}
		j.spend(cost)
	}
	var result verdict
	if j.json {
		result.value, result.fit = convert(v, t.Kind)
	} else {
		result.value, result.fit = admit(v, t.Kind)
	}
	spelled := j.inKey && (t.Kind.numeric() || t.Kind == KindBool) || t.quoted && isText && j.json
	if spelled {
		result.fit = min(result.fit, coerced)
	}
	if result.fit == unfit || result.fit == coerced && !j.coerces(t) && !spelled {
		return mismatch(v, t)
	}
	if t.format != "" && !validFormat(text, t.format) {
		return verdict{problems: []problem{{message: "must have the format " + t.format, got: v, quoting: true}}}
	}
	return result
}

func (j *judge) coerces(t *Type) bool { return j.lax && !isTrue(t.Constraints.Strict) }

// admit is convert for a value that is not JSON.
func admit(v value.Value, k Kind) (value.Value, fit) {
	var kind Kind
	switch n := v.(type) {
	case nil:
		kind = KindNone
	case bool:
		kind = KindBool
	case *big.Int:
		if k == KindFloat {
			f, _ := n.Float64()
			return f, when(!math.IsInf(f, 0), widened)
		}
		kind = KindInt
	case float64:
		kind = KindFloat
	case string:
		return v, when(k.textual() && validText(n, k), exact)
	case value.Bytes:
		kind = KindBytes
	case value.Decimal:
		kind = KindDecimal
	case value.Date:
		kind = KindDate
	case value.Time:
		kind = KindTime
	case value.DateTime:
		kind = KindDateTime
	case value.Duration:
		kind = KindDuration
	case value.UUID:
		kind = KindUUID
	}
	return v, when(kind == k, exact)
}

func (j *judge) literal(v value.Value, t *Type) verdict {
	j.spend(len(t.Literals) * weight(v) / 4)
	best := mismatch(v, t)
	for _, literal := range t.Literals {
		f := j.equals(v, literal)
		if f > best.fit && (f > coerced || j.coerces(t)) {
			if best = (verdict{value: literal, fit: f}); f == exact {
				break
			}
		}
	}
	return best
}

// equals says how well v stands for literal. Text is never parsed.
func (j *judge) equals(v, literal value.Value) fit {
	kind := KindBool
	switch literal.(type) {
	case nil, string:
		return when(v == literal, exact)
	case *big.Int:
		kind = KindInt
	case float64:
		kind = KindFloat
	}
	if is[string](v) || !j.spend(weight(v)) {
		return unfit
	}
	read := admit
	if j.json {
		read = convert
	}
	converted, f := read(v, kind)
	if f == unfit || kind == KindBool {
		return when(f != unfit && converted == literal, f)
	}
	order, ok := compare(converted, literal)
	return when(ok && order == 0, f)
}
