//go:build unix

package pgtest

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// ErrNotInstalled skips a test, or fails it if the variable CI is set.
var ErrNotInstalled = errors.New("PostgreSQL's server is not installed: install it, or install micromamba and run `make postgres`")

// findBinaries returns the folder that holds initdb and pg_ctl.
func findBinaries() (string, error) {
	var folders []string
	if path, err := exec.LookPath("pg_ctl"); err == nil {
		if path, err = filepath.EvalSymlinks(path); err == nil {
			folders = append(folders, filepath.Dir(path))
		}
	}
	if out, err := exec.Command("pg_config", "--bindir").Output(); err == nil {
		folders = append(folders, strings.TrimSpace(string(out)))
	}
	debian, _ := filepath.Glob("/usr/lib/postgresql/*/bin") // fails only for a bad pattern
	folders = append(folders, debian...)
	for dir, err := os.Getwd(); err == nil && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		folders = append(folders, filepath.Join(dir, ".tools", "postgresql", "bin"))
	}
	for _, folder := range folders {
		if _, err := exec.LookPath(filepath.Join(folder, "pg_ctl")); err == nil {
			return folder, nil
		}
	}
	return "", ErrNotInstalled
}
