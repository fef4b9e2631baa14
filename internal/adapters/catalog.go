package adapters

import (
	"maps"
	"net/url"
	"slices"
)

// A Catalog is what has been configured, for the operator to read. It holds no key.
type Catalog struct {
	Default string            `json:"default"`
	Aliases map[string]string `json:"aliases"`
	// Allow is nil if every model is permitted.
	Allow     []string  `json:"allow"`
	Providers []Listing `json:"providers"`
}

// A Listing is one configured provider.
type Listing struct {
	Name string `json:"name"`
	API  string `json:"api"`
	URL  string `json:"url,omitempty"`
	// Key says where the key comes from, if there is one.
	Key         string `json:"key,omitempty"`
	Concurrency uint32 `json:"concurrency,omitempty"`
	// Problem says why no model of the provider can be called, if that is so.
	Problem string `json:"problem,omitempty"`
}

// Catalog reads each key, to tell whether it can be had. It makes no request.
func (r *Registry) Catalog() Catalog {
	c := Catalog{Default: r.Default, Aliases: maps.Collect(maps.All(r.Aliases)), Allow: r.Allow, Providers: []Listing{}}
	for _, name := range slices.Sorted(maps.Keys(r.providers)) {
		p := r.providers[name]
		if !p.configured {
			continue
		}
		listing, problem := Listing{Name: name, API: p.api, Concurrency: r.Providers[name].Concurrency}, p.problem
		if base := p.endpoint.BaseURL; base != nil {
			listing.URL = (&url.URL{Scheme: base.Scheme, Host: base.Host, Path: base.Path}).String()
		}
		if p.endpoint.Key != nil {
			listing.Key = p.endpoint.KeyName
			_, problem = p.endpoint.Key()
		}
		if problem != nil {
			listing.Problem = problem.Error()
		}
		c.Providers = append(c.Providers, listing)
	}
	return c
}
