package server_test

import (
	"fmt"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/kedid/kedid/internal/engine/python/pyenv"
)

const review = `
	types {
		name: "Review"
		fields { name: "score" type: "float" constraints { ge: "0.0" le: "1.0" } }
		fields { name: "summary" }
	}
	queries { parameters { name: "text" } returns: "Review" }`

const reviewSource = ">> A review of <text> is [result: Review].\n= `result`"

func TestATypedQuerySendsItsSchemaAndReturnsARecord(t *testing.T) {
	w := newWorld(t, turn{
		Sees:      []string{"A review of the plan"},
		SchemaHas: []string{`"score"`, `"maximum"`, `"summary"`},
		Output:    `{"result": {"summary": "Sound.", "score": "0.5", "mood": "fair"}}`,
	})
	w.gives(query(t, reviewSource, review, `arguments: '{"text": "the plan"}'`), `{"score":0.5,"summary":"Sound."}`)
}

func TestAReplyThatBreaksItsTypeIsCorrectedOnce(t *testing.T) {
	start := query(t, reviewSource, review, `arguments: '{"text": "it"}'`)
	tooHigh := turn{Output: `{"result": {"score": 1.5, "summary": ""}}`}
	newWorld(t, tooHigh, turn{Sees: []string{"result.score"}, Output: `{"result": {"score": 1, "summary": ""}}`}).
		gives(start, `{"score":1.0,"summary":""}`)
	newWorld(t, tooHigh, tooHigh).refuses(start, codes.Aborted, "INVALID_REPLY", "score")
}

func TestRecordsAreCaptured(t *testing.T) {
	for name, c := range map[string]struct{ definition, reply, want string }{
		"Finding":    {`fields { name: "severity" } fields { name: "message" }`, `{"severity":"low","message":"m"}`, `{"severity":"low","message":"m"}`},
		"Entity":     {`fields { name: "name" } fields { name: "confidence" type: "float" }`, `{"name":"n","confidence":0.25}`, `{"name":"n","confidence":0.25}`},
		"Coordinate": {`fields { name: "latitude" type: "float" } fields { name: "longitude" type: "float" }`, `{"latitude":41,"longitude":29.5}`, `{"latitude":41.0,"longitude":29.5}`},
		"Label":      {`fields { name: "name" } fields { name: "confidence" type: "float" default_value: "1.0" }`, `{"name":"n"}`, `{"name":"n","confidence":1.0}`},
		"Schema":     {`json_schema: '{"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}'`, `{"n":3}`, `{"n":3}`},
		"Tree":       {`fields { name: "kids" type: "list[Tree]" }`, `{"kids":[{"kids":[]}]}`, `{"kids":[{"kids":[]}]}`},
	} {
		t.Run(name, func(t *testing.T) {
			newWorld(t, turn{Output: `{"it": ` + c.reply + `}`}).
				gives(query(t, ">> Here is [it: "+name+"].\n= `it`", `types { name: "`+name+`" `+c.definition+`}`, ""), c.want)
		})
	}
}

func TestEachConstraintHolds(t *testing.T) {
	w := newWorld(t)
	for _, c := range []struct{ annotation, constraints, passes, fails string }{
		{"float", `ge: "0" le: "2"`, "2.0", "2.01"},
		{"int", `ge: "0"`, "0", "-1"},
		{"int", `gt: "0"`, "1", "0"},
		{"int", `le: "9007199254740993"`, "9007199254740993", "9007199254740994"},
		{"date", `lt: '"2030-01-01"'`, `"2029-12-31"`, `"2030-01-01"`},
		{"float", `multiple_of: "0.1"`, "0.3", "0.35"},
		{"str", `min_length: 1 max_length: 100`, `"é"`, `""`},
		{"list[int]", `max_length: 0`, "[]", "[1]"},
		{"str", `pattern: "b+$"`, `"abb"`, `"ba"`},
		{"int", `strict: true`, "4", `"4"`},
		{"float", `allow_inf_nan: false`, "1.5", `"inf"`},
		{"Decimal", `max_digits: 3`, `"12.3"`, `"12.34"`},
		{"Decimal", `decimal_places: 0`, `"12"`, `"12.3"`},
		{"int | None", `le: "6"`, "null", "7"},
	} {
		// A constraint means the same on a parameter, on a record's field and on an alias.
		for _, program := range []string{
			`queries { parameters { name: "x" type: "%s" constraints { %s } } }`,
			`types { name: "T" alias: "%s" constraints { %s } } queries { parameters { name: "x" type: "T" } }`,
			`types { name: "R" fields { name: "x" type: "%s" constraints { %s } } } queries { parameters { name: "r" type: "R" } }`,
		} {
			source, arguments := "= `x`", `{"x": %s}`
			if strings.Contains(program, `"R"`) {
				source, arguments = "= `r.x`", `{"r": {"x": %s}}`
			}
			t.Run(c.constraints, func(t *testing.T) {
				w := world{w.Daemon, t, w.model}
				start := query(t, source, fmt.Sprintf(program, c.annotation, c.constraints), "")
				start.Arguments = fmt.Sprintf(arguments, c.passes)
				w.gives(start, c.passes)
				start.Arguments = fmt.Sprintf(arguments, c.fails)
				w.refuses(start, codes.InvalidArgument, "INVALID_ARGUMENTS", "x")
			})
		}
	}
}

