// Package stack sizes a new goroutine's stack in one step.
//
// A stack starts at 2 KiB and doubles when it is full, and each time the runtime adjusts every frame
// on it. A run starts several goroutines that go deep at once, and that would be a tenth of its cost.
// At the top of a goroutine there is next to nothing to adjust.
package stack

// Small makes the stack at least 8 KiB. The collector still shrinks one that is mostly unused.
func Small() { reserve[[5 << 10]byte](false) }

// Large makes it at least 16 KiB.
func Large() { reserve[[10 << 10]byte](false) }

// reserve has room for a Frame, which it never takes the time to clear.
//
//go:noinline
func reserve[Frame any](touch bool) {
	if touch {
		var frame Frame
		keep(&frame)
	}
}

//go:noinline
func keep[Frame any](*Frame) {}
