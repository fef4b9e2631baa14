package webhook

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"time"

	"github.com/kedid/kedid/internal/runs"
	"github.com/kedid/kedid/internal/store"
)

// A notice is the body of a delivery. Its names are those of `kedi audit`.
type notice struct {
	Type      string    `json:"type"`
	Timestamp time.Time `json:"timestamp"`
	Data      pending   `json:"data"`
}

type pending struct {
	Name       string            `json:"name"`
	URL        string            `json:"url,omitempty"`
	Tenant     string            `json:"tenant"`
	Run        string            `json:"run"`
	Program    string            `json:"program,omitempty"`
	Caller     string            `json:"caller"`
	Subject    string            `json:"subject,omitempty"`
	Labels     map[string]string `json:"labels,omitempty"`
	Tool       string            `json:"tool"`
	Toolset    string            `json:"toolset,omitempty"`
	Server     string            `json:"mcp_server,omitempty"`
	Risk       string            `json:"risk"`
	Rules      []rule            `json:"rules,omitempty"`
	ExpireTime time.Time         `json:"expire_time"`

	Arguments   json.RawMessage `json:"arguments,omitempty"`
	ModelReason string          `json:"model_reason,omitempty"`
}

type rule struct {
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
}

func (s *Sender) notice(a store.Approval) ([]byte, error) {
	asked, err := runs.ReadApproval(a)
	if err != nil {
		return nil, err
	}
	request, run := asked.Request, "runs/"+a.Run
	data := pending{
		Name: run + "/approvals/" + a.ID, Tenant: a.Caller.Tenant, Run: run, Program: named("programs/", a.Program),
		Caller: a.Caller.Name, Subject: a.Subject, Labels: a.Labels,
		Tool: a.Tool, Toolset: named("toolsets/", request.Toolset), Server: request.Server, Risk: request.Risk.String(),
		ExpireTime: a.ExpireTime.UTC(),
	}
	for _, r := range request.Rules {
		data.Rules = append(data.Rules, rule{r.Name, r.Description})
	}
	if s.config.ConsoleURL != "" {
		data.URL = s.config.ConsoleURL + "/" + data.Name
	}
	if s.config.Content {
		data.Arguments, data.ModelReason = request.Arguments, request.Reason
	}
	return json.Marshal(notice{Type: "approval.pending", Timestamp: a.CreateTime.UTC(), Data: data})
}

func named(collection, id string) string {
	if id == "" {
		return ""
	}
	return collection + id
}

// noticeID is the same for every try. It is a digest, since the scheme permits no dot in it.
func noticeID(a store.Approval) string {
	sum := sha256.Sum256([]byte(a.Run + "/" + a.ID))
	return "msg_" + hex.EncodeToString(sum[:16])
}
