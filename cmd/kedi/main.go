// Kedi checks, runs and tests Kedi programs. It is a client of kedid's API, and unless it is given
// a server it runs a daemon inside itself.
package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/kedid/kedid/client"
	"github.com/kedid/kedid/cmd/kedi/internal/terminal"
	"github.com/kedid/kedid/internal/version"
)

type commands struct {
	Check   checkCommand   `cmd:"" help:"Report every mistake in a program, and run nothing."`
	Explain explainCommand `cmd:"" help:"Show what each model call of a program may do, and run nothing."`
	Run     runCommand     `cmd:"" help:"Run a program, or one of its procedures."`
	Test    testCommand    `cmd:"" help:"Run a program's tests."`
	Setup   setupCommand   `cmd:"" help:"Create the Python environment that programs with Python need."`
	Models  modelsCommand  `cmd:"" help:"List the providers and models that are configured on this machine."`
	Doctor  doctorCommand  `cmd:"" help:"Check the providers, Python, the sandbox and the store, and say how to mend each."`

	Runs      runsCommands      `cmd:"" help:"Look at and steer a daemon's runs."`
	Approvals approvalsCommands `cmd:"" help:"Decide the risky calls of a daemon's runs."`
	Audit     auditCommand      `cmd:"" help:"Export what became of each risky call, as JSON Lines."`
	Programs  programsCommands  `cmd:"" help:"Keep programs in a daemon, by name."`
	Keys      keysCommands      `cmd:"" help:"Make API keys for a daemon's credentials file."`

	Version kong.VersionFlag `help:"Print the version."`
}

// The exit statuses of failure. With --json every failure is exitFailed.
const (
	exitFailed      = 1
	exitUsage       = 2
	exitInterrupted = 130
)

// errReported is a failure of which the user has been told.
var errReported = errors.New("failed")

func main() { os.Exit(kedi(os.Args[1:])) }

func kedi(args []string) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // A second Ctrl-C ends the process at once.

	screen := terminal.NewScreen(os.Stdout, os.Stderr)
	json := slices.Contains(args, "--json")
	command, err := kong.Must(new(commands),
		kong.Name("kedi"),
		kong.Description("Check, run and test Kedi programs."),
		kong.Vars{"version": "kedi " + version.String(), "server": client.DefaultAddress},
		kong.BindTo(ctx, (*context.Context)(nil)),
		kong.Bind(screen),
	).Parse(args)
	if err != nil {
		(&output{screen: screen, json: json}).fail(refusal(reasonUsage, err))
		if json {
			return exitFailed
		}
		screen.Warn(`Try "kedi --help".`)
		return exitUsage
	}

	if err = command.Run(); err == nil {
		err = screen.Err()
	}
	if err == nil {
		return 0
	}
	if !errors.Is(err, errReported) {
		screen.Warn("kedi: " + err.Error())
	}
	if ctx.Err() != nil && !json {
		return exitInterrupted
	}
	return exitFailed
}