func TestAnOmittedConstraintKeepsTheTypesDefault(t *testing.T) {
	w := newWorld(t)
	w.gives(query(t, "= `x`", `queries { parameters { name: "x" type: "int" constraints {} } }`, `arguments: '{"x": "-4"}'`), "-4")
	w.gives(query(t, "= taken", `queries { parameters { name: "x" type: "float" constraints {} } }`, `arguments: '{"x": "inf"}'`), `"taken"`)
	w.refuses(query(t, "= <x>", `queries { parameters { name: "x" type: "Decimal" constraints {} } }`, `arguments: '{"x": "inf"}'`),
		codes.InvalidArgument, "INVALID_ARGUMENTS")
}

func TestAConstrainedAliasFromAPreludeIsEnforced(t *testing.T) {
	pyenv.ForTest(t)
	source := "```\nfrom typing import Annotated\nfrom kedi import Constraints\nScore = Annotated[float, Constraints(ge=0, le=2)]\n```\n" +
		">> The score is [score: `Score`].\n= `score`"
	w := newWorldWith(t, []string{"--unsafe-python"}, turn{SchemaHas: []string{"maximum"}, Output: `{"score": 3}`}, turn{Output: `{"score": 2}`})
	w.gives(entry(t, source, "", ""), "2.0")
}

func TestARegisteredTypeIsUsableInPython(t *testing.T) {
	pyenv.ForTest(t)
	const finding = `types { name: "Finding" fields { name: "severity" } fields { name: "message" } }`
	newWorldWith(t, []string{"--unsafe-python"}).
		gives(query(t, "= `Finding(severity='low', message='m'.upper())`", finding, ""), `{"severity":"low","message":"M"}`)
}

func TestATypeIsInjectedOnlyIntoItsOwnProgram(t *testing.T) {
	const source = ">> It is [result: Result].\n= `result`"
	w := newWorld(t, turn{Output: `{"result": {"value": "v"}}`, Repeat: true})
	w.gives(query(t, source, `types { name: "Result" fields { name: "value" } }`, ""), `{"value":"v"}`)
	w.gives(query(t, source, `types { name: "Result" fields { name: "value" } inject: true }`, ""), `{"value":"v"}`)
	w.refuses(query(t, source, "", ""), codes.InvalidArgument, "INVALID_PROGRAM", "Result")
}

func TestATypeThatIsNotInjectedNeedsAnEnv(t *testing.T) {
	const (
		source   = ">> The structured representation of <text> is [result: InternalResult].\n= `result`"
		internal = `types { name: "InternalResult" fields { name: "value" } inject: false }`
		extract  = internal + `queries { parameters { name: "text" } returns: "InternalResult" %s }`
		text     = `arguments: '{"text": "this"}'`
	)
	w := newWorld(t, turn{Output: `{"result": {"value": "v"}}`})
	w.refuses(query(t, source, fmt.Sprintf(extract, ""), text), codes.InvalidArgument, "INVALID_PROGRAM", "InternalResult")
	w.refuses(query(t, source, fmt.Sprintf(extract, `env { key: "Other" value { type: "InternalResult" } }`), text), codes.InvalidArgument, "INVALID_PROGRAM")
	w.gives(query(t, source, fmt.Sprintf(extract, `env { key: "InternalResult" value { type: "InternalResult" } }`), text), `{"value":"v"}`)
}

func TestEnvOverridesAnInjectedType(t *testing.T) {
	const (
		types = `types { name: "Result" fields { name: "injected" default_value: '"i"' } }
			types { name: "A" fields { name: "configured" default_value: '"c"' } inject: false }
			types { name: "B" fields { name: "local" default_value: '"l"' } inject: false }`
		configured = `env { key: "Result" value { type: "A" } }`
		local      = `queries { env { key: "Result" value { type: "B" } } }`
	)
	w := newWorld(t, turn{Output: `{"result": {}}`, Repeat: true})
	for env, want := range map[string]string{
		"":                 `{"injected":"i"}`,
		configured:         `{"configured":"c"}`,
		configured + local: `{"local":"l"}`,
	} {
		w.gives(query(t, ">> It is [result: Result].\n= `result`", types+env, ""), want)
	}
}

func TestEnvOverridesAnArgument(t *testing.T) {
	newWorld(t).gives(query(t, "= `[a, b, c]`", `
		env { key: "b" value { value: '"program"' } }
		env { key: "c" value { value: '"program"' } }
		queries {
			parameters { name: "a" } parameters { name: "b" } parameters { name: "c" }
			env { key: "c" value { value: '"query"' } }
		}`, `arguments: '{"a": "argument", "b": "argument", "c": "argument"}'`), `["argument","program","query"]`)
}

func TestAResultMustMeetItsDeclaredType(t *testing.T) {
	w := newWorld(t)
	w.gives(query(t, "= `4`", `queries { returns: "int" }`, ""), "4")
	w.refuses(query(t, "= <n>", `queries { parameters { name: "n" type: "int" default_value: "4" } returns: "int" }`, ""), codes.Aborted, "INVALID_VALUE")
}

func TestLargeIntegersStayWhole(t *testing.T) {
	const big = "123456789012345678901234567890"
	w := newWorld(t, calls("echo", `{"n": `+big+`}`), turn{Sees: []string{big + "1"}, Output: `{"m": ` + big + `2}`})
	c := w.run(query(t, "> use: echo\n>> From <n> comes [m: int].\n= `[n, m]`", `
		tools { name: "echo" parameters { name: "n" type: "int" } returns: "int" risk: RISK_READ_ONLY }
		queries { parameters { name: "n" type: "int" } options { tools: "echo" } }`, `arguments: '{"n": `+big+`3}'`))
	echo := c.tool()
	wantEqual(t, echo.Arguments, `{"n":`+big+`}`)
	c.reply(echo, `value: "`+big+`1"`)
	c.gives("[" + big + "3," + big + "2]")
}
