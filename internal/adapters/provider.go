package adapters

import (
	"fmt"
	"maps"
	"slices"

	"github.com/kedid/kedid/internal/adapters/endpoint"
	"github.com/kedid/kedid/internal/adapters/scripted"
	"github.com/kedid/kedid/internal/engine/diag"
	"github.com/kedid/kedid/internal/engine/model"
	"github.com/kedid/kedid/internal/fair"
)

const scriptedAPI = "scripted"

// A provider is what stands behind one prefix of models' names.
type provider struct {
	name, api string
	endpoint  endpoint.Endpoint
	// open returns the adapter for one of its models.
	open func(name string) (model.Provider, error)
	// configured is set if the operator has said anything of it, and problem if it cannot be called.
	configured bool
	problem    error
	// places bounds its requests, for which tenants take turns. Nil is no bound.
	places *fair.Semaphore
}

func (r *Registry) httpProvider(config Config, name, api string, e endpoint.Endpoint, problem error) *provider {
	e.Client, e.Schemas, e.AnyExtras = r.client, r.schemas, config.AnyScriptPath
	return &provider{name: name, api: api, endpoint: e, problem: problem, open: func(string) (model.Provider, error) {
		if e.BaseURL == nil {
			return nil, problem
		}
		return kinds[api].open(e), nil
	}}
}

func scriptedProvider(config Config) (*provider, error) {
	names := slices.Sorted(maps.Keys(config.Scripts))
	scripts := map[string]*scripted.Script{}
	for _, name := range names {
		script, err := scripted.Load(config.Scripts[name])
		if err != nil {
			return nil, fmt.Errorf("script %s: %w", name, err)
		}
		scripts[name] = script
	}
	return &provider{name: scriptedAPI, api: scriptedAPI, configured: len(names) > 0, open: func(name string) (model.Provider, error) {
		switch {
		case scripts[name] != nil:
			return scripts[name], nil
		case config.AnyScriptPath:
			return scripted.Load(name)
		default:
			return nil, fmt.Errorf("the daemon was given no --script of that name%s", diag.Suggest(name, names))
		}
	}}, nil
}
