package artifact

import (
	"math/big"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/kedid/kedid/internal/approval"
	"github.com/kedid/kedid/internal/engine/agent"
	"github.com/kedid/kedid/internal/engine/types"
)

const (
	maxResults      = 100 // of a search, and matches of a pattern
	maxPatternBytes = 2000
	contextChars    = 120
)

var (
	refID      = types.Field{Name: "ref_id", Type: types.Str}
	offsetFrom = types.Field{Name: "offset_from", Type: types.NewLiteral("start", "end"), Default: "start", HasDefault: true}

	readSpec = agent.NewSpec("read_artifact", "Read characters of an artifact, counting offset from its start or its end. "+
		"path is a JSON Pointer to a part of it. pattern finds literal text instead, and gives each match in its context.",
		approval.ReadOnly, refID, number("max_chars", -1), number("offset", 0), offsetFrom, text("path"), text("pattern"), number("max_matches", 20))
	searchSpec = agent.NewSpec("search_artifacts", "List artifacts, newest first. A query searches their metadata, not their content.",
		approval.ReadOnly, text("query"), number("limit", 20))
	releaseSpec = agent.NewSpec("release_artifact", "Free an artifact that is no longer needed. It cannot be read again.", approval.Mutating, refID)
)

func number(name string, fallback int64) types.Field {
	return types.Field{Name: name, Type: types.Int, Default: big.NewInt(fallback), HasDefault: true}
}

func text(name string) types.Field {
	return types.Field{Name: name, Type: types.NewUnion(types.Str, types.None), HasDefault: true}
}

func isOwn(name string) bool {
	return name == readSpec.Name || name == searchSpec.Name || name == releaseSpec.Name || name == codeSpec.Name
}

func (v *view) newTools() []*agent.Offer {
	tools := []*agent.Offer{agent.Builtin(readSpec, v.read), agent.Builtin(searchSpec, v.search), agent.Builtin(releaseSpec, v.release)}
	for _, tool := range tools {
		tool.Inline = true
	}
	if v.scripts != nil {
		tools = append(tools, agent.Builtin(codeSpec, v.runCode))
	}
	return tools
}

// arguments are those of all the tools, and of the functions that code gets.
type arguments struct {
	ID           string `json:"ref_id"`
	MaxChars     int    `json:"max_chars"`
	OffsetFrom   string `json:"offset_from"`
	MaxMatches   int    `json:"max_matches"`
	ContextChars int    `json:"context_chars"`
	ChunkChars   int    `json:"chunk_chars"`

	Offset, Limit        int
	Path, Pattern, Query string
}

// chars returns how many characters to read, at most limit.
func (in arguments) chars(limit int) (int, error) {
	switch {
	case in.Offset < 0:
		return 0, agent.Correctf("offset cannot be negative. To read the tail, set offset_from to \"end\".")
	case in.MaxChars == -1:
		return limit, nil
	case in.MaxChars < 1:
		return 0, agent.Correctf("max_chars must be above 0, or -1 for as many as are allowed.")
	default:
		return min(in.MaxChars, limit), nil
	}
}

func (v *view) read(in arguments) (any, error) {
	a, err := v.use(in.ID)
	if err != nil {
		return nil, err
	}
	chars, err := in.chars(v.readChars)
	switch {
	case err != nil:
		return nil, err
	case in.Pattern != "" && (in.Path != "" || in.Offset != 0 || in.OffsetFrom != "start"):
		return nil, agent.Correctf("pattern cannot be combined with path, offset or offset_from.")
	case in.Pattern != "":
		in.ContextChars = contextChars
		return v.matches(a, in, min(chars, maxInline/8))
	case in.Path == "":
		return a.page(in, chars), nil
	}
	// Each step of a path may go through most of the text.
	if err := v.runtime.Meter.Work(a.Bytes / 8 * min(strings.Count(in.Path, "/"), v.runtime.Meter.Nesting)); err != nil {
		return nil, err
	}
	part, err := a.at(in.Path)
	if err != nil {
		return nil, err
	}
	d := newDocument(part)
	return d.page(in, chars), nil
}

// A chunk is a part of an artifact. Its offsets count in the direction that was asked for.
type chunk struct {
	Content    string `json:"content"`
	MediaType  string `json:"media_type"`
	Offset     int    `json:"offset"`
	NextOffset *int   `json:"next_offset"`
	Complete   bool   `json:"complete"`
	TotalChars int    `json:"total_chars"`
}

func (d *document) page(in arguments, chars int) chunk {
	offset := min(in.Offset, d.chars)
	excerpt := func(chars int) string {
		if in.OffsetFrom == "end" {
			return d.slice(d.chars-offset-chars, d.chars-offset)
		}
		return d.slice(offset, offset+chars)
	}
	chars = fitting(chars, excerpt)
	c := chunk{Content: excerpt(chars), MediaType: d.mediaType(), Offset: in.Offset, Complete: offset+chars >= d.chars, TotalChars: d.chars}
	if !c.Complete {
		c.NextOffset = new(offset + chars)
	}
	return c
}

type match struct {
	Offset  int    `json:"offset"`
	Context string `json:"context"`
}

type matchList struct {
	Matches []match `json:"matches"`
	// Complete is unset if there are more.
	Complete bool `json:"complete"`
}

// matches finds a pattern, until the contexts have used up room characters.
func (v *view) matches(a *artifact, in arguments, room int) (matchList, error) {
	found := matchList{Matches: []match{}}
	if in.Pattern == "" || len(in.Pattern) > maxPatternBytes || in.MaxMatches < 1 || in.ContextChars < 0 {
		return found, agent.Correctf("pattern must have 1 to %d bytes, max_matches must be above 0, and no count can be negative.", maxPatternBytes)
	}
	length, offset, rest := utf8.RuneCountInString(in.Pattern), 0, a.text
	for {
		before, after, more := strings.Cut(rest, in.Pattern)
		if found.Complete = !more; !more || room == 0 || len(found.Matches) == min(in.MaxMatches, maxResults) {
			// Searching is far cheaper than the making of bytes, which the meter is sized for.
			return found, v.runtime.Meter.Work(a.Bytes / 8)
		}
		offset += utf8.RuneCountInString(before)
		around := min(in.ContextChars, max(room-length, 0)/2)
		context := a.slice(offset-around, offset+min(length, room)+around)
		found.Matches = append(found.Matches, match{offset, context})
		room -= utf8.RuneCountInString(context)
		offset, rest = offset+length, after
	}
}

func (v *view) search(in arguments) (any, error) {
	if in.Limit < 1 {
		return nil, agent.Correctf("limit must be above 0.")
	}
	v.expire()
	query, found := strings.ToLower(strings.TrimSpace(in.Query)), []metadata{}
	for _, a := range slices.Backward(v.live) {
		about := strings.ToLower(strings.Join([]string{a.ID, a.LogicalType, a.MediaType, a.Summary}, "\n"))
		if len(found) < min(in.Limit, maxResults) && strings.Contains(about, query) {
			found = append(found, a.metadata)
		}
		if err := v.runtime.Meter.Work(len(about)); err != nil {
			return nil, err
		}
	}
	return map[string]any{"artifacts": found}, nil
}

func (v *view) release(in arguments) (any, error) {
	a, err := v.find(in.ID)
	if err != nil {
		return nil, err
	}
	result := map[string]any{"ref_id": a.ID, "released": true, "already_released": a.gone != ""}
	v.drop("was released", func(other *artifact) bool { return other == a })
	return result, v.runtime.Meter.Work(len(v.live))
}
