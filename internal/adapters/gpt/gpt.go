// Package gpt is what the adapters for OpenAI's two APIs share.
package gpt

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"net/http"
	"regexp"

	"github.com/openai/openai-go/v3/option"

	"github.com/kedid/kedid/internal/adapters/endpoint"
	"github.com/kedid/kedid/internal/adapters/exchange"
	"github.com/kedid/kedid/internal/adapters/strict"
	"github.com/kedid/kedid/internal/engine/model"
	"github.com/kedid/kedid/internal/identity"
)

var (
	callID  = regexp.MustCompile(`^.{1,40}$`)
	anyName = regexp.MustCompile(``)

	reasoning = regexp.MustCompile(`^(o\d|gpt-[5-9])`)
	plain     = regexp.MustCompile(`^gpt-[34]|-chat`)
)

// Traits are the same for all models of a server.
func Traits(server endpoint.Server, _ string) exchange.Traits {
	if server == endpoint.Compatible {
		return exchange.Traits{Dialect: strict.Compatible, Format: true, LooseFormat: true, HidesFormat: true}
	}
	t := exchange.Traits{
		Dialect: strict.OpenAI, Format: true, FormatWithTools: true, LooseFormat: true,
		CallID: callID, ParameterName: anyName, MaxTools: 128,
	}
	if server == endpoint.Azure {
		t.Dialect = strict.Azure
	}
	return t
}

// Reasons reports whether the model is one of OpenAI's that will reason about x.
func Reasons(x *exchange.Exchange) bool {
	return x.Endpoint.Server != endpoint.Compatible && x.Settings.Effort != exchange.None &&
		reasoning.MatchString(x.Model) && !plain.MatchString(x.Model)
}

// Sampling returns the temperature and top_p to send. A model refuses them while it reasons.
func Sampling(x *exchange.Exchange) (temperature, topP *float64) {
	if Reasons(x) {
		return nil, nil
	}
	return x.Settings.Temperature, x.Settings.TopP
}

// Effort returns the effort to send. A model that never reasons refuses even to be told not to.
func Effort(x *exchange.Exchange) string {
	if x.Settings.Effort == exchange.None && plain.MatchString(x.Model) {
		return ""
	}
	return x.Settings.Effort
}

// CacheKey returns the prompt_cache_key of the tenant in ctx, by which OpenAI keeps its cached prompts
// from others'. The default tenant has none, and so the routing that OpenAI would choose.
func CacheKey(ctx context.Context, x *exchange.Exchange) string {
	tenant := identity.FromContext(ctx).Tenant
	if x.Endpoint.Server != endpoint.Official || tenant == "" || tenant == identity.DefaultTenant {
		return ""
	}
	sum := sha256.Sum256([]byte(tenant))
	return "kedid-" + hex.EncodeToString(sum[:16])
}

// Options are all that a service of the SDK needs to send x, and to leave the response unread.
// They stand in for openai.NewClient, which would add the OPENAI_ variables whatever the endpoint.
func Options(x *exchange.Exchange, response **http.Response) []option.RequestOption {
	options := []option.RequestOption{
		option.WithBaseURL(x.Endpoint.BaseURL.String()),
		option.WithHTTPClient(x.Endpoint.Client),
		option.WithMaxRetries(0),
		option.WithResponseBodyInto(response),
	}
	if x.Endpoint.Server == endpoint.Azure {
		options = append(options, option.WithHeader("Api-Key", x.Key))
	} else {
		options = append(options, option.WithAPIKey(x.Key))
	}
	header := x.Header()
	for name := range header {
		options = append(options, option.WithHeader(name, header.Get(name)))
	}
	for _, field := range x.Settings.Fields {
		options = append(options, option.WithJSONSet(field.Name, field.Value))
	}
	if x.Streams() {
		options = append(options, option.WithJSONSet("stream", true))
	}
	return options
}

// DataURL returns an attachment as both APIs take it.
func DataURL(a *model.Attachment) string {
	return "data:" + a.MediaType + ";base64," + base64.StdEncoding.EncodeToString(a.Data)
}
