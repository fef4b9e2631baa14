package codemode

import (
	"cmp"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"slices"
	"strconv"
	"strings"

	"github.com/kedid/kedid/internal/engine/agent"
	"github.com/kedid/kedid/internal/engine/diag"
	"github.com/kedid/kedid/internal/engine/script"
)

const maxQueryBytes = 1000

type searchArguments struct {
	Query, Cursor string
	Limit         *int
}

func (m *mode) search(in searchArguments) (any, error) {
	limit := *cmp.Or(in.Limit, &m.searchLimit)
	if limit < 1 || limit > m.maxSearchLimit {
		return nil, agent.Correctf("limit must be from 1 to %d.", m.maxSearchLimit)
	}
	if len(in.Query) > maxQueryBytes {
		return nil, agent.Correctf("query may be at most %d bytes.", maxQueryBytes)
	}
	words := strings.Fields(strings.ToLower(in.Query))
	found := slices.DeleteFunc(names(m.catalog), func(name string) bool {
		name = strings.ToLower(name)
		return len(words) > 0 && !slices.ContainsFunc(words, func(word string) bool { return strings.Contains(name, word) })
	})

	// A cursor names the list that it points into, and so goes stale when that changes.
	list := fmt.Sprintf("%08x:", crc32.ChecksumIEEE([]byte(strings.Join(found, " "))))
	start := 0
	if in.Cursor != "" {
		offset, same := strings.CutPrefix(in.Cursor, list)
		if start, _ = strconv.Atoi(offset); !same || start < 1 || start >= len(found) {
			return nil, agent.Correctf("That cursor is not one of this search, or the tools have changed. Search again without it.")
		}
	}
	end := start + min(limit, len(found)-start)
	page := struct {
		Names []string `json:"tool_names"`
		Next  *string  `json:"next_cursor"`
	}{Names: found[start:end]}
	if end < len(found) {
		page.Next = new(list + strconv.Itoa(end))
	}
	return m.bounded(agent.Marshal(page))
}

type schemaArguments struct {
	Names []string `json:"tool_names"`
}

// hydrate lets code call the named tools: all of them, or none.
func (m *mode) hydrate(in schemaArguments) (any, error) {
	if len(in.Names) == 0 {
		return nil, agent.Correctf("Name at least one tool.")
	}
	var tools []*agent.Offer
	count := len(m.hydrated)
	for _, name := range in.Names {
		offer := m.hidden[name]
		switch {
		case !slices.Contains(m.catalog, offer):
			return nil, agent.Correctf("There is no tool named %.100q%s", name, cmp.Or(diag.Suggest(name, names(m.catalog)), "."))
		case slices.Contains(tools, offer):
			return nil, agent.Correctf("%s is named twice.", name)
		case !m.hydrated[name]:
			count++
		}
		tools = append(tools, offer)
	}
	if count > m.hydratedTools {
		return nil, agent.Correctf("That would make %d tools in use, and max_hydrated_tools is %d.", count, m.hydratedTools)
	}
	schemas, err := m.bounded(m.schemas(tools))
	if err != nil {
		return nil, err
	}
	for _, name := range in.Names {
		m.hydrated[name] = true
	}
	return schemas, nil
}

func (m *mode) schemas(tools []*agent.Offer) (json.RawMessage, error) {
	type schema struct {
		Name        string          `json:"name"`
		Function    string          `json:"callable_name"`
		Description string          `json:"description"`
		Parameters  json.RawMessage `json:"input_schema"`
		Sequential  bool            `json:"sequential,omitempty"`
	}
	all := make([]schema, len(tools))
	for i, offer := range tools {
		described, err := m.Describe(offer.Tool)
		if err != nil {
			return nil, err
		}
		all[i] = schema{offer.Name, script.Identifier(offer.Name), described.Description, described.Parameters, offer.Sequential}
	}
	return agent.Marshal(map[string]any{"tools": all})
}

func (m *mode) bounded(result json.RawMessage, err error) (json.RawMessage, error) {
	if len(result) > m.discoveryBytes {
		return nil, agent.Correctf("The answer would be %d bytes, and max_discovery_result_bytes is %d. Ask for fewer tools.", len(result), m.discoveryBytes)
	}
	return result, err
}
