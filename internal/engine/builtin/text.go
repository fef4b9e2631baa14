package builtin

import (
	"bufio"
	"cmp"
	"errors"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/workspace"
)

const (
	// maxWholeBytes is the largest file that may be read with no bound on the characters.
	maxWholeBytes = 1_000_000
	maxPatchBytes = 64 << 20
)

func (f files) readText(a arguments) (any, error) {
	switch {
	case a.Offset < 0:
		return nil, workspace.Errorf("ValueError", "offset cannot be negative")
	case a.MaxChars == 0 || a.MaxChars < -1:
		return nil, workspace.Errorf("ValueError", "max_chars is a positive number, or -1 for all")
	case !a.SecretFiles && f.IsSecret(a.FilePath):
		return nil, workspace.Errorf("PermissionError", "%.200q may hold secrets, and is read only with secret_files=True", a.FilePath)
	}
	file, info, err := f.Open(a.FilePath)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if a.MaxChars == -1 && info.Size > maxWholeBytes {
		return nil, workspace.Errorf("ValueError", "%.200q has %d bytes; read a file of over %d in parts, with offset and max_chars",
			a.FilePath, info.Size, maxWholeBytes)
	}

	in := newTextReader(file)
	var out strings.Builder
	n := 0
	// One byte over the limit is enough for the caller to refuse the text.
	for ; (a.MaxChars == -1 || n-a.Offset < a.MaxChars) && out.Len() <= f.meter.ValueBytes; n++ {
		r, err := in.next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, cmp.Or(f.meter.Work(n), unreadable(a.FilePath, err))
		}
		if n >= a.Offset {
			out.WriteRune(r)
		}
	}
	return out.String(), f.meter.Work(min(n, a.Offset))
}

var errNotText = errors.New("the file is not UTF-8 text")

func unreadable(name string, err error) error {
	if errors.Is(err, errNotText) {
		return workspace.Errorf("UnicodeError", "%.200q: %v", name, err)
	}
	return workspace.Errorf("OSError", "%.200q: %v", name, err)
}

// A textReader reads a file as if it had no byte order mark, and each CRLF were a line feed.
type textReader struct{ *bufio.Reader }

func newTextReader(r io.Reader) textReader {
	t := textReader{bufio.NewReader(r)}
	t.skip("\uFEFF")
	return t
}

func (t textReader) skip(prefix string) bool {
	if ahead, _ := t.Peek(len(prefix)); string(ahead) != prefix {
		return false
	}
	_, _ = t.Discard(len(prefix)) // It is in the buffer.
	return true
}

func (t textReader) next() (rune, error) {
	r, size, err := t.ReadRune()
	switch {
	case r == utf8.RuneError && size == 1:
		return 0, errNotText
	case r == '\r' && t.skip("\n"):
		return '\n', nil
	default:
		return r, err
	}
}

// A conflict is a patch that does not fit its file.
type conflict struct{ cause *fault.Error }

func (c conflict) Error() string { return c.cause.Error() }
func (c conflict) Unwrap() error { return c.cause }

func (f files) patch(a arguments) (any, error) {
	switch a.Operation {
	case "add":
		if exists, err := f.Exists(a.FilePath); err != nil {
			return nil, err
		} else if exists {
			return nil, conflict{workspace.Errorf("FileExistsError", "%.200q exists already", a.FilePath)}
		}
		path, err := f.Write(a.FilePath, []byte(a.Content))
		return "Added " + path, err
	case "append":
		path, err := f.Append(a.FilePath, []byte(a.Content))
		return "Appended to " + path, err
	case "update":
		path, err := f.update(a.FilePath, a.OldText, a.NewText)
		return "Updated " + path, err
	default:
		return nil, conflict{workspace.Errorf("ValueError", "the operation is add, append or update, not %.80q", a.Operation)}
	}
}

var toCRLF = strings.NewReplacer("\r\n", "\r\n", "\n", "\r\n")

func (f files) update(name, old, replacement string) (string, error) {
	if old == "" {
		return "", conflict{workspace.Errorf("ValueError", "an update needs old_text")}
	}
	data, err := f.Read(name, maxPatchBytes)
	if err != nil {
		return "", err
	}
	if !utf8.Valid(data) {
		return "", unreadable(name, errNotText)
	}
	// The patch was written from the text as it is read, but the file keeps its line endings.
	content := string(data)
	if crlf := strings.Count(content, "\r\n"); crlf > 0 && (crlf == strings.Count(content, "\n") || !strings.Contains(content, old)) {
		old, replacement = toCRLF.Replace(old), toCRLF.Replace(replacement)
	}
	switch at := strings.Index(content, old); {
	case at < 0:
		return "", conflict{workspace.Errorf("ValueError", "old_text does not occur in %.200q", name)}
	case strings.Contains(content[at+1:], old):
		return "", conflict{workspace.Errorf("ValueError", "old_text occurs more than once in %.200q; quote more of what is around it", name)}
	default:
		return f.Write(name, []byte(content[:at]+replacement+content[at+len(old):]))
	}
}
