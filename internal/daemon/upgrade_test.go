package daemon_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/kedid/kedid/client"
	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
	"github.com/kedid/kedid/internal/daemon/daemontest"
	"github.com/kedid/kedid/internal/engine/python/pyenv"
	"github.com/kedid/kedid/internal/modeltest"
	"github.com/kedid/kedid/internal/pgtest"
)

// testdata/releases has the databases that each release left behind. Its runs are found by subject,
// so a later release may leave more, but must go on finishing these.

var release = flag.String("release", "", "write this release's databases to testdata/releases")

// century keeps what waits in a fixture from ever expiring.
const century = 100 * 365 * 24 * time.Hour

// A fixtureKind is a kind of database, and how it is kept in a file.
type fixtureKind struct {
	file string
	// restore returns the flag for a new database with the given content, and dump takes that flag.
	restore func(t *testing.T, content []byte) (flag string)
	dump    func(t *testing.T, flag string) []byte
}

var fixtureKinds = []fixtureKind{{
	file: "sqlite.db.gz",
	restore: func(t *testing.T, content []byte) string {
		dir := t.TempDir()
		succeed(t, os.WriteFile(filepath.Join(dir, "kedid.db"), content, 0o600))
		return "--data=" + dir
	},
	dump: func(t *testing.T, flag string) []byte {
		return []byte(contentOf(t, filepath.Join(strings.TrimPrefix(flag, "--data="), "kedid.db")))
	},
}, {
	file:    "postgres.sql.gz",
	restore: func(t *testing.T, content []byte) string { return "--database=" + pgtest.Restore(t, content) },
	dump:    func(t *testing.T, flag string) []byte { return pgtest.Dump(t, strings.TrimPrefix(flag, "--database=")) },
}}

func TestWriteFixture(t *testing.T) {
	if *release == "" {
		t.Skip("it needs -release")
	}
	dir := filepath.Join("testdata", "releases", *release)
	succeed(t, os.MkdirAll(dir, 0o777))
	for _, kind := range fixtureKinds {
		database := kind.restore(t, nil)
		s := openShop(t, database)
		s.leaveRuns()
		s.daemon.Stop()

		var packed bytes.Buffer
		w := gzip.NewWriter(&packed)
		_, err := w.Write(kind.dump(t, database))
		succeed(t, err, w.Close(), os.WriteFile(filepath.Join(dir, kind.file), packed.Bytes(), 0o666))
	}
}

func TestEveryReleasesRunsAreFinished(t *testing.T) {
	releases, err := os.ReadDir("testdata/releases")
	succeed(t, err)
	for _, release := range releases {
		for _, kind := range fixtureKinds {
			name := filepath.Join(release.Name(), kind.file)
			t.Run(name, func(t *testing.T) {
				r, err := gzip.NewReader(strings.NewReader(contentOf(t, filepath.Join("testdata", "releases", name))))
				succeed(t, err)
				content, err := io.ReadAll(r)
				succeed(t, err)
				openShop(t, kind.restore(t, content)).finishRuns()
			})
		}
	}
}

// leaveRuns makes what finishRuns needs.
func (s *shop) leaveRuns() {
	s.host()()
	_, err := s.CreateProgram(s.ctx, "refunds", s.program(refundSource))
	succeed(s.t, err)

	s.model.Add(modeltest.Turn{When: "I am Ada.", Text: "Hello, Ada."})
	succeed(s.t, s.Run(s.ctx, s.program(chatSource), chatTurn("finished", "I am Ada."), nil))

	// The model's part so far is in the journal, and must not be asked for again.
	s.model.Add(modeltest.Turn{When: "Refund A-17.", Calls: []modeltest.Call{{Name: "refund", Arguments: `{"cents": 450}`}}})
	s.park(&client.Program{Stored: "refunds"}, refundInput)
	s.park(s.program(`= <stock()> in stock`), client.Input{Subject: "toolset"})
	s.park(s.program(pythonSource), client.Input{Subject: "python", Approval: client.PolicyAllow})
	s.park(s.program(`= <refund(7)>`), client.Input{Subject: "rule", Approval: client.PolicyAllow})
	s.model.Add(modeltest.Turn{When: "Is it there?", Calls: []modeltest.Call{{Name: "stock"}}})
	s.park(s.program(chatSource), chatTurn("turn", "Is it there?"))
}

