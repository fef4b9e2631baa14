package adapters

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/kedid/kedid/internal/adapters/tomlfile"
	"github.com/kedid/kedid/internal/engine/diag"
	"github.com/kedid/kedid/internal/fair"
)

// settings is the operator's file of models.
type settings struct {
	Default string `toml:"default"`
	// Allow is nil to permit every model. In a pattern, * stands for any text.
	Allow     []string                    `toml:"allow"`
	Aliases   map[string]string           `toml:"aliases"`
	Providers map[string]providerSettings `toml:"providers"`
}

type providerSettings struct {
	API         string `toml:"api"`
	URL         string `toml:"url"`
	KeyEnv      string `toml:"key_env"`
	KeyFile     string `toml:"key_file"`
	Concurrency uint32 `toml:"concurrency"`
}

var (
	settingKeys = strings.Fields("default allow aliases providers api url key_env key_file concurrency")
	// A name holds neither of the marks that end a provider's prefix.
	plainName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]*$`)
	// A key pasted in place of a variable's name must not be repeated in a message.
	variableName = regexp.MustCompile(`^[A-Z_][A-Z0-9_]*$`)
)

func (r *Registry) configure(config Config) error {
	if err := tomlfile.Read(config.File, &r.settings, settingKeys...); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(r.Providers)) {
		if err := r.addProvider(config, name, r.Providers[name]); err != nil {
			return fmt.Errorf("%s: providers.%s: %w", config.File, name, err)
		}
	}
	for _, alias := range slices.Sorted(maps.Keys(r.Aliases)) {
		_, _, err := r.resolve(alias)
		if !plainName.MatchString(alias) {
			err = errors.New("an alias has only letters, digits, dots, hyphens and underscores")
		}
		if err != nil {
			return fmt.Errorf("%s: aliases.%s: %w", config.File, alias, err)
		}
	}
	for _, pattern := range r.Allow {
		if prefix, _, ok := strings.Cut(pattern, ":"); !ok || r.providers[prefix] == nil {
			return fmt.Errorf("%s: allow: %q must begin with a provider and a colon, as in openai:gpt-4.1*", config.File, pattern)
		}
	}
	return nil
}

func (r *Registry) addProvider(config Config, name string, s providerSettings) error {
	api := cmp.Or(s.API, name)
	kind, known := kinds[api]
	switch apis := slices.Sorted(maps.Keys(kinds)); {
	case !plainName.MatchString(name) || name == scriptedAPI:
		return errors.New("this cannot name a provider")
	case !known:
		return fmt.Errorf("api must be one of %s%s", strings.Join(apis, ", "), diag.Suggest(api, apis))
	case s.KeyEnv != "" && s.KeyFile != "":
		return errors.New("give key_env or key_file, not both")
	case s.KeyEnv != "" && !variableName.MatchString(s.KeyEnv):
		return errors.New("key_env is the name of a variable, in capitals, and not the key")
	}

	// A key is bound to its endpoint: a provider that is given another takes nothing from the usual variables.
	e, problem := kind.fromEnvironment(config.Getenv)
	if s.API != "" || s.URL != "" {
		if e, problem = kind.at(s.URL, "url"); problem != nil {
			return problem
		}
		if e.KeyName = "key_env or key_file of the provider " + name; kind.isUsual(e.BaseURL) {
			problem = fmt.Errorf("set %s", e.KeyName)
		}
	}
	if e.BaseURL != nil && s.KeyEnv+s.KeyFile != "" {
		e.Key, e.KeyName = s.key(config)
		problem = nil
	}

	p := r.httpProvider(config, name, api, e, problem)
	p.configured = true
	if s.Concurrency > 0 {
		p.places = fair.NewSemaphore(int(s.Concurrency))
	}
	r.providers[name] = p
	return nil
}

// key returns what reads the key for each request, so that a file may be replaced at any time.
func (s providerSettings) key(config Config) (read func() (string, error), name string) {
	if s.KeyEnv != "" {
		return func() (string, error) { return trimKey(s.KeyEnv, config.Getenv(s.KeyEnv)) }, s.KeyEnv
	}
	name, path := "the provider's key_file", s.KeyFile
	if !filepath.IsAbs(path) {
		path = filepath.Join(filepath.Dir(config.File), path)
	}
	return func() (string, error) {
		data, err := os.ReadFile(path)
		if err != nil { // Callers see this, and the path is not theirs to know.
			return "", fmt.Errorf("%s cannot be read: %w", name, errors.Unwrap(err))
		}
		return trimKey(name, string(data))
	}, name
}

func trimKey(source, text string) (string, error) {
	if key := strings.TrimSpace(strings.TrimPrefix(text, "\ufeff")); key != "" {
		return key, nil
	}
	return "", fmt.Errorf("%s is empty", source)
}

// permit compiles the allow-list. What the operator has named as the default or an alias is on it.
func (r *Registry) permit() {
	if r.Allow == nil {
		return
	}
	var patterns []string
	for _, pattern := range r.Allow {
		patterns = append(patterns, strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, `.*`))
	}
	for _, named := range append(slices.Collect(maps.Keys(r.Aliases)), r.Default) {
		if p, name, err := r.resolve(named); err == nil {
			patterns = append(patterns, regexp.QuoteMeta(p.name+":"+name))
		}
	}
	r.permitted = regexp.MustCompile(`^(?:` + strings.Join(patterns, "|") + `)$`)
}
