package runs

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"strings"

	"github.com/kedid/kedid/internal/engine/effect"
)

// fingerprint stands for what the program asked. It leaves out all that kedid adds, such as wording,
// schemas, the model and the length of a back-off, so that a new release can replay an old run.
func fingerprint(request effect.Request) string {
	switch r := request.(type) {
	case *effect.Generate:
		parts := [][]byte{[]byte(r.Prompt.Text), []byte(strings.Join(r.Prompt.Blanks, " "))}
		for _, attachment := range r.Prompt.Attachments {
			parts = append(parts, []byte(attachment.MediaType), attachment.Data)
		}
		return digest("model", parts...)
	case *effect.ToolCall:
		return digest("tool", []byte(r.Tool), r.Arguments)
	case *effect.Approval:
		return digest("approval", []byte(r.Request.Tool), r.Request.Arguments)
	case *effect.HookCall:
		call, _ := hookCall("", r) // An event that cannot be read fails the effect.
		return digest("hook", []byte(r.Hook), []byte(call.Event.Point), []byte(call.Event.Tool), call.Event.Arguments)
	case *effect.Connect:
		server, _ := json.Marshal(r.Server) // It holds only strings.
		return digest("server", server)
	default:
		return digest("timer")
	}
}

func verdictFingerprint(v effect.Verdict) string {
	return digest("verdict", []byte(v.Subject), v.Input)
}

// digest begins with kind, so that a divergence can be explained.
func digest(kind string, parts ...[]byte) string {
	h := sha256.New()
	for _, part := range parts {
		h.Write(binary.AppendUvarint(nil, uint64(len(part))))
		h.Write(part)
	}
	return kind + ":" + hex.EncodeToString(h.Sum(nil)[:16])
}

// describe names the kind of a fingerprint.
func describe(fingerprint string) string {
	kind, _, _ := strings.Cut(fingerprint, ":")
	return map[string]string{
		"model": "model request", "tool": "tool call", "approval": "approval request", "hook": "hook call",
		"server": "MCP server", "timer": "timer", "verdict": "check of arguments or an answer",
	}[kind]
}
