package runs

import "testing"

func TestTenantsShareNoCompiledProgram(t *testing.T) {
	m, source := NewManager(configured(Config{})), requestFor(t, shop(agentSource)).Source
	compiled := must(m.Compile(t.Context(), "acme", source))
	if must(m.Compile(t.Context(), "acme", source)) != compiled {
		t.Error("a tenant's program was compiled again")
	}
	if must(m.Compile(t.Context(), "globex", source)) == compiled {
		t.Error("one tenant was given another's compiled program")
	}
}
