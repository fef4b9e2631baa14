// Package tomlfile reads the TOML files that people write for providers.
package tomlfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/pelletier/go-toml/v2"

	"github.com/kedid/kedid/internal/engine/diag"
)

// MaxBytes bounds a file, which is held in memory.
const MaxBytes = 16 << 20

// Read decodes the file at path into v. An unknown key is an error, which suggests one of keys.
func Read(path string, v any, keys ...string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, MaxBytes+1))
	if err != nil {
		return err
	}
	if len(data) > MaxBytes {
		return fmt.Errorf("%s: the file may have at most %d MiB", path, MaxBytes>>20)
	}
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	data = bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n")) // Or strings of several lines would keep them.

	err = toml.NewDecoder(bytes.NewReader(data)).DisallowUnknownFields().Decode(v)
	if unknown, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		first := &unknown.Errors[0]
		line, column := first.Position()
		key := first.Key()[len(first.Key())-1]
		if table := first.Key()[0]; !slices.Contains(keys, table) && diag.Suggest(table, keys) != "" {
			key = table // As in [tenant.acme], where the name is not at fault.
		}
		return fmt.Errorf("%s:%d:%d: unknown key %q%s", path, line, column, key, diag.Suggest(key, keys))
	}
	if malformed, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, column := malformed.Position()
		return fmt.Errorf("%s:%d:%d: %w", path, line, column, err)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}
