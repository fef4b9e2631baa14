package main

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/kedid/kedid/cmd/kedi/internal/terminal"
	"github.com/kedid/kedid/internal/daemon"
)

// daemonFlags describe a kedid on this machine: by the variables that it reads, and by its own flags.
type daemonFlags struct {
	JSON  bool     `help:"Print JSON."`
	Flags []string `arg:"" optional:"" name:"kedid-flags" help:"Flags of kedid, after --."`
}

type modelsCommand struct{ daemonFlags }

func (c *modelsCommand) Run(screen *terminal.Screen) error {
	o := &output{screen: screen, json: c.JSON}
	config, err := daemon.Parse(c.Flags)
	if err != nil {
		return o.misused(err)
	}
	models, err := config.Registry()
	if err != nil {
		return o.misused(err)
	}
	catalog := models.Catalog()
	if c.JSON {
		return o.printJSON(catalog)
	}

	facts := [][]string{{"default", cmp.Or(catalog.Default, "none")}}
	for _, alias := range slices.Sorted(maps.Keys(catalog.Aliases)) {
		facts = append(facts, []string{"alias", alias + " = " + catalog.Aliases[alias]})
	}
	if catalog.Allow != nil {
		facts = append(facts, []string{"permitted", strings.Join(append([]string{"the default and the aliases"}, catalog.Allow...), ", ")})
	}
	o.printFacts(facts)
	if len(catalog.Providers) == 0 {
		screen.Print("\nNo provider is configured. Set a key, such as OPENAI_API_KEY, or a file in KEDI_MODELS.")
		return nil
	}
	rows := [][]string{{"PROVIDER", "API", "URL", "KEY", "AT ONCE", "STATE"}}
	for _, p := range catalog.Providers {
		atOnce := "any"
		if p.Concurrency > 0 {
			atOnce = strconv.Itoa(int(p.Concurrency))
		}
		rows = append(rows, []string{p.Name, p.API, p.URL, cmp.Or(p.Key, "none"), atOnce, cmp.Or(p.Problem, "ready")})
	}
	screen.Print("")
	o.printTable(rows)
	return nil
}

type doctorCommand struct {
	daemonFlags
	Offline bool `help:"Send no request to the default model and the aliases."`
}

func (c *doctorCommand) Run(ctx context.Context, screen *terminal.Screen) error {
	o := &output{screen: screen, json: c.JSON}
	config, err := daemon.Parse(c.Flags)
	if err != nil {
		return o.misused(err)
	}
	findings := daemon.Examine(ctx, config, !c.Offline)
	var rows [][]string
	for _, f := range findings {
		if f.OK {
			rows = append(rows, []string{"ok", f.Subject, f.Detail})
		} else {
			rows, err = append(rows, []string{"FAIL", f.Subject, f.Detail}, []string{"", "", f.Remedy}), errReported
		}
	}
	if c.JSON {
		return cmp.Or(o.printJSON(findings), err)
	}
	o.printTable(rows)
	return err
}