func (s *shop) finishRuns() {
	finished := s.find("finished")
	s.gives(finished, "Hello, Ada.")
	var last *kediv1.Event
	for event, err := range s.Watch(s.ctx, finished, 0) {
		succeed(s.t, err)
		s.equal(event.Sequence, last.GetSequence()+1)
		last = event
	}
	s.equal(last.GetResult().GetValue(), `"Hello, Ada."`)

	// A start that is repeated finds its run, which waits for an approval.
	refund, err := s.Start(s.ctx, &client.Program{Stored: "refunds"}, refundInput)
	succeed(s.t, err)
	s.equal(refund, s.find("approval"))
	for approval, err := range s.ListApprovals(s.ctx, client.ApprovalFilter{Labels: refundInput.Labels}) {
		succeed(s.t, err)
		_, err = s.Decide(s.ctx, approval.Name, client.Allow())
		succeed(s.t, err)
	}
	s.model.Add(modeltest.Turn{When: "Refund A-17.", Sees: []string{"refunded 450"}, Text: "Done."})
	s.gives(refund, "Done.")

	s.gives(s.find("python"), "REFUNDED 42")

	// The request keeps the operator's rule that made it.
	for approval, err := range s.ListApprovals(s.ctx, client.ApprovalFilter{Subject: "rule"}) {
		succeed(s.t, err)
		s.equal(approval.Request.Rules[0].Name, "watched")
		_, err = s.Decide(s.ctx, approval.Name, client.Allow())
		succeed(s.t, err)
	}
	s.gives(s.find("rule"), "refunded 7")
	s.equal(s.refunds, []int{450, 42, 7})

	// The toolset is known while it has no host, and the program by its name.
	_, err = s.Compile(s.ctx, s.program(`= <stock()>`), nil)
	succeed(s.t, err)
	s.model.Add(modeltest.Turn{When: "Refund A-17.", Text: "Not again."})
	succeed(s.t, s.Run(s.ctx, &client.Program{Stored: "refunds@1"}, client.Input{}, nil))

	s.model.Add(
		modeltest.Turn{When: "Is it there?", Sees: []string{"Hello, Ada.", "1234"}, Text: "It is there."},
		modeltest.Turn{When: "Thanks.", SeesOnce: []string{"Hello, Ada.", "It is there."}, Text: "Bye."})
	defer s.host()()
	s.gives(s.find("toolset"), "1234 in stock")
	s.gives(s.find("turn"), "It is there.")
	succeed(s.t, s.Run(s.ctx, s.program(chatSource), chatTurn("next", "Thanks."), nil))
}

const (
	refundSource = "> use: refund\n[reply] << Refund A-17.\n= <reply>"
	chatSource   = "> history: enabled\n> use: stock\n[reply] << <`args.text`>\n= <reply>"
	pythonSource = "```\ndef shout(cents):\n    return refund(cents=cents * 2).upper()\n```\n= `shout(21)`"
)

var refundInput = client.Input{
	Subject: "approval", Labels: map[string]string{"order": "A-17"}, RequestID: "refund-A-17", Approval: client.PolicyAsk, ApprovalTimeout: century,
}

func chatTurn(subject, text string) client.Input {
	return client.Input{Subject: subject, Conversation: "ada", Arguments: map[string]string{"text": text}}
}

// A shop is a daemon, its model, and a client that has the tool refund and the toolset store.
type shop struct {
	*client.Client
	t      *testing.T
	ctx    context.Context //nolint:containedctx // It ends a test that would hang.
	daemon *daemontest.Daemon
	model  *modeltest.Server

	mu      sync.Mutex
	refunds []int
}

func openShop(t *testing.T, database string) *shop {
	pyenv.ForTest(t)
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	model := modeltest.New(t)
	d := daemontest.Start(t, model, database, "--retention=0", "--park-grace=10ms", "--rules=testdata/shop-rules.toml")
	return &shop{Client: client.New(d.Conn), t: t, ctx: ctx, daemon: d, model: model}
}

func (s *shop) program(source string) *client.Program {
	type sum struct {
		Cents int `json:"cents"`
	}
	refund := client.Func(func(_ context.Context, in sum) (string, error) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.refunds = append(s.refunds, in.Cents)
		return fmt.Sprint("refunded ", in.Cents), nil
	})
	return &client.Program{
		Entry: "main.kedi", Files: map[string][]byte{"main.kedi": []byte(source)},
		Defaults: client.Options{Tools: []*client.Tool{{Name: "refund", Body: refund, Timeout: century}, {Name: "stock", Toolset: "store"}}},
	}
}

// host returns once the toolset is served.
func (s *shop) host() (stop func()) {
	ctx, cancel := context.WithCancel(s.ctx)
	stock := client.Func(func(context.Context, struct{}) (int, error) { return 1234, nil })
	ready, ended := make(chan struct{}), make(chan error, 1)
	go func() {
		ended <- s.Host(ctx, &client.Toolset{
			Name: "store", Tools: []*client.Tool{{Name: "stock", Body: stock, Risk: client.ReadOnly, Timeout: century}}, Ready: func() { close(ready) },
		})
	}()
	select {
	case <-ready:
	case err := <-ended:
		s.t.Fatalf("hosting: %v", err)
	}
	return func() {
		cancel()
		succeed(s.t, <-ended)
	}
}

func (s *shop) park(program *client.Program, input client.Input) {
	name, err := s.Start(s.ctx, program, input)
	succeed(s.t, err)
	awaitThat(s.t, "the run "+input.Subject+" parks", func() bool {
		run, err := s.GetRun(s.ctx, name)
		if err != nil || run.EndTime != nil {
			s.t.Fatalf("got %v, %v", run, err)
		}
		return run.State == kediv1.Run_STATE_PARKED
	})
}

func (s *shop) find(subject string) string {
	s.t.Helper()
	for run, err := range s.ListRuns(s.ctx, client.RunFilter{Subject: subject}) {
		succeed(s.t, err)
		return run.Name
	}
	s.t.Fatalf("no run has the subject %q", subject)
	return ""
}

// gives serves a run as its caller, and checks its result.
func (s *shop) gives(run, want string) {
	s.t.Helper()
	var got string
	succeed(s.t, s.Attach(s.ctx, run, s.program(""), client.Input{}, &got))
	s.equal(got, want)
}

func (s *shop) equal(got, want any) {
	s.t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		s.t.Errorf("-want +got:\n%s", diff)
	}
}

func succeed(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}
