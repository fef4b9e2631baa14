package worker

import (
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"strconv"
)

// A frame is a big-endian length of four bytes, then that many bytes. If the top bit of the length
// is set, the bytes are not a message but the exception of which the sender is dying.
const (
	headerSize = 4
	failureBit = 1 << 31
	maxFailure = 1024
)

var (
	errFrameTooLarge = errors.New("the frame is too large")
	errMalformed     = errors.New("it sent a malformed frame")
)

// A failure is a process's own account of its end. A program can forge it, so it is shown quoted.
type failure string

func (f failure) Error() string { return strconv.Quote(string(f)) }

func appendFrame(dst, frame []byte) []byte {
	dst = slices.Grow(dst, headerSize+len(frame))
	return append(binary.BigEndian.AppendUint32(dst, uint32(len(frame))), frame...)
}

// readFrame reads a frame of at most limit bytes.
func readFrame(r io.Reader, limit int) ([]byte, error) {
	var header [headerSize]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return nil, err
	}
	word := binary.BigEndian.Uint32(header[:])
	size, failed := int(word&^failureBit), word&failureBit != 0
	switch {
	case failed && size > maxFailure:
		return nil, errMalformed
	case !failed && size > limit:
		return nil, errFrameTooLarge
	}

	// The buffer grows with what arrives, so that a header alone cannot claim much memory.
	var frame []byte
	for len(frame) < size {
		have := len(frame)
		more := min(size-have, max(have, 64<<10))
		frame = slices.Grow(frame, more)[:have+more]
		if _, err := io.ReadFull(r, frame[have:]); err != nil {
			return nil, err
		}
	}
	if failed {
		return nil, failure(frame)
	}
	return frame, nil
}
