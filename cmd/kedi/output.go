package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"

	"github.com/kedid/kedid/cmd/kedi/internal/gather"
	"github.com/kedid/kedid/cmd/kedi/internal/terminal"
	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
)

// An output tells the user what became of a program: as it goes, or at the end as one JSON object.
type output struct {
	screen *terminal.Screen
	json   bool
	// files is nil until the program has been read.
	files *gather.Files

	started  bool
	shown    []string
	warnings []diagnostic
	usage    usage
}

// An outcome is what --json prints. It has either a Result or an Error.
type outcome struct {
	Result   any          `json:"result,omitzero"`
	Error    *failure     `json:"error,omitzero"`
	Shown    []string     `json:"shown"`
	Warnings []diagnostic `json:"warnings,omitempty"`
	Usage    usage        `json:"usage"`
}

type usage struct {
	Requests     int64 `json:"requests"`
	InputTokens  int64 `json:"input_tokens"`
	CachedTokens int64 `json:"cached_tokens"`
	OutputTokens int64 `json:"output_tokens"`
}

func usageOf(u *kediv1.Usage) usage {
	return usage{u.GetRequests(), u.GetInputTokens(), u.GetCachedTokens(), u.GetOutputTokens()}
}

func (o *output) observe(event *kediv1.Event) {
	switch kind := event.Kind.(type) {
	case *kediv1.Event_Started:
		o.started, o.warnings = true, o.diagnostics(kind.Started.Warnings)
		if !o.json {
			o.warn(o.warnings)
		}
	case *kediv1.Event_Shown:
		if o.json {
			o.shown = append(o.shown, kind.Shown.Text)
		} else {
			o.screen.Print(kind.Shown.Text)
		}
	case *kediv1.Event_Printed:
		_, _ = io.WriteString(o.screen, kind.Printed.Text) // A Screen takes all that it is given.
	case *kediv1.Event_Result:
		o.usage = usageOf(kind.Result.Usage)
	case *kediv1.Event_Failure:
		o.usage = usageOf(kind.Failure.Usage)
	}
}

// succeed prints the JSON of a run that gave result.
func (o *output) succeed(result any) error { return o.printOutcome(outcome{Result: result}) }

func (o *output) printOutcome(end outcome) error {
	end.Shown, end.Warnings, end.Usage = append([]string{}, o.shown...), o.warnings, o.usage
	return o.printJSON(end)
}

func (o *output) printJSON(v any) error {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(v); err != nil {
		return err
	}
	o.screen.PrintJSON(bytes.TrimSpace(text.Bytes()))
	return nil
}

// path returns a program's file as the user can open it. A built-in module has no such path.
func (o *output) path(file string) string {
	if o.files == nil {
		return file
	}
	return cmp.Or(o.files.Paths[file], file)
}

// count writes a number of things.
func count[N int | int64](n N, thing string) string {
	if n == 1 {
		return "1 " + thing
	}
	return fmt.Sprintf("%d %ss", n, thing)
}
