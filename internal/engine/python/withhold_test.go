package python

import (
	"encoding/json"
	"testing"

	"github.com/kedid/kedid/internal/engine/types"
	"github.com/kedid/kedid/internal/engine/value"
)

var (
	legType  = types.NewRecord("Leg", types.Field{Name: "stops", Type: types.NewList(types.Str)})
	tripType = types.NewRecord("Trip", types.Field{Name: "leg", Type: legType})
)

func decodeTrip(b *Backend) (trip, leg value.Value, err error) {
	if trip, err = b.Decode(json.RawMessage(`{"leg": {"stops": ["Oslo"]}}`), tripType, types.Lax); err != nil {
		return nil, nil, err
	}
	leg, err = b.Field(trip, "leg")
	return trip, leg, err
}

func TestAReplyThatPythonNeverReadsIsNotSent(t *testing.T) {
	mustRun(t, newEngine(t, nil), func(b *Backend) error {
		_, leg, err := decodeTrip(b)
		if err != nil {
			return err
		}
		if leg, err = b.Check(leg, legType); err != nil {
			return err
		}
		got, err := b.JSON(leg)
		if string(got) != `{"stops":["Oslo"]}` || b.operations != 0 {
			t.Errorf("got %s after %d operations", got, b.operations)
		}
		return err
	})
}

func TestAWithheldFieldIsOneObjectWhicheverIsSentFirst(t *testing.T) {
	e := newEngine(t, nil)
	for _, change := range []string{"leg.stops.clear()", "trip.leg.stops.clear()"} {
		mustRun(t, e, func(b *Backend) error {
			trip, leg, err := decodeTrip(b)
			if err != nil {
				return err
			}
			scope := variables{"trip": trip, "leg": leg}
			if _, err := b.Eval(fence(change), scope); err != nil {
				return err
			}
			for v, want := range map[value.Value]string{trip: `{"leg":{"stops":[]}}`, leg: `{"stops":[]}`} {
				if got, err := b.JSON(v); string(got) != want {
					t.Errorf("after %s: got %s, %v, want %s", change, got, err, want)
				}
			}
			got, err := b.Eval(fence("return trip.leg"), scope)
			if got != leg {
				t.Errorf("after %s: the field came back as %v", change, got)
			}
			return err
		})
	}
}

func TestWithheldValuesNeverOverfillAFrame(t *testing.T) {
	run := newRun(t.Context(), new(deafHost), 1)
	run.Meter.ValueBytes = 2000
	err := inRun(t, newEngine(t, nil), run, func(b *Backend) error {
		var trips value.List
		for range 300 {
			trip, _, err := decodeTrip(b)
			if err != nil {
				return err
			}
			trips.Items = append(trips.Items, trip)
		}
		_, err := b.Adopt(&trips)
		return err
	})
	if err != nil {
		t.Error(err)
	}
}

func TestADefaultThatIsARecordHasItsFields(t *testing.T) {
	leg := &value.Record{Class: legType, Fields: []value.Value{&value.List{Items: []value.Value{"Oslo"}}}}
	trip := types.NewRecord("Trip", types.Field{Name: "leg", Type: legType, Default: leg, HasDefault: true})
	mustRun(t, newEngine(t, nil), func(b *Backend) error {
		got, err := evalJSON(b, "return Trip().leg.stops", variables{"Trip": trip})
		if got != `["Oslo"]` {
			t.Errorf("got %s", got)
		}
		return err
	})
}
