// Command bench measures kedid beside the libraries that it replaces, and under load.
// docs/performance.md has the method and the figures. It needs Linux, and runs from the repository's root.
package main

import (
	"context"
	"os"
	"os/signal"

	"github.com/alecthomas/kong"
)

type options struct {
	Kedid string `default:"bin/kedid" help:"The daemon to measure."`

	Compare  compareCommand  `cmd:"" help:"Measure one run on kedid and on its peers."`
	Live     liveCommand     `cmd:"" help:"Measure the memory of many runs that are live at once."`
	Overload overloadCommand `cmd:"" help:"Offer a daemon twice what it can do."`
	Drive    driveCommand    `cmd:"" hidden:""`
	Hop      hopCommand      `cmd:"" hidden:""`
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	var o options
	command := kong.Parse(&o, kong.BindTo(ctx, (*context.Context)(nil)))
	command.FatalIfErrorf(command.Run(&o))
}
