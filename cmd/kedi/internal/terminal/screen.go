package terminal

import (
	"cmp"
	"io"
	"os"
	"strings"
	"sync"

	"golang.org/x/term"
)

const (
	eraseLine = "\r\x1b[K"
	// A status that wrapped could not be erased, so the terminal is told to cut it off.
	wrapOff, wrapOn = "\x1b[?7l", "\x1b[?7h"

	plain, bold, faint = "\x1b[0m", "\x1b[1m", "\x1b[2m"
)

// A Screen is the standard output and error of a command. It escapes all that it is given, and
// keeps a status line below it. It is safe for concurrent use.
type Screen struct {
	out, err *os.File
	// live is whether err is a terminal that can redraw a line.
	live, styled bool

	mu      sync.Mutex
	status  string
	drawn   bool // the status is on the screen
	midLine bool // the last text on err did not end its line
	holding bool
	held    []output
	failure error
}

type output struct {
	to   *os.File
	text string
}

// NewScreen returns a Screen that writes results to out, and all else to err.
func NewScreen(out, err *os.File) *Screen {
	live := isTerminal(err) && os.Getenv("TERM") != "dumb"
	return &Screen{out: out, err: err, live: live, styled: live && os.Getenv("NO_COLOR") == ""}
}

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

// Live reports whether a person is watching, so that Progress and Status show.
func (s *Screen) Live() bool { return s.live }

// Print writes a line to standard output.
func (s *Screen) Print(text string) { s.write(s.out, Text(text)+"\n") }

// PrintJSON writes a JSON text to standard output.
func (s *Screen) PrintJSON(text []byte) { s.write(s.out, JSON(text)+"\n") }

// Warn writes a line to standard error.
func (s *Screen) Warn(text string) { s.write(s.err, Text(text)+"\n") }

// Write writes to standard error.
func (s *Screen) Write(p []byte) (int, error) {
	s.write(s.err, Text(string(p)))
	return len(p), nil
}

// Progress writes a faint line to a live screen.
func (s *Screen) Progress(line string) {
	if s.live {
		s.write(s.err, s.style(faint, Line(line))+"\n")
	}
}

// Status replaces the last line of a live screen. An empty one removes it.
func (s *Screen) Status(line string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.status = Line(line)
	if !s.holding {
		s.erase()
		s.draw()
	}
}

// Err returns the first failure to write to standard output.
func (s *Screen) Err() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.failure
}

func (s *Screen) style(style, text string) string {
	if !s.styled {
		return text
	}
	return style + text + plain
}

// hold keeps back all output until release is called, so that none can pass for part of a question.
func (s *Screen) hold() (release func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.erase()
	if s.midLine {
		s.emit(output{s.err, "\n"})
	}
	s.holding = true
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		for _, o := range s.held {
			s.emit(o)
		}
		s.holding, s.held = false, nil
		s.draw()
	}
}

func (s *Screen) write(to *os.File, text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.holding {
		s.held = append(s.held, output{to, text})
		return
	}
	s.erase()
	s.emit(output{to, text})
	s.draw()
}

func (s *Screen) emit(o output) {
	_, err := io.WriteString(o.to, o.text)
	if o.to == s.out {
		s.failure = cmp.Or(s.failure, err)
	} else if o.text != "" {
		s.midLine = !strings.HasSuffix(o.text, "\n")
	}
}

func (s *Screen) erase() {
	if s.drawn {
		s.raw(eraseLine)
		s.drawn = false
	}
}

func (s *Screen) draw() {
	if s.live && s.status != "" && !s.midLine {
		s.raw(wrapOff + s.style(faint, s.status) + wrapOn)
		s.drawn = true
	}
}

// raw writes to standard error, whose failure there is nowhere to report.
func (s *Screen) raw(text string) { _, _ = io.WriteString(s.err, text) }
