package value

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/cockroachdb/apd/v3"
	"github.com/google/uuid"
)

// MaxDigits bounds the length of a written number, as Python's own conversion does:
// reading one takes time quadratic in its length.
const MaxDigits = 4300

// A Decimal is Python's Decimal. It keeps its scale, so 7.50 stays 7.50. The zero Decimal is 0.
type Decimal struct{ d apd.Decimal }

// ParseDecimal reads a number of at most MaxDigits characters, Infinity or NaN.
// The exponent may reach 100,000 either way.
func ParseDecimal(text string) (Decimal, error) {
	var d Decimal
	if len(text) > MaxDigits {
		return d, errLongNumber
	}
	if _, _, err := d.d.SetString(text); err != nil {
		return Decimal{}, errors.New("not a decimal number within range")
	}
	return d, nil
}

// Number returns d for arithmetic. It must not be changed.
func (d Decimal) Number() *apd.Decimal { return &d.d }

// Finite reports whether d is neither infinite nor NaN.
func (d Decimal) Finite() bool { return d.d.Form == apd.Finite }

func (d Decimal) String() string {
	// apd writes out a zero's every place, where Python turns to an exponent as for any small number.
	if d.d.IsZero() && d.d.Exponent < -6 {
		return d.d.Text('E')
	}
	return d.d.String()
}

// A UUID is Python's UUID.
type UUID [16]byte

func (u UUID) String() string { return uuid.UUID(u).String() }

// A Date is a day in the years 1 to 9999.
type Date struct{ Year, Month, Day int }

func (d Date) String() string { return fmt.Sprintf("%04d-%02d-%02d", d.Year, d.Month, d.Day) }

// A Time is a time of day. If it is Aware, it lies Offset seconds east of UTC.
type Time struct {
	Hour, Minute, Second, Microsecond int

	Aware  bool
	Offset int
}

// Instant returns the microseconds since midnight in UTC, which a naive time is taken to be in.
func (t Time) Instant() int64 {
	return int64(t.Hour*3600+t.Minute*60+t.Second-t.Offset)*1e6 + int64(t.Microsecond)
}

// String returns t in ISO 8601.
func (t Time) String() string {
	if t.Aware && t.Offset == 0 {
		return t.clock() + "Z"
	}
	return t.clock() + t.zone()
}

func (t Time) clock() string {
	text := fmt.Sprintf("%02d:%02d:%02d", t.Hour, t.Minute, t.Second)
	if t.Microsecond != 0 {
		text += fmt.Sprintf(".%06d", t.Microsecond)
	}
	return text
}

func (t Time) zone() string {
	if !t.Aware {
		return ""
	}
	sign, offset := '+', t.Offset
	if offset < 0 {
		sign, offset = '-', -offset
	}
	return fmt.Sprintf("%c%02d:%02d", sign, offset/3600, offset/60%60)
}

// A DateTime is a date with a time of day, naive or aware.
type DateTime struct {
	Date Date
	Time Time
}

// Instant returns the microseconds since 1970 in UTC, which a naive time is taken to be in.
func (d DateTime) Instant() int64 {
	midnight := time.Date(d.Date.Year, time.Month(d.Date.Month), d.Date.Day, 0, 0, 0, 0, time.UTC)
	return midnight.UnixMicro() + d.Time.Instant()
}

// String returns d in ISO 8601.
func (d DateTime) String() string { return d.Date.String() + "T" + d.Time.String() }

// A Duration is Python's timedelta, which reaches further than a time.Duration.
// Microseconds lies in [0, 1e6), so only Seconds is ever negative.
type Duration struct{ Seconds, Microseconds int64 }

// Negate returns -d.
func (d Duration) Negate() Duration {
	if d.Microseconds == 0 {
		return Duration{Seconds: -d.Seconds}
	}
	return Duration{Seconds: -d.Seconds - 1, Microseconds: 1e6 - d.Microseconds}
}

const day = 24 * 60 * 60

// String returns d in ISO 8601, with years of 365 days.
func (d Duration) String() string {
	if d.Seconds < 0 {
		return "-" + d.Negate().String()
	}
	part := func(n int64, unit string) string {
		if n == 0 {
			return ""
		}
		return fmt.Sprint(n, unit)
	}
	days, seconds := d.Seconds/day, d.Seconds%day
	date := part(days/365, "Y") + part(days%365, "D")
	clock := part(seconds/3600, "H") + part(seconds/60%60, "M")
	if d.Microseconds != 0 {
		clock += strings.TrimRight(fmt.Sprintf("%d.%06d", seconds%60, d.Microseconds), "0") + "S"
	} else {
		clock += part(seconds%60, "S")
	}
	switch {
	case clock != "":
		return "P" + date + "T" + clock
	case date != "":
		return "P" + date
	default:
		return "PT0S"
	}
}

// TypeName returns Python's name for the type.
func (Decimal) TypeName() string { return "Decimal" }

// TypeName returns Python's name for the type.
func (UUID) TypeName() string { return "UUID" }

// TypeName returns Python's name for the type.
func (Date) TypeName() string { return "date" }

// TypeName returns Python's name for the type.
func (Time) TypeName() string { return "time" }

// TypeName returns Python's name for the type.
func (DateTime) TypeName() string { return "datetime" }

// TypeName returns Python's name for the type.
func (Duration) TypeName() string { return "timedelta" }
