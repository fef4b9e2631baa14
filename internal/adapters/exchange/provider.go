// Package exchange is the part of a request and its reply that is the same for every provider:
// settings, schemas, names, history and failures. An adapter adds only its API's wire format.
package exchange

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/kedid/kedid/internal/adapters/endpoint"
	"github.com/kedid/kedid/internal/adapters/httpcall"
	"github.com/kedid/kedid/internal/adapters/strict"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/model"
	"github.com/kedid/kedid/internal/stack"
)

// An API is one wire format.
type API struct {
	// Name marks the turns that it made. It is stored, and so must not change.
	Name string
	// Traits says what a model at a server can do.
	Traits func(server endpoint.Server, model string) Traits
	// Send makes the request, and returns the response unread whatever its status. The SDKs' own
	// decoding takes a stream that stops early for a whole one, and rounds integers.
	Send func(ctx context.Context, x *Exchange) (*http.Response, error)
	// Read fills in x.Reply from a response with the status 200. It fails unless the turn is whole.
	Read func(x *Exchange, response *http.Response) error
	// NotFound may explain the status 404.
	NotFound string
	// TooComplex matches the refusal of a strict schema, and Stale that of an earlier turn's
	// reasoning. Neither can be foreseen or costs anything, so the request goes again without.
	TooComplex, Stale *regexp.Regexp
}

// Traits are what differs between models, and between the servers of one API.
type Traits struct {
	Dialect *strict.Dialect
	// Loose is set if no schema is enforced.
	Loose bool
	// Budget, if set, limits the strict schemas of one request.
	Budget *Budget
	// Format is set if the API can be told the answer's schema; FormatWithTools if the model can then
	// still call tools; and LooseFormat if that schema need not be strict.
	Format, FormatWithTools, LooseFormat bool
	// HidesFormat is set if the server may enforce that schema without showing it to the model.
	HidesFormat bool
	// CallID, if set, matches the IDs that are accepted, each once in a conversation.
	CallID *regexp.Regexp
	// OptionalIDs is set if results are matched to calls by their order.
	OptionalIDs bool
	// ParameterName and MaxTools, if set, say what the server accepts.
	ParameterName *regexp.Regexp
	MaxTools      int
}

// A Budget counts strict tools, and the optional properties and unions in all strict schemas.
type Budget struct{ Tools, Optional, Unions int }

// At returns the provider that speaks the API to an endpoint. It is a model.Reviewer too.
func (a *API) At(e endpoint.Endpoint) model.Provider { return &provider{a, e} }

type provider struct {
	api      *API
	endpoint endpoint.Endpoint
}

// Generate makes one request that is paid for.
func (p *provider) Generate(ctx context.Context, request *model.Request, onDelta func(string)) (*model.Reply, error) {
	settings, err := parseSettings(request, p.endpoint.AnyExtras)
	if err != nil {
		return nil, err
	}
	key, err := p.key()
	if err != nil {
		return nil, err
	}
	timed, cancel := context.WithTimeout(ctx, settings.timeout)
	defer cancel()

	for given := (concessions{}); ; {
		x, err := p.prepare(ctx, request, settings, given)
		if err != nil {
			return nil, err
		}
		password, _ := p.endpoint.BaseURL.User.Password()
		x.Key, x.secrets, x.onDelta = key, httpcall.Secrets{key, password}, onDelta

		err = p.send(timed, x)
		switch {
		case err == nil:
			return &model.Reply{Message: x.message(), Usage: x.Reply.Usage}, nil
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case timed.Err() != nil:
			err = Failf(fault.ModelUnavailable, "no whole reply came within %v", settings.timeout)
		case x.given != p.concede(x):
			given = p.concede(x)
			continue
		}
		failure := httpcall.Broken(err)
		failure.Message, failure.Usage = x.secrets.Redact(failure.Message), x.Reply.Usage
		return nil, failure
	}
}

// concessions are what a request does without, because the server refused it.
type concessions struct{ strictness, reasoning bool }

// concede returns the concessions that the server's answer to x calls for.
func (p *provider) concede(x *Exchange) concessions {
	matches := func(pattern *regexp.Regexp) bool { return pattern != nil && pattern.MatchString(x.objection) }
	return concessions{x.given.strictness || matches(p.api.TooComplex), x.given.reasoning || x.replays && matches(p.api.Stale)}
}

func (p *provider) key() (string, error) {
	if p.endpoint.Key == nil {
		return "", nil
	}
	key, err := p.endpoint.Key()
	if err == nil && !httpguts.ValidHeaderFieldValue(key) {
		err = errors.New(p.endpoint.KeyName + " holds a control character")
	}
	if err != nil {
		return "", Failf(fault.UnknownModel, "%v", err)
	}
	return key, nil
}

func (p *provider) send(ctx context.Context, x *Exchange) error {
	response, err := p.api.Send(ctx, x)
	if response == nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusOK {
		stack.Large() // Decoding goes deep. Until now the goroutine has only waited, and may have been one of thousands.
		return p.api.Read(x, response)
	}

	body, _ := io.ReadAll(response.Body) // The status says enough without it.
	problem := parseProblem(body)
	failure := &model.Error{
		Reason:     problem.reason(httpcall.Reason(response.StatusCode, response.Header)),
		RetryAfter: max(httpcall.RetryAfter(response.Header), problem.retryDelay()),
		Message:    strings.TrimSpace(fmt.Sprintf("the server answered %d %s", response.StatusCode, http.StatusText(response.StatusCode))),
	}
	switch {
	case response.StatusCode == http.StatusUnauthorized || problem.badKey():
		failure.Message += "; check " + p.endpoint.KeyName // Its own words may quote a part of the key.
	case problem.Message != "":
		failure.Message += ": " + x.Quote(problem.Message)
	}
	switch {
	case response.StatusCode == http.StatusBadRequest:
		x.objection = problem.Message
	case response.StatusCode == http.StatusNotFound && p.endpoint.Server == endpoint.Compatible:
		failure.Message += "; " + p.api.NotFound
	}
	return failure
}

// Failf returns a *model.Error.
func Failf(reason fault.Reason, format string, args ...any) error {
	return &model.Error{Reason: reason, Message: fmt.Sprintf(format, args...)}
}
