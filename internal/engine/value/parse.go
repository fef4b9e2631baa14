package value

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"math/big"
	"strconv"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/kedid/kedid/internal/engine/fault"
)

var errLongNumber = fmt.Errorf("a number is longer than %d characters", MaxDigits)

// A Number is a JSON number as it was written, whose meaning waits for its type. It is not a Value.
type Number string

// Integer reports whether n has neither a fraction nor an exponent.
func (n Number) Integer() bool { return !strings.ContainsAny(string(n), ".eE") }

// Value returns n as an int if it is an Integer, and otherwise as a float.
func (n Number) Value() (Value, error) {
	if n.Integer() {
		i, _ := new(big.Int).SetString(string(n), 10)
		return i, nil
	}
	f, _ := strconv.ParseFloat(string(n), 64)
	if math.IsInf(f, 0) {
		return nil, errors.New("a number is too large for a float")
	}
	return f, nil
}

// Parse reads one JSON value, keeping the order of keys and every digit of an integer.
// Its error is a *fault.Error: LimitExceeded if data nests too deeply, and otherwise InvalidValue.
func Parse(data []byte, maxNesting int) (Value, error) {
	return parse(data, maxNesting, Number.Value)
}

// ParseVerbatim is like Parse, but leaves each number a Number.
func ParseVerbatim(data []byte, maxNesting int) (Value, error) {
	return parse(data, maxNesting, func(n Number) (Value, error) { return n, nil })
}

// A decoder's own tables outweigh a small value, so they are used again. One that has read a large
// value is not, since it would keep that in memory.
var decoders = sync.Pool{New: func() any { return new(jsontext.Decoder) }}

const maxPooledBytes = 16 << 10

type parser struct {
	*jsontext.Decoder
	maxNesting int
	number     func(Number) (Value, error)
}

func parse(data []byte, maxNesting int, number func(Number) (Value, error)) (Value, error) {
	p := parser{decoders.Get().(*jsontext.Decoder), maxNesting, number}
	p.Reset(bytes.NewBuffer(data))
	if len(data) <= maxPooledBytes {
		defer decoders.Put(p.Decoder)
	}
	v, err := p.value()
	if err == nil {
		if len(bytes.TrimLeft(data[p.InputOffset():], " \t\r\n")) == 0 {
			return v, nil
		}
		err = fmt.Errorf("more text follows the value that ends at byte %d", p.InputOffset())
	}
	if fault.Has(err, fault.LimitExceeded) {
		return nil, err
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = errors.New("the text ends before the value does")
	} else if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		err = fmt.Errorf("%w, at byte %d", syntax.Err, syntax.ByteOffset)
	}
	return nil, fault.New(fault.InvalidValue, "invalid JSON: %v", err)
}

func (p parser) value() (Value, error) {
	token, err := p.ReadToken()
	if err != nil {
		return nil, err
	}
	if p.StackDepth() > p.maxNesting {
		return nil, fault.Limit("max-nesting", p.maxNesting, "JSON is nested too deeply")
	}
	switch token.Kind() {
	case '[':
		return p.list()
	case '{':
		return p.dict()
	case '"':
		return token.String(), nil
	case '0':
		if text := token.String(); len(text) <= MaxDigits {
			return p.number(Number(text))
		}
		return nil, errLongNumber
	case 't', 'f':
		return token.Bool(), nil
	default:
		return nil, nil //nolint:nilnil // None
	}
}

func (p parser) list() (Value, error) {
	list := &List{}
	for p.PeekKind() != ']' {
		item, err := p.value()
		if err != nil {
			return nil, err
		}
		list.Items = append(list.Items, item)
	}
	_, err := p.ReadToken()
	return list, err
}

func (p parser) dict() (Value, error) {
	dict := &Dict{}
	for p.PeekKind() != '}' {
		key, err := p.value()
		if err != nil {
			return nil, err
		}
		item, err := p.value()
		if err != nil {
			return nil, err
		}
		dict.Set(key, item)
	}
	_, err := p.ReadToken()
	return dict, err
}
