package google

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"math"
	"net/http"
	"strings"

	"google.golang.org/genai"

	"github.com/kedid/kedid/internal/adapters/exchange"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/model"
)

// A chunk is an event of a stream, or a whole reply: a stream of one.
type chunk struct {
	Candidates []struct {
		Content      struct{ Parts []json.RawMessage }
		FinishReason genai.FinishReason
	}
	PromptFeedback struct{ BlockReason string }
	UsageMetadata  struct {
		PromptTokenCount                                                  *int64
		CachedContentTokenCount, CandidatesTokenCount, ThoughtsTokenCount int64
	}
	Error any
}

type part struct {
	Text, ThoughtSignature string
	Thought                bool
	FunctionCall           *struct {
		ID, Name string
		Args     json.RawMessage
	}
}

type turn struct {
	x *exchange.Exchange
	// unkept is the end of text, which a stream sends in many parts and which is kept as one.
	text, unkept strings.Builder
	finish       genai.FinishReason
}

func read(x *exchange.Exchange, response *http.Response) error {
	t := &turn{x: x}
	whole, err := exchange.ReadWhole(response, t.add)
	if !whole {
		err = t.readStream(response.Body)
	}
	if err != nil {
		return err
	}
	t.keepText()
	x.Reply.Text = t.text.String()
	return t.checkEnding()
}

// readStream reads server-sent events, among which an error may stand as plain JSON.
func (t *turn) readStream(body io.Reader) error {
	lines := bufio.NewScanner(body)
	lines.Buffer(nil, math.MaxInt) // The body has its own limit.
	var data, stray []byte
	for lines.Scan() {
		line := lines.Bytes()
		switch field, value, _ := bytes.Cut(line, []byte(":")); {
		case string(field) == "data":
			data = append(data, value...)
		case len(line) == 0 && len(bytes.TrimSpace(data)) > 0:
			if err := t.add(data); err != nil {
				return err
			}
			data = data[:0]
		case stray != nil || bytes.HasPrefix(line, []byte("{")):
			stray = append(stray, line...)
		}
	}
	switch {
	case stray != nil:
		return t.x.Failed(stray)
	case json.Valid(data): // The last event may lack its blank line.
		return t.add(data)
	case t.finish != "":
		return nil
	default:
		return lines.Err()
	}
}

func (t *turn) add(data []byte) error {
	var c chunk
	if err := t.x.Decode(data, &c); err != nil {
		return err
	}
	if u := c.UsageMetadata; u.PromptTokenCount != nil {
		t.x.Count(*u.PromptTokenCount, u.CachedContentTokenCount, u.CandidatesTokenCount+u.ThoughtsTokenCount)
	}
	switch {
	case c.Error != nil:
		return t.x.Failed(data)
	case c.PromptFeedback.BlockReason != "":
		return t.x.Filtered(c.PromptFeedback.BlockReason)
	case len(c.Candidates) == 0:
		return nil
	}
	t.finish = cmp.Or(c.Candidates[0].FinishReason, t.finish)
	reply := &t.x.Reply
	for _, raw := range c.Candidates[0].Content.Parts {
		var p part
		if err := t.x.Decode(raw, &p); err != nil {
			return err
		}
		if !p.Thought {
			t.text.WriteString(p.Text)
			t.x.Show(p.Text)
		}
		if call := p.FunctionCall; call != nil {
			reply.Calls = append(reply.Calls, model.ToolCall{ID: call.ID, Name: call.Name, Arguments: string(call.Args)})
		}
		if p.FunctionCall == nil && p.ThoughtSignature == "" && !p.Thought {
			t.unkept.WriteString(p.Text)
			continue
		}
		t.keepText()
		reply.Items = append(reply.Items, raw) // A signature must stay on its own part.
	}
	return nil
}

func (t *turn) keepText() {
	if t.unkept.Len() > 0 {
		raw, _ := json.Marshal(object{"text": t.unkept.String()})
		t.x.Reply.Items = append(t.x.Reply.Items, raw)
		t.unkept.Reset()
	}
}

// checkEnding fails unless the model ended its turn of its own accord.
func (t *turn) checkEnding() error {
	switch t.finish {
	case genai.FinishReasonStop:
		return nil
	case genai.FinishReasonMaxTokens, genai.FinishReasonContinuation:
		return exchange.Truncated()
	case genai.FinishReasonSafety, genai.FinishReasonRecitation, genai.FinishReasonLanguage, genai.FinishReasonBlocklist,
		genai.FinishReasonProhibitedContent, genai.FinishReasonSPII, genai.FinishReasonEscalation, genai.FinishReasonModelArmor,
		genai.FinishReasonImageSafety, genai.FinishReasonImageProhibitedContent, genai.FinishReasonPupLimitedDisabled:
		return t.x.Filtered(string(t.finish))
	case genai.FinishReasonMalformedFunctionCall, genai.FinishReasonUnexpectedToolCall, genai.FinishReasonMalformedResponse:
		// The server keeps the call to itself, so there is nothing to correct, but the next try may do better.
		return exchange.Failf(fault.ModelUnavailable, "the model wrote a malformed reply or call: %s", t.finish)
	case "":
		return exchange.BrokeOff()
	default:
		return t.x.Unknown(string(t.finish))
	}
}
