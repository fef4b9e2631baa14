package main

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/kedid/kedid/client"
	"github.com/kedid/kedid/internal/daemon/daemontest"
)

func connect(b *testing.B, model http.Handler, flags ...string) *client.Client {
	server := httptest.NewServer(model)
	b.Cleanup(server.Close)
	return client.New(daemontest.Start(b, instant{server.URL}, append(flags, "--model=openai-chat:instant")...).Conn)
}

// withEntry returns a program that has W1's type and tool, and source as its entry.
func withEntry(source string) *client.Program {
	return &client.Program{
		Entry: "main.kedi", Files: map[string][]byte{"main.kedi": []byte(source)},
		Types: []*client.Type{client.TypeOf[Receipt]()},
		Defaults: client.Options{Tools: []*client.Tool{
			{Name: "order_total", Body: client.Func(orderTotal), Risk: client.ReadOnly},
		}},
	}
}

// w1 is the end of an entry that does what W1 does.
var w1 = strings.Replace(query, "<order>", "<`args.order`>", 1) + "= `receipt`\n"

// shapes are the ways in which a program is large. Each has n parts that a run does not call, and then W1.
var shapes = []struct {
	name    string
	program func(n int) *client.Program
}{
	{"procedures", func(n int) *client.Program {
		return withEntry(repeat("@step#(topic: str) -> str:\n  >> Sum up <topic> in # words: [summary]\n  = <summary>\n\n", n) + w1)
	}},
	{"statements", func(n int) *client.Program {
		return withEntry("@long(topic: str):\n" + repeat("  >> Fact # of <topic> is [fact#].\n  [note#] = <fact#>\n", n) + "  = done\n\n" + w1)
	}},
	{"types", func(n int) *client.Program {
		return withEntry(repeat("~Item#(name: str, count: int, receipt: Receipt)\n", n) + w1)
	}},
	{"queries", func(n int) *client.Program {
		program := withEntry(w1)
		for i := range n {
			program.Queries = append(program.Queries, client.Query{
				Name: fmt.Sprint("q", i), Parameters: []client.Parameter{{Name: "order"}}, Returns: "Receipt", Source: query + "= `receipt`",
			})
		}
		return program
	}},
}

func (t *growthTable) programs(b *testing.B) {
	c := connect(b, modelHandler(0))
	for _, shape := range shapes {
		t.compare(b, shape.name+"/compile", 100, linear, func(_ *testing.B, n int) job { return compiling(c, shape.program(n)) })
		t.compare(b, shape.name+"/run", 100, linear, func(_ *testing.B, n int) job { return running(c, shape.program(n)) })
	}
}

// tools offers all of them to the model.
func (t *growthTable) tools(b *testing.B) {
	c := connect(b, modelHandler(0))
	program := func(n int) *client.Program {
		program := withEntry(repeat("> use: order_total_#\n", n) + w1)
		for i := range n {
			program.Defaults.Tools = append(program.Defaults.Tools, &client.Tool{Name: fmt.Sprint("order_total_", i), Body: client.Func(orderTotal)})
		}
		return program
	}
	t.compare(b, "compile", 50, linear, func(_ *testing.B, n int) job { return compiling(c, program(n)) })
	t.compare(b, "run", 50, linear, func(_ *testing.B, n int) job { return running(c, program(n)) })
}

// compiling changes the program each time, so that it is never in the cache.
func compiling(c *client.Client, program *client.Program) job {
	return func(b *testing.B) float64 {
		program.Files["main.kedi"] = append(program.Files["main.kedi"], '\n')
		return cpuOf(b, func() error {
			_, err := c.Compile(b.Context(), program, nil)
			return err
		})
	}
}

// running sends the whole program with the start, and the daemon finds it in the cache.
func running(c *client.Client, program *client.Program) job {
	var a agent = func(ctx context.Context, order string) (receipt Receipt, err error) {
		err = c.Run(ctx, program, client.Input{Arguments: orderArguments{order}}, &receipt)
		return receipt, err
	}
	return func(b *testing.B) float64 { return cpuOf(b, func() error { return a.check(b.Context(), 7) }) }
}
