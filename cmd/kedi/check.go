package main

import (
	"context"

	"github.com/kedid/kedid/client"
	"github.com/kedid/kedid/cmd/kedi/internal/gather"
	"github.com/kedid/kedid/cmd/kedi/internal/terminal"
)

type checkCommand struct {
	programFlags
	Model string `placeholder:"PROVIDER:NAME" help:"Also warn of what this model, or one that the source names, cannot enforce or will refuse."`
}

// A verdict is what `kedi check --json` prints of a program that can run.
type verdict struct {
	OK          bool         `json:"ok"`
	Diagnostics []diagnostic `json:"diagnostics"`
	Python      *place       `json:"python"`
}

func (c *checkCommand) Run(ctx context.Context, screen *terminal.Screen) error {
	return c.open(screen, gather.Options{}, func(s *session) error {
		var options client.CompileOptions
		if c.Model != "" {
			options.Model = &c.Model
		}
		compiled, err := s.client.Compile(ctx, s.program, &options)
		if err != nil {
			return err
		}
		v := verdict{OK: true, Diagnostics: s.diagnostics(compiled.Warnings)}
		python := "needs no Python"
		if compiled.Python != nil {
			v.Python = new(s.place(compiled.Python))
			python = "first needs Python at " + v.Python.String()
		}
		if c.JSON {
			return s.printJSON(v)
		}
		s.warn(v.Diagnostics)
		screen.Print(terminal.Line(c.File) + " is valid, and " + python)
		return nil
	})
}
