package console_test

import (
	"bufio"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kedid/kedid/client"
	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
	"github.com/kedid/kedid/internal/auth/authtest"
	"github.com/kedid/kedid/internal/daemon/daemontest"
	"github.com/kedid/kedid/internal/modeltest"
)

func open(t *testing.T) (*client.Client, *visitor) {
	t.Helper()
	d := daemontest.Start(t, newModel(t), anyPort)
	return openShop(t, d.Conn), visit(t, d)
}

func TestEachListLeadsToItsPages(t *testing.T) {
	c, v := open(t)
	approval := ask(t, c, "teapot")
	run := "/" + approval.Request.Run
	v.get("/").is(http.StatusOK, "refund_order", "Sensitive", "9007199254740993", "The photos show", "data-left", run)
	v.get(run).is(http.StatusOK, "approval-step open")
	v.post("/"+approval.Name, v.decision(approval, "allow")).is(http.StatusOK, "Allowed")
	must(0, c.Wait(t.Context(), approval.Request.Run, nil))(t)

	v.get("/").is(http.StatusOK).lacks("refund_order")
	v.get(run).is(http.StatusOK, "model-step", "10 tokens in", "approval-step", "by console", "tool-step", "It is done").lacks("data-run")
	v.get("/runs?state=succeeded").is(http.StatusOK, run)
	v.get("/runs?state=failed").is(http.StatusOK, "No run matches")
	v.get("/runs?label=nokey").is(http.StatusBadRequest, "key=value")
	v.get("/runs?page=nonsense").is(http.StatusBadRequest)
	v.get("/runs/none").is(http.StatusNotFound)
	v.get("/programs").is(http.StatusOK, `href="/programs/support"`)
	v.get("/programs/support").is(http.StatusOK, "&lt;complaint&gt;")
	v.get("/toolsets").is(http.StatusOK, "1 connected", "send_email")
}

func TestARunSaysWhyItFailedOrWasStopped(t *testing.T) {
	rules := filepath.Join(t.TempDir(), "rules.toml")
	authtest.Write(t, rules, "[call.no-refunds]\nwhen = \"tool == 'refund_order'\"\nverdict = \"deny\"\n")
	model := modeltest.New(t,
		modeltest.Turn{Calls: []modeltest.Call{calls["teapot"]}},
		modeltest.Turn{Status: http.StatusBadRequest, Text: "<b>no more</b>"},
	)
	d := daemontest.Start(t, model, anyPort, "--rules="+rules)
	c, v := openShop(t, d.Conn), visit(t, d)
	run := must(c.Start(t.Context(), support, client.Input{Query: "settle", Arguments: map[string]string{"complaint": "teapot"}}))(t)
	if c.Wait(t.Context(), run, nil) == nil {
		t.Fatal("the run has succeeded")
	}
	v.get("/"+run).is(http.StatusOK, "Failed", "&lt;b&gt;no more", "A customer writes", "no-refunds")
	closed := must(kediv1.NewApprovalServiceClient(d.Conn).ListApprovals(t.Context(), &kediv1.ListApprovalsRequest{ShowClosed: true}))(t)
	v.get("/"+closed.Approvals[0].Name).is(http.StatusOK, "Forbidden", "Denied by rule", "no-refunds").lacks(`value="allow"`)
}

func TestAProgramsFilesAreShown(t *testing.T) {
	_, v := open(t)
	v.call("ProgramService/CreateProgram", `{"programId": "hello", "program": {"entry": "main.kedi",
		"files": {"main.kedi": {"text": "= Hello\r\n"}, "logo.png": {"data": "/w=="}}}}`).is(http.StatusOK)
	v.get("/programs/hello@1").is(http.StatusOK, "= Hello</bdi>", "logo.png", "is not text")
}

