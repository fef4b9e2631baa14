package types

import (
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/kedid/kedid/internal/engine/value"
)

const (
	secondsPerDay = 24 * 60 * 60
	maxDays       = 999_999_999 // of a timedelta

	minutesOn = `:([0-5]\d)(?::([0-5]\d)(?:[.,](\d+))?)?`
)

var (
	timeText      = regexp.MustCompile(`^([01]\d|2[0-3])` + minutesOn + `(?:([Zz])|([-+−])([01]\d|2[0-3]):?([0-5]\d))?$`)
	timestampText = regexp.MustCompile(`^[+-]?(?:\d+|(?:\d+\.\d*|\.\d+)(?:[eE][+-]?\d+)?)$`)
	isoDuration   = regexp.MustCompile(`^P((?:\d+(?:[.,]\d*)?[YMWD])*)(?:T((?:\d+(?:[.,]\d*)?[HMS])*))?$`)
	durationPart  = regexp.MustCompile(`(\d+)([.,]\d*)?([A-Z])`)
	// clockDuration is how Python prints a timedelta: "2 days, 1:30:00".
	clockDuration = regexp.MustCompile(`^(?:(\d+) ?(?i:d|days?),? ?)?(?:(\d+)` + minutesOn + `)?$`)
)

// number reads digits that a pattern has matched. None are 0, and too many are more than any bound.
func number(digits string) int {
	n, _ := strconv.ParseInt(digits, 10, 64)
	return int(min(n, 1<<33))
}

// microseconds reads the digits after a point, dropping any beyond the sixth.
func microseconds(fraction string) int { return number((fraction + "000000")[:6]) }

func parseTemporal(text string, k Kind) (value.Value, fit) {
	switch k {
	case KindTime:
		t, ok := parseTime(text)
		return t, when(ok, widened)
	case KindDuration:
		d, ok := parseDuration(text)
		return d, when(ok, widened)
	case KindDate, KindDateTime:
		if timestampText.MatchString(text) {
			v, ok := fromSeconds(value.Number(text), k)
			return v, when(ok, coerced)
		}
		return parseDateTime(text, k)
	default:
		return nil, unfit
	}
}

func parseDateTime(text string, k Kind) (value.Value, fit) {
	split := min(len(text), len(time.DateOnly))
	day, err := time.Parse(time.DateOnly, text[:split])
	if err != nil || day.Year() < 1 {
		return nil, unfit
	}
	date, rest := dateOf(day), text[split:]
	switch {
	case rest == "" && k == KindDate:
		return date, widened
	case rest == "":
		return value.DateTime{Date: date}, coerced
	}
	clock, ok := parseTime(rest[1:])
	ok = ok && strings.ContainsAny(rest[:1], "Tt _")
	if k == KindDate {
		return date, when(ok && midnight(clock), coerced)
	}
	return value.DateTime{Date: date, Time: clock}, when(ok, widened)
}

func dateOf(t time.Time) value.Date {
	return value.Date{Year: t.Year(), Month: int(t.Month()), Day: t.Day()}
}

func midnight(t value.Time) bool { return t == value.Time{Aware: t.Aware, Offset: t.Offset} }

func parseTime(text string) (value.Time, bool) {
	m := timeText.FindStringSubmatch(text)
	if m == nil {
		return value.Time{}, false
	}
	t := value.Time{
		Hour: number(m[1]), Minute: number(m[2]), Second: number(m[3]), Microsecond: microseconds(m[4]),
		Aware: m[5] != "" || m[6] != "", Offset: number(m[7])*3600 + number(m[8])*60,
	}
	if m[6] != "+" {
		t.Offset = -t.Offset
	}
	return t, true
}

func parseDuration(text string) (value.Duration, bool) {
	text, negative := strings.CutPrefix(text, "-")
	if !negative {
		text = strings.TrimPrefix(text, "+")
	}
	d, ok := parseISODuration(text)
	if !ok {
		d, ok = parseClockDuration(text)
	}
	if negative {
		d = d.Negate()
	}
	return d, ok && validDuration(d)
}

