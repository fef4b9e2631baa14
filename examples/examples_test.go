// Package examples holds small programs with their scripted replies. The scenarios of cmd/kedi run
// the .kedi files.
package examples

import (
	"os"
	"testing"

	"google.golang.org/protobuf/encoding/protojson"

	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
	"github.com/kedid/kedid/internal/daemon"
)

// TestTriageRequest does what this does:
//
//	kedid --script triage=triage.toml --model scripted:triage &
//	grpcurl -plaintext -d @ 127.0.0.1:7450 kedi.v1.RunService/Invoke < triage.json
func TestTriageRequest(t *testing.T) {
	t.Setenv("KEDI_MODEL", "scripted:triage.toml")
	local, err := daemon.StartLocal(".")
	if err != nil {
		t.Fatal(err)
	}
	defer local.Close()

	text, err := os.ReadFile("triage.json")
	if err != nil {
		t.Fatal(err)
	}
	var request kediv1.InvokeRequest
	if err := protojson.Unmarshal(text, &request); err != nil {
		t.Fatal(err)
	}
	response, err := kediv1.NewRunServiceClient(local.Conn).Invoke(t.Context(), &request)
	const want = `{"team":"billing","urgent":true,"summary":"The customer was charged twice."}`
	if response.GetValue() != want {
		t.Errorf("got %s, %v; want %s", response.GetValue(), err, want)
	}
}
