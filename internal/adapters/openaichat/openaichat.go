// Package openaichat is the provider for OpenAI's Chat Completions API and the servers that imitate it.
package openaichat

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"

	"golang.org/x/net/http/httpguts"

	"github.com/kedid/kedid/internal/adapters/endpoint"
	"github.com/kedid/kedid/internal/adapters/httpcall"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/model"
)

// Config binds a key to one endpoint.
type Config struct {
	// BaseURL is what precedes /chat/completions.
	BaseURL *url.URL
	// APIKey, Organization and Project are sent unless empty.
	APIKey, Organization, Project string
	// KeyName tells a user where the key is set.
	KeyName string
	// Compatible is set for any server but OpenAI's own.
	Compatible bool
	// AnyExtras lets programs add any header or body field that is not reserved.
	AnyExtras bool
	// Client comes from httpcall.NewClient.
	Client *http.Client
}

// A Provider is a model.Provider.
type Provider struct {
	endpoint endpoint.Endpoint
	config   Config
	chat     openai.ChatCompletionService
	secrets  httpcall.Secrets
}

// New returns a provider. It reads no environment and makes no request.
func New(e endpoint.Endpoint) model.Provider { return &Provider{endpoint: e} }

// Generate makes one request.
func (p *Provider) Generate(ctx context.Context, request *model.Request, onDelta func(string)) (*model.Reply, error) {
	e, key := p.endpoint, ""
	if e.Key != nil {
		var err error
		if key, err = e.Key(); err != nil {
			return nil, failf(fault.UnknownModel, "%v", err)
		}
	}
	if !httpguts.ValidHeaderFieldValue(key) {
		return nil, failf(fault.UnknownModel, "%s holds a control character", e.KeyName)
	}
	password, _ := e.BaseURL.User.Password()
	p = &Provider{
		config:  Config{BaseURL: e.BaseURL, KeyName: e.KeyName, Compatible: e.Server == endpoint.Compatible, AnyExtras: e.AnyExtras},
		chat:    openai.NewChatCompletionService(option.WithBaseURL(e.BaseURL.String()), option.WithAPIKey(key), option.WithHTTPClient(e.Client), option.WithMaxRetries(0)),
		secrets: httpcall.Secrets{key, password},
	}
	x, err := p.prepare(request, onDelta != nil)
	if err != nil {
		return nil, err
	}
	timed, cancel := context.WithTimeout(ctx, x.timeout)
	defer cancel()

	reply, failure := p.send(timed, x, onDelta)
	switch {
	case failure == nil:
		return reply, nil
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case timed.Err() != nil:
		failure = &model.Error{Reason: fault.ModelUnavailable, Message: fmt.Sprintf("no whole reply came within %v", x.timeout)}
	}
	failure.Message = p.secrets.Redact(failure.Message)
	return nil, failure
}

func (p *Provider) send(ctx context.Context, x *exchange, onDelta func(string)) (*model.Reply, *model.Error) {
	// The SDK's own decoding takes a stream that stops early for a whole one, and an error in a
	// 200 for an empty reply, so we read the response.
	var response *http.Response
	_, err := p.chat.New(ctx, x.params, append(x.options, option.WithResponseBodyInto(&response))...)
	if response == nil {
		return nil, httpcall.Broken(err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, p.rejected(response)
	}

	t := &turn{secrets: p.secrets, onDelta: onDelta}
	if strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream") {
		err = t.readStream(response)
	} else {
		err = t.readWhole(response.Body)
	}
	if err == nil {
		err = t.checkEnding()
	}
	if err != nil {
		failure := httpcall.Broken(err)
		failure.Usage = t.usage
		return nil, failure
	}
	return &model.Reply{Message: x.message(t), Usage: t.usage}, nil
}

// rejected returns the failure for a response with an error's status.
func (p *Provider) rejected(response *http.Response) *model.Error {
	body, _ := io.ReadAll(response.Body) // The status says enough without it.
	problem := parseProblem(body)
	failure := &model.Error{
		Reason:     problem.reason(httpcall.Reason(response.StatusCode, response.Header)),
		RetryAfter: httpcall.RetryAfter(response.Header),
		Message:    strings.TrimSpace(fmt.Sprintf("the server answered %d %s", response.StatusCode, http.StatusText(response.StatusCode))),
	}
	switch {
	case response.StatusCode == http.StatusUnauthorized:
		failure.Message += "; check " + p.config.KeyName // Its own words may quote a part of the key.
	case problem.Message != "":
		failure.Message += ": " + p.secrets.Quote(problem.Message)
	}
	if response.StatusCode == http.StatusNotFound && strings.Trim(p.config.BaseURL.Path, "/") == "" {
		failure.Message += "; a base URL usually ends in /v1"
	}
	return failure
}

func failf(reason fault.Reason, format string, args ...any) error {
	return &model.Error{Reason: reason, Message: fmt.Sprintf(format, args...)}
}
