package main

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/kedid/kedid/client"
	"github.com/kedid/kedid/cmd/kedi/internal/terminal"
)

// credentialFlags say who the user is. The client reads their variables, and KEDI_TOKEN, which has
// no flag because other users can see a command line.
type credentialFlags struct {
	TokenFile string `placeholder:"FILE" help:"Holds the API key or token, in place of KEDI_TOKEN ($$KEDI_TOKEN_FILE)."`
	TLS       bool   `name:"tls" help:"Use TLS, and trust the system's authorities ($$KEDI_TLS)."`
	CA        string `name:"ca" placeholder:"FILE" help:"Use TLS, and trust these authorities ($$KEDI_CA)."`
	Cert      string `placeholder:"FILE" help:"Use TLS, with this client certificate ($$KEDI_CERT)."`
	Key       string `placeholder:"FILE" help:"The private key of --cert ($$KEDI_KEY)."`
	Plaintext bool   `help:"Let a token go beyond loopback without TLS ($$KEDI_PLAINTEXT)."`
}

func (f credentialFlags) credentials() client.Credentials {
	return client.Credentials{TokenFile: f.TokenFile, TLS: f.TLS, CA: f.CA, Cert: f.Cert, Key: f.Key, Plaintext: f.Plaintext}
}

// serverFlags are those of every command about what a daemon keeps.
type serverFlags struct {
	Server string `env:"KEDI_SERVER" placeholder:"ADDRESS" help:"The daemon, or replicas with commas between. By default ${server}."`
	JSON   bool   `name:"json" help:"Print JSON, whatever happens."`

	Access credentialFlags `embed:"" group:"Credentials"`
}

// open connects, and calls use. It reports whatever fails.
func (f *serverFlags) open(screen *terminal.Screen, use func(*session) error) error {
	s := &session{output: &output{screen: screen, json: f.JSON}}
	return s.report(s.dial(f.Server, f.Access, use))
}

func (s *session) dial(server string, access credentialFlags, use func(*session) error) (err error) {
	address := cmp.Or(server, client.DefaultAddress)
	if s.client, err = access.credentials().Dial(address); err != nil {
		return refusal(reasonUsage, err)
	}
	defer s.client.Close()
	s.client.OnDisconnect = func(cause error) {
		switch e := refusal("", cause); {
		case e.RetryDelay != nil:
			s.screen.Warn("kedi: refused for now, and will try again: " + terminal.Line(e.Message))
		case e.Reason != "CREDENTIALS_EXPIRED": // That is routine, and if there are no fresh ones it fails next.
			s.screen.Warn("kedi: lost the daemon, and will keep trying: " + terminal.Line(e.Error()))
		}
	}
	err = use(s)
	switch e, _ := errors.AsType[*client.Error](err); {
	case e == nil:
	case e.Reason == "UNAUTHENTICATED":
		e.Message += "\nAn API key or a token goes in KEDI_TOKEN, or in the file that --token-file names."
	case e.Reason == "UNAVAILABLE":
		e.Message = "cannot reach the daemon at " + address + ": " + e.Message
		switch {
		case strings.Contains(e.Message, "server preface"):
			e.Message += "\nIf it serves TLS, use --tls or --ca."
		case strings.Contains(e.Message, "failed to verify certificate"):
			e.Message += "\nName its certificate's authority with --ca, and call it by a name that the certificate has."
		case server == "":
			e.Message += "\nStart one with \"kedid\", or name another with --server or KEDI_SERVER."
		}
	}
	return err
}

// ownerFlags select runs, or their approvals, by whom they are for.
type ownerFlags struct {
	Subject string            `help:"Only where the run has this subject."`
	Label   map[string]string `mapsep:"none" placeholder:"KEY=VALUE" help:"Only where the run has this label. May be repeated."`
}

// A view is something of the daemon's as the user sees it: as JSON, or as a row of a table.
type view interface{ row() []string }

// list prints up to limit items, or all if that is zero: as a JSON array, or as a table.
func list[T any, V view](o *output, items iter.Seq2[T, error], limit uint, see func(T) V, header ...string) error {
	views, rows := []V{}, [][]string{header}
	for item, err := range items {
		if err != nil {
			return err
		}
		if limit > 0 && uint(len(views)) == limit {
			o.screen.Warn(fmt.Sprintf("kedi: there are more than these %d; --limit 0 lists all", limit))
			break
		}
		v := see(item)
		views, rows = append(views, v), append(rows, v.row())
	}
	if o.json {
		return o.printJSON(views)
	}
	o.printTable(rows)
	return nil
}

// printTable keeps each cell to its own line and column, so that none can pass for another.
func (o *output) printTable(rows [][]string) {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for _, cell := range row {
			fmt.Fprint(table, terminal.Line(cell), "\t")
		}
		fmt.Fprintln(table)
	}
	_ = table.Flush() // A Builder takes all that it is given.
	for line := range strings.Lines(text.String()) {
		o.screen.Print(strings.TrimRight(line, " \n"))
	}
}

// printFacts prints a table of labels and values, without the facts that have no value.
func (o *output) printFacts(facts [][]string) {
	o.printTable(slices.DeleteFunc(facts, func(fact []string) bool { return fact[1] == "" }))
}

// tell prints what a command has done: as v with --json, and otherwise as a line.
func (o *output) tell(v any, line string) error {
	if o.json {
		return o.printJSON(v)
	}
	o.screen.Print(terminal.Line(line))
	return nil
}

// deleted reports the end of name, unless err says that it is still there.
func (o *output) deleted(name string, err error) error {
	if err != nil {
		return err
	}
	return o.tell(map[string]string{"deleted": name}, "deleted "+name)
}

// word returns an enum's value without its prefix, as in "parked".
func word(value fmt.Stringer) string {
	_, name, _ := strings.Cut(value.String(), "_")
	return strings.ToLower(name)
}

func timeOf(t *timestamppb.Timestamp) time.Time {
	if t == nil {
		return time.Time{}
	}
	return t.AsTime()
}

func ago(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return span(time.Since(t)) + " ago"
}

// span writes a duration in its largest unit of which it has at least two.
func span(d time.Duration) string {
	for _, unit := range []struct {
		size time.Duration
		name string
	}{{24 * time.Hour, "d"}, {time.Hour, "h"}, {time.Minute, "m"}} {
		if d >= 2*unit.size {
			return fmt.Sprint(int64(d.Round(unit.size)/unit.size), unit.name)
		}
	}
	return fmt.Sprint(int64(max(d, 0)/time.Second), "s")
}
