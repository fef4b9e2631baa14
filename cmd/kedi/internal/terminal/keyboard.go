package terminal

import (
	"context"
	"errors"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// A keyboard reads lines from a terminal. It reads only once a line is there, so that a question
// that is withdrawn leaves no read behind to take the answer to the next.
type keyboard struct{ file *os.File }

// maxLine is more than a terminal lets one line hold.
const maxLine = 1 << 16

// line waits for a line, and returns it without its end.
func (k keyboard) line(ctx context.Context) (string, error) {
	for {
		ready, err := k.ready(50 * time.Millisecond)
		if err := errors.Join(err, ctx.Err()); err != nil {
			return "", err
		}
		if ready {
			return k.read()
		}
	}
}

// discard drops the lines typed so far, which cannot answer a question that is yet to be seen.
func (k keyboard) discard() {
	for {
		if ready, _ := k.ready(0); !ready {
			return
		}
		if _, err := k.read(); err != nil {
			return
		}
	}
}

func (k keyboard) read() (string, error) {
	line := make([]byte, maxLine)
	n, err := k.file.Read(line)
	return strings.TrimRight(string(line[:n]), "\r\n"), err
}

// ready uses select, as poll does not work with terminals on macOS.
func (k keyboard) ready(wait time.Duration) (bool, error) {
	fd := int(k.file.Fd())
	var readable unix.FdSet
	readable.Set(fd)
	n, err := unix.Select(fd+1, &readable, nil, nil, new(unix.NsecToTimeval(wait.Nanoseconds())))
	if errors.Is(err, unix.EINTR) {
		return false, nil
	}
	return n > 0, err
}
