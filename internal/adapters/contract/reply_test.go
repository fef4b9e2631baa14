package contract

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/kedid/kedid/internal/adapters/httpcall"
	"github.com/kedid/kedid/internal/engine/fault"
)

func TestBadReplies(t *testing.T) {
	each(t, func(t *testing.T, g target, stream bool) {
		for ending, want := range map[ending]struct {
			reason fault.Reason
			words  string
		}{
			truncated:   {fault.ModelTruncated, "token limit"},
			refused:     {fault.ModelRefused, ""},
			filtered:    {fault.ModelRefused, ""},
			unheardOf:   {fault.ModelFailed, `"bored"`},
			failsMidway: {fault.ModelUnavailable, `"Overloaded"`},
			stopsMidway: {fault.ModelUnavailable, "broke off"},
		} {
			// All that came before the ending would make a fine turn.
			c := g.serve(t, turn{text: "Paying.", calls: []call{{"pay", `{"z":1}`}}, ending: ending}).talk(stream, "pay").set(`{"max_tokens":999}`)
			if !stream && ending >= failsMidway {
				want.words = "the connection failed"
			}
			if e := c.fails(want.reason, want.words); ending < failsMidway && (e.Usage == nil || e.Usage.Output != outputTokens) {
				t.Errorf("%v cost %+v", &e, e.Usage)
			}
		}
	})
}

func TestMalformedArguments(t *testing.T) {
	each(t, func(t *testing.T, g target, stream bool) {
		const malformed = `{"z": 1,`
		c := g.serve(t, calling("pay", malformed), turn{text: "Sorry."}).talk(stream, "pay")
		if _, hides := g.protocol.(gemini); hides {
			c.fails(fault.ModelUnavailable, "MALFORMED_FUNCTION_CALL")
			c.next()
			return
		}
		c.stream = true // Only in a stream can Anthropic's be malformed.
		if got := c.next(); got.Calls[0].Arguments != malformed {
			t.Errorf("got %+v", got)
		}
		if c.stream = stream; c.next().Text != "Sorry." || c.request(1).results[0] != "Error: pay"+malformed {
			t.Errorf("the model was told %q", c.request(1).results)
		}
	})
}

func TestRepliesInAnotherForm(t *testing.T) {
	each(t, func(t *testing.T, g target, stream bool) {
		answer := func(body string) *talk { return g.serve(t, turn{status: http.StatusOK, text: body}).talk(stream) }
		answer("<html>\x1b[2J").fails(fault.ModelFailed, `"<html>\x1b[2J"`)
		answer("{}").fails(fault.ModelUnavailable, "broke off")
		answer(`{"error":{"code":400,"message":"Not with `+key+`"}}`).fails(fault.ModelFailed, "Not with [redacted]")
	})
	blocked := turn{status: http.StatusOK, text: `{"promptFeedback":{"blockReason":"BLOCKLIST"}}`}
	gemini3.serve(t, blocked).talk(false).fails(fault.ModelRefused, "BLOCKLIST")
	responsesLocal.serve(t, turn{text: "Half"}).talk(false).set(`{"max_tokens":7}`).fails(fault.ModelTruncated, "token limit")
}

func TestStatuses(t *testing.T) {
	google := func(details string) string {
		return `{"error":{"code":429,"message":"Quota.","details":[` + details + `]}}`
	}
	each(t, func(t *testing.T, g target, stream bool) {
		for _, tt := range []struct {
			turn
			reason fault.Reason
			words  string
			wait   time.Duration
		}{
			{turn{status: 400, text: `{"error":{"message":"No ` + key + `"}}`}, fault.ModelFailed, `400 Bad Request: "No [redacted]"`, 0},
			{turn{status: 401, text: "Bad key " + key[:15]}, fault.ModelFailed, "check THE_KEY", 0},
			{turn{status: 400, text: google(`{"reason":"API_KEY_INVALID"}`)}, fault.ModelFailed, "check THE_KEY", 0},
			{turn{status: 307, header: http.Header{"Location": {"/elsewhere"}}}, fault.ModelFailed, "307", 0},
			{turn{status: 429, header: http.Header{"Retry-After": {"40"}}}, fault.ModelUnavailable, "429", 40 * time.Second},
			{turn{status: 429, text: google(`{"retryDelay":"3.5s"}`)}, fault.ModelUnavailable, "Quota.", 3500 * time.Millisecond},
			{turn{status: 429, text: google(`{"violations":[{"quotaId":"RequestsPerDayPerModel"}]}`)}, fault.ModelFailed, "Quota.", 0},
			{turn{status: 429, text: `{"error":{"type":"insufficient_quota"}}`}, fault.ModelFailed, "429", 0},
			{turn{status: 429, text: `{"error":{"details":{"error_code":"enforced_spend_limit_reached"}}}`}, fault.ModelFailed, "429", 0},
			{turn{status: 500, header: http.Header{"X-Should-Retry": {"false"}}}, fault.ModelFailed, "500", 0},
			{turn{status: 529}, fault.ModelUnavailable, "529", 0},
		} {
			// A second request would find no turn, so no SDK may retry.
			if e := g.serve(t, tt.turn).talk(stream).fails(tt.reason, tt.words); e.RetryAfter != tt.wait {
				t.Errorf("%v asks for a wait of %v", &e, e.RetryAfter)
			}
		}
	})
}

func TestSilence(t *testing.T) {
	each(t, func(t *testing.T, g target, stream bool) {
		silent := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			if strings.HasPrefix(r.URL.Path, "/dropped") {
				panic(http.ErrAbortHandler)
			}
			w.Header().Set("Content-Type", map[bool]string{true: "text/event-stream", false: "application/json"}[stream])
			w.(http.Flusher).Flush()
			<-r.Context().Done()
		}))
		defer silent.Close()
		c := (&server{target: g, t: t, url: silent.URL}).talk(stream)
		c.set(`{"timeout":0.01}`).fails(fault.ModelUnavailable, "within 10ms")

		c.Settings = nil
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
		defer cancel()
		e := c.endpoint()
		if _, err := g.open(e).Generate(ctx, &c.Request, nil); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("past the caller's deadline, got %v", err)
		}
		e.Client = httpcall.NewClient(httpcall.Limits{Idle: 10 * time.Millisecond, MaxBytes: 1000})
		if _, err := g.open(e).Generate(t.Context(), &c.Request, nil); err == nil || !strings.Contains(err.Error(), "stalled for 10ms") {
			t.Errorf("past the idle limit, got %v", err)
		}

		c.url += "/dropped"
		if e := c.fails(fault.ModelUnavailable, "the connection failed"); strings.Contains(e.Message, "dropped") {
			t.Errorf("the URL is in %q", e.Message)
		}
	})
}
