package store

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/kedid/kedid/internal/identity"
)

// PostgreSQL's text holds neither NUL nor invalid UTF-8. A string with either, or that starts with
// this mark, is stored as the mark and base64.
const escapeMark = "\x01"

func escape(s string) string {
	if utf8.ValidString(s) && !strings.Contains(s, "\x00") && !strings.HasPrefix(s, escapeMark) {
		return s
	}
	return escapeMark + base64.RawStdEncoding.EncodeToString([]byte(s))
}

func unescape(s string) (string, error) {
	encoded, escaped := strings.CutPrefix(s, escapeMark)
	if !escaped {
		return s, nil
	}
	b, err := base64.RawStdEncoding.DecodeString(encoded)
	return string(b), err
}

// digest returns a short name for a list of strings.
func digest(parts ...string) string {
	sum := sha256.Sum256(pack(parts...))
	return base64.RawURLEncoding.EncodeToString(sum[:18])
}

// slot returns a form of id that fits in an index.
func slot(id string) string {
	if len(id) <= 128 && !strings.HasPrefix(id, "#") {
		return id
	}
	return "#" + digest(id)
}

func checkNames(names ...string) error {
	for _, name := range names {
		if len(name) > MaxName {
			return fmt.Errorf("%w name: %.40q... has %d bytes, and the most is %d", ErrInvalid, name, len(name), MaxName)
		}
	}
	return nil
}

// pack puts each item after its length. No items give nil.
func pack[T ~string | ~[]byte](items ...T) []byte {
	size := 0
	for _, item := range items {
		size += binary.MaxVarintLen32 + len(item)
	}
	b := slices.Grow([]byte(nil), size)
	for _, item := range items {
		b = append(binary.AppendUvarint(b, uint64(len(item))), item...)
	}
	return b
}

var errDamaged = errors.New("a stored list is damaged")

// unpack undoes pack, for a list that is made of groups of the given size.
func unpack(b []byte, group int) ([][]byte, error) {
	var items [][]byte
	for len(b) > 0 {
		size, n := binary.Uvarint(b)
		if n <= 0 || size > uint64(len(b)-n) {
			return nil, errDamaged
		}
		end := n + int(size)
		items, b = append(items, b[n:end:end]), b[end:]
	}
	if len(items)%group != 0 {
		return nil, errDamaged
	}
	return items, nil
}

// unpackRecord undoes pack, for a record of at least n fields. A later release may have added more,
// which are passed over so that it can be rolled back.
func unpackRecord(b []byte, n int) ([][]byte, error) {
	fields, err := unpack(b, 1)
	if err != nil || len(fields) < n {
		return nil, errDamaged
	}
	return fields, nil
}

// packCaller keeps all of an identity but when its credentials expire, which a run outlasts.
func packCaller(c identity.Identity) []byte {
	return pack(c.Tenant, c.Name, string(pack(c.Roles...)), string(pack(c.Groups...)), strconv.FormatBool(c.Anonymous))
}

func unpackCaller(b []byte) (identity.Identity, error) {
	fields, err := unpackRecord(b, 5)
	if err != nil {
		return identity.Identity{}, err
	}
	roles, rolesErr := unpackTexts[identity.Role](fields[2])
	groups, groupsErr := unpackTexts[string](fields[3])
	return identity.Identity{
		Tenant: string(fields[0]), Name: string(fields[1]), Roles: roles, Groups: groups, Anonymous: string(fields[4]) == "true",
	}, errors.Join(rolesErr, groupsErr)
}

func unpackTexts[T ~string](b []byte) (texts []T, _ error) {
	items, err := unpack(b, 1)
	for _, item := range items {
		texts = append(texts, T(item))
	}
	return texts, err
}

// now returns the time as it would be read back.
func now() time.Time { return time.UnixMicro(time.Now().UnixMicro()) }

func micros(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMicro()
}

func fromMicros(n int64) time.Time {
	if n == 0 {
		return time.Time{}
	}
	return time.UnixMicro(n)
}

// toColumn returns a query's argument as it is stored.
func toColumn(arg any) any {
	switch v := arg.(type) {
	case string:
		return escape(v)
	case time.Time:
		return micros(v)
	case []byte:
		if len(v) == 0 {
			return nil
		}
	case map[string]string:
		var pairs []string
		for _, key := range slices.Sorted(maps.Keys(v)) {
			pairs = append(pairs, key, v[key])
		}
		return toColumn(pack(pairs...))
	case Cancel:
		return pack(v.Who, v.Reason)
	case identity.Identity:
		return packCaller(v)
	}
	return arg
}

type scanner func(column any) error

func (f scanner) Scan(column any) error { return f(column) }

func scanAs[T any](f func(T) error) scanner {
	return func(column any) error {
		v, ok := column.(T)
		if !ok && column != nil {
			return fmt.Errorf("got %T, want %T", column, v)
		}
		return f(v)
	}
}

// fromColumn returns a destination for Scan that undoes toColumn.
func fromColumn(dest any) any {
	switch d := dest.(type) {
	case *string:
		return scanAs(func(s string) (err error) { *d, err = unescape(s); return err })
	case *time.Time:
		return scanAs(func(n int64) error { *d = fromMicros(n); return nil })
	case *map[string]string:
		return scanAs(func(b []byte) error {
			pairs, err := unpack(b, 2)
			if *d = nil; len(pairs) > 0 {
				*d = make(map[string]string, len(pairs)/2)
			}
			for pair := range slices.Chunk(pairs, 2) {
				(*d)[string(pair[0])] = string(pair[1])
			}
			return err
		})
	case *identity.Identity:
		return scanAs(func(b []byte) (err error) { *d, err = unpackCaller(b); return err })
	case **Cancel:
		return scanAs(func(b []byte) error {
			if *d = nil; len(b) == 0 {
				return nil
			}
			fields, err := unpackRecord(b, 2)
			if err == nil {
				*d = &Cancel{Who: string(fields[0]), Reason: string(fields[1])}
			}
			return err
		})
	}
	return dest
}
