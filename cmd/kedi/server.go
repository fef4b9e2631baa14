package main

import (
	"cmp"
	"errors"
	"strings"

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
