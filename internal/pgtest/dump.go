//go:build unix

package pgtest

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/jackc/pgx/v5"
)

// unportable matches a dump's settings, which differ with the version, and its commands for psql.
var unportable = regexp.MustCompile(`(?m)^(SET \w+ = .*;|\\(un)?restrict \w+)\n`)

// Dump returns a database as SQL.
func Dump(t testing.TB, url string) []byte {
	t.Helper()
	bin, err := findBinaries()
	require(t, err)
	cmd := exec.CommandContext(t.Context(), filepath.Join(bin, "pg_dump"), "--inserts", "--no-owner", "--no-privileges", url)
	cmd.Stderr = os.Stderr
	dump, err := cmd.Output()
	require(t, err)
	return unportable.ReplaceAll(dump, nil)
}

// Restore returns the URL of a new database that has what Dump returned.
func Restore(t testing.TB, dump []byte) string {
	t.Helper()
	url := Database(t)
	conn, err := pgx.Connect(t.Context(), url)
	require(t, err)
	defer conn.Close(t.Context())
	_, err = conn.Exec(t.Context(), string(dump))
	require(t, err)
	return url
}
