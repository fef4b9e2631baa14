package adapters

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/kedid/kedid/internal/adapters/openaichat"
	"github.com/kedid/kedid/internal/engine/model"
)

// An endpoint reads from the environment where a Chat Completions server is, and its key.
type endpoint func(getenv func(string) string) (openaichat.Config, error)

func (r *Registry) chat(config Config, find endpoint) lookup {
	// A value read from a file often keeps its line ending.
	chat, err := find(func(name string) string { return strings.TrimSpace(config.Getenv(name)) })
	if err == nil && !httpguts.ValidHeaderFieldValue(chat.APIKey) {
		err = fmt.Errorf("%s holds a control character", chat.KeyName)
	}
	if err != nil {
		return func(string) (model.Provider, error) { return nil, err }
	}
	chat.Client, chat.AnyExtras = r.client, config.AnyScriptPath
	provider := openaichat.New(chat)
	return func(string) (model.Provider, error) { return provider, nil }
}

func openAIEndpoint(getenv func(string) string) (openaichat.Config, error) {
	base, err := parseURL("OPENAI_BASE_URL", cmp.Or(getenv("OPENAI_BASE_URL"), "https://api.openai.com/v1"))
	if err != nil {
		return openaichat.Config{}, err
	}
	config := openaichat.Config{
		BaseURL:      base,
		APIKey:       getenv("OPENAI_API_KEY"),
		KeyName:      "OPENAI_API_KEY",
		Organization: getenv("OPENAI_ORG_ID"),
		Project:      getenv("OPENAI_PROJECT_ID"),
		Compatible:   !strings.HasSuffix("."+base.Hostname(), ".api.openai.com"),
	}
	if config.APIKey == "" && !config.Compatible {
		return config, errors.New("set OPENAI_API_KEY, or OPENAI_BASE_URL for a server of your own")
	}
	return config, nil
}

// ollamaEndpoint reads OLLAMA_HOST as Ollama does: the scheme and the port may be left out.
func ollamaEndpoint(getenv func(string) string) (openaichat.Config, error) {
	host := getenv("OLLAMA_HOST")
	bare := !strings.Contains(host, "://")
	if bare {
		if host == "" || strings.HasPrefix(host, ":") {
			host = "127.0.0.1" + host
		}
		host = "http://" + host
	}
	base, err := parseURL("OLLAMA_HOST", host)
	if err != nil {
		return openaichat.Config{}, err
	}
	if bare && base.Port() == "" {
		base.Host = net.JoinHostPort(base.Hostname(), "11434")
	}
	base.Path = strings.TrimSuffix(strings.TrimSuffix(base.Path, "/"), "/v1") + "/v1"
	return openaichat.Config{BaseURL: base, APIKey: getenv("OLLAMA_API_KEY"), KeyName: "OLLAMA_API_KEY", Compatible: true}, nil
}

// parseURL does not quote a bad URL, which may hold a password.
func parseURL(variable, text string) (*url.URL, error) {
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || u.RawQuery != "" {
		return nil, fmt.Errorf("%s must be an http:// or https:// URL with no query", variable)
	}
	return u, nil
}
