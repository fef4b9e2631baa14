package openai

import (
	"net/http"

	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/packages/param"

	"github.com/kedid/kedid/internal/adapters/exchange"
	"github.com/kedid/kedid/internal/adapters/gpt"
)

// optionsFor returns all that a service of the SDK needs to send x, and to leave the response unread.
// They stand in for openai.NewClient, which would add the OPENAI_ variables whatever the endpoint.
func optionsFor(x *exchange.Exchange, response **http.Response) []option.RequestOption {
	options := []option.RequestOption{
		option.WithBaseURL(x.Endpoint.BaseURL.String()),
		option.WithHTTPClient(x.Endpoint.Client),
		option.WithMaxRetries(0),
		option.WithResponseBodyInto(response),
	}
	header := gpt.Header(x)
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

// optional returns a parameter that is omitted if v is nil.
func optional[T comparable](v *T) param.Opt[T] {
	if v == nil {
		return param.Opt[T]{}
	}
	return param.NewOpt(*v)
}

// optionalText returns a parameter that is omitted if it is empty.
func optionalText(text string) param.Opt[string] {
	if text == "" {
		return param.Opt[string]{}
	}
	return param.NewOpt(text)
}
