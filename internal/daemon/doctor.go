package daemon

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/kedid/kedid/internal/adapters"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/model"
	"github.com/kedid/kedid/internal/engine/python"
	"github.com/kedid/kedid/internal/engine/python/pyenv"
	"github.com/kedid/kedid/internal/engine/python/worker"
	"github.com/kedid/kedid/internal/store"
)

// trialTimeout is for a model to answer one word.
const trialTimeout = time.Minute

// A Finding is the state of one thing that a daemon depends on.
type Finding struct {
	Subject string `json:"subject"`
	OK      bool   `json:"ok"`
	Detail  string `json:"detail"`
	// Remedy says how to mend what is not OK.
	Remedy string `json:"remedy,omitempty"`
}

func finding(subject string, err error, detail, remedy string) Finding {
	if err != nil {
		return Finding{Subject: subject, Detail: err.Error(), Remedy: remedy}
	}
	return Finding{Subject: subject, OK: true, Detail: detail}
}

// Examine checks what a daemon with this configuration would depend on, and changes none of it.
// If trial is set it also sends a short request to the default model and to each alias, and
// fetches each issuer's keys.
func Examine(ctx context.Context, config Config, trial bool) []Finding {
	return slices.Concat(examineModels(ctx, config, trial), examinePython(ctx), []Finding{examineStore(ctx, config.Storage)},
		examineAccess(ctx, config, trial), examineConsole(config), examineQuotas(config), examinePolicy(config))
}

func examineModels(ctx context.Context, config Config, trial bool) (findings []Finding) {
	models, err := config.Registry()
	if err != nil {
		return []Finding{finding("models", err, "", "Correct the file or the name that the message gives.")}
	}
	defer models.Close()
	catalog := models.Catalog()
	if len(catalog.Providers) == 0 && catalog.Default == "" {
		err := errors.New("no provider is configured")
		return []Finding{finding("models", err, "", "Set a provider's key, such as OPENAI_API_KEY, or a default such as KEDI_MODEL=ollama:qwen3.")}
	}
	for _, p := range catalog.Providers {
		var problem error
		if p.Problem != "" {
			problem = errors.New(p.Problem)
		}
		findings = append(findings, finding("provider "+p.Name, problem, cmp.Or(p.URL, p.API), "Set the variable or the file that the message names."))
	}
	if !trial {
		return findings
	}
	names := slices.Sorted(maps.Keys(catalog.Aliases))
	if catalog.Default != "" && !slices.Contains(names, catalog.Default) {
		names = append(names, catalog.Default)
	}
	for _, name := range names {
		findings = append(findings, tryModel(ctx, models, name))
	}
	return findings
}

func tryModel(ctx context.Context, models *adapters.Registry, name string) Finding {
	ctx, cancel := context.WithTimeout(ctx, trialTimeout)
	defer cancel()
	_, err := models.Generate(ctx, &model.Request{Model: name, Messages: []model.Message{{Role: model.User, Text: "Reply with the word OK."}}}, nil)
	remedy := "Check the provider's URL, and that this machine can reach it."
	if failure, ok := errors.AsType[*model.Error](err); ok && failure.Reason != fault.ModelUnavailable {
		remedy = "Check the model's name, and that the key is set and may use it."
	}
	return finding("model "+name, err, "answers", remedy)
}

func examinePython(ctx context.Context) []Finding {
	start := func(sandbox bool) error {
		workers := worker.Defaults()
		workers.Python, workers.Sandbox, workers.Warm = pyenv.Find, sandbox, 0
		engine := python.New(workers)
		return errors.Join(engine.Pool().Check(ctx), engine.Close())
	}
	path, err := pyenv.Find()
	if err == nil {
		err = start(false)
	}
	found := finding("python", err, path, "Run `kedi setup`, or name in KEDI_PYTHON a Python 3.11 or later that has pydantic and greenlet.")
	if err != nil {
		return []Finding{found}
	}
	return []Finding{found, finding("sandbox", start(true), "passes its self-test",
		"Use Linux with Landlock and seccomp enabled. If you trust every caller, pass --unsafe-python instead.")}
}

func examineStore(ctx context.Context, s Storage) Finding {
	config, place, err := s.locate()
	if err == nil {
		err = discreet(store.Check(ctx, config))
	}
	if s.Database != "" {
		return finding("store", err, place, "Check the URL in --database, that the server is up, and the rights of its user.")
	}
	return finding("store", err, "SQLite in "+place, "Name a folder that this user may write, with --data.")
}
