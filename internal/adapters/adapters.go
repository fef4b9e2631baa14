// Package adapters routes the engine's model requests to providers.
package adapters

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/kedid/kedid/internal/adapters/httpcall"
	"github.com/kedid/kedid/internal/adapters/strict"
	"github.com/kedid/kedid/internal/engine/diag"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/model"
	"github.com/kedid/kedid/internal/identity"
)

// Config is the operator's, or in `kedi run` the user's.
type Config struct {
	// Getenv gives the providers' endpoints and keys. Nil means os.Getenv.
	Getenv func(string) string
	// File, if set, has named providers, aliases, a default and an allow-list.
	File string
	// DefaultModel, if set, takes the place of the File's default.
	DefaultModel string
	// Scripts holds the file that scripted:NAME plays, by NAME.
	Scripts map[string]string
	// AnyScriptPath is for programs that are the user's own. NAME may then be a path, and
	// extra_headers and extra_body are not held to a list.
	AnyScriptPath bool
}

// A Registry is a model.Provider that passes each request to the provider named in its Model.
type Registry struct {
	settings
	providers map[string]*provider
	// permitted matches the models that may be called, as "provider:name". Nil permits all.
	permitted *regexp.Regexp
	client    *http.Client
	schemas   *strict.Cache
}

// schemaCacheBytes is room for some thousands of ordinary schemas.
const schemaCacheBytes = 32 << 20

// New reads the operator's files and checks the models that they name. A provider that lacks its
// key is an error only once one of its models is called.
func New(config Config) (*Registry, error) {
	if config.Getenv == nil {
		config.Getenv = os.Getenv
	}
	r := &Registry{client: httpcall.NewClient(httpcall.DefaultLimits), schemas: strict.NewCache(schemaCacheBytes)}
	scripts, err := scriptedProvider(config)
	if err != nil {
		return nil, err
	}
	r.providers = map[string]*provider{scripts.name: scripts}
	for prefix, kind := range kinds {
		e, err := kind.fromEnvironment(config.Getenv)
		r.providers[prefix] = r.httpProvider(config, prefix, prefix, e, err)
		r.providers[prefix].configured = e.Key != nil || config.Getenv(kind.urlVariable) != ""
	}
	if config.File != "" {
		if err := r.configure(config); err != nil {
			return nil, err
		}
	}
	if r.Default = cmp.Or(config.DefaultModel, r.Default); r.Default != "" {
		if _, _, err := r.resolve(r.Default); err != nil {
			return nil, err
		}
	}
	r.permit()
	return r, nil
}

// Close drops the connections that are kept for reuse.
func (r *Registry) Close() { r.client.CloseIdleConnections() }

// Generate passes the request on, once its provider has room. A failure's message begins with the model's name.
func (r *Registry) Generate(ctx context.Context, request *model.Request, onDelta func(string)) (*model.Reply, error) {
	p, name, err := r.resolve(cmp.Or(request.Model, r.Default))
	if err != nil {
		return nil, err
	}
	adapter, err := r.open(p, name)
	if err != nil {
		return nil, err
	}
	if p.places != nil {
		tenant := identity.FromContext(ctx).Tenant
		if err := p.places.Acquire(ctx, tenant); err != nil {
			return nil, err
		}
		defer p.places.Release(tenant)
	}

	routed := *request
	routed.Model = name
	reply, err := adapter.Generate(ctx, &routed, onDelta)
	if failure, ok := errors.AsType[*model.Error](err); ok {
		failure.Message = p.name + ":" + name + ": " + failure.Message
	}
	return reply, err
}

// open returns the adapter for one of p's models, if that may and can be called.
func (r *Registry) open(p *provider, name string) (model.Provider, error) {
	full := p.name + ":" + name
	if r.permitted != nil && !r.permitted.MatchString(full) {
		choices := slices.Concat(slices.Sorted(maps.Keys(r.Aliases)), r.Allow)
		return nil, unknown("the model %q is not permitted here; those that are: %s", full, strings.Join(append(choices, "the default"), ", "))
	}
	adapter, err := p.open(name)
	if err = cmp.Or(p.problem, err); err != nil {
		return nil, unknown("%s: %v", full, err)
	}
	return adapter, nil
}

// Identify returns the provider and the name that a request's Model stands for, or nothing if it is unknown.
func (r *Registry) Identify(model string) (provider, name string) {
	p, name, err := r.resolve(cmp.Or(model, r.Default))
	if err != nil {
		return "", ""
	}
	return p.name, name
}

// Review implements model.Reviewer. It needs no key, and has nothing to say when no model is named.
func (r *Registry) Review(request *model.Request) []model.Caveat {
	full := cmp.Or(request.Model, r.Default)
	if full == "" {
		return nil
	}
	p, name, err := r.resolve(full)
	if err == nil && p.api == scriptedAPI {
		return nil
	}
	var adapter model.Provider
	if err == nil {
		adapter, err = p.open(name)
	}
	if err != nil {
		return []model.Caveat{{Text: "cannot be called: " + err.Error()}}
	}
	reviewer, ok := adapter.(model.Reviewer)
	if !ok {
		return nil
	}
	routed := *request
	routed.Model = name
	return reviewer.Review(&routed)
}

// resolve reads an alias, "provider:name" or "provider/name". The name may hold either mark.
func (r *Registry) resolve(full string) (p *provider, name string, err error) {
	const maxLength = 1024
	switch full = cmp.Or(r.Aliases[full], full); {
	case full == "":
		return nil, "", unknown("no model is set: pass --model, or write `> model:` in the program, with a name such as openai:gpt-4.1 or ollama:qwen3")
	case len(full) > maxLength || strings.ContainsFunc(full, unicode.IsControl):
		return nil, "", unknown("a model's name is one line of at most %d bytes, unlike %.64q", maxLength, full)
	}
	i := strings.IndexAny(full, ":/")
	if i >= 0 && i < len(full)-1 && r.providers[full[:i]] != nil {
		return r.providers[full[:i]], full[i+1:], nil
	}
	known := slices.Sorted(maps.Keys(r.providers))
	if i < 0 || i == len(full)-1 {
		return nil, "", unknown("the model %q is no alias, so it must be written provider:name, where provider is one of %s%s",
			full, strings.Join(known, ", "), diag.Suggest(full, slices.Collect(maps.Keys(r.Aliases))))
	}
	return nil, "", unknown("the model %q has an unknown provider, not one of %s%s", full, strings.Join(known, ", "), diag.Suggest(full[:i], known))
}

func unknown(format string, args ...any) error {
	return &model.Error{Reason: fault.UnknownModel, Message: fmt.Sprintf(format, args...)}
}
