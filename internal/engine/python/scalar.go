package python

import (
	"encoding/base64"
	"math/big"
	"strconv"
	"time"

	"github.com/google/uuid"

	"github.com/kedid/kedid/internal/engine/value"
)

// maxIntDigits bounds an int in hexadecimal. The worker keeps longer ones behind handles.
const maxIntDigits = 3600

// encodeScalar reports false for a value that is not an immutable scalar.
func encodeScalar(v value.Value) (wireValue, bool) {
	w := wireValue{Kind: value.TypeName(v)}
	switch v := v.(type) {
	case nil:
	case bool:
		w.Numbers = []int64{0}
		if v {
			w.Numbers[0] = 1
		}
	case *big.Int:
		w.Text = v.Text(16)
	case float64:
		w.Text = strconv.FormatFloat(v, 'g', -1, 64)
	case string:
		w.Text = v
	case value.Bytes:
		w.Text = base64.StdEncoding.EncodeToString([]byte(v))
	case value.Decimal:
		w.Text = v.String()
	case value.UUID:
		w.Text = v.String()
	case value.Date:
		w.Numbers = dateNumbers(v)
	case value.Time:
		w.Numbers = timeNumbers(v)
	case value.DateTime:
		w.Numbers = append(dateNumbers(v.Date), timeNumbers(v.Time)...)
	case value.Duration:
		w.Numbers = []int64{v.Seconds, v.Microseconds}
	default:
		return wireValue{}, false
	}
	return w, true
}

func isScalar(v value.Value) bool {
	_, set := v.(*value.Set)
	return value.Hashable(v) && !set
}

func dateNumbers(d value.Date) []int64 { return []int64{int64(d.Year), int64(d.Month), int64(d.Day)} }

func timeNumbers(t value.Time) []int64 {
	n := []int64{int64(t.Hour), int64(t.Minute), int64(t.Second), int64(t.Microsecond)}
	if t.Aware {
		n = append(n, int64(t.Offset))
	}
	return n
}

// decodeScalar reports false unless w is a scalar that Python could hold.
func decodeScalar(w wireValue) (value.Value, bool) {
	n := w.Numbers
	switch w.Kind {
	case "None":
		return nil, true
	case "bool":
		return len(n) == 1 && n[0] != 0, len(n) == 1
	case "int":
		if len(w.Text) > maxIntDigits {
			return nil, false
		}
		return new(big.Int).SetString(w.Text, 16)
	case "float":
		f, err := strconv.ParseFloat(w.Text, 64)
		return f, err == nil
	case "str":
		return w.Text, true
	case "bytes":
		data, err := base64.StdEncoding.DecodeString(w.Text)
		return value.Bytes(data), err == nil
	case "Decimal":
		d, err := value.ParseDecimal(w.Text)
		return d, err == nil
	case "UUID":
		u, err := uuid.Parse(w.Text)
		return value.UUID(u), err == nil
	case "date":
		return decodeDate(n)
	case "time":
		return decodeTime(n)
	case "datetime":
		date, isDate := decodeDate(n[:min(len(n), 3)])
		clock, isTime := decodeTime(n[min(len(n), 3):])
		return value.DateTime{Date: date, Time: clock}, isDate && isTime
	case "timedelta":
		const longest = 1e9 * 24 * 60 * 60
		if len(n) != 2 {
			return nil, false
		}
		return value.Duration{Seconds: n[0], Microseconds: n[1]}, within(n[0], -longest, longest) && within(n[1], 0, 999_999)
	default:
		return nil, false
	}
}

func decodeDate(n []int64) (value.Date, bool) {
	if len(n) != 3 || !within(n[0], 1, 9999) || !within(n[1], 1, 12) || !within(n[2], 1, 31) {
		return value.Date{}, false
	}
	d := value.Date{Year: int(n[0]), Month: int(n[1]), Day: int(n[2])}
	return d, time.Date(d.Year, time.Month(d.Month), d.Day, 0, 0, 0, 0, time.UTC).Day() == d.Day
}

func decodeTime(n []int64) (value.Time, bool) {
	if len(n) != 4 && len(n) != 5 {
		return value.Time{}, false
	}
	t := value.Time{Hour: int(n[0]), Minute: int(n[1]), Second: int(n[2]), Microsecond: int(n[3])}
	ok := within(n[0], 0, 23) && within(n[1], 0, 59) && within(n[2], 0, 59) && within(n[3], 0, 999_999)
	if len(n) == 5 {
		t.Aware, t.Offset = true, int(n[4])
		ok = ok && within(n[4], -86_399, 86_399)
	}
	return t, ok
}

func within(n, least, most int64) bool { return least <= n && n <= most }
