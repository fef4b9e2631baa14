package artifact

import (
	"strings"
	"time"

	"github.com/kedid/kedid/internal/engine/agent"
	"github.com/kedid/kedid/internal/engine/agent/option"
	"github.com/kedid/kedid/internal/engine/fault"
)

// maxInline is the most bytes that one result may put before a model, whatever the policy.
const maxInline = 100_000

// A policy is the keys of `> artifacts:`.
type policy struct {
	enabled bool
	// configured is set if the program says anything of artifacts, and so expects some.
	configured bool
	excluded   []string

	threshold, previewChars, readChars int
	quota, maxArtifacts                int
	ttl, idleTTL                       time.Duration // The latter is zero for none.
}

var defaults = policy{
	enabled: true, threshold: 100_000, previewChars: 1200, readChars: 4000, quota: 256_000_000, maxArtifacts: 128, ttl: time.Hour,
}

func readPolicy(options agent.Options) (*policy, error) {
	if options == nil {
		return &defaults, nil
	}
	p := defaults
	p.configured = true
	r := option.Reader{Directive: "artifacts", Options: options}
	r.Switch("enabled", &p.enabled)
	r.Names("exclude_tools", &p.excluded)
	r.Size("threshold", &p.threshold, 0)
	p.threshold = min(p.threshold, maxInline+1)
	r.Count("preview_chars", &p.previewChars)
	r.Count("read_max_chars", &p.readChars)
	r.Size("session_quota", &p.quota, 1)
	r.Count("max_artifacts", &p.maxArtifacts)
	r.Duration("ttl", &p.ttl)
	if idle := string(options["idle_ttl"]); idle != "null" && !strings.EqualFold(idle, `"none"`) {
		r.Duration("idle_ttl", &p.idleTTL)
	}

	// These change nothing: artifacts end with their run, and expiry is checked at each use.
	r.Word("store", new(string), "memory", "file")
	r.Word("path", new(string))
	r.Duration("cleanup_interval", new(time.Duration))

	var query bool
	if r.Switch("query_artifacts", &query); query {
		return nil, fault.New(fault.Unsupported, "query_artifacts is not supported")
	}
	return &p, r.Err
}
