package ballast

import (
	"bytes"
	"runtime"
	"testing"

	"github.com/prometheus/procfs"
)

func TestNotResidentOverUsedPages(t *testing.T) {
	// The garbage ends the heap, so the ballast starts on it.
	runtime.KeepAlive(bytes.Repeat([]byte{1}, 16<<20))
	runtime.GC()

	before := resident(t)
	defer runtime.KeepAlive(New(128))
	if grown := resident(t) - before; grown > 32<<20 {
		t.Errorf("%d MiB became resident", grown>>20)
	}
}

func resident(t *testing.T) int {
	t.Helper()
	self, err := procfs.Self()
	if err != nil {
		t.Fatal(err)
	}
	stat, err := self.Stat()
	if err != nil {
		t.Fatal(err)
	}
	return stat.ResidentMemory()
}
