package exchange

import (
	"encoding/json"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/kedid/kedid/internal/engine/fault"
)

const maxExtras = 32

// Gateways choose the endpoint, the key and the model by headers and fields of their own, so no
// list of dangerous names could be whole. A stranger's program may set only the harmless ones.
// The user's own may set any but the reserved, which are ours to send.
var (
	harmlessHeaders = strings.Fields(`http-referer traceparent tracestate x-client-request-id x-correlation-id x-request-id x-title`)
	reservedHeaders = strings.Fields(`authorization proxy-authorization api-key x-api-key x-goog-api-key cookie
		openai-organization openai-project anthropic-version anthropic-workspace-id x-goog-user-project
		host connection upgrade transfer-encoding accept-encoding content-encoding content-length content-type`)

	harmlessFields = strings.Fields(`top_k min_p typical_p min_tokens repeat_last_n repeat_penalty repetition_penalty
		mirostat mirostat_eta mirostat_tau enable_thinking reasoning verbosity metadata`)
	reservedFields = strings.Fields(`model models messages tools functions tool_choice function_call response_format
		input instructions text system contents system_instruction tool_config generation_config
		n stream stream_options background api_key api_base base_url`)

	// Some servers match names in any case, and the SDKs read punctuation in one as a path.
	fieldName = regexp.MustCompile(`^[a-z][a-z0-9_]*$`)
)

// A Field is one of extra_body.
type Field struct {
	Name  string
	Value json.RawMessage
}

func (s *Settings) addExtras(headers map[string]string, fields map[string]json.RawMessage, trusted bool) error {
	if len(headers) > maxExtras || len(fields) > maxExtras {
		return Failf(fault.Unsupported, "extra_headers and extra_body may each have at most %d entries", maxExtras)
	}
	permit := func(setting, name string, harmless, reserved []string) error {
		switch {
		case slices.Contains(reserved, name):
			return Failf(fault.Unsupported, "%s cannot set %q", setting, name)
		case !trusted && !slices.Contains(harmless, name):
			return Failf(fault.Unsupported, "%s cannot set %.64q in a daemon, only %s", setting, name, strings.Join(harmless, ", "))
		}
		return nil
	}

	s.Header = http.Header{}
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(headers[name]) {
			return Failf(fault.Unsupported, "extra_headers: %.64q or its value is not valid in HTTP", name)
		}
		if err := permit("extra_headers", strings.ToLower(name), harmlessHeaders, reservedHeaders); err != nil {
			return err
		}
		s.Header.Set(name, headers[name])
	}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if !fieldName.MatchString(name) {
			return Failf(fault.Unsupported, "extra_body: %.64q is not a name of lower-case letters, digits and _", name)
		}
		if err := permit("extra_body", name, harmlessFields, reservedFields); err != nil {
			return err
		}
		s.Fields = append(s.Fields, Field{name, fields[name]})
	}
	return nil
}

// Header returns the operator's headers over the program's.
func (x *Exchange) Header() http.Header {
	header := http.Header{}
	maps.Copy(header, x.Settings.Header)
	maps.Copy(header, x.Endpoint.Header)
	return header
}
