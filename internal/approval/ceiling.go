package approval

// A Ceiling is a rule that stands above the program, which can only be stricter.
// It sees every call, read-only ones too.
type Ceiling interface {
	Limit(Request) Ruling
}

// CallerCeiling is the most that the caller of a run permits.
type CallerCeiling struct {
	Mutating, Sensitive Verdict
	// Tools lowers the ceiling for single tools, by name.
	Tools map[string]Verdict
}

// Limit implements Ceiling.
func (c CallerCeiling) Limit(r Request) Ruling {
	verdict := Allow
	switch r.Risk {
	case ReadOnly:
	case Mutating:
		verdict = c.Mutating
	default:
		verdict = c.Sensitive
	}
	if forTool, ok := c.Tools[r.Tool]; ok {
		verdict = min(verdict, forTool)
	}
	return Ruling{Verdict: verdict}
}

// AlwaysAsk is the ceiling of a tool whose owner wants every call put to a person.
type AlwaysAsk struct{}

// Limit implements Ceiling.
func (AlwaysAsk) Limit(Request) Ruling { return Ruling{Verdict: Ask} }

// Ceilings is the lowest of several.
type Ceilings []Ceiling

// Limit implements Ceiling.
func (all Ceilings) Limit(r Request) Ruling {
	ruling := Ruling{Verdict: Allow}
	for _, ceiling := range all {
		ruling = ruling.And(ceiling.Limit(r))
	}
	return ruling
}
