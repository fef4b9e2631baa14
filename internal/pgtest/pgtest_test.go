//go:build unix

package pgtest

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"testing"
	"time"
)

const childVariable = "PGTEST_CHILD"

func TestServerEndsWithAKilledTest(t *testing.T) {
	if os.Getenv(childVariable) != "" {
		s := Start(t)
		fmt.Printf("%d %q\n", s.port, s.dir)
		_, _ = io.Copy(io.Discard, os.Stdin) // until it is killed
		return
	}
	_, err := findBinaries()
	require(t, err)
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run="+t.Name())
	child.Env = append(os.Environ(), childVariable+"=1")
	_, err = child.StdinPipe()
	require(t, err)
	out, err := child.StdoutPipe()
	require(t, err)
	require(t, child.Start())
	var port int
	var dir string
	_, err = fmt.Fscanf(bufio.NewReader(out), "%d %q", &port, &dir)
	require(t, err)
	serves := func() bool {
		conn, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", port))
		return err == nil && conn.Close() == nil
	}
	if !serves() {
		t.Fatal("the server does not listen")
	}

	require(t, child.Process.Kill())
	_ = child.Wait() // reports the kill
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		if _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) && !serves() {
			return
		}
		if time.Now().After(deadline) {
			t.Fatal("the server or its folder is still there")
		}
	}
}
