package worker

import "testing"

func TestAFloodLeavesWorkersForOtherTenantsAndForScripts(t *testing.T) {
	for limit, b := range map[string]*budget{"workers": newBudget(64, 0), "memory": newBudget(0, 64*leastCharge)} {
		fill := func(tenant string, spec Spec) (n int) {
			for ; n < 1000; n++ {
				if _, err := b.admit(tenant, spec); err != nil {
					break
				}
			}
			return n
		}
		flood, late, scripts := fill("flood", Spec{}), fill("late", Spec{}), fill("flood", Spec{Reserved: true})
		if want := map[string]int{"workers": 64, "memory": 56}[limit]; flood != want || late != 4 || scripts != 4 {
			t.Errorf("by %s: the flood has %d, a newcomer %d and scripts %d; want %d, 4 and 4", limit, flood, late, scripts, want)
		}
	}
}
