package server_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
	"github.com/kedid/kedid/internal/engine/python/pyenv"
)

func TestCompileGivesSignatures(t *testing.T) {
	start := entry(t, "@greet(name: str) -> str:\n  = Hello <name>\n", review, "")
	start.GetProgram().Queries[0].Name, start.GetProgram().Queries[0].Body = "review", &kediv1.Query_Source{Source: reviewSource}
	response := newWorld(t).compile(start)
	if !response.Ok || response.Python != nil || len(response.Signatures) != 2 {
		t.Fatalf("got %v", response)
	}
	review, greet := response.Signatures[0], response.Signatures[1]
	if review.Name != "review" || !strings.Contains(review.ParametersSchema, `"text"`) || !strings.Contains(review.ResultSchema, `"score"`) ||
		greet.Name != "greet" || !strings.Contains(greet.ParametersSchema, `"name"`) {
		t.Errorf("got %v", response)
	}
}

func TestCompileNamesTheFirstPlaceThatNeedsPython(t *testing.T) {
	pyenv.ForTest(t)
	response := newWorldWith(t, []string{"--unsafe-python"}).compile(entry(t, "> show: plain\n= `sum([1, 2])`", "", ""))
	if at := response.Python; !response.Ok || at.GetFile() != "main.kedi" || at.GetLine() != 2 {
		t.Errorf("got %v", response)
	}
}

func TestMistakesAreDataForCompileAndAStatusForARun(t *testing.T) {
	w, start := newWorld(t), entry(t, "[topic] = cats\n>> Sum up <topc> as [s: Strng].\n= <s>", "", "")
	response := w.compile(start)
	if response.Ok || len(response.Diagnostics) != 2 {
		t.Fatalf("got %v", response)
	}
	first := response.Diagnostics[0]
	if first.SourceLine != ">> Sum up <topc> as [s: Strng]." || !strings.Contains(first.Message, "topic") ||
		!strings.HasPrefix(first.Rendered, "main.kedi:2:") || !strings.HasSuffix(first.Rendered, "^") {
		t.Errorf("the first is %v", first)
	}

	c := w.run(start)
	wantEqual(t, c.fails(codes.InvalidArgument, "INVALID_PROGRAM", "main.kedi:2:", "topc", "1 more").Diagnostics, response.Diagnostics)
	wantEqual(t, len(c.events), 1)
	_, err := w.invoke(start)
	wantEqual(t, detail[*errdetails.ErrorInfo](err).GetMetadata(), map[string]string{"file": "main.kedi", "line": "2", "column": fmt.Sprint(first.Position.Column)})
}

func TestAFailureHasItsStackAndSourceLine(t *testing.T) {
	c := newWorld(t).run(entry(t, "@inner():\n  = <t()>\n@outer():\n  = <inner()>\n= <outer()>", tool(readOnly), ""))
	c.reply(c.tool(), `error { message: "broken" }`)
	failure := c.fails(codes.Aborted, "TOOL_FAILED", "main.kedi:2:")
	wantEqual(t, failure.SourceLine, "  = <t()>")
	var stack []string
	for _, frame := range failure.Stack {
		stack = append(stack, fmt.Sprint(frame.Procedure, ":", frame.Caller.GetLine()))
	}
	wantEqual(t, stack, []string{"inner:4", "outer:5"})
}

func TestAFileMayBeTextOrBytesAsPeopleSaveIt(t *testing.T) {
	start := entry(t, "", "", "")
	start.GetProgram().Files["main.kedi"].Content = &kediv1.File_Data{Data: []byte("\uFEFF@f():\r\n\t= café\r\n= <f()>\r\n")}
	w := newWorld(t)
	w.gives(start, `"café"`)
	start.GetProgram().Files["main.kedi"].Content = &kediv1.File_Data{Data: []byte("= <caf\xe9>")}
	w.run(start).fails(codes.InvalidArgument, "INVALID_PROGRAM", "main.kedi")
}

