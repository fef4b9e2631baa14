package codemode

import (
	"fmt"
	"time"

	"github.com/kedid/kedid/internal/engine/agent"
	"github.com/kedid/kedid/internal/engine/agent/option"
)

// settings are the keys of `> codemode:`.
type settings struct {
	enabled bool
	preload []string

	searchLimit, maxSearchLimit, hydratedTools int
	codeChars, nestedCalls, concurrentCalls    int
	timeout                                    time.Duration

	resultBytes, totalResultBytes, discoveryBytes, printBytes int
}

func readSettings(options agent.Options) (settings, error) {
	s := settings{
		enabled:        true,
		maxSearchLimit: 50, hydratedTools: 64,
		codeChars: 20_000, nestedCalls: 64, concurrentCalls: 8, timeout: time.Minute,
		resultBytes: 256_000, totalResultBytes: 1_000_000, discoveryBytes: 256_000, printBytes: 256_000,
	}
	r := option.Reader{Directive: "codemode", Options: options}
	r.Switch("enabled", &s.enabled)
	r.Names("preload_tools", &s.preload)
	r.Count("max_search_limit", &s.maxSearchLimit)
	s.searchLimit = min(10, s.maxSearchLimit)
	if r.Count("default_search_limit", &s.searchLimit); s.searchLimit > s.maxSearchLimit {
		r.Refuse("default_search_limit", fmt.Sprintf("at most max_search_limit, %d", s.maxSearchLimit))
	}
	r.Count("max_hydrated_tools", &s.hydratedTools)
	r.Count("max_code_chars", &s.codeChars)
	r.Count("max_nested_calls", &s.nestedCalls)
	r.Count("max_concurrent_calls", &s.concurrentCalls)
	r.Duration("request_timeout", &s.timeout)
	r.Size("max_tool_result_bytes", &s.resultBytes, 1)
	r.Size("max_total_tool_result_bytes", &s.totalResultBytes, 1)
	r.Size("max_discovery_result_bytes", &s.discoveryBytes, 1)
	r.Size("max_print_bytes", &s.printBytes, 1)
	return s, r.Err
}
