package daemon

import (
	"os"
	"path/filepath"
	"testing"

	"go.uber.org/goleak"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
)

func TestALocalDaemonPlaysTheUsersScriptUnlessSandboxed(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	dir := t.TempDir()
	script := filepath.Join(dir, "replies.toml")
	if err := os.WriteFile(script, []byte("[[turn]]\ntext = 'Hello.'"), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("KEDI_MODEL", "")
	request := &kediv1.InvokeRequest{Start: &kediv1.Start{
		Model: "scripted:" + script,
		Query: "q",
		Source: &kediv1.Start_Program{Program: &kediv1.Program{
			Queries: []*kediv1.Query{{Name: "q", Body: &kediv1.Query_Source{Source: "[reply] << Greet me.\n= <reply>"}}},
		}},
	}}
	for sandbox, want := range map[string]codes.Code{"0": codes.OK, "1": codes.FailedPrecondition} {
		t.Setenv("KEDI_SANDBOX", sandbox)
		local, err := StartLocal(dir)
		if err != nil {
			t.Fatal(err)
		}
		response, err := kediv1.NewRunServiceClient(local.Conn).Invoke(t.Context(), request)
		if status.Code(err) != want || err == nil && response.Value != `"Hello."` {
			t.Errorf("with KEDI_SANDBOX=%s: %v, %v", sandbox, response, err)
		}
		if err := local.Close(); err != nil {
			t.Error(err)
		}
	}
}