func TestAMalformedStartNamesPlaceAndCause(t *testing.T) {
	const request, program, arguments = "INVALID_REQUEST", "INVALID_PROGRAM", "INVALID_ARGUMENTS"
	const takesN = `queries { parameters { name: "n" type: "int" } }`
	shared := newWorld(t)
	for _, c := range []struct{ program, start, reason, words string }{
		{`types { fields { name: "a" } }`, "", request, "types[0].name|required"},
		{`types { name: "T" alias: "int" fields { name: "a" } }`, "", request, "types[0]|only one"},
		{`types { name: "T" alias: "str" constraints { min_length: -1 } }`, "", request, "constraints.min_length"},
		{`types { name: "T" alias: "Decimal" constraints { allow_inf_nan: true max_digits: 2 } }`, "", request, "constraints|allow_inf_nan"},
		{`tools { name: "t" retries: -1 }`, "", request, "tools[0].retries"},
		{`tools { name: "t" risk: 9 }`, "", request, "tools[0].risk"},
		{`tools { name: "t" approval: 9 }`, "", request, "tools[0].approval"},
		{`tools { name: "t" timeout {} }`, "", request, "tools[0].timeout"},
		{`tools { name: "t" retry_on { classes: "" } }`, "", request, "retry_on.classes[0]"},
		{`defaults { hooks { name: "h" } }`, "", request, "hooks[0].point"},
		{`defaults { mcp_servers {} }`, "", request, "mcp_servers[0]"},
		{`env { key: "x" value {} }`, "", request, `env["x"]`},
		{`entry: "missing.kedi"`, "", request, "entry"},
		{"", "approval: 9", request, "start.approval"},
		{"", "ceiling { mutating: 9 }", request, "ceiling.mutating"},
		{"", "tests: true", request, "tests"},
		{"", "timeout { seconds: -1 }", request, "timeout"},

		{`types { name: "T" fields { name: "a" type: "list[" } }`, "", program, "types[T].fields[a]"},
		{`types { name: "T" fields { name: "a" type: "Nope" } }`, "", program, "types[T].fields[a]|Nope"},
		{`types { name: "T" fields { name: "a" default_value: "{" } }`, "", program, "types[T].fields[a]"},
		{`types { name: "T" } types { name: "T" }`, "", program, "types[1]|twice"},
		{`types { name: "not a name" }`, "", program, "not a name"},
		{`types { name: "T" json_schema: "{" }`, "", program, "types[T]"},
		{`types { name: "T" alias: "T" }`, "", program, "types[T]"},
		{`types { name: "T" alias: "str" constraints { ge: "1" } }`, "", program, "types[T]|ge"},
		{`types { name: "T" alias: "int" constraints { pattern: "a" } }`, "", program, "types[T]|pattern"},
		{`types { name: "T" alias: "int" constraints { le: "six" } }`, "", program, "types[T]|le"},
		{`types { name: "T" alias: "int" constraints { le: "" } }`, "", request, "constraints.le"},
		{`types { name: "T" alias: "int" constraints { multiple_of: "0" } }`, "", program, "types[T]|multiple_of"},
		{`types { name: "T" alias: "str" constraints { pattern: "(?=a)" } }`, "", program, "types[T]|pattern"},
		{`tools { name: "t" parameters { name: "n" type: "Nope" } }`, "", program, "tools[t].parameters[n]|Nope"},
		{`tools { name: "t" retry_on { classes: "KeyboardInterrupt" } }`, "", program, "tools[t]|KeyboardInterrupt"},
		{`tools { name: "t" } defaults { tools: ["t", "t"] }`, "", program, "t"},
		{`defaults { tools: "nope" }`, "", program, "nope"},
		{`defaults { settings: "[" }`, "", program, "settings"},
		{`capabilities { name: "c" tools: "nope" }`, "", program, "capabilities[c]|nope"},
		{`env { key: "x" value { value: "" } }`, "", program, "env[x]"},
		{`files { key: "../up.kedi" }`, "", program, "../up.kedi"},

		{takesN, "", arguments, "n"},
		{takesN, `arguments: '{"n": "one"}'`, arguments, "n|int"},
		{takesN, `arguments: '{"n": 1, "extra": 2}'`, arguments, "extra"},
		{takesN, `arguments: '{"n": '`, arguments, "JSON"},
		{takesN, `arguments: '[1]'`, arguments, "object"},
	} {
		t.Run(c.program+c.start, func(t *testing.T) {
			w := world{shared.Daemon, t, shared.model}
			start := query(t, "= fine", c.program, c.start)
			w.refuses(start, codes.InvalidArgument, c.reason, strings.Split(c.words, "|")...)
			w.run(start).fails(codes.InvalidArgument, c.reason)
			if c.reason == request {
				wantStatus(t, errorOf(w.runs().StartRun(w.context(), &kediv1.StartRunRequest{Start: start})), codes.InvalidArgument, request)
			}
		})
	}
	unknown := query(t, "= fine", "", "")
	unknown.Query = "qq"
	shared.refuses(unknown, codes.NotFound, "UNKNOWN_QUERY", "qq")
	shared.refuses(nil, codes.InvalidArgument, request, "start")
	shared.refuses(&kediv1.Start{}, codes.InvalidArgument, request, "source")
	shared.refuses(query(t, "", "", ""), codes.InvalidArgument, program, "queries[q]")
	shared.gives(query(t, "= fine", "", ""), `"fine"`)
}

func TestAMalformedStreamEndsAlone(t *testing.T) {
	w, start := newWorld(t), query(t, "= <t()>", tool(readOnly), "")
	bystander := w.run(start)
	waiting := bystander.tool()

	c := w.open(w.context())
	c.say("cancel {}", "")
	c.fails(codes.InvalidArgument, "INVALID_REQUEST", "first message")

	c = w.open(w.context())
	_ = c.CloseSend()
	c.fails(codes.InvalidArgument, "INVALID_REQUEST", "first message")

	c = w.run(start)
	c.tool()
	c.start(start).refused(codes.InvalidArgument, "INVALID_REQUEST", "only the first")

	c = w.run(ephemeral(start))
	c.tool()
	c.say("", "")
	c.fails(codes.InvalidArgument, "INVALID_REQUEST", "kind")

	bystander.reply(waiting, ok)
	bystander.gives(`"ok"`)
}

