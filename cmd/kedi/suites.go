package main

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/kedid/kedid/client"
	"github.com/kedid/kedid/cmd/kedi/internal/terminal"
)

type testCommand struct {
	runFlags
}

// A report is the result of running a program's tests.
type report struct {
	Cases []testCase `json:"cases"`
}

type testCase struct {
	Suite string `json:"suite"`
	Name  string `json:"name"`
	// Error is empty if the case passed.
	Error string `json:"error,omitempty"`
	place
}

func (c *testCommand) Run(ctx context.Context, screen *terminal.Screen) error {
	return c.open(screen, c.wanted(), func(s *session) error {
		result, err := c.run(ctx, s, client.Input{Tests: true})
		if err != nil {
			return err
		}
		var r report
		if err := json.Unmarshal(result, &r); err != nil {
			return fmt.Errorf("reading the report: %w", err)
		}
		failed := 0
		for i, test := range r.Cases {
			r.Cases[i].File = s.path(test.File)
			if test.Error != "" {
				failed++
			}
		}

		if c.JSON {
			err = s.succeed(r)
		} else {
			printCases(screen, r.Cases, failed)
		}
		if failed > 0 {
			return errReported
		}
		return err
	})
}

func printCases(screen *terminal.Screen, cases []testCase, failed int) {
	if len(cases) == 0 {
		screen.Print("no tests")
		return
	}
	const margin = "\n     "
	for _, c := range cases {
		if c.Error == "" {
			screen.Print("ok   " + c.Suite + "::" + c.Name)
		} else {
			screen.Print("FAIL " + c.Suite + "::" + c.Name + margin + c.prefix() + strings.ReplaceAll(c.Error, "\n", margin))
		}
	}
	screen.Print(fmt.Sprintf("%d passed, %d failed", len(cases)-failed, failed))
}
