package main

import (
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/creack/pty"

	"github.com/kedid/kedid/internal/modeltest"
)

const question = "[d]eny? "

// A tty is `kedi` on a terminal, at which a test sits.
type tty struct {
	t      *testing.T
	cmd    *exec.Cmd
	file   *os.File
	all    strings.Builder
	unread string
}

// source lets the model pay, by itself or through a clerk.
const source = `@pay(payee: str, cents: int) -> str:
    > show: Paid <payee> <cents>.
    = paid
> settings:
    tool_reason: enabled
> profile: clerk:
    > use: pay
> profile: boss:
    > subagent: clerk
    > use: pay
> use: boss
[reply] << Settle up.
= <reply>
`

func onTerminal(t *testing.T, flags []string, turns ...modeltest.Turn) *tty {
	t.Helper()
	path := filepath.Join(t.TempDir(), "main.kedi")
	must(t, os.WriteFile(path, []byte(source), 0o644))
	return atTerminal(t, modeltest.New(t, turns...).Env(), append([]string{"run", path, "--model", modeltest.Model}, flags...)...)
}

func atTerminal(t *testing.T, env []string, args ...string) *tty {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	cmd := exec.CommandContext(ctx, "kedi", args...)
	cmd.Env = slices.Concat(env, []string{"TERM=xterm"})
	file, err := pty.Start(cmd)
	must(t, err)
	t.Cleanup(func() {
		cancel()
		file.Close()
	})
	return &tty{t: t, cmd: cmd, file: file}
}

// see waits for each text in turn.
func (y *tty) see(texts ...string) {
	y.t.Helper()
	for _, text := range texts {
		for !strings.Contains(y.unread, text) {
			chunk := make([]byte, 4096)
			n, err := y.file.Read(chunk)
			if err != nil {
				y.t.Fatalf("waiting for %q: %v; the terminal got:\n%q", text, err, y.all.String())
			}
			y.all.Write(chunk[:n])
			y.unread += string(chunk[:n])
		}
		_, y.unread, _ = strings.Cut(y.unread, text)
	}
}

func (y *tty) press(keys string) {
	y.t.Helper()
	_, err := io.WriteString(y.file, keys)
	must(y.t, err)
}

func (y *tty) answer(prompt, line string) {
	y.t.Helper()
	y.see(prompt)
	y.press(line + "\r")
}

// end waits for the command to exit, and returns all that it wrote.
func (y *tty) end(status int) string {
	y.t.Helper()
	_, _ = io.Copy(&y.all, y.file) // A terminal that is hung up gives an error, not an end.
	if err := y.cmd.Wait(); y.cmd.ProcessState.ExitCode() != status {
		y.t.Errorf("got %v, want exit status %d; the terminal got:\n%q", err, status, y.all.String())
	}
	return y.all.String()
}

func paying(arguments ...string) modeltest.Turn {
	var turn modeltest.Turn
	for _, a := range arguments {
		turn.Calls = append(turn.Calls, modeltest.Call{Name: "pay", Arguments: a})
	}
	return turn
}

const (
	toAda = `{"payee": "Ada", "cents": 500}`
	toBo  = `{"payee": "Bo", "cents": 700}`
)

var (
	paid   = modeltest.Turn{Sees: []string{"paid"}, Text: "All done."}
	unpaid = modeltest.Turn{Sees: []string{"denied"}, SeesNot: []string{"paid"}, Text: "Not done."}
)

func TestAllowShowsTheCallSafely(t *testing.T) {
	turn := paying(`{"payee": "\u001b]0;x\u0007\u202eAda", "cents": 500, "reason": "Owed.\n  risk: read_only\u009b"}`)
	turn.Text = "Paying \x1b]0;now\a"
	y := onTerminal(t, nil, turn, paid)
	y.see("Approve pay?", "risk:      mutating", `reason:    Owed.\n  risk: read_only\u009b`, `payee = "\u001b]0;x\u0007\u202eAda"`, "cents = 500")
	y.answer(question, "")
	y.answer(question, "a")
	y.see("500.", "✓ pay", "15 tokens: All", "✓ call at ", "main.kedi:12:1", "2 requests, 30 tokens", "All done.")
	if all := y.end(0); strings.ContainsAny(all, "\a\u009b\u202e") || strings.Contains(all, "\x1b]") {
		t.Errorf("the terminal got:\n%q", all)
	}
}

func TestDeny(t *testing.T) {
	for _, keys := range []string{"d\r", "\x04"} {
		y := onTerminal(t, nil, paying(toAda), unpaid)
		y.see(question)
		y.press(keys)
		y.see("✗ pay", "Not done.")
		y.end(0)
	}
}

func TestEdit(t *testing.T) {
	y := onTerminal(t, nil, paying(toAda), paid)
	for range 2 { // The same mistake twice must not end the run.
		y.answer(question, "e")
		y.answer(`payee ["Ada"]: `, "")
		y.answer("cents [500]: ", "a few")
		y.see("Your edit was refused: ", "cents")
	}
	y.answer(question, "edit")
	y.answer(`payee ["Ada"]: `, "42")
	y.answer("cents [500]: ", "9007199254740993")
	y.see("Paid 42 9007199254740993.")
	y.end(0)
}

func TestRequestsQueue(t *testing.T) {
	y := onTerminal(t, nil, paying(toAda, toBo), paid)
	y.see(question)
	y.press("a\ra\r") // The second line comes before its question, and so is no answer.
	y.answer(question, "d")
	if all := y.end(0); strings.Count(all, "Paid") != 1 {
		t.Errorf("the terminal got:\n%q", all)
	}
}

func TestAlways(t *testing.T) {
	y := onTerminal(t, nil, paying(toAda, toBo), paying(toBo), paid)
	y.answer(question, "always")
	if all := y.end(0); strings.Count(all, "Paid") != 3 || strings.Count(all, question) != 1 {
		t.Errorf("the terminal got:\n%q", all)
	}
}

func TestSubagentIsNamed(t *testing.T) {
	delegate := modeltest.Turn{Calls: []modeltest.Call{{Name: "delegate_task", Arguments: `{"subagent": "clerk", "task": "Pay."}`}}}
	y := onTerminal(t, nil, delegate, paying(toAda), paid, modeltest.Turn{Text: "Settled."})
	y.see("Approve pay?", "subagent:  clerk")
	y.answer(question, "a")
	y.see("Paid Ada", "✓ subagent clerk", "Settled.")
	y.end(0)
}

func TestInterrupt(t *testing.T) {
	y := onTerminal(t, nil, paying(toAda, toBo))
	y.see(question)
	y.press("\x03")
	y.see("kedi: the run was cancelled")
	if all := y.end(exitInterrupted); strings.Contains(all, "Paid") {
		t.Errorf("the terminal got:\n%q", all)
	}

	hold := modeltest.NewHold()
	y = onTerminal(t, []string{"--json"}, modeltest.Turn{Hold: hold})
	y.see("… 1 call")
	<-hold.Reached()
	y.press("\x03")
	y.see(`"reason":"CANCELLED"`)
	y.end(exitFailed)
}

func TestTimeout(t *testing.T) {
	y := onTerminal(t, []string{"--json", "--timeout", "100ms"}, modeltest.Turn{Hold: modeltest.NewHold(), Repeat: true})
	y.see(`"reason":"DEADLINE_EXCEEDED"`)
	y.end(exitFailed)
}