func TestEachLimitIsNamed(t *testing.T) {
	const loop = "> loop: `True`:\n  [x] = abcdefghij\n= end"
	for flag, start := range map[string]*kediv1.Start{
		"max-program-bytes=100":  entry(t, "= "+strings.Repeat("x", 200), "", ""),
		"max-program-files=1":    entry(t, "= x", `files { key: "data.txt" }`, ""),
		"max-value-bytes=15":     entry(t, "[x] = abcdefghij\n= <x><x>", "", ""),
		"max-run-bytes=100":      entry(t, "[y] = abcdefghij\n> loop: `True`:\n  [x] = <y><y>\n= end", "", ""),
		"max-steps=10":           entry(t, loop, "", ""),
		"max-loop-iterations=10": entry(t, loop, "", ""),
		"max-call-depth=10":      entry(t, "@f():\n  = <f()>\n= <f()>", "", ""),
		"max-call-requests=2":    query(t, using("t"), tool(""), ""),
		"max-run-requests=2":     query(t, using("t"), tool(""), ""),
		"max-tasks=2":            query(t, "[a] << Say a\n[b] << Say b\n[c] << Say c\n= <a><b><c>", "", ""),
	} {
		t.Run(flag, func(t *testing.T) {
			endless := calls("t", "{}")
			endless.Repeat = true
			name, _, _ := strings.Cut(flag, "=")
			_, err := newWorldWith(t, []string{"--" + flag}, turn{When: "Say", Text: "said", Repeat: true}, endless).invoke(start)
			wantEqual(t, wantStatus(t, err, codes.ResourceExhausted, "LIMIT_EXCEEDED", name).Limit, name)
			wantEqual(t, detail[*errdetails.ErrorInfo](err).Metadata["limit"], name)
		})
	}
}

func TestMessagesMayBeLargerThanGRPCsDefault(t *testing.T) {
	w := newWorldWith(t, []string{"--max-value-bytes=8MiB"})
	start, value := query(t, "= <x>", `queries { parameters { name: "x" } }`, ""), `"`+strings.Repeat("x", 5<<20)+`"`
	start.Arguments = `{"x":` + value + `}`
	if response, err := w.invoke(start); response.GetValue() != value {
		t.Errorf("got %d bytes, %v", len(response.GetValue()), err)
	}
	start.Arguments = strings.Repeat(" ", 16<<20)
	_, err := w.invoke(start)
	wantEqual(t, status.Code(err), codes.ResourceExhausted)
}

func TestAMessageOfCountlessFieldsIsNotDecoded(t *testing.T) {
	w, start := newWorld(t), query(t, "= fine", "", "")
	start.GetProgram().Tools = slices.Repeat([]*kediv1.Tool{{}}, 300_000)
	_, unary := w.invoke(start)
	_, streamed := w.run(start).Recv()
	for _, err := range []error{unary, streamed} {
		if !strings.Contains(status.Convert(err).Message(), "at most 200000 fields") {
			t.Errorf("got %v", err)
		}
	}
	w.gives(query(t, "= fine", "", ""), `"fine"`)
}

func TestAStatusFitsInSmallTrailers(t *testing.T) {
	w := newWorld(t)
	w.Conn = w.Dial(t, grpc.WithMaxHeaderListSize(8<<10))
	long := strings.Repeat("界", 5000)

	var mistakes strings.Builder
	for i := range 200 {
		fmt.Fprintf(&mistakes, "> show: %s <nope%d>\n", long[:900], i)
	}
	start := entry(t, mistakes.String(), "", "")
	if inStatus := w.refuses(start, codes.InvalidArgument, "INVALID_PROGRAM", "nope0"); !inStatus.Truncated {
		t.Error("the status does not say that it was cut")
	}
	if inEvent := w.run(start).fails(codes.InvalidArgument, "INVALID_PROGRAM"); len(inEvent.Diagnostics) < 100 {
		t.Errorf("the event has only %d diagnostics", len(inEvent.Diagnostics))
	}

	w.refuses(query(t, "= x", `env { key: "`+long+`" value {} }`, ""), codes.InvalidArgument, "INVALID_REQUEST")
	w.refuses(query(t, "= x", `types { name: "`+long+` !" }`, ""), codes.InvalidArgument, "INVALID_PROGRAM")
	w.refuses(entry(t, "@f():\n  = <f()>"+long+"\n= <f()>", "", ""), codes.ResourceExhausted, "LIMIT_EXCEEDED")
	c := w.run(query(t, "= <t()>", tool(readOnly), ""))
	c.reply(c.tool(), `error { message: "`+long+`" class_name: "`+long+`" `+strings.Repeat(`ancestors: "`+long+`"`, 100)+`}`)
	c.fails(codes.Aborted, "TOOL_FAILED")
}
