package google

import (
	"context"
	"errors"
	"net/http"
	"sync"

	"google.golang.org/genai"

	"github.com/kedid/kedid/internal/adapters/exchange"
)

// sdk builds every request, and knows no endpoint or key. Whatever is left unset here it would take
// from the environment, and with no HTTP client it might look for Google Cloud's credentials.
var sdk = sync.OnceValues(func() (*genai.Client, error) {
	return genai.NewClient(context.Background(), &genai.ClientConfig{
		Backend:    genai.BackendGeminiAPI,
		APIKey:     "set by the relay",
		HTTPClient: &http.Client{Transport: relay{}},
		// The default, v1, lacks the previews and the names that end in -latest.
		HTTPOptions: genai.HTTPOptions{APIVersion: "v1beta"},
	})
})

// A relay sends the SDK's request to the endpoint and keeps the response from it, since the SDK has
// no way to leave one unread.
type relay struct{}

type relayed struct {
	x        *exchange.Exchange
	response *http.Response
}

var errKept = errors.New("the response was kept from the SDK")

func (relay) RoundTrip(request *http.Request) (*http.Response, error) {
	r := request.Context().Value(relay{}).(*relayed)
	request = request.Clone(request.Context())
	if request.Header.Del("X-Goog-Api-Key"); r.x.Key != "" {
		request.Header.Set("X-Goog-Api-Key", r.x.Key)
	}
	var err error
	if r.response, err = r.x.Endpoint.Client.Do(request); err != nil { //nolint:bodyclose // The exchange closes it.
		return nil, errors.Unwrap(err) // The SDK's client adds the URL again.
	}
	return nil, errKept
}

func post(ctx context.Context, x *exchange.Exchange, config *genai.GenerateContentConfig) (*http.Response, error) {
	client, err := sdk()
	if err != nil {
		return nil, err
	}
	r := &relayed{x: x}
	ctx = context.WithValue(ctx, relay{}, r)
	if !x.Streams() {
		_, err = client.Models.GenerateContent(ctx, x.Model, nil, config)
		return r.response, err
	}
	for _, err = range client.Models.GenerateContentStream(ctx, x.Model, nil, config) {
		break
	}
	return r.response, err
}
