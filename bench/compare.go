package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"time"
)

// concurrency is how many runs are under way while processor time is measured.
const concurrency = 64

// The contenders that the targets name.
const (
	ephemeral         = "kedid W1, ephemeral"
	durable           = "kedid W1, durable"
	ephemeralApproval = "kedid W2, ephemeral"
	durableApproval   = "kedid W2, durable"
	ephemeralPython   = "kedid W3, ephemeral"
	durablePython     = "kedid W3, durable"
	vercel            = "Vercel AI SDK"
	pydanticAI        = "Pydantic AI"
	langGraph         = "LangGraph"
	checkpointed      = "LangGraph, checkpointed"
)

type compareCommand struct {
	Node   string         `default:"node" help:"Node.js 22 or later."`
	Python string         `default:"python3" help:"A Python that has bench/peers/requirements.txt."`
	Only   *regexp.Regexp `default:"." help:"Measure only the contenders whose names match."`
	Rounds int            `default:"5" help:"How often each is measured, in turn."`
	Time   time.Duration  `default:"2s" help:"The least time for one measurement."`
	Chart  string         `placeholder:"FILE" help:"Draw the figures as SVG."`
}

func (c *compareCommand) contenders(o *options) []*contender {
	driver := func(flags ...string) []string {
		return append([]string{os.Args[0], "--kedid", o.Kedid, "drive"}, flags...)
	}
	return slices.DeleteFunc([]*contender{
		{name: "net/http alone", command: driver("--floor")},
		{name: "net/http behind gRPC", command: driver("--hop")},
		{name: ephemeral, command: driver()},
		{name: ephemeralApproval, command: driver("--approval")},
		{name: durable, command: driver("--durable")},
		{name: durableApproval, command: driver("--durable", "--approval")},
		{name: ephemeralPython, command: driver("--python")},
		{name: durablePython, command: driver("--durable", "--python")},
		{name: vercel, command: []string{c.Node, "bench/peers/vercel.js"}, jit: true},
		{name: pydanticAI, command: []string{c.Python, "bench/peers/with_pydantic_ai.py"}},
		{name: langGraph, command: []string{c.Python, "bench/peers/with_langgraph.py"}},
		{name: checkpointed, command: []string{c.Python, "bench/peers/with_langgraph.py", "--checkpoint"}},
	}, func(x *contender) bool { return !c.Only.MatchString(x.name) })
}

func (c *compareCommand) Run(ctx context.Context, o *options) (err error) {
	model := serveModel(0)
	defer model.Close()
	contenders := c.contenders(o)
	for _, x := range contenders {
		if err := x.start(ctx, model.URL); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, x.stop()) }()
		warmUp := c.Time
		if x.jit {
			warmUp *= 15
		}
		if _, err := x.runFor(warmUp, concurrency); err != nil {
			return err
		}
	}
	// Taking turns spreads the machine's moods over all alike.
	for round := range c.Rounds {
		fmt.Fprintf(os.Stderr, "round %d of %d\n", round+1, c.Rounds)
		for _, x := range contenders {
			if err := x.round(c.Time); err != nil {
				return err
			}
		}
	}

	report(os.Stdout, contenders)
	if c.Chart == "" {
		return nil
	}
	return os.WriteFile(c.Chart, chart(contenders), 0o666)
}
