package adapters

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/kedid/kedid/internal/engine/model"
	"github.com/kedid/kedid/internal/modeltest"
)

func write(t *testing.T, path, text string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func settingsFile(t *testing.T, text string) string {
	t.Helper()
	return write(t, filepath.Join(t.TempDir(), "models.toml"), text)
}

// team returns the settings of a provider at server.
func team(server *modeltest.Server) string {
	return fmt.Sprintf("[providers.team]\napi = 'openai-chat'\nurl = '%s'\n", server.Getenv("OPENAI_BASE_URL"))
}

func TestAliasesDefaultAndAllowList(t *testing.T) {
	for name, want := range map[string]string{
		"":                    "small",
		"fast":                "small",
		"team/small":          "small",
		"team:org/large-2":    "org/large-2",
		"team:org/huge":       "not permitted here; those that are: fast, team:org/large*",
		"team:x/org/large":    "not permitted",
		"openai-chat:small":   "not permitted",
		"fats":                `did you mean "fast"?`,
		"team:small\nteam:xl": "one line",
	} {
		var turns []modeltest.Turn
		if !strings.Contains(want, " ") {
			turns = append(turns, modeltest.Turn{Text: "Hi."})
		}
		server := modeltest.New(t, turns...)
		text := "\ufeffdefault = 'fast'\nallow = ['team:org/large*']\n[aliases]\nfast = 'team:small'\n" + team(server)
		_, err := ask(t, Config{Getenv: server.Getenv, File: settingsFile(t, strings.ReplaceAll(text, "\n", "\r\n"))}, name)
		got := fmt.Sprint(err)
		if err == nil {
			got = server.Requests()[0].Model
		}
		if !strings.Contains(got, want) || (err == nil) != (turns != nil) {
			t.Errorf("%q: got %q, want %q", name, got, want)
		}
	}
}

func TestEmptyAllowListPermitsOnlyWhatIsNamed(t *testing.T) {
	server := modeltest.New(t)
	_, err := ask(t, Config{Getenv: server.Getenv, File: settingsFile(t, "allow = []")}, modeltest.Model)
	if err == nil || !strings.Contains(err.Error(), "not permitted") {
		t.Errorf("got %v", err)
	}
}

func TestKeyFileRotates(t *testing.T) {
	server := modeltest.New(t, modeltest.Turn{Text: "One."}, modeltest.Turn{Text: "Two."})
	file := settingsFile(t, team(server)+"key_file = 'key'")
	r, err := New(Config{Getenv: server.Getenv, File: file})
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	request := &model.Request{Model: "team:small", Messages: []model.Message{{Role: model.User, Text: "Hello."}}}
	if _, err := r.Generate(t.Context(), request, nil); err == nil || !strings.Contains(err.Error(), "key_file cannot be read") || strings.Contains(err.Error(), filepath.Dir(file)) {
		t.Errorf("with no file, got %v", err)
	}
	for i, key := range []string{"first-key", "second-key"} {
		write(t, filepath.Join(filepath.Dir(file), "key"), "\ufeff"+key+"\r\n")
		if _, err := r.Generate(t.Context(), request, nil); err != nil || server.Requests()[i].Header.Get("Authorization") != "Bearer "+key {
			t.Fatalf("request %d did not have %s: %v", i, key, err)
		}
	}
	if listed, _ := json.Marshal(r.Catalog()); strings.Contains(string(listed), "second-key") || strings.Contains(string(listed), modeltest.Key) {
		t.Errorf("the catalog shows a key: %s", listed)
	}
}

func TestUsualKeyGoesToNoOtherURL(t *testing.T) {
	server := modeltest.New(t, modeltest.Turn{Text: "Hi."})
	file := settingsFile(t, fmt.Sprintf("[providers.openai-chat]\nurl = '%s'", server.Getenv("OPENAI_BASE_URL")))
	if _, err := ask(t, Config{Getenv: env{"OPENAI_API_KEY": "hunter2"}.get, File: file}, "openai-chat:small"); err != nil {
		t.Fatal(err)
	}
	if sent := server.Requests()[0].Header.Get("Authorization"); sent != "" {
		t.Errorf("sent %q", sent)
	}
}

func TestBadSettings(t *testing.T) {
	for text, want := range map[string]string{
		"defualt = 'x'":                                   `models.toml:1:1: unknown key "defualt"; did you mean "default"?`,
		"default = 'fast'":                                `"fast" is no alias`,
		"allow = ['gpt-*']":                               `allow: "gpt-*" must begin with a provider`,
		"[aliases]\nfast = 'tema:small'":                  "aliases.fast: the model \"tema:small\" has an unknown provider",
		"[aliases]\na = 'b'\nb = 'ollama:x'":              `aliases.a: the model "b" is no alias`,
		"[aliases]\n'ollama:x' = 'ollama:y'":              "an alias has only letters",
		"[providers.team]\napi = 'antropic'":              `did you mean "anthropic"?`,
		"[providers.scripted]\napi = 'ollama'":            "cannot name a provider",
		"[providers.openai]\nurl = 'ftp://u:hunter2@x'":   "providers.openai: url must be",
		"[providers.openai]\nkey = 'hunter2'":             `unknown key "key"`,
		"[providers.openai]\nkey_env = 'sk-hunter2'":      "and not the key",
		"[providers.openai]\nconcurrency = -1":            "models.toml:2:",
		"[providers.openai]\nkey_env='A'\nkey_file = 'b'": "not both",
	} {
		_, err := New(Config{Getenv: env{}.get, File: settingsFile(t, text)})
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

// gated is a model that answers one request for each value sent to it.
type gated struct {
	entered chan string
	release chan struct{}
}

func (g gated) Generate(_ context.Context, request *model.Request, _ func(string)) (*model.Reply, error) {
	g.entered <- request.Model
	<-g.release
	return new(model.Reply), nil
}

func TestRequestsPastTheConcurrencyQueueInOrder(t *testing.T) {
	r, err := New(Config{Getenv: env{}.get, File: settingsFile(t, "[providers.ollama]\nconcurrency = 2")})
	if err != nil {
		t.Fatal(err)
	}
	synctest.Test(t, func(t *testing.T) {
		g := gated{make(chan string, 5), make(chan struct{})}
		r.providers["ollama"].open = func(string) (model.Provider, error) { return g, nil }
		impatient, giveUp := context.WithCancel(t.Context())
		var requests sync.WaitGroup
		for _, name := range []string{"a", "b", "gone", "c", "d"} {
			requests.Go(func() {
				ctx, want := t.Context(), error(nil)
				if name == "gone" {
					ctx, want = impatient, context.Canceled
				}
				if _, err := r.Generate(ctx, &model.Request{Model: "ollama:" + name}, nil); !errors.Is(err, want) {
					t.Errorf("%s: got %v, want %v", name, err, want)
				}
			})
			synctest.Wait()
		}
		giveUp()
		for _, want := range []int{2, 3, 4, 4} {
			if synctest.Wait(); len(g.entered) != want {
				t.Errorf("%d requests have been sent, want %d", len(g.entered), want)
			}
			g.release <- struct{}{}
		}
		requests.Wait()
		if order := <-g.entered + <-g.entered + <-g.entered + <-g.entered; order != "abcd" {
			t.Errorf("they were sent in the order %s", order)
		}
	})
}
