package client

import "testing"

func TestRecentIsBounded(t *testing.T) {
	var r recent
	for n := range int32(5 * remembered) {
		r.add(requestKey{attempt: n})
		if oldest := max(n-remembered+1, 0); !r.has(requestKey{attempt: oldest}) || len(r.young)+len(r.old) > 2*remembered {
			t.Fatalf("after %d keys it holds %d, and key %d: %v", n+1, len(r.young)+len(r.old), oldest, r.has(requestKey{attempt: oldest}))
		}
	}
}
