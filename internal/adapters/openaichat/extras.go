package openaichat

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/openai/openai-go/v3/option"
	"golang.org/x/net/http/httpguts"

	"github.com/kedid/kedid/internal/engine/fault"
)

const maxExtras = 32

// Gateways choose the endpoint, the key and the model by headers and fields of their own, so no
// list of dangerous names could be whole. A stranger's program may set only the harmless ones.
// The user's own may set any but the reserved, which are ours to send.
var (
	harmlessHeaders = strings.Fields(`http-referer traceparent tracestate x-client-request-id x-correlation-id x-request-id x-title`)
	reservedHeaders = strings.Fields(`authorization proxy-authorization api-key x-api-key cookie openai-organization openai-project
		host connection upgrade transfer-encoding accept-encoding content-encoding content-length content-type`)

	harmlessFields = strings.Fields(`top_k min_p typical_p min_tokens repeat_last_n repeat_penalty repetition_penalty
		mirostat mirostat_eta mirostat_tau enable_thinking reasoning verbosity metadata`)
	reservedFields = strings.Fields(`model models messages tools functions tool_choice function_call response_format
		n stream stream_options api_key api_base base_url`)

	// Some servers match names in any case, and the SDK reads punctuation in one as a path.
	fieldName = regexp.MustCompile(`^[a-z][a-z0-9_]*$`)
)

// addExtras adds extra_headers and extra_body to the request.
func (x *exchange) addExtras(s *settings, trusted bool) error {
	if len(s.extraHeaders) > maxExtras || len(s.extraBody) > maxExtras {
		return failf(fault.Unsupported, "extra_headers and extra_body may each have at most %d entries", maxExtras)
	}
	permit := func(setting, name string, harmless, reserved []string) error {
		switch {
		case slices.Contains(reserved, name):
			return failf(fault.Unsupported, "%s cannot set %q", setting, name)
		case !trusted && !slices.Contains(harmless, name):
			return failf(fault.Unsupported, "%s cannot set %.64q in a daemon, only %s", setting, name, strings.Join(harmless, ", "))
		}
		return nil
	}

	for _, name := range slices.Sorted(maps.Keys(s.extraHeaders)) {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(s.extraHeaders[name]) {
			return failf(fault.Unsupported, "extra_headers: %.64q or its value is not valid in HTTP", name)
		}
		if err := permit("extra_headers", strings.ToLower(name), harmlessHeaders, reservedHeaders); err != nil {
			return err
		}
		x.options = append(x.options, option.WithHeader(name, s.extraHeaders[name]))
	}
	for _, name := range slices.Sorted(maps.Keys(s.extraBody)) {
		if !fieldName.MatchString(name) {
			return failf(fault.Unsupported, "extra_body: %.64q is not a name of lower-case letters, digits and _", name)
		}
		if err := permit("extra_body", name, harmlessFields, reservedFields); err != nil {
			return err
		}
		x.options = append(x.options, option.WithJSONSet(name, s.extraBody[name]))
	}
	return nil
}
