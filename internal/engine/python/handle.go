package python

import (
	"slices"
	"weak"

	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/types"
	"github.com/kedid/kedid/internal/engine/value"
)

const (
	maxName = 200
	// A worker is told of dead handles once the objects behind new ones may weigh this much.
	maxGarbage = 32 << 20
	minWeight  = 256
	// sweepCost is what a sweep counts for on the meter, which bounds how many one run can cause.
	sweepCost = 128 << 10
)

// A handle is an object in the worker. The same object has the same handle.
type handle struct {
	id    int
	class string
	// typ is the type that the object is, once that has been asked.
	typ *types.Type
	// withheld is the object, for as long as the worker has not been sent it.
	withheld value.Value
}

// TypeName returns the name of the object's class.
func (h *handle) TypeName() string { return h.class }

// handles are those of one worker. They are weak, so that Go's collector tells which are dead.
type handles struct {
	live map[int]weak.Pointer[handle]
	// garbage is the worker's guess at the bytes behind the handles made since the last sweep.
	garbage int64
	// lastWithheld counts down from zero, as the worker's own IDs count up.
	lastWithheld int
}

func (hs *handles) get(w wireValue) *handle {
	h := hs.live[w.ID].Value()
	if h == nil {
		h = &handle{id: w.ID, class: fault.Clip(w.Text, maxName)}
		hs.live[w.ID] = weak.Make(h)
		hs.garbage += min(slices.Max(append(w.Numbers, minWeight)), maxGarbage)
	}
	return h
}

// sweep returns the handles that the last collection found dead.
func (hs *handles) sweep() (dead []int) {
	hs.garbage = 0
	for id, h := range hs.live {
		if h.Value() == nil {
			dead = append(dead, id)
			delete(hs.live, id)
		}
	}
	slices.Sort(dead)
	return dead
}

// A loan lends the worker a scope or an error, which it may hold beyond the operation.
type loan struct{ lent value.Value }

// loans are those that the worker has not released.
type loans struct {
	open map[int]value.Value
	last int
	// released came with the last frame, which may itself have named them.
	released []int
}

func (ls *loans) lend(v value.Value) int {
	ls.last++
	ls.open[ls.last] = v
	return ls.last
}

func (ls *loans) release(ids []int) {
	for _, id := range ls.released {
		delete(ls.open, id)
	}
	ls.released = ids
}
