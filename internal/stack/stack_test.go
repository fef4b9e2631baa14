package stack

import (
	"runtime/debug"
	"testing"
	"unsafe"
)

// moves reports whether a new goroutine's stack moves when, after size, it needs room for a Frame.
func moves[Frame any](size func()) bool {
	moved := make(chan bool)
	go func() {
		size()
		var local byte
		before := uintptr(unsafe.Pointer(&local))
		reserve[Frame](true)
		moved <- uintptr(unsafe.Pointer(&local)) != before
	}()
	return <-moved
}

func TestAStackThatIsSizedDoesNotMove(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(-1)) // The collector would shrink it.
	if moves[[4 << 10]byte](Small) || moves[[12 << 10]byte](Large) {
		t.Error("a stack grew within the room that it was given")
	}
	if !moves[[100 << 10]byte](Large) {
		t.Error("the test cannot see a stack grow")
	}
}
