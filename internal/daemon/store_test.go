package daemon

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"
)

func TestTheDefaultFolderIsTheUsersOwnAndHasOneDaemon(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	for base, want := range map[string]string{
		"":                       filepath.Join(home, ".local", "share", "kedid"),
		filepath.Join(home, "x"): filepath.Join(home, "x", "kedid"),
	} {
		t.Setenv("XDG_DATA_HOME", base)
		d, err := New(mustParse(t), zap.NewNop())
		if err != nil {
			t.Fatal(err)
		}
		if _, err := New(mustParse(t), zap.NewNop()); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "--data") {
			t.Errorf("a second daemon in %s: %v", want, err)
		}
		if err := d.close(); err != nil {
			t.Error(err)
		}
	}
}

func TestALocalDaemonOpensNoStore(t *testing.T) {
	data := filepath.Join(t.TempDir(), "data")
	t.Setenv("KEDI_DATA", data)
	local, err := StartLocal(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	if err := local.Close(); err != nil {
		t.Error(err)
	}
	if _, err := os.Stat(data); err == nil {
		t.Errorf("it made %s", data)
	}
}

func TestTheDatabasesPasswordIsNeverShown(t *testing.T) {
	// This server hangs up on every client.
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			conn.Close()
		}
	}()
	for _, url := range []string{
		"postgres://kedi:hunter2@%s/db",
		"postgres://kedi@%s/db?password=hunter2&sslmode=maybe",
		"postgres://kedi:hunter2%%@%s/db",
	} {
		core, log := observer.New(zap.DebugLevel)
		_, err := New(mustParse(t, "--database", fmt.Sprintf(url, listener.Addr())), zap.New(core))
		if shown := fmt.Sprint(err, log.All()); err == nil || strings.Contains(shown, "hunter2") {
			t.Errorf("%s gave %s", url, shown)
		}
	}
}
