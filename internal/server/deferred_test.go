package server_test

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"google.golang.org/grpc/codes"

	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
	"github.com/kedid/kedid/internal/modeltest"
)

func loadID(name, identity string) string {
	sum := sha256.Sum256([]byte(identity))
	return fmt.Sprintf("kedi_%s_%x", name, sum[:6])
}

// load is a turn that loads a capability.
func load(name, identity string) turn {
	return calls("load_capability", `{"id": "`+loadID(name, identity)+`"}`)
}

// loads is a turn that loads capabilities of the default identity.
func loads(names ...string) (t turn) {
	for _, name := range names {
		t.Calls = append(t.Calls, load(name, "python:"+name).Calls...)
	}
	return t
}

func seeing(t turn, sees, seesNot string) turn {
	t.Sees, t.SeesNot = strings.Split(sees, "|"), slices.DeleteFunc(strings.Split(seesNot, "|"), func(s string) bool { return s == "" })
	return t
}

// newMCPWorld has a daemon whose operator lists the server "shop", with the tool ping.
func newMCPWorld(t *testing.T, turns ...turn) *world {
	server := mcp.NewServer(&mcp.Implementation{Name: "shop"}, nil)
	server.AddTool(&mcp.Tool{Name: "ping", InputSchema: json.RawMessage(`{"type":"object"}`)},
		func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "pong"}}}, nil
		})
	listener := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true}))
	t.Cleanup(listener.Close)
	list := filepath.Join(t.TempDir(), "mcp.json")
	if err := os.WriteFile(list, []byte(`{"mcpServers": {"shop": {"url": "`+listener.URL+`"}}}`), 0o600); err != nil {
		t.Fatal(err)
	}
	return newWorldWith(t, []string{"--mcp-config=" + list}, turns...)
}

const (
	deferred = `defer: true description: "For the accounts." hooks { name: "before" point: HOOK_POINT_PRE_TOOL_USE }`
	clerk    = `profiles { name: "clerk" description: "Files things." options { instructions: "You file." } }`
)

func TestADeferredCapabilityIsNeverMadeEager(t *testing.T) {
	w := newWorld(t)
	for _, used := range []string{"ledger", "outer"} {
		start := bound(t, "> adapter: langchain\n> use: "+used+"\n"+answers, ledger(deferred)+`capabilities { name: "outer" capabilities: "ledger" }`, "")
		w.refuses(start, codes.Unimplemented, "UNSUPPORTED", "langchain", "deferred_tools")
	}
}

func TestADeferredCapabilityIsDiscoveredThenLoadedByTheSameAgent(t *testing.T) {
	w := newWorld(t,
		seeing(loads("ledger"), loadID("ledger", "python:ledger")+": For the accounts.", "Keep the books."),
		seeing(calls("post", "{}"), "Keep the books.", ""), done("7"))
	c := w.run(bound(t, "> use: ledger\n"+answers, ledger(deferred), ""))
	c.hosts("before post", "post")
	w.wantTools("load_capability", "post load_capability", "post load_capability")
	wantEqual(t, len(seen(c, (*kediv1.Event).GetCallStatus)), 2)
	wantEqual(t, w.model.Requests()[2].Model, w.model.Requests()[0].Model)
}

func TestAGuessedCallOfAnUnloadedToolRunsNoHookAndNoBody(t *testing.T) {
	alongside := loads("ledger")
	alongside.Calls = append(alongside.Calls, modeltest.Call{Name: "post"})
	w := newWorld(t, calls("post", "{}"), alongside, done(`No tool named "post"`))
	watching := `queries { options { hooks { name: "agent" point: HOOK_POINT_PRE_TOOL_USE } } }`
	w.run(bound(t, "> use: ledger\n"+answers, ledger(deferred)+watching, "")).hosts("agent load_capability")
}

func TestALoadsGuidanceStaysInHistoryThroughAReset(t *testing.T) {
	w := newWorld(t, loads("ledger"), done(), turn{SeesOnce: []string{"Keep the books."}, Tools: []string{"post"}, Text: "done"})
	w.run(bound(t, "> history: enabled\n> use: ledger\n"+prompts+"> instructions: Anew.\n"+answers, ledger(deferred), "")).hosts()
	w.wantGuidance("", "", "Anew.")
	result := w.model.Requests()[2].Messages[3]
	wantEqual(t, result.Role == "tool" && strings.Contains(result.Text, "Keep the books."), true)

	// A load after the reset brings the tools alone.
	w = newWorld(t, loads("ledger"), seeing(calls("post", "{}"), "Loaded", "Keep the books."), done())
	w.run(bound(t, "> use: ledger\n> instructions: Anew.\n"+answers, ledger(deferred), "")).hosts("before post", "post")
}

func TestADeferredServerOpensAtOnceAndItsToolsWaitForTheLoad(t *testing.T) {
	w := newMCPWorld(t, seeing(calls("ping", "{}"), "", "shop"), loads("ledger"), calls("ping", "{}"), done(`No tool named "ping"`, "pong"))
	w.run(bound(t, "> use: ledger\n"+answers, ledger(deferred+` mcp_servers { name: "shop" }`), "")).hosts("before ping")
	w.refuses(bound(t, "> use: ledger\n"+answers, ledger(deferred+` mcp_servers { name: "bank" }`), ""), codes.PermissionDenied, "DENIED", "bank")
}

