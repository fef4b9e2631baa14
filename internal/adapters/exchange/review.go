package exchange

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kedid/kedid/internal/adapters/strict"
	"github.com/kedid/kedid/internal/engine/model"
)

// Review fits the request's schemas as Generate would, and tells what was lost.
func (p *provider) Review(request *model.Request) []model.Caveat {
	x := &Exchange{traits: p.api.Traits(p.endpoint.Server, request.Model)}
	x.fit(request, x.traits.Dialect.Fit)

	var caveats []model.Caveat
	add := func(tool, format string, args ...any) {
		caveats = append(caveats, model.Caveat{Tool: tool, Text: fmt.Sprintf(format, args...)})
	}
	review := func(tool string, s strict.Schema) {
		const then = "kedid checks it, and asks again if it is wrong"
		if s.Why != "" {
			add(tool, "cannot enforce this schema, which has %s; %s", s.Why, then)
		}
		if len(s.Described) > 0 {
			add(tool, "cannot enforce %.200s; %s", strings.Join(s.Described, ", "), then)
		}
	}
	if x.output != nil {
		review("", *x.output)
	}
	for i, tool := range x.Tools {
		review(tool.own, tool.Parameters)
		if i > 0 && i == x.traits.MaxTools {
			add(tool.own, "will refuse more than %d tools in a request", i)
		}
		var root struct {
			Properties          map[string]json.RawMessage
			AnyOf, OneOf, AllOf json.RawMessage
		}
		if x.traits.ParameterName == nil || json.Unmarshal(tool.Parameters.JSON, &root) != nil {
			continue
		}
		if root.AnyOf != nil || root.OneOf != nil || root.AllOf != nil {
			add(tool.own, "will refuse a union at the root of a tool's parameters")
		}
		for _, name := range slices.Sorted(maps.Keys(root.Properties)) {
			if !x.traits.ParameterName.MatchString(name) {
				add(tool.own, "will refuse the parameter %.80q, whose name must match %s", name, x.traits.ParameterName)
				break
			}
		}
	}
	return caveats
}
