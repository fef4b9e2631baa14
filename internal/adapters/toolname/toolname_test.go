package toolname

import (
	"strings"
	"testing"
)

func TestNamesAreAcceptedDistinctAndStable(t *testing.T) {
	long := strings.Repeat("a", 70)
	names := []string{"refund", "a.b", "a/b", "a_b", "9lives", "ölçü", "工具", "", long + "x", long + "y"}
	table, seen := New(names), map[string]string{}
	for _, name := range names {
		wire := table.Wire(name)
		if other, taken := seen[wire]; taken || !accepted.MatchString(wire) {
			t.Errorf("%q became %q (as did %q)", name, wire, other)
		}
		seen[wire] = name
		if alone := New(nil).Wire(name); alone != wire {
			t.Errorf("%q is %q among others, and %q alone", name, wire, alone)
		}
	}
	if got := table.Wire("a_b"); got != "a_b" {
		t.Errorf("an accepted name became %q", got)
	}
}

func TestAToolKeepsItsNameAgainstImpostors(t *testing.T) {
	mapped := New(nil).Wire("a.b")
	table := New([]string{"a.b", mapped, "final_result"})
	if table.Wire(mapped) != mapped || table.Wire("a.b") == mapped {
		t.Errorf("got %q and %q", table.Wire(mapped), table.Wire("a.b"))
	}
	if got := table.Reserve("final_result"); got != "final_result_2" {
		t.Errorf("reserved %q", got)
	}
}