func TestANestedDeferredCapabilityNeedsItsOwnLoadAndIsListedOnce(t *testing.T) {
	program := ledger(deferred) + `
		capabilities { name: "left" capabilities: "ledger" defer: true } capabilities { name: "right" capabilities: "ledger" defer: true }`
	last := calls("post", "{}")
	last.SeesOnce = []string{"For the accounts.", "Keep the books."}
	w := newWorld(t, seeing(loads("left", "ledger"), "kedi_left_|kedi_right_", "kedi_ledger_"),
		seeing(loads("right"), "For the accounts.|not a capability that can be loaded", "Keep the books."), loads("ledger"), last, done())
	w.run(bound(t, "> use:\n  left\n  right\n"+answers, program, "")).hosts("before post", "post")
	w.wantTools("load_capability", "load_capability", "load_capability", "post load_capability", "post load_capability")

	w = newWorld(t, loads("ledger"), calls("post", "{}"), done())
	w.run(bound(t, "> use:\n  left\n  ledger\n"+answers, program, "")).hosts("before post", "post")
}

func TestADeferredSubagentCannotBeStartedBeforeItsLoad(t *testing.T) {
	const task = `{"subagent": "clerk", "task": "File it."`
	child := turn{When: "You file.", Text: "Filed."}
	w := newWorld(t, child, calls("delegate_task", task+"}"), loads("ledger"), calls("delegate_task", task+"}"), done(`No tool named "delegate_task"`, "Filed."))
	w.run(bound(t, "> use: ledger\n"+answers, ledger(deferred+` subagents: "clerk"`)+clerk, "")).hosts("before delegate_task")
	wantEqual(t, w.model.Requests()[1].Tools, []string{"load_capability"})

	// With another child the tools are there, and refuse this one.
	w = newWorld(t, calls("delegate_task", task+"}", "delegate_task", task+`, "background": true}`), done("arguments are not valid"))
	program := ledger(deferred+` subagents: "clerk"`) + clerk + `profiles { name: "other" } profiles { name: "lead" subagents: "other" }`
	w.run(bound(t, "> use:\n  ledger\n  lead\n"+answers, program, "")).hosts()
	wantEqual(t, strings.Contains(w.model.Requests()[0].Schemas, "clerk"), false)
	w.refuses(bound(t, "> use: ledger\n> task [job]: clerk:\n  >> File it.\n> await: job", program, ""), codes.Aborted, "PROGRAM_FAILED", "clerk", "deferred")
}

func TestAWorkflowHasADeferredSubagentOnlyAfterItsLoad(t *testing.T) {
	code := calls("run_workflow", `{"code": "await clerk(task='File it.')"}`)
	w := newWorld(t, turn{When: "You file.", Text: "Filed."}, code, loads("ledger"), code, done("clerk", "Filed."))
	program := ledger(`defer: true subagents: "clerk"`) + clerk + `profiles { name: "other" } profiles { name: "lead" subagents: "other" workflow: "dynamic" }`
	w.run(bound(t, "> use:\n  ledger\n  lead\n"+answers, program, "")).hosts()
	requests := w.model.Requests()
	wantEqual(t, []bool{strings.Contains(requests[1].Schemas, "clerk"), strings.Contains(requests[2].Schemas, "clerk")}, []bool{false, true})
}

func TestCodeModeRevealsNothingThatIsNotLoaded(t *testing.T) {
	guess := calls("search_tools", "{}", "get_tool_schema", `{"tool_names": ["post"]}`, "execute_code", `{"code": "await post()"}`)
	w := newWorld(t, guess, seeing(loads("ledger"), `"tool_names":["wipe"]`, "clerk|Files things."), guess, done(`"tool_names":["post","wipe"]`))
	source := "> codemode: enabled\n> use:\n  ledger\n  wipe\n" + answers
	w.run(bound(t, source, ledger(deferred+` subagents: "clerk"`)+clerk, "")).hosts("before post", "post")
	wantEqual(t, strings.Contains(w.model.Requests()[1].Schemas, "clerk"), false)
}

func TestLoadsAndResetsBelongToOneCallOfOneRun(t *testing.T) {
	hold := modeltest.NewHold()
	w := newWorld(t, loads("ledger"), turn{Hold: hold, Text: "done"})
	start := bound(t, "> use: ledger\n[a] << Go.\n> instructions: Anew.\n[reply] << After <a>.\n= <reply>", ledger(deferred), "")
	first := w.run(start)
	<-hold.Reached()

	// The same compiled program runs again while the first run has its capability loaded.
	w.model.Add(loads("ledger"), done("Keep the books."), done(), done())
	w.run(start).hosts()
	hold.Release()
	first.hosts()
	const unloaded, loaded = "load_capability", "post load_capability"
	w.wantTools(unloaded, loaded, unloaded, loaded, unloaded, unloaded)
}
