package main

import (
	"context"

	"github.com/kedid/kedid/cmd/kedi/internal/terminal"
	"github.com/kedid/kedid/internal/engine/python/pyenv"
)

type setupCommand struct{}

func (*setupCommand) Run(ctx context.Context, screen *terminal.Screen) error {
	python, err := pyenv.Setup(ctx, screen)
	if err != nil {
		return err
	}
	screen.Print("Python is ready: " + python)
	return nil
}
