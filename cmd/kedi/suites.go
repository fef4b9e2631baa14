package main

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/kedid/kedid/client"
	"github.com/kedid/kedid/cmd/kedi/internal/terminal"
	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
)

type testCommand struct {
	runFlags
	Eval bool `help:"Run the evals instead, and report their scores."`
}

// A report is the result of running suites.
type report struct {
	Cases []testCase `json:"cases"`
	Evals []eval     `json:"evals"`
}

type testCase struct {
	Suite string `json:"suite"`
	Name  string `json:"name"`
	// Error is empty if the case passed.
	Error string `json:"error"`
	place
}

func (c testCase) failed() bool { return c.Error != "" }

type eval struct {
	Suite    string  `json:"suite"`
	Metric   string  `json:"metric"`
	Score    float64 `json:"score"`
	Rows     int     `json:"rows"`
	Feedback string  `json:"feedback"`
}

func (c *testCommand) Run(ctx context.Context, screen *terminal.Screen) error {
	return c.open(screen, c.wanted(), func(s *session) error {
		input := client.Input{Suites: kediv1.Start_SUITES_TESTS}
		if c.Eval {
			input.Suites = kediv1.Start_SUITES_EVALS
		}
		result, err := c.run(ctx, s, input)
		if err != nil {
			return err
		}
		var r report
		if err := json.Unmarshal(result, &r); err != nil {
			return fmt.Errorf("reading the report: %w", err)
		}
		for i := range r.Cases {
			r.Cases[i].File = s.path(r.Cases[i].File)
		}

		switch {
		case c.JSON:
			err = s.succeed(report{Cases: append([]testCase{}, r.Cases...), Evals: append([]eval{}, r.Evals...)})
		case c.Eval:
			printEvals(screen, r.Evals)
		default:
			printCases(screen, r.Cases)
		}
		if slices.ContainsFunc(r.Cases, testCase.failed) {
			return errReported
		}
		return err
	})
}

func printCases(screen *terminal.Screen, cases []testCase) {
	if len(cases) == 0 {
		screen.Print("no tests")
		return
	}
	failed := 0
	for _, c := range cases {
		if c.failed() {
			failed++
			screen.Print(fmt.Sprintf("FAIL %s::%s\n%s", c.Suite, c.Name, indent(c.prefix()+c.Error)))
		} else {
			screen.Print(fmt.Sprintf("ok   %s::%s", c.Suite, c.Name))
		}
	}
	screen.Print(fmt.Sprintf("%d passed, %d failed", len(cases)-failed, failed))
}

func printEvals(screen *terminal.Screen, evals []eval) {
	if len(evals) == 0 {
		screen.Print("no evals")
	}
	for _, e := range evals {
		screen.Print(fmt.Sprintf("%s::%s %.3f over %s", e.Suite, e.Metric, e.Score, count(e.Rows, "row")))
		if e.Feedback != "" {
			screen.Print(indent(e.Feedback))
		}
	}
}

func indent(text string) string {
	const margin = "     "
	return margin + strings.ReplaceAll(text, "\n", "\n"+margin)
}
