package runs

import (
	"errors"
	"time"

	"github.com/kedid/kedid/internal/approval"
	"github.com/kedid/kedid/internal/engine"
	"github.com/kedid/kedid/internal/engine/effect"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/model"
)

// An entryRecord is one entry of a journal: a verdict, or else the completion of an effect.
type entryRecord struct {
	Fingerprint string         `json:"fingerprint"`
	Verdict     *verdictRecord `json:"verdict,omitempty"`

	Effect effect.ID `json:"effect,omitempty"`
	Time   time.Time `json:"time,omitzero"`
	completionRecord
}

type verdictRecord struct {
	Refusal string `json:"refusal,omitempty"`
	Value   string `json:"value,omitempty"`
	rulingRecord
}

// A policyRecord is an approval.Verdict, by name.
type policyRecord struct{ approval.Verdict }

func (p policyRecord) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

type completionRecord struct {
	Reply    *messageRecord  `json:"reply,omitempty"`
	Tokens   *tokensRecord   `json:"tokens,omitempty"`
	Result   string          `json:"result,omitempty"`
	Decision *decisionRecord `json:"decision,omitempty"`
	Tools    []toolRecord    `json:"tools,omitempty"`
	Server   string          `json:"server,omitempty"`

	TimedOut   bool              `json:"timed_out,omitempty"`
	ModelError *modelErrorRecord `json:"model_error,omitempty"`
	Fault      *faultRecord      `json:"fault,omitempty"`
}

// An answerRecord is a client's answer, as it waits in the inbox.
type answerRecord struct {
	completionRecord
	// Problem says why the answer cannot be used, as the end of a sentence.
	Problem *string `json:"problem,omitempty"`
}

type decisionRecord struct {
	Allow   bool          `json:"allow"`
	Edit    *string       `json:"edit,omitempty"`
	Reason  string        `json:"reason,omitempty"`
	Decider *personRecord `json:"decider,omitempty"`
}

type toolRecord struct {
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
	Parameters  string `json:"parameters,omitempty"`
}

type modelErrorRecord struct {
	Reason     fault.Reason  `json:"reason"`
	Message    string        `json:"message"`
	RetryAfter time.Duration `json:"retry_after,omitempty"`
}

type tokensRecord struct {
	Input  int64 `json:"input"`
	Cached int64 `json:"cached"`
	Output int64 `json:"output"`
}

func recordCompletion(c effect.Completion) (r completionRecord) {
	if failure, ok := errors.AsType[*model.Error](c.Err); ok {
		r.ModelError, r.Tokens = &modelErrorRecord{failure.Reason, failure.Message, failure.RetryAfter}, (*tokensRecord)(failure.Usage)
		return r
	}
	switch d := c.Decision; {
	case errors.Is(c.Err, effect.ErrTimeout):
		r.TimedOut = true
	case c.Err != nil:
		r.Fault = recordFault(fault.From(c.Err))
	case c.Reply != nil:
		r.Reply, r.Tokens = new(recordMessage(c.Reply.Message)), (*tokensRecord)(c.Reply.Usage)
	case d.Allow || d.Reason != "":
		r.Decision = &decisionRecord{Allow: d.Allow, Reason: d.Reason, Decider: recordPerson(&d.Decider)}
		if d.Edit != nil {
			r.Decision.Edit = new(string(d.Edit))
		}
	default:
		r.Result, r.Server = string(c.Result), c.Server
		r.Tools = each(c.Tools, func(t model.Tool) toolRecord { return toolRecord{t.Name, t.Description, string(t.Parameters)} })
	}
	return r
}

func (r *completionRecord) completion() (c effect.Completion) {
	switch {
	case r.ModelError != nil:
		e := r.ModelError
		c.Err = &model.Error{Reason: e.Reason, Message: e.Message, RetryAfter: e.RetryAfter, Usage: (*model.Usage)(r.Tokens)}
	case r.TimedOut:
		c.Err = effect.ErrTimeout
	case r.Fault != nil:
		c.Err = r.Fault.fault()
	case r.Reply != nil:
		c.Reply = &model.Reply{Message: r.Reply.message(), Usage: (*model.Usage)(r.Tokens)}
	case r.Decision != nil:
		c.Decision = approval.Decision{Allow: r.Decision.Allow, Reason: r.Decision.Reason}
		if who := r.Decision.Decider.person(); who != nil {
			c.Decision.Decider = *who
		}
		if r.Decision.Edit != nil {
			c.Decision.Edit = []byte(*r.Decision.Edit) // Even an empty edit is one.
		}
	default:
		c.Result, c.Server = raw(r.Result), r.Server
		c.Tools = each(r.Tools, func(t toolRecord) model.Tool {
			return model.Tool{Name: t.Name, Description: t.Description, Parameters: raw(t.Parameters)}
		})
	}
	return c
}

type messageRecord struct {
	Role        model.Role         `json:"role"`
	Attachments []attachmentRecord `json:"attachments,omitempty"`
	Text        string             `json:"text,omitempty"`
	Calls       []callRecord       `json:"calls,omitempty"`
	Results     []resultRecord     `json:"results,omitempty"`
	Native      *nativeRecord      `json:"native,omitempty"`
}

type attachmentRecord struct {
	ID        string `json:"id"`
	MediaType string `json:"media_type"`
	Data      []byte `json:"data"`
}

type callRecord struct {
	ID        string `json:"id"`
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
}

type resultRecord struct {
	CallID string `json:"call_id"`
	Name   string `json:"name"`
	Text   string `json:"text"`
	Failed bool   `json:"failed,omitempty"`
}

type nativeRecord struct {
	Provider string `json:"provider"`
	Model    string `json:"model"`
	Data     []byte `json:"data"`
}

func recordMessage(m model.Message) messageRecord {
	return messageRecord{
		Role: m.Role, Text: m.Text, Native: (*nativeRecord)(m.Native),
		Attachments: each(m.Attachments, func(a model.Attachment) attachmentRecord { return attachmentRecord(a) }),
		Calls:       each(m.Calls, func(c model.ToolCall) callRecord { return callRecord(c) }),
		Results:     each(m.Results, func(r model.ToolResult) resultRecord { return resultRecord(r) }),
	}
}

func (m messageRecord) message() model.Message {
	return model.Message{
		Role: m.Role, Text: m.Text, Native: (*model.Native)(m.Native),
		Attachments: each(m.Attachments, func(a attachmentRecord) model.Attachment { return model.Attachment(a) }),
		Calls:       each(m.Calls, func(c callRecord) model.ToolCall { return model.ToolCall(c) }),
		Results:     each(m.Results, func(r resultRecord) model.ToolResult { return model.ToolResult(r) }),
	}
}

// A turnRecord is one call of a conversation. A run adds a list of them.
type turnRecord struct {
	Messages []messageRecord `json:"messages"`
	Loaded   []string        `json:"loaded,omitempty"`
	Guided   []string        `json:"guided,omitempty"`
	Listed   []string        `json:"listed,omitempty"`
}

func recordTurn(t engine.Turn) turnRecord {
	return turnRecord{each(t.Messages, recordMessage), t.Loaded, t.Guided, t.Listed}
}

func (t turnRecord) turn() engine.Turn {
	return engine.Turn{Messages: each(t.Messages, messageRecord.message), Loaded: t.Loaded, Guided: t.Guided, Listed: t.Listed}
}
