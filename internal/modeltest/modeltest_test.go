package modeltest

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
)

// recorder keeps the failures that a Server reports.
type recorder struct {
	testing.TB
	mu       sync.Mutex
	failures string
}

func (r *recorder) Errorf(format string, args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.failures += fmt.Sprintf(format, args...) + "\n"
}

func post(t *testing.T, s *Server, body string) string {
	response, err := http.Post(s.URL+"/chat/completions", "application/json", strings.NewReader(body))
	if err != nil {
		t.Error(err)
		return ""
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return string(text)
}

const request = `{"messages":[{"role":"user","content":"tide tide"}],
	"tools":[{"function":{"name":"final_result","parameters":{"properties":{"holds":{}}}}}]}`

func TestEveryCheckCanFail(t *testing.T) {
	for want, turns := range map[string][]Turn{
		`sees "moon"`:              {{Sees: []string{"moon"}}},
		`sees_once "tide"`:         {{SeesOnce: []string{"tide"}}},
		`sees_not "tide"`:          {{SeesNot: []string{"tide"}}},
		`schema_has "tide"`:        {{SchemaHas: []string{"tide"}}},
		`tools "holds"`:            {{Tools: []string{"holds"}}},
		`tools_not "final_result"`: {{ToolsNot: []string{"final_result"}}},
		"matches no unused turn":   {{When: "moon", Repeat: true}},
		"no model request took":    {{}, {Text: "spare"}},
	} {
		var r recorder
		t.Run(want, func(t *testing.T) {
			r.TB = t
			post(t, New(&r, turns...), request)
		})
		if !strings.Contains(r.failures, want) {
			t.Errorf("got the failures %q, want %q", r.failures, want)
		}
	}
}

func TestHeldClaim(t *testing.T) {
	hold := NewHold()
	s := New(t, Turn{When: "tide", Output: "true", Hold: hold}, Turn{Text: "meanwhile"})
	held := make(chan string)
	go func() { held <- post(t, s, request) }()

	<-hold.Reached()
	if got := post(t, s, request); !strings.Contains(got, "meanwhile") {
		t.Errorf("got %s", got)
	}
	hold.Release()
	if got, want := <-held, `"function":{"arguments":"{\"holds\": true}","name":"final_result"}`; !strings.Contains(got, want) {
		t.Errorf("got %s, want %s", got, want)
	}
}
