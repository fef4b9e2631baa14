package interp

import (
	"github.com/kedid/kedid/internal/engine/model"
	"github.com/kedid/kedid/internal/engine/value"
)

// attach returns what a reference to v sends: containers and records as JSON, and scalars as text.
func (b *block) attach(id string, v value.Value) ([]model.Attachment, error) {
	if data, err := b.Backend.JSON(v); err != nil || data[0] == '[' || data[0] == '{' {
		return []model.Attachment{{ID: id, MediaType: "application/json", Data: data}}, err
	}
	text, err := b.Backend.Text(v)
	return []model.Attachment{{ID: id, MediaType: "text/plain", Data: []byte(text)}}, err
}