func validDuration(d value.Duration) bool {
	return -maxDays*secondsPerDay <= d.Seconds && d.Seconds < (maxDays+1)*secondsPerDay
}

// unitSeconds holds the units before the T of a duration, and those after it.
var unitSeconds = [2]map[string]int64{
	{"Y": 365 * secondsPerDay, "M": 30 * secondsPerDay, "W": 7 * secondsPerDay, "D": secondsPerDay},
	{"H": 3600, "M": 60, "S": 1},
}

func parseISODuration(text string) (value.Duration, bool) {
	m := isoDuration.FindStringSubmatch(text)
	if m == nil || m[1]+m[2] == "" {
		return value.Duration{}, false
	}
	var d value.Duration
	ended := false // only the last part may have a fraction
	for half, units := range unitSeconds {
		for _, part := range durationPart.FindAllStringSubmatch(m[1+half], -1) {
			n, unit := int64(number(part[1])), units[part[3]]
			if ended || n > math.MaxUint32 || !validDuration(d) {
				return d, false
			}
			d.Seconds += n * unit
			if ended = part[2] != ""; ended {
				fraction, _ := strconv.ParseFloat("0."+part[2][1:], 64)
				rest := durationOf(fraction * float64(unit))
				d = value.Duration{Seconds: d.Seconds + rest.Seconds, Microseconds: rest.Microseconds}
			}
		}
	}
	return d, true
}

func parseClockDuration(text string) (value.Duration, bool) {
	m := clockDuration.FindStringSubmatch(text)
	if m == nil {
		return value.Duration{}, false
	}
	days, hours := number(m[1]), number(m[2])
	seconds := days*secondsPerDay + hours*3600 + number(m[3])*60 + number(m[4])
	// "1:30" might be minutes or hours, so it is not taken.
	ok := m[1] == "" && len(text) >= len("00:00") && hours <= math.MaxUint32 || m[1] != "" && hours < 24
	return value.Duration{Seconds: int64(seconds), Microseconds: int64(microseconds(m[5]))}, ok
}

// durationOf rounds seconds to the microsecond.
func durationOf(seconds float64) value.Duration {
	if seconds < 0 {
		return durationOf(-seconds).Negate()
	}
	whole, fraction := math.Modf(seconds)
	micros := int64(math.Round(fraction * 1e6))
	return value.Duration{Seconds: int64(whole) + micros/1e6, Microseconds: micros % 1e6}
}

// fromSeconds reads n as Unix time, as seconds since midnight or as a length of time, whichever k wants.
func fromSeconds(n value.Number, k Kind) (value.Value, bool) {
	// A Unix time beyond this, in the year 2603, is taken to be in milliseconds.
	const latestInSeconds, beyondAnyRange = 2e10, 1e15
	seconds, _ := strconv.ParseFloat(string(n), 64)
	if !k.temporal() || math.Abs(seconds) > beyondAnyRange {
		return nil, false
	}
	d := durationOf(seconds)
	if k == KindDuration {
		return d, validDuration(d)
	}
	t := time.Unix(d.Seconds, d.Microseconds*1e3).UTC()
	if math.Abs(seconds) > latestInSeconds {
		t = time.UnixMilli(d.Seconds).Add(time.Duration(d.Microseconds)).Round(time.Microsecond).UTC()
	}
	clock := value.Time{Hour: t.Hour(), Minute: t.Minute(), Second: t.Second(), Microsecond: t.Nanosecond() / 1e3, Aware: true}
	inRange := 1 <= t.Year() && t.Year() <= 9999
	switch k {
	case KindTime:
		return clock, seconds >= 0 && d.Seconds < secondsPerDay
	case KindDate:
		return dateOf(t), inRange && midnight(clock)
	default:
		return value.DateTime{Date: dateOf(t), Time: clock}, inRange
	}
}
