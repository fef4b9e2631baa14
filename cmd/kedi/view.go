package main

import (
	"fmt"
	"iter"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/kedid/kedid/cmd/kedi/internal/terminal"
)

// A view is something of the daemon's as the user sees it: as JSON, or as a row of a table.
type view interface{ row() []string }

// list prints up to limit items, or all if that is zero: as a JSON array, or as a table.
func list[T any, V view](o *output, items iter.Seq2[T, error], limit uint, see func(T) V, header ...string) error {
	views, rows := []V{}, [][]string{header}
	for item, err := range items {
		if err != nil {
			return err
		}
		if limit > 0 && uint(len(views)) == limit {
			o.screen.Warn(fmt.Sprintf("kedi: there are more than these %d; --limit 0 lists all", limit))
			break
		}
		v := see(item)
		views, rows = append(views, v), append(rows, v.row())
	}
	if o.json {
		return o.printJSON(views)
	}
	o.printTable(rows)
	return nil
}

// printTable keeps each cell to its own line and column, so that none can pass for another.
func (o *output) printTable(rows [][]string) {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for _, cell := range row {
			fmt.Fprint(table, terminal.Line(cell), "\t")
		}
		fmt.Fprintln(table)
	}
	_ = table.Flush() // A Builder takes all that it is given.
	for line := range strings.Lines(text.String()) {
		o.screen.Print(strings.TrimRight(line, " \n"))
	}
}

// printFacts prints a table of labels and values, without the facts that have no value.
func (o *output) printFacts(facts [][]string) {
	o.printTable(slices.DeleteFunc(facts, func(fact []string) bool { return fact[1] == "" }))
}

// tell prints what a command has done: as v with --json, and otherwise as a line.
func (o *output) tell(v any, line string) error {
	if o.json {
		return o.printJSON(v)
	}
	o.screen.Print(terminal.Line(line))
	return nil
}

// deleted reports the end of name, unless err says that it is still there.
func (o *output) deleted(name string, err error) error {
	if err != nil {
		return err
	}
	return o.tell(map[string]string{"deleted": name}, "deleted "+name)
}

// word returns an enum's value without its prefix, as in "parked". An unspecified one is empty.
func word(value fmt.Stringer) string {
	_, name, _ := strings.Cut(value.String(), "_")
	return strings.ToLower(strings.TrimSuffix(name, "UNSPECIFIED"))
}

func timeOf(t *timestamppb.Timestamp) time.Time {
	if t == nil {
		return time.Time{}
	}
	return t.AsTime()
}

func ago(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return span(time.Since(t)) + " ago"
}

// span writes a duration in its largest unit of which it has at least two.
func span(d time.Duration) string {
	for _, unit := range []struct {
		size time.Duration
		name string
	}{{24 * time.Hour, "d"}, {time.Hour, "h"}, {time.Minute, "m"}} {
		if d >= 2*unit.size {
			return fmt.Sprint(int64(d.Round(unit.size)/unit.size), unit.name)
		}
	}
	return fmt.Sprint(int64(max(d, 0)/time.Second), "s")
}