func TestTextStaysTextOnEveryPage(t *testing.T) {
	c, v := open(t)
	approval := ask(t, c, "markup")
	page := "/" + approval.Name
	check := func(paths ...string) {
		for _, path := range paths {
			v.get(path).is(http.StatusOK, "&lt;script&gt;").lacks("<script>", "<img src=x", "\u202e", "\u200b")
		}
	}
	check("/", page, page+"/edit")
	deny := v.decision(approval, "deny")
	deny.Set("reason", "<script>\u202e")
	v.post(page, deny).is(http.StatusOK, "Denied", "billing<mark>U+202E</mark>moc.elpmaxe@<mark>U+200B</mark>")
	must(0, c.Wait(t.Context(), approval.Request.Run, nil))(t)
	check(page, "/"+approval.Request.Run)
}

func TestOnlyWhatWasShownCanBeAllowed(t *testing.T) {
	c, v := open(t)
	long := ask(t, c, "essay")
	v.get("/").is(http.StatusOK, "Too long to show here").lacks(`value="allow"`)
	v.get("/"+long.Name).is(http.StatusOK, "word last", `value="allow"`)

	v.post("/"+long.Name, v.decision(ask(t, c, "parcel"), "allow")).is(http.StatusConflict, "not the call that you were shown")
	v.post("/"+long.Name, v.decision(long, "perhaps")).is(http.StatusBadRequest)
	wantState(t, c, long, kediv1.Approval_STATE_PENDING)
}

func TestAnEditIsCheckedAndShownBeforeItIsSent(t *testing.T) {
	c, v := open(t)
	approval := ask(t, c, "teapot")
	page := "/" + approval.Name
	form := v.get(page + "/edit")
	review := func(cents string) answer {
		return v.post(page+"/edit", url.Values{
			"shown": {form.input("shown")}, "arguments": {form.input("arguments")},
			"f2": {"A-1742"}, "f3": {cents}, "f4": {"0"}, "f5": {"9007199254740993"},
		})
	}
	review("64900").is(http.StatusBadRequest, "Nothing has been changed")
	review("1,200").is(http.StatusBadRequest, "no separators")
	review("").is(http.StatusBadRequest, "A value is needed")
	review("0").is(http.StatusBadRequest, `aria-invalid="true" autofocus value="0"`)
	preview := review("1200").is(http.StatusOK, "Before", "64900", "After", "1200")
	wantState(t, c, approval, kediv1.Approval_STATE_PENDING)

	// The run judges an edit too, whatever the form has let through.
	edit := v.decision(approval, "edit")
	edit.Set("arguments", strings.Replace(preview.input("arguments"), "1200", "-1", 1))
	v.post(page, edit).is(http.StatusBadRequest, "Edit arguments", `value="-1"`)

	edit.Set("arguments", preview.input("arguments"))
	v.post(page, edit).is(http.StatusOK, "Changed by the approver")
	want := `{"order":"A-1742","cents":1200,"method":"card","ledger":9007199254740993}`
	if got := wantState(t, c, approval, kediv1.Approval_STATE_EDITED).EditedArguments; got != want {
		t.Errorf("the arguments are %s", got)
	}
	review("5").is(http.StatusConflict, "closed while you were editing")
}

func TestTheFeedHoldsOnePageOfABacklog(t *testing.T) {
	c, v := open(t)
	var approvals []*kediv1.Approval
	for range 51 {
		approvals = append(approvals, ask(t, c, "parcel"))
	}
	response := must(v.Get(v.site + "/live/approvals"))(t)
	defer func() { _ = response.Body.Close() }()
	lines := bufio.NewScanner(response.Body)
	until := func(last string) (text string) {
		for lines.Scan() {
			if text += lines.Text(); lines.Text() == last {
				return text
			}
		}
		t.Fatalf("the feed ended before %q: %v", last, lines.Err())
		return ""
	}
	if got := strings.Count(until("data: 51"), "event: card"); got != 50 {
		t.Errorf("the feed began with %d cards", got)
	}
	must(c.Decide(t.Context(), approvals[0].Name, client.Deny("")))(t)
	if got := until("data: 50"); !strings.Contains(got, approvals[0].Name) || !strings.Contains(got, approvals[50].Name) {
		t.Errorf("after a decision the feed sent %s", got)
	}
}
