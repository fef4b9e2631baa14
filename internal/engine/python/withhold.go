package python

import (
	"weak"

	"github.com/kedid/kedid/internal/engine/types"
	"github.com/kedid/kedid/internal/engine/value"
)

// A record's class costs a worker more than all else in a short run, and many a reply goes from the
// model to the result with no Python reading it. So what Go decodes has a handle at once, but stays
// in Go until a frame names that handle.

// withhold returns a handle for a container or record that nothing else refers to.
func (hs *handles) withhold(v value.Value) value.Value {
	if !value.IsContainer(v) {
		return v
	}
	hs.lastWithheld--
	return &handle{id: hs.lastWithheld, class: value.TypeName(v), withheld: v}
}

// mayWithhold counts size bytes of JSON. Since all may have to go in one frame, they must stay few.
func (b *Backend) mayWithhold(size int) bool {
	if b.withheldBytes+size > b.Meter.ValueBytes/16 {
		return false
	}
	b.withheldBytes += size
	return true
}

// withheld returns the value behind v, or nil unless v is a handle that the worker has yet to see.
func withheld(v value.Value) value.Value {
	if h, ok := v.(*handle); ok {
		return h.withheld
	}
	return nil
}

// withheldField returns a field of a withheld record. The record keeps the field's handle, so that
// Python will find the same object by either way.
func (hs *handles) withheldField(v value.Value, name string) (field value.Value, ok bool) {
	record, ok := withheld(v).(*value.Record)
	if !ok {
		return nil, false
	}
	i, ok := record.Class.FieldIndex(name)
	if !ok {
		return nil, false
	}
	record.Fields[i] = hs.withhold(record.Fields[i])
	return record.Fields[i], true
}

// isWithheldAs reports whether v is a withheld record of just the type t.
func isWithheldAs(v value.Value, t *types.Type) bool {
	record, ok := withheld(v).(*value.Record)
	return ok && record.Class == t
}

// deliver defines h's object to the worker, which owns it from then on.
func (e *encoder) deliver(h *handle) {
	v := h.withheld
	h.withheld, e.handles.live[h.id] = nil, weak.Make(h)
	definition := wireValue{Kind: "object", ID: h.id, Items: e.all(v)}
	e.layOutRecords()
	e.types.unsent = append(e.types.unsent, definition)
}
