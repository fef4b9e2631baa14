package main

import (
	"errors"
	"os"
	"strconv"

	"github.com/kedid/kedid/client"
	"github.com/kedid/kedid/cmd/kedi/internal/gather"
	"github.com/kedid/kedid/cmd/kedi/internal/terminal"
	"github.com/kedid/kedid/internal/daemon"
	"github.com/kedid/kedid/internal/engine/limits"
)

// programFlags are those of every command that takes a program.
type programFlags struct {
	File   string `arg:"" help:"The program's entry."`
	Server string `env:"KEDI_SERVER" placeholder:"ADDRESS" help:"The daemon to use, such as 127.0.0.1:7450. Without one, kedi needs none."`
	JSON   bool   `name:"json" help:"Print one JSON object, whatever happens."`
}

// A session is a program, the daemon that it goes to, and the user's view of both.
type session struct {
	*output
	program *client.Program
	client  *client.Client
}

// open reads the program, connects, and calls use. It reports whatever fails.
func (f *programFlags) open(screen *terminal.Screen, wanted gather.Options, use func(*session) error) error {
	s := &session{output: &output{screen: screen, json: f.JSON}}
	err := f.read(s, wanted)
	if err == nil {
		err = f.connect(s, use)
	}
	if err == nil || errors.Is(err, errReported) {
		return err
	}
	s.fail(refusal("INTERNAL", err))
	return errReported
}

func (f *programFlags) read(s *session, wanted gather.Options) error {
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
	if s.files, err = gather.Program(f.File, wanted); err != nil {
		return refusal(reasonUnreadable, err)
	}
	for _, skipped := range s.files.Skipped {
		s.screen.Warn("kedi: " + skipped.Error())
	}
	s.program = &client.Program{Entry: s.files.Entry, Files: s.files.Content}
	return nil
}

func (f *programFlags) connect(s *session, use func(*session) error) (err error) {
	if f.Server == "" {
		local, err := daemon.StartLocal(s.files.Dir)
		if err != nil {
			return refusal(reasonUsage, err)
		}
		defer local.Close()
		s.client = client.New(local.Conn)
		return use(s)
	}

	if s.client, err = client.Dial(f.Server); err != nil {
		return refusal(reasonUsage, err)
	}
	defer s.client.Close()
	err = use(s)
	if e, ok := errors.AsType[*client.Error](err); ok && e.Reason == "UNAVAILABLE" {
		e.Message = "cannot reach the daemon at " + f.Server + ": " + e.Message
	}
	return err
}

// ownFiles reports whether the program will run among the user's files, so that no data need travel.
func (f *programFlags) ownFiles() bool {
	sandboxed, _ := strconv.ParseBool(os.Getenv("KEDI_SANDBOX")) // The daemon refuses any other word.
	return f.Server == "" && !sandboxed
}
