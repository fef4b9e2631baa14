package rules

import (
	"bytes"
	"encoding/json"
	"errors"
	"math"
	"strconv"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"github.com/cockroachdb/apd/v3"
)

// maxNumberBytes keeps the reading of a number cheap.
const maxNumberBytes = 4096

var errNumber = errors.New("not a finite number of a usable size")

func parseArguments(text json.RawMessage) ref.Val {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	var arguments any
	err := decoder.Decode(&arguments)
	if err == nil {
		arguments, err = withNumbers(arguments)
	}
	if err != nil {
		return types.WrapErr(err)
	}
	return types.DefaultTypeAdapter.NativeToValue(arguments)
}

// withNumbers replaces each json.Number in v.
func withNumbers(v any) (_ any, err error) {
	switch v := v.(type) {
	case json.Number:
		return parseNumber(string(v))
	case []any:
		for i, item := range v {
			if v[i], err = withNumbers(item); err != nil {
				return nil, err
			}
		}
	case map[string]any:
		for key, item := range v {
			if v[key], err = withNumbers(item); err != nil {
				return nil, err
			}
		}
	}
	return v, nil
}

// toNumber is CEL's number(x). It also reads a Decimal, which JSON carries as a string. Unlike
// double(x) it refuses NaN, which is neither over a limit nor under it.
func toNumber(v ref.Val) ref.Val {
	switch v := v.(type) {
	case types.Int, types.Uint, types.Double:
		return v
	case types.String:
		n, err := parseNumber(string(v))
		if err != nil {
			return types.WrapErr(err)
		}
		return n
	default:
		return types.NoSuchOverloadErr()
	}
}

// parseNumber gives an integer of 64 bits exactly. Any other number becomes a double that compares
// with each literal of up to 15 digits as the number itself would.
func parseNumber(text string) (ref.Val, error) {
	if len(text) > maxNumberBytes {
		return nil, errNumber
	}
	if i, err := strconv.ParseInt(text, 10, 64); err == nil {
		return types.Int(i), nil
	}
	if u, err := strconv.ParseUint(text, 10, 64); err == nil {
		return types.Uint(u), nil
	}
	exact, _, err := apd.NewFromString(text)
	if err != nil || exact.Form != apd.Finite {
		return nil, errNumber
	}
	rounded, _ := exact.Float64() // Out of range is an infinity, which compares rightly.
	literal := strconv.FormatFloat(rounded, 'e', 14, 64)
	if same, _ := strconv.ParseFloat(literal, 64); same != rounded || math.IsInf(rounded, 0) {
		return types.Double(rounded), nil
	}
	// Rounding has landed on a literal, as 500.00000000000000001 does on 500. Step off it.
	landed, _, err := apd.NewFromString(literal)
	if err != nil {
		return nil, err
	}
	if side := exact.Cmp(landed); side != 0 {
		rounded = math.Nextafter(rounded, math.Inf(side))
	}
	return types.Double(rounded), nil
}
