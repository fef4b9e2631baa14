package approval

// A Ceiling is a rule that stands above the program, which can only be stricter.
// It sees every call, read-only ones too.
type Ceiling interface {
	Limit(Request) Verdict
}

// CallerCeiling is the most that the caller of a run permits.
type CallerCeiling struct {
	Mutating, Sensitive Verdict
	// Tools lowers the ceiling for single tools, by name.
	Tools map[string]Verdict
}

// Limit implements Ceiling.
func (c CallerCeiling) Limit(r Request) Verdict {
	verdict := Allow
	switch r.Risk {
	case ReadOnly:
	case Mutating:
		verdict = c.Mutating
	default:
		verdict = c.Sensitive
	}
	if forTool, ok := c.Tools[r.Tool]; ok {
		return min(verdict, forTool)
	}
	return verdict
}

// AlwaysAsk is the ceiling of a tool whose owner wants every call put to a person.
type AlwaysAsk struct{}

// Limit implements Ceiling.
func (AlwaysAsk) Limit(Request) Verdict { return Ask }
