// Package endpoint says where a provider is and how to reach it. Every adapter is made from one.
package endpoint

import (
	"net/http"
	"net/url"

	"github.com/kedid/kedid/internal/adapters/strict"
)

// An Endpoint binds a key to one server. An adapter uses nothing else: no variable, no file and no
// metadata address.
type Endpoint struct {
	// BaseURL is what precedes the API's own paths.
	BaseURL *url.URL
	// Key returns the current key, once for each request, since keys rotate. An empty one is not sent.
	// Its error is shown to callers. Nil means no key.
	Key func() (string, error)
	// KeyName tells a user where the key is set.
	KeyName string
	// Header is added to every request.
	Header http.Header
	Server Server
	// AnyExtras lets programs add any header or body field that is not reserved.
	AnyExtras bool
	// Client comes from httpcall.NewClient.
	Client *http.Client
	// Schemas, if set, keeps the schemas that have been fitted.
	Schemas *strict.Cache
}

// A Server says who serves an API, and so how much of it works.
type Server int

// The servers.
const (
	// Compatible is any server that imitates the API, or passes requests on.
	Compatible Server = iota
	// Official is that of the API's maker.
	Official
	// Azure is Azure OpenAI.
	Azure
)
