package worker

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"testing"
	"testing/iotest"
)

func TestFramesRoundTrip(t *testing.T) {
	source := rand.NewChaCha8([32]byte{})
	random := rand.New(source)
	var stream []byte
	frames := make([][]byte, 200)
	for i := range frames {
		frames[i] = make([]byte, random.IntN(1<<random.IntN(19)))
		must(source.Read(frames[i]))
		stream = appendFrame(stream, frames[i])
	}
	r := iotest.HalfReader(bytes.NewReader(stream))
	for i, want := range frames {
		if got, err := readFrame(r, len(want)); err != nil || !bytes.Equal(got, want) {
			t.Fatalf("frame %d: %d bytes, %v; want %d", i, len(got), err, len(want))
		}
	}
}

func FuzzReadFrame(f *testing.F) {
	for _, seed := range []string{"", "\x00\x00\x00\x00", "\x00\x00\x00\x02hi\x00", "\x00\x00\x00\x09a", "\x80\x00\x00\x01!", "\x7f\xff\xff\xff", "\xff\xff\xff\xff"} {
		f.Add([]byte(seed), uint16(16))
	}
	f.Fuzz(func(t *testing.T, stream []byte, limit uint16) {
		r := bytes.NewReader(stream)
		var again []byte
		for {
			frame, err := readFrame(r, int(limit))
			if text, ok := errors.AsType[failure](err); ok && len(text) > maxFailure {
				t.Fatalf("a failure of %d bytes", len(text))
			}
			if err != nil {
				return
			}
			again = appendFrame(again, frame)
			if len(frame) > int(limit) || !bytes.Equal(again, stream[:len(stream)-r.Len()]) {
				t.Fatalf("read %q with the limit %d", frame, limit)
			}
		}
	})
}
