package adapters

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kedid/kedid/internal/adapters/endpoint"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/model"
	"github.com/kedid/kedid/internal/modeltest"
)

type env map[string]string

func (e env) get(name string) string { return e[name] }

// ask returns the named model's reply to a greeting.
func ask(t *testing.T, config Config, name string) (string, error) {
	t.Helper()
	r, err := New(config)
	if err != nil {
		return "", err
	}
	defer r.Close()
	request := &model.Request{Model: name, Messages: []model.Message{{Role: model.User, Text: "Hello."}}}
	reply, err := r.Generate(t.Context(), request, nil)
	if request.Model != name {
		t.Errorf("the request's model became %q", request.Model)
	}
	if err != nil {
		return "", err
	}
	return reply.Message.Text, nil
}

func TestRouting(t *testing.T) {
	for name, want := range map[string]string{
		"":                          "usual",
		"openai-chat:gpt":           "gpt",
		"openai-chat/gpt":           "gpt",
		"openai-chat:meta/llama:8b": "meta/llama:8b",
		"openai-chat/llama:8b":      "llama:8b",
	} {
		server := modeltest.New(t, modeltest.Turn{Text: "Hi."})
		if text, err := ask(t, Config{Getenv: server.Getenv, DefaultModel: "openai-chat:usual"}, name); text != "Hi." {
			t.Fatalf("%q: got %q, %v", name, text, err)
		}
		got := server.Requests()[0]
		if got.Model != want || got.Header.Get("Authorization") != "Bearer "+modeltest.Key {
			t.Errorf("%q: sent the model %q with %v", name, got.Model, got.Header)
		}
	}
}

func TestUnknownModel(t *testing.T) {
	server := modeltest.New(t)
	for _, tt := range []struct {
		name string
		env  env
		want string
	}{
		{"", nil, "no model is set: pass --model"},
		{"gpt-4.1", nil, "must be written provider:name"},
		{"ollama:", nil, "must be written provider:name"},
		{"olama:qwen3", nil, `did you mean "ollama"?`},
		{"acme/large", nil, "has an unknown provider, not one of"},
		{"scripted:a\x1b[2J", nil, `unlike "scripted:a\x1b[2J"`},
		{"openai-chat:gpt", env{"OPENAI_BASE_URL": "ftp://me:hunter2@127.0.0.1"}, "OPENAI_BASE_URL must be an http"},
		{"openai-chat:gpt", env{"OPENAI_BASE_URL": server.URL, "OPENAI_API_KEY": "hunter2\nx"}, "OPENAI_API_KEY holds a control character"},
	} {
		_, err := ask(t, Config{Getenv: tt.env.get}, tt.name)
		e, ok := errors.AsType[*model.Error](err)
		if !ok || e.Reason != fault.UnknownModel || !strings.Contains(e.Message, tt.want) || strings.Contains(e.Message, "hunter2") {
			t.Errorf("%q: got %v, want %q", tt.name, err, tt.want)
		}
	}
	if _, err := New(Config{Getenv: server.Getenv, DefaultModel: "olama:qwen3"}); err == nil {
		t.Error("a default model of no provider was accepted")
	}
}

func TestFailureNamesTheModel(t *testing.T) {
	server := modeltest.New(t, modeltest.Turn{Status: 503, Text: "busy"})
	_, err := ask(t, Config{Getenv: server.Getenv}, "openai-chat/gpt")
	if want := `openai-chat:gpt: the server answered 503 Service Unavailable: "busy"`; err == nil || err.Error() != want {
		t.Errorf("got %v, want %s", err, want)
	}
}

func TestOllamaGetsNothingOfOpenAIs(t *testing.T) {
	server := modeltest.New(t, modeltest.Turn{Text: "Hi."})
	t.Setenv("OLLAMA_HOST", strings.TrimSuffix(strings.TrimPrefix(server.URL, "http://"), "/v1"))
	t.Setenv("OLLAMA_API_KEY", "")
	t.Setenv("OPENAI_BASE_URL", modeltest.New(t).URL)
	for _, name := range []string{"OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"} {
		t.Setenv(name, "private")
	}
	t.Setenv("OPENAI_CUSTOM_HEADERS", "X-Team: private")
	if _, err := ask(t, Config{}, "ollama:qwen3:8b"); err != nil {
		t.Fatal(err)
	}
	for name, values := range server.Requests()[0].Header {
		if name == "Authorization" || strings.Contains(values[0], "private") {
			t.Errorf("sent %s: %s", name, values)
		}
	}
}

func TestEndpoints(t *testing.T) {
	for host, want := range map[string]string{
		"":                        "http://127.0.0.1:11434/v1",
		":8000":                   "http://127.0.0.1:8000/v1",
		"gpu.test":                "http://gpu.test:11434/v1",
		"[::1]":                   "http://[::1]:11434/v1",
		"https://gpu.test/":       "https://gpu.test/v1",
		"http://gpu.test:1/a/v1/": "http://gpu.test:1/a/v1",
	} {
		if got, err := kinds["ollama"].fromEnvironment(env{"OLLAMA_HOST": host}.get); err != nil || got.BaseURL.String() != want {
			t.Errorf("OLLAMA_HOST=%s: got %v, %v; want %s", host, got.BaseURL, err, want)
		}
	}
	for base, want := range map[string]bool{"": false, "https://eu.api.openai.com/v1": false, "https://api.openai.com.test/v1": true} {
		if got, err := openAI.fromEnvironment(env{"OPENAI_BASE_URL": base, "OPENAI_API_KEY": "k"}.get); err != nil || (got.Server == endpoint.Compatible) != want {
			t.Errorf("OPENAI_BASE_URL=%s: got the server %v, %v", base, got.Server, err)
		}
	}
	if _, err := openAI.fromEnvironment(env{}.get); err == nil || !strings.Contains(err.Error(), "set OPENAI_API_KEY") {
		t.Errorf("with no key, got %v", err)
	}
}

func TestScripts(t *testing.T) {
	path := filepath.Join(t.TempDir(), "replies.toml")
	if err := os.WriteFile(path, []byte("[[turn]]\ntext = 'Hi.'"), 0o600); err != nil {
		t.Fatal(err)
	}
	daemon := Config{Scripts: map[string]string{"greeting": path}}
	for _, tt := range []struct {
		config     Config
		name, want string
	}{
		{daemon, "greeting", "Hi."},
		{daemon, "greetings", `no --script of that name; did you mean "greeting"?`},
		{daemon, path, "no --script of that name"},
		{Config{AnyScriptPath: true}, path, "Hi."},
		{Config{AnyScriptPath: true}, path + "x", "no such file"},
		{Config{Scripts: map[string]string{"lost": path + "x"}}, "other", "script lost: open"},
	} {
		got, err := ask(t, tt.config, "scripted:"+tt.name)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, tt.want) {
			t.Errorf("scripted:%s: got %q, want %q", tt.name, got, tt.want)
		}
	}
}
