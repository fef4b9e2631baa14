package artifact

import (
	"fmt"
	"slices"
	"time"

	"github.com/kedid/kedid/internal/engine/agent"
	"github.com/kedid/kedid/internal/engine/script"
)

// A store holds the artifacts of one agent, in memory.
type store struct {
	runtime *agent.Runtime
	scripts *script.Engine

	// byID keeps those that are gone too, so that a model can be told why.
	byID      map[string]*artifact
	byPayload map[payload]*artifact
	live      []*artifact // oldest first
	bytes     int
	// numbers counts the artifacts of each kind.
	numbers map[string]int
}

type artifact struct {
	metadata
	document
	// expiry and used are on the store's clock.
	expiry, used time.Time
	idleTTL      time.Duration
	// gone says what became of the payload, if it is no longer held.
	gone string
}

type metadata struct {
	ID          string `json:"ref_id"`
	LogicalType string `json:"logical_type"`
	MediaType   string `json:"media_type"`
	Summary     string `json:"summary"`
	Bytes       int    `json:"size_bytes"`
	Chars       int    `json:"char_count"`
	Created     string `json:"created_at"`
	Expires     string `json:"expires_at"`
	Sensitive   bool   `json:"sensitive"`
}

// A reference is what a model gets in place of a payload.
type reference struct {
	metadata
	Preview string `json:"preview"`
	Hint    string `json:"usage_hint"`
}

const hint = "This is stored, and the preview is only its start. Do not repeat the call that made it: " +
	"use its ref_id with read_artifact or the other artifact tools."

func (a *artifact) reference(p *policy) reference {
	start := func(chars int) string { return a.slice(0, chars) }
	return reference{a.metadata, start(fitting(p.previewChars, start)), hint}
}

// An origin is where a payload came from.
type origin struct {
	// kind begins the ID, and source names the tool, if there is one.
	kind, source string
	sensitive    bool
}

// now is the run's clock, less the time that approvals have waited.
func (s *store) now() time.Time { return s.runtime.Tasks.Now().Add(-s.runtime.Waited()) }

// add stores a payload, unless an equal one is held. A full quota is a *agent.Correction.
func (s *store) add(p *policy, content payload, from origin) (*artifact, error) {
	if err := s.runtime.Meter.Work(len(content.text) + len(s.live)); err != nil {
		return nil, err
	}
	s.expire()
	if a := s.byPayload[content]; a != nil {
		a.Sensitive, a.used = a.Sensitive || from.sensitive, s.now()
		return a, nil
	}
	const full = "The tool ran, but its result of %d bytes could not be stored: %s is %d. Release artifacts that you no longer need."
	if len(s.live) >= p.maxArtifacts {
		return nil, agent.Correctf(full, len(content.text), "max_artifacts", p.maxArtifacts)
	}
	if s.bytes+len(content.text) > p.quota {
		return nil, agent.Correctf(full, len(content.text), "session_quota", p.quota)
	}

	if s.byID == nil {
		s.byID, s.byPayload, s.numbers = map[string]*artifact{}, map[payload]*artifact{}, map[string]int{}
	}
	s.numbers[from.kind]++
	a := &artifact{document: newDocument(content), expiry: s.now().Add(p.ttl), used: s.now(), idleTTL: p.idleTTL}
	created := s.runtime.Tasks.Now().UTC()
	a.metadata = metadata{
		ID: fmt.Sprintf("%s_%d", from.kind, s.numbers[from.kind]), MediaType: content.mediaType(),
		Bytes: len(content.text), Chars: a.chars, Sensitive: from.sensitive,
		Created: created.Format(time.RFC3339), Expires: created.Add(p.ttl).Format(time.RFC3339),
	}
	if a.LogicalType, a.Summary = content.shape(); from.source != "" {
		a.Summary = "From " + from.source + ": " + a.Summary
	}
	s.byID[a.ID], s.byPayload[content], s.live = a, a, append(s.live, a)
	s.bytes += a.Bytes
	return a, nil
}

func (a *artifact) expired(now time.Time) bool {
	return !now.Before(a.expiry) || a.idleTTL > 0 && now.Sub(a.used) >= a.idleTTL
}

func (s *store) expire() {
	now := s.now()
	s.drop("has expired", func(a *artifact) bool { return a.expired(now) })
}

func (s *store) drop(why string, chosen func(*artifact) bool) {
	s.live = slices.DeleteFunc(s.live, func(a *artifact) bool {
		if !chosen(a) {
			return false
		}
		delete(s.byPayload, a.payload)
		s.bytes -= a.Bytes
		a.document, a.gone = document{}, why
		return true
	})
}

// find returns an artifact, even if it is gone.
func (s *store) find(id string) (*artifact, error) {
	a := s.byID[id]
	if a == nil {
		return nil, agent.Correctf("There is no artifact %.100q.", id)
	}
	if a.gone == "" && a.expired(s.now()) {
		s.expire()
	}
	return a, nil
}

// use returns an artifact to be read.
func (s *store) use(id string) (*artifact, error) {
	a, err := s.find(id)
	if err != nil {
		return nil, err
	}
	if a.gone != "" {
		return nil, agent.Correctf("The artifact %s %s.", id, a.gone)
	}
	a.used = s.now()
	return a, nil
}
