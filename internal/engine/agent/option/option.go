// Package option reads the keys of a directive, whose values may come from Python and so are
// unchecked until a call needs them.
package option

import (
	"encoding/json"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/kedid/kedid/internal/engine/agent"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/types"
	"github.com/kedid/kedid/internal/engine/value"
)

// A Reader stores each key that is set into a variable, and leaves the variable be otherwise.
type Reader struct {
	Directive string
	Options   agent.Options
	// Err is the first value that was refused.
	Err error
}

// Refuse says what key should have been.
func (r *Reader) Refuse(key, want string) {
	if r.Err == nil {
		r.Err = fault.New(fault.Program, "%s in \"> %s:\" is %s, not %.80s", key, r.Directive, want, r.Options[key]).Raising("ValueError")
	}
}

func read[T any](r *Reader, key string, into *T, want string, parse func(gjson.Result) (T, bool)) {
	if data, set := r.Options[key]; set {
		var ok bool
		if *into, ok = parse(gjson.ParseBytes(data)); !ok {
			r.Refuse(key, want)
		}
	}
}

// Switch reads on or off.
func (r *Reader) Switch(key string, into *bool) {
	read(r, key, into, "true, false, enabled or disabled", func(v gjson.Result) (bool, bool) {
		on := v.Type == gjson.True || strings.EqualFold(v.Str, "enabled")
		return on, on || v.Type == gjson.False || strings.EqualFold(v.Str, "disabled")
	})
}

// Word reads a string: one of choices, if there are any.
func (r *Reader) Word(key string, into *string, choices ...string) {
	want := "a string"
	if choices != nil {
		want = strings.Join(choices, " or ")
	}
	read(r, key, into, want, func(v gjson.Result) (string, bool) {
		return v.Str, v.Type == gjson.String && (choices == nil || slices.Contains(choices, strings.ToLower(v.Str)))
	})
}

// Names reads one name, or a list of them.
func (r *Reader) Names(key string, into *[]string) {
	read(r, key, into, "a name or a list of names", func(v gjson.Result) (names []string, ok bool) {
		if v.Type == gjson.String {
			return []string{v.Str}, v.Str != ""
		}
		ok = v.IsArray() && json.Unmarshal([]byte(v.Raw), &names) == nil
		return names, ok && !slices.Contains(names, "")
	})
}

// Count reads a whole number above zero.
func (r *Reader) Count(key string, into *int) {
	read(r, key, into, "a whole number above 0", func(v gjson.Result) (int, bool) {
		n, err := strconv.Atoi(v.String())
		return n, err == nil && n > 0
	})
}

var sizeUnits = map[string]float64{"": 1, "b": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9, "kib": 1 << 10, "mib": 1 << 20, "gib": 1 << 30}

// Size reads a number of bytes, no less than least.
func (r *Reader) Size(key string, into *int, least int) {
	read(r, key, into, "a size such as 4096, 100kb or 1mib", func(v gjson.Result) (int, bool) {
		n, ok := quantity(v, sizeUnits)
		return int(n), ok && int(n) >= least
	})
}

var durationUnits = map[string]float64{"ms": 1e6, "": 1e9, "s": 1e9, "m": 60e9, "h": 3600e9, "d": 86400e9}

// Duration reads a time above zero: seconds, a number with a unit, or a timedelta.
func (r *Reader) Duration(key string, into *time.Duration) {
	read(r, key, into, "a time above 0, such as 30s or 1h", func(v gjson.Result) (time.Duration, bool) {
		n, ok := quantity(v, durationUnits)
		if !ok && strings.HasPrefix(v.Str, "P") {
			decoded, err := types.Decode([]byte(v.Raw), types.Duration, types.Lax, 1)
			d, _ := decoded.(value.Duration)
			n, ok = int64(min(float64(d.Seconds)*1e9+float64(d.Microseconds)*1e3, most)), err == nil
		}
		return time.Duration(n), ok && n > 0
	})
}

// most is as good as no limit, and can still be added to.
const most = 1 << 61

var quantityForm = regexp.MustCompile(`^(\d[\d_]*\.?\d*|\.\d+) *([a-z]*)$`)

func quantity(v gjson.Result, units map[string]float64) (int64, bool) {
	parts := quantityForm.FindStringSubmatch(strings.ToLower(strings.TrimSpace(v.String())))
	if parts == nil {
		return 0, false
	}
	n, _ := strconv.ParseFloat(strings.ReplaceAll(parts[1], "_", ""), 64) // Too large a number reads as infinity.
	unit, ok := units[parts[2]]
	return int64(min(math.Round(n*unit), most)), ok
}
