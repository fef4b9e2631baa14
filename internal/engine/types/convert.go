package types

import (
	"math"
	"math/big"
	"net/mail"
	"net/netip"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"github.com/google/uuid"

	"github.com/kedid/kedid/internal/engine/value"
)

// A fit says how well a value meets a type. A union prefers the best.
type fit int

const (
	unfit   fit = iota
	coerced     // by a conversion that only Lax allows
	widened     // with no loss: an int for a float, or a JSON string for what it spells
	exact
)

func when(ok bool, f fit) fit {
	if ok {
		return f
	}
	return unfit
}

// convert reads a JSON scalar, from value.ParseVerbatim, as a value of the scalar kind k.
func convert(v value.Value, k Kind) (value.Value, fit) {
	switch v := v.(type) {
	case nil:
		return nil, when(k == KindNone, exact)
	case bool:
		if k == KindBool {
			return v, exact
		}
		n := value.Number("0")
		if v {
			n = "1"
		}
		converted, _ := convertNumber(n, k)
		return converted, when(k == KindInt || k == KindFloat, coerced)
	case value.Number:
		return convertNumber(v, k)
	case string:
		return convertText(v, k)
	default:
		return nil, unfit
	}
}

func convertNumber(n value.Number, k Kind) (value.Value, fit) {
	if n == "-0" {
		n = "0" // integers have no negative zero
	}
	f, _ := strconv.ParseFloat(string(n), 64)
	switch k {
	case KindBool:
		return f == 1, when(f == 0 || f == 1, coerced)
	case KindInt:
		if n.Integer() {
			i, _ := n.Value()
			return i, exact
		}
		i, ok := wholeNumber(n)
		return i, when(ok, coerced)
	case KindFloat:
		if n.Integer() {
			return f, widened
		}
		return f, exact
	case KindDecimal:
		d, err := value.ParseDecimal(string(n))
		return d, when(err == nil, widened)
	default:
		v, ok := fromSeconds(n, k)
		return v, when(ok, coerced)
	}
}

// wholeNumber reads 4.0 or 1e2 as an int, within 64 bits so that a short text cannot make a huge value.
func wholeNumber(n value.Number) (*big.Int, bool) {
	const longest = 19
	d, err := value.ParseDecimal(string(n))
	if err != nil {
		return nil, false
	}
	digits, exponent := significant(d)
	if digits == "" {
		return new(big.Int), true
	}
	if exponent < 0 || len(digits)+exponent > longest {
		return nil, false
	}
	i, _ := new(big.Int).SetString(digits+strings.Repeat("0", exponent), 10)
	if d.Number().Negative {
		i.Neg(i)
	}
	return i, i.IsInt64()
}

var (
	intText    = regexp.MustCompile(`^([+-]?\d+(?:_\d+)*)(?:\.0+)?$`)
	numberText = regexp.MustCompile(`^[+-]?(?:(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?|(?i:inf|infinity|nan))$`)
	uuidText   = regexp.MustCompile(`^(?:[[:xdigit:]]{32}|(?:urn:uuid:)?[[:xdigit:]-]{36}|\{[[:xdigit:]-]{36}\})$`)
	boolWords  = map[string]bool{
		"0": false, "off": false, "f": false, "false": false, "n": false, "no": false,
		"1": true, "on": true, "t": true, "true": true, "y": true, "yes": true,
	}
)

func convertText(text string, k Kind) (value.Value, fit) {
	switch {
	case k.textual():
		return text, when(validText(text, k), widened)
	case k == KindBytes:
		return value.Bytes(text), widened
	case len(text) > value.MaxDigits:
		return nil, unfit
	}
	switch k {
	case KindBool:
		b, ok := boolWords[strings.ToLower(text)]
		return b, when(ok, coerced)
	case KindInt:
		m := intText.FindStringSubmatch(strings.TrimSpace(text))
		if m == nil {
			return nil, unfit
		}
		i, _ := new(big.Int).SetString(strings.ReplaceAll(m[1], "_", ""), 10)
		return i, coerced
	case KindFloat:
		f, ok := parseFloat(text)
		return f, when(ok, coerced)
	case KindDecimal:
		text = strings.ReplaceAll(strings.TrimSpace(text), "_", "")
		d, err := value.ParseDecimal(text)
		return d, when(err == nil && numberText.MatchString(text), widened)
	case KindUUID:
		u, err := uuid.Parse(text)
		return value.UUID(u), when(err == nil && uuidText.MatchString(text), exact)
	default:
		return parseTemporal(text, k)
	}
}

// parseFloat takes space around a number, or single underscores within it.
func parseFloat(text string) (float64, bool) {
	bare := strings.TrimSpace(text)
	if strings.Contains(text, "_") && !strings.Contains("_"+text+"_", "__") {
		bare = strings.ReplaceAll(text, "_", "")
	}
	f, err := strconv.ParseFloat(bare, 64)
	if err != nil && !math.IsInf(f, 0) {
		f = math.NaN() // with a sign, which strconv does not take
	}
	return f, numberText.MatchString(bare)
}

// validText judges text as it stands. It is passed on unchanged, so nothing may need repair.
func validText(text string, k Kind) bool {
	const longestEmail, longestURL = 254, 2083
	switch k {
	case KindRegex:
		return validRegex(text)
	case KindEmail:
		if len(text) > longestEmail {
			return false
		}
		address, err := mail.ParseAddress(text)
		return err == nil && address.Address == text && emailDomain.MatchString(text)
	case KindHTTPURL:
		u, ok := parseURL(text)
		return ok && (u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != "" && len(text) <= longestURL
	case KindFileURL:
		u, ok := parseURL(text)
		return ok && u.Scheme == "file" && u.Path != ""
	default:
		return true
	}
}

var emailDomain = regexp.MustCompile(`@(?:[\pL\pN](?:[\pL\pM\pN-]*[\pL\pM\pN])?\.)+[\pL\pM\pN-]*[\pL\pM]$`)

func parseURL(text string) (*url.URL, bool) {
	u, err := url.Parse(text)
	if err != nil || !u.IsAbs() || strings.ContainsFunc(text, func(r rune) bool { return r == '\\' || unicode.IsSpace(r) }) {
		return nil, false
	}
	_, err = strconv.ParseUint("0"+u.Port(), 10, 16)
	return u, err == nil
}

// formats holds the types that JSON Schema's formats name.
var formats = map[string]*Type{
	"date": Date, "time": Time, "date-time": DateTime, "duration": Duration, "uuid": UUID, "regex": Regex, "email": Email,
}

// validFormat judges a str from a JSON Schema. To JSON Schema, a format that is not known is only a hint.
func validFormat(text, format string) bool {
	switch format {
	case "uri":
		_, ok := parseURL(text)
		return ok
	case "ipv4", "ipv6":
		address, err := netip.ParseAddr(text)
		return err == nil && address.Is4() == (format == "ipv4")
	}
	if t, ok := formats[format]; ok {
		_, fit := convertText(text, t.Kind)
		return fit > coerced
	}
	return true
}
