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
	"slices"
	"strings"
	"unicode"

	"github.com/kedid/kedid/internal/adapters/httpcall"
	"github.com/kedid/kedid/internal/adapters/scripted"
	"github.com/kedid/kedid/internal/engine/diag"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/model"
)

// Config is the operator's, or in `kedi run` the user's.
type Config struct {
	// Getenv gives the providers' endpoints and keys. Nil means os.Getenv.
	Getenv func(string) string
	// DefaultModel serves requests that name none. It may be empty.
	DefaultModel string
	// Scripts holds the file that scripted:NAME plays, by NAME.
	Scripts map[string]string
	// AnyScriptPath is for programs that are the user's own. NAME may then be a path, and
	// extra_headers and extra_body are not held to a list.
	AnyScriptPath bool
}

// A Registry is a model.Provider that passes each request to the provider named in its Model.
type Registry struct {
	defaultModel string
	providers    map[string]lookup
	client       *http.Client
}

// A lookup finds what serves the named model of one provider, or says why nothing does.
type lookup func(name string) (model.Provider, error)

// New reads the scripts and checks the form of the default model. A provider that is not set up is
// an error only once one of its models is called.
func New(config Config) (*Registry, error) {
	if config.Getenv == nil {
		config.Getenv = os.Getenv
	}
	scripts, err := loadScripts(config)
	if err != nil {
		return nil, err
	}
	r := &Registry{defaultModel: config.DefaultModel, client: httpcall.NewClient(httpcall.DefaultLimits)}
	r.providers = map[string]lookup{"scripted": scripts}
	for prefix, kind := range kinds {
		e, err := kind.fromEnvironment(config.Getenv)
		e.Client, e.AnyExtras = r.client, config.AnyScriptPath
		r.providers[prefix] = func(string) (model.Provider, error) {
			if err != nil {
				return nil, err
			}
			return kind.open(e), nil
		}
	}
	if r.defaultModel != "" {
		if _, _, err := r.split(r.defaultModel); err != nil {
			return nil, err
		}
	}
	return r, nil
}

// Close drops the connections that are kept for reuse.
func (r *Registry) Close() { r.client.CloseIdleConnections() }

// Generate passes the request on. A failure's message begins with the model's name.
func (r *Registry) Generate(ctx context.Context, request *model.Request, onDelta func(string)) (*model.Reply, error) {
	prefix, name, err := r.split(cmp.Or(request.Model, r.defaultModel))
	if err != nil {
		return nil, err
	}
	provider, err := r.providers[prefix](name)
	if err != nil {
		return nil, unknown("%s:%s: %v", prefix, name, err)
	}
	routed := *request
	routed.Model = name
	reply, err := provider.Generate(ctx, &routed, onDelta)
	if failure, ok := errors.AsType[*model.Error](err); ok {
		failure.Message = fmt.Sprintf("%s:%s: %s", prefix, name, failure.Message)
	}
	return reply, err
}

// split reads "provider:name" or "provider/name". The name may hold either mark.
func (r *Registry) split(full string) (prefix, name string, err error) {
	const maxLength = 1024
	if full == "" {
		return "", "", unknown("no model is set: pass --model, or write `> model:` in the program, with a name such as openai-chat:gpt-4.1 or ollama:qwen3")
	}
	if len(full) > maxLength || strings.ContainsFunc(full, unicode.IsControl) {
		return "", "", unknown("a model's name is one line of at most %d bytes, unlike %.64q", maxLength, full)
	}
	known := slices.Sorted(maps.Keys(r.providers))
	i := strings.IndexAny(full, ":/")
	if i < 0 || i == len(full)-1 {
		return "", "", unknown("the model %q must be written provider:name, where provider is one of %s", full, strings.Join(known, ", "))
	}
	prefix, name = full[:i], full[i+1:]
	if r.providers[prefix] == nil {
		hint := diag.Suggest(prefix, known)
		return "", "", unknown("the model %q has an unknown provider, not one of %s%s", full, strings.Join(known, ", "), hint)
	}
	return prefix, name, nil
}

func unknown(format string, args ...any) error {
	return &model.Error{Reason: fault.UnknownModel, Message: fmt.Sprintf(format, args...)}
}

func loadScripts(config Config) (lookup, error) {
	names := slices.Sorted(maps.Keys(config.Scripts))
	scripts := map[string]*scripted.Script{}
	for _, name := range names {
		script, err := scripted.Load(config.Scripts[name])
		if err != nil {
			return nil, fmt.Errorf("script %s: %w", name, err)
		}
		scripts[name] = script
	}
	return func(name string) (model.Provider, error) {
		switch {
		case scripts[name] != nil:
			return scripts[name], nil
		case config.AnyScriptPath:
			return scripted.Load(name)
		default:
			return nil, fmt.Errorf("the daemon was given no --script of that name%s", diag.Suggest(name, names))
		}
	}, nil
}
