package interp

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/kedid/kedid/internal/engine/backend"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/model"
	"github.com/kedid/kedid/internal/engine/value"
)

const (
	plainText = "text/plain"
	jsonText  = "application/json"
)

// A reference is a value as it stood when a prompt referred to it.
type reference struct {
	backend.Parted
	id string
	// mediaType is that of Around, once joined.
	mediaType string
}

// attach takes what a reference to v sends: media as they are, containers and records as JSON,
// and scalars as text.
func (d *draft) attach(id string, v value.Value) (r *reference, err error) {
	r = &reference{id: id, mediaType: jsonText}
	text, isText := v.(string)
	if !isText {
		if r.Parted, err = d.Backend.Part(v); err != nil {
			return nil, err
		}
		if isText = len(r.Media) == 0 && strings.IndexAny(r.Around[0], "[{") != 0; isText {
			if text, err = d.Backend.Text(v); err != nil {
				return nil, err
			}
		}
	}
	if isText {
		r.mediaType, r.Around = plainText, []string{text}
	}
	for _, piece := range r.Around {
		err = cmp.Or(err, d.Meter.Work(len(piece)))
	}
	return r, err
}

// attachments are those of one prompt. Equal content goes once, under its first ID, and different
// content never shares one.
type attachments struct {
	list []model.Attachment
	// mediaLimit is the setting of that name.
	mediaLimit int
	ids        map[content]string
	// uses counts how often each ID was wanted.
	uses map[string]int
}

type content struct {
	mediaType string
	digest    [sha256.Size]byte
}

// refer attaches r, and returns what stands for it in the prompt's text.
func (a *attachments) refer(r *reference) (string, error) {
	ids := make([]string, len(r.Media))
	for i, m := range r.Media {
		id := cmp.Or(m.Name, r.id+m.Path)
		switch kind, _, _ := strings.Cut(m.Type, "/"); {
		case kind == "audio" || kind == "video":
			return "", fault.New(fault.Unsupported, "cannot attach %.200s: %s input is not supported", id, kind)
		case len(m.Data) > a.mediaLimit:
			return "", mistake("ValueError", "cannot attach %.200s: it has %d bytes, and media_limit is %d", id, len(m.Data), a.mediaLimit)
		}
		ids[i] = a.add(id, m.Type, m.Data)
	}
	if len(r.Around) == 0 {
		return strings.Join(ids, ", "), nil
	}
	data := []byte(r.Around[0])
	for i, id := range ids {
		quoted, _ := json.Marshal(id) // It is a string.
		data = fmt.Appendf(data, `{"attachment":%s}%s`, quoted, r.Around[i+1])
	}
	return a.add(r.id, r.mediaType, data), nil
}

func (a *attachments) add(wanted, mediaType string, data []byte) string {
	key := content{mediaType, sha256.Sum256(data)}
	if id, ok := a.ids[key]; ok {
		return id
	}
	if a.ids == nil {
		a.ids, a.uses = map[content]string{}, map[string]int{}
	}
	id := wanted
	for a.uses[id] > 0 {
		a.uses[wanted]++
		id = fmt.Sprintf("%s_%d", wanted, a.uses[wanted])
	}
	a.ids[key], a.uses[id] = id, 1
	a.list = append(a.list, model.Attachment{ID: id, MediaType: mediaType, Data: data})
	return id
}
