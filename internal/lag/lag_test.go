package lag

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestABrakeAbsorbsABurstButNotTheReturnOfAnOverload(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const ms = time.Millisecond
		var lag time.Duration
		b := &Brake{Lag: func() time.Duration { return lag }, Most: 50 * ms}
		for i, step := range []struct {
			after, lag time.Duration
			want       bool
		}{
			{0, 60 * ms, false}, {900 * ms, 60 * ms, false}, {ms, 50 * ms, false}, // a burst
			{200 * ms, 60 * ms, false}, {time.Minute, 60 * ms, false}, // two pauses, far apart
			{600 * ms, 60 * ms, false}, {600 * ms, 60 * ms, true}, // an overload
			{ms, 0, false}, {9 * time.Second, 60 * ms, true}, // its return
			{11 * time.Second, 60 * ms, false},
			{time.Minute, time.Second, true}, // a wait that is itself that long
		} {
			time.Sleep(step.after)
			if lag = step.lag; b.Applies() != step.want {
				t.Errorf("step %d: Applies is not %v", i, step.want)
			}
		}
	})
}

func TestAGaugeCountsTheWaitOfAByteUntilItIsRead(t *testing.T) {
	g, err := NewGauge()
	if err != nil {
		t.Fatal(err)
	}
	g.mu.Lock()
	g.sent = time.Now().Add(-time.Hour)
	g.mu.Unlock()
	if lag := g.Lag(); lag < time.Hour {
		t.Errorf("with a byte unread for an hour, the lag is %v", lag)
	}
	if _, err := g.in.Write([]byte{0}); err != nil {
		t.Fatal(err)
	}
	for deadline := time.Now().Add(time.Minute); g.Lag() >= time.Hour; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the lag does not fall once bytes are read")
		}
	}
	if err := g.Close(); err != nil {
		t.Error(err)
	}
}
