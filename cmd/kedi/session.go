package main

import (
	"errors"
	"regexp"
	"strings"

	"github.com/kedid/kedid/client"
	"github.com/kedid/kedid/cmd/kedi/internal/gather"
	"github.com/kedid/kedid/cmd/kedi/internal/terminal"
	"github.com/kedid/kedid/internal/daemon"
	"github.com/kedid/kedid/internal/engine/limits"
)

// programFlags are those of every command that takes a program.
type programFlags struct {
	File   string `arg:"" help:"The program's entry, or programs/NAME[@REVISION] for a stored one."`
	Server string `env:"KEDI_SERVER" placeholder:"ADDRESS" help:"The daemon to use, such as 127.0.0.1:7450. Without one, kedi needs none."`
	JSON   bool   `name:"json" help:"Print one JSON object, whatever happens."`

	Access credentialFlags `embed:"" group:"Credentials"`

	// durable says that the command needs a daemon that outlives it, even if none is named.
	durable bool
}

var storedName = regexp.MustCompile(`^programs/[^/]+$`)

func (f *programFlags) stored() bool {
	return storedName.MatchString(f.File) && !strings.HasSuffix(f.File, ".kedi")
}

// remote reports whether the daemon is a kedid, and not one inside this process.
func (f *programFlags) remote() bool { return f.Server != "" || f.durable || f.stored() }

// A session is a program, the daemon that it goes to, and the user's view of both.
type session struct {
	*output
	program *client.Program
	client  *client.Client
}

// open reads the program, connects, and calls use. It reports whatever fails.
func (f *programFlags) open(screen *terminal.Screen, wanted gather.Options, use func(*session) error) error {
	s := &session{output: &output{screen: screen, json: f.JSON}}
	if f.stored() {
		s.program = &client.Program{Stored: f.File}
	} else if err := s.read(f.File, wanted); err != nil {
		return s.report(err)
	}
	if f.remote() {
		return s.report(s.dial(f.Server, f.Access, use))
	}
	local, err := daemon.StartLocal(s.files.Dir)
	if err != nil {
		return s.report(refusal(reasonUsage, err))
	}
	defer local.Close()
	s.client = client.New(local.Conn)
	return s.report(use(s))
}

// report tells the user of err, unless that has been done.
func (s *session) report(err error) error {
	if err == nil || errors.Is(err, errReported) {
		return err
	}
	s.fail(refusal("INTERNAL", err))
	return errReported
}

func (s *session) read(entry string, wanted gather.Options) error {
	// The variables that move a daemon's limits move these too.
	config, err := daemon.Parse(nil)
	if err != nil {
		return refusal(reasonUsage, err)
	}
	wanted.Limits = limits.Limits{
		ProgramBytes: int(config.MaxProgramBytes), ProgramFiles: int(config.MaxProgramFiles), Nesting: int(config.MaxNesting),
	}
	user, err := daemon.CurrentUser()
	if err != nil {
		return refusal(reasonUsage, err)
	}
	wanted.KediHome = user.KediHome
	if s.files, err = gather.Program(entry, wanted); err != nil {
		return refusal(reasonUnreadable, err)
	}
	for _, skipped := range s.files.Skipped {
		s.screen.Warn("kedi: " + skipped.Error())
	}
	s.program = &client.Program{Entry: s.files.Entry, Files: s.files.Content}
	return nil
}

// ownFiles reports whether the program will run among the user's files, so that no data need travel.
func (f *programFlags) ownFiles() bool {
	sandboxed, _ := daemon.Sandboxed() // StartLocal reports the error.
	return !f.remote() && !sandboxed
}
