package adapters

import (
	"cmp"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"

	"github.com/kedid/kedid/internal/adapters/anthropic"
	"github.com/kedid/kedid/internal/adapters/endpoint"
	"github.com/kedid/kedid/internal/adapters/google"
	"github.com/kedid/kedid/internal/adapters/openai"
	"github.com/kedid/kedid/internal/adapters/openaichat"
	"github.com/kedid/kedid/internal/engine/model"
)

// kinds holds every provider that is reached over HTTP, by its prefix in a model's name.
var kinds = map[string]kind{
	"openai":           {openai.New, openAI},
	"openai-responses": {openai.New, openAI},
	"openai-chat":      {openaichat.New, openAI},
	"azure":            {openaichat.New, azure},
	"azure-responses":  {openai.New, azure},
	"anthropic":        {anthropic.New, service{url: "https://api.anthropic.com", urlVariable: "ANTHROPIC_BASE_URL", keyVariables: "ANTHROPIC_API_KEY", server: endpoint.Official}},
	"google":           {google.New, gemini},
	"google-gla":       {google.New, gemini},
	"ollama":           {openaichat.New, service{url: "127.0.0.1", urlVariable: "OLLAMA_HOST", keyVariables: "OLLAMA_API_KEY", parse: parseOllama}},
	"cerebras":         compatible("CEREBRAS", "https://api.cerebras.ai/v1"),
	"fireworks":        compatible("FIREWORKS", "https://api.fireworks.ai/inference/v1"),
	"groq":             compatible("GROQ", "https://api.groq.com/openai/v1"),
	"openrouter":       compatible("OPENROUTER", "https://openrouter.ai/api/v1"),
	"together":         compatible("TOGETHER", "https://api.together.xyz/v1"),
}

var (
	openAI = service{
		url: "https://api.openai.com/v1", urlVariable: "OPENAI_BASE_URL", keyVariables: "OPENAI_API_KEY", server: endpoint.Official,
		headerVariables: map[string]string{"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"},
	}
	azure  = service{urlVariable: "AZURE_OPENAI_ENDPOINT", keyVariables: "AZURE_OPENAI_API_KEY", server: endpoint.Azure, parse: parseAzure}
	gemini = service{
		url: "https://generativelanguage.googleapis.com", urlVariable: "GOOGLE_GEMINI_BASE_URL", keyVariables: "GOOGLE_API_KEY GEMINI_API_KEY",
		server: endpoint.Official,
	}
)

// compatible is a host of Chat Completions whose variables begin with name.
func compatible(name, url string) kind {
	return kind{openaichat.New, service{url: url, urlVariable: name + "_BASE_URL", keyVariables: name + "_API_KEY"}}
}

// A kind is an API at a service.
type kind struct {
	open func(endpoint.Endpoint) model.Provider
	service
}

// A service says where a provider usually is, and which variables say otherwise.
type service struct {
	url, urlVariable string
	// keyVariables are separated by spaces, and the first that is set counts.
	keyVariables    string
	headerVariables map[string]string
	// server is who serves url. Any other host is only compatible, unless there is no usual url.
	server endpoint.Server
	// parse reads a URL as the service's users write it. Nil means parseURL.
	parse func(string) (*url.URL, bool)
}

// at returns the endpoint at a URL, or at the usual one if that is empty, with no key and no client.
// The error does not quote a bad URL, which may hold a password, but says where it was set.
func (s service) at(text, source string) (endpoint.Endpoint, error) {
	parse := s.parse
	if parse == nil {
		parse = parseURL
	}
	base, ok := parse(cmp.Or(text, s.url))
	if !ok {
		return endpoint.Endpoint{}, fmt.Errorf("%s must be an http:// or https:// URL with no query", source)
	}
	e := endpoint.Endpoint{BaseURL: base}
	if s.url == "" || s.isUsual(base) {
		e.Server = s.server
	}
	return e, nil
}

// isUsual reports whether base is at the service's own host, which serves nobody without a key.
func (s service) isUsual(base *url.URL) bool {
	usual, ok := parseURL(s.url)
	return ok && strings.HasSuffix("."+base.Hostname(), "."+usual.Hostname())
}

// fromEnvironment returns the endpoint that the service's variables describe, with no client.
func (s service) fromEnvironment(getenv func(string) string) (endpoint.Endpoint, error) {
	// A value read from a file often keeps its line ending.
	get := func(name string) string { return strings.TrimSpace(getenv(name)) }
	e, err := s.at(get(s.urlVariable), s.urlVariable)
	if err != nil {
		return e, err
	}
	e.Header = http.Header{}
	for header, variable := range s.headerVariables {
		if value := get(variable); value != "" {
			e.Header.Set(header, value)
		}
	}
	variables := strings.Fields(s.keyVariables)
	for _, variable := range variables {
		if key := get(variable); key != "" {
			e.Key, e.KeyName = func() (string, error) { return key, nil }, variable
			return e, nil
		}
	}
	e.KeyName = strings.Join(variables, " or ")
	if s.isUsual(e.BaseURL) || e.Server != endpoint.Compatible {
		return e, fmt.Errorf("set %s", e.KeyName)
	}
	return e, nil
}

func parseURL(text string) (*url.URL, bool) {
	u, err := url.Parse(text)
	return u, err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != "" && u.RawQuery == ""
}

// parseOllama reads a host as Ollama does: the scheme and the port may be left out.
func parseOllama(host string) (*url.URL, bool) {
	bare := !strings.Contains(host, "://")
	if bare {
		if strings.HasPrefix(host, ":") {
			host = "127.0.0.1" + host
		}
		host = "http://" + host
	}
	base, ok := parseURL(host)
	if !ok {
		return nil, false
	}
	if bare && base.Port() == "" {
		base.Host = net.JoinHostPort(base.Hostname(), "11434")
	}
	base.Path = strings.TrimSuffix(strings.TrimSuffix(base.Path, "/"), "/v1") + "/v1"
	return base, true
}

// parseAzure reads a resource's endpoint, with or without the path of its API.
func parseAzure(text string) (*url.URL, bool) {
	base, ok := parseURL(text)
	if ok {
		base.Path = strings.TrimSuffix(strings.TrimSuffix(strings.TrimSuffix(base.Path, "/"), "/v1"), "/openai") + "/openai/v1"
	}
	return base, ok
}
