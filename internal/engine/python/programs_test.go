package python_test

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/kedid/kedid/internal/engine"
	"github.com/kedid/kedid/internal/engine/effect"
	"github.com/kedid/kedid/internal/engine/enginetest"
)

// TestPrograms runs each program in testdata/*.txtar. Its comments say what it needs and must give:
//
//	# say WHEN | DELAY | TEXT   the model's answer to a request that holds WHEN
//	# call TOOL ARGUMENTS       a tool call by the model
//	# file NAME TEXT            a file beside the program
//	# gives JSON                the result
//	# fails TEXT                part of the error
//	# prints TEXT               all that was printed, quoted
//	# sees TEXT                 part of what the model was sent, its schemas included
func TestPrograms(t *testing.T) {
	paths, _ := filepath.Glob("testdata/*.txtar")
	for _, path := range paths {
		archive, err := txtar.ParseFile(path)
		if err != nil {
			t.Fatal(err)
		}
		for _, file := range archive.Files {
			t.Run(strings.TrimSuffix(filepath.Base(path), ".txtar")+"/"+file.Name, func(t *testing.T) {
				runProgram(t, string(file.Data))
			})
		}
	}
}

func runProgram(t *testing.T, source string) {
	var host enginetest.Host
	var files []string
	wants := map[string][]string{}
	for line := range strings.Lines(source) {
		comment, ok := strings.CutPrefix(strings.TrimSpace(line), "# ")
		if !ok {
			continue
		}
		verb, rest, _ := strings.Cut(comment, " ")
		switch verb {
		case "say":
			parts := strings.SplitN(rest, " | ", 3)
			delay, err := time.ParseDuration(parts[1])
			if err != nil {
				t.Fatal(err)
			}
			host.Turns = append(host.Turns, enginetest.Say(parts[2]).On(parts[0]).After(delay))
		case "call":
			var pairs []string
			for call := range strings.SplitSeq(rest, " | ") {
				pairs = append(pairs, strings.SplitN(call, " ", 2)...)
			}
			host.Turns = append(host.Turns, enginetest.Call(pairs...))
		case "file":
			files = append(files, strings.SplitN(strings.ReplaceAll(rest, `\n`, "\n"), " ", 2)...)
		default:
			wants[verb] = append(wants[verb], rest)
		}
	}

	got, err := host.Run(t, enginetest.Source(source, files...), engine.Input{Seed: 7})
	if fails := wants["fails"]; len(fails) > 0 {
		expectParts(t, "the error", fmt.Sprint(err), fails)
	} else if err != nil || got != strings.Join(wants["gives"], "") {
		t.Errorf("got %s, %v\nwant %s", got, err, wants["gives"])
	}
	if want := wants["prints"]; len(want) > 0 && fmt.Sprintf("%q", printed(&host)) != want[0] {
		t.Errorf("printed %q, want %s", printed(&host), want[0])
	}
	var sent strings.Builder
	for _, request := range host.Requests {
		fmt.Fprintf(&sent, "%s\n%s\n", enginetest.Text(request), asJSON(t, request))
	}
	expectParts(t, "the requests", sent.String(), wants["sees"])
}

func expectParts(t *testing.T, what, text string, parts []string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%s lacks %q:\n%s", what, part, text)
		}
	}
}

func printed(host *enginetest.Host) string {
	var text strings.Builder
	for _, event := range host.Events {
		if p, ok := event.(effect.Printed); ok {
			text.WriteString(p.Text)
		}
	}
	return text.String()
}

func asJSON(t *testing.T, v any) []byte {
	t.Helper()
	data, err := json.Marshal(v)
	if err != nil {
		t.Fatal(err)
	}
	return data
}
