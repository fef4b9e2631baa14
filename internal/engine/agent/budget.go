package agent

import "github.com/kedid/kedid/internal/engine/fault"

// budgetClass marks the error of a spent budget, which is never retried or shown to the model.
const budgetClass = "RunBudgetExceeded"

// A Budget is a ledger that every call under it draws on. A nil limit is none.
type Budget struct {
	Requests, Attempts *int
	// Exceeded, if set, gives the error in place of the one that ends the run.
	Exceeded func(dimension string, limit int) *fault.Error

	requests, attempts int
	tokenLimit, tokens int64
	// private marks the allowance of a subagent, which binds neither its procedures nor its children.
	private bool
}

// A dimension picks one account of a Budget.
type dimension func(*Budget) (name string, limit, spent *int)

func requests(b *Budget) (string, *int, *int) { return "request_limit", b.Requests, &b.requests }
func attempts(b *Budget) (string, *int, *int) { return "tool_attempt_limit", b.Attempts, &b.attempts }

// charge takes one from every budget of s, or from none if any is spent.
func (s *State) charge(account dimension) error {
	for _, b := range s.budgets {
		name, limit, spent := account(b)
		switch {
		case limit == nil || *spent < *limit:
		case b.Exceeded != nil:
			return b.Exceeded(name, *limit).Raising(budgetClass)
		default:
			return fault.Limit(name, *limit, "the program's budget is spent").Raising(budgetClass)
		}
	}
	for _, b := range s.budgets {
		_, _, spent := account(b)
		*spent++
	}
	return nil
}
