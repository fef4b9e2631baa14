package interp

import (
	"cmp"
	"slices"

	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/syntax"
	"github.com/kedid/kedid/internal/engine/task"
	"github.com/kedid/kedid/internal/engine/value"
)

func (b *block) execReturn(s *syntax.Return) (*result, error) {
	p := b.frame.procedure
	if p == nil {
		v, err := b.value(s.Value, nil)
		return &result{v}, err
	}
	contract, err := p.resultType()
	if err != nil {
		return nil, err
	}
	v, err := b.value(s.Value, contract)
	if err != nil {
		return nil, err
	}
	v, err = p.checkResult(v, contract, b.frame)
	return &result{v}, err
}

func (b *block) execIf(s *syntax.If) (*result, error) {
	holds, err := b.condition(s.Cond)
	if err != nil {
		return nil, err
	}
	if holds {
		return b.nested().run(s.Then)
	}
	return b.nested().run(s.Else)
}

func (b *block) condition(cond syntax.Expr) (bool, error) {
	if claim, ok := cond.(*syntax.Text); ok {
		return b.claim(claim)
	}
	v, err := b.value(cond, nil)
	holds, ok := v.(bool)
	if !ok && err == nil {
		err = mistake("TypeError", "a condition must give a bool, not %s", value.TypeName(v))
	}
	return holds, err
}

func (b *block) execWhile(s *syntax.While) (*result, error) {
	for iterations := 0; ; iterations++ {
		if err := b.step(s.Pos); err != nil {
			return nil, err
		}
		if holds, err := b.condition(s.Cond); !holds || err != nil {
			return nil, err
		}
		if iterations == b.Meter.LoopIterations {
			return nil, fault.Limit("max-loop-iterations", iterations, "the loop's condition is still true")
		}
		if returned, err := b.nested().run(s.Body); returned != nil || err != nil {
			return returned, err
		}
	}
}

func (b *block) execFor(s *syntax.For) (*result, error) {
	scopes, returned, err := b.iterate(s)
	if returned != nil || err != nil {
		return returned, err
	}
	return b.runMap(s, scopes)
}

// iterate runs the body of a loop, and keeps each iteration's scope if a map will need it.
func (b *block) iterate(s *syntax.For) (scopes []*scope, returned *result, err error) {
	source, err := b.eval(s.Items)
	if err != nil {
		return nil, nil, err
	}
	items, err := b.Backend.Iterate(source)
	if err != nil {
		return nil, nil, err
	}
	defer func() { err = cmp.Or(err, items.Close()) }()

	for {
		if err := b.step(s.Pos); err != nil {
			return nil, nil, err
		}
		item, ok, err := items.Next()
		if !ok || err != nil {
			return scopes, nil, err
		}
		body := b.nested()
		body.scope.bind(s.Binder.Name, binding{value: item})
		if returned, err := body.run(s.Body); returned != nil || err != nil {
			return nil, returned, err
		}
		if s.Map != nil {
			scopes = append(scopes, body.scope)
		}
	}
}

// runMap runs a map's body in each scope. Every run finishes, and then the earliest failure, or
// else the earliest return, takes effect.
func (b *block) runMap(s *syntax.For, scopes []*scope) (*result, error) {
	// Definitions are bound in the frame that all runs share, so their order would show.
	inTurn := b.Parallel == 1 || len(scopes) > 1 && slices.ContainsFunc(s.Map, defines)
	results := make([]*result, len(scopes))
	var runs task.Group
	for i, scope := range scopes {
		body := *b
		body.scope = scope
		run, err := runs.Go(b.Tasks, func() (err error) {
			results[i], err = body.run(s.Map)
			return err
		})
		if err != nil {
			return nil, b.Tasks.Escalate(err)
		}
		if inTurn {
			_ = run.Wait() // The group reports its failure.
		}
	}
	err := runs.Wait()
	return cmp.Or(results...), err
}

func defines(stmt syntax.Stmt) (found bool) {
	syntax.Walk(stmt, func(node syntax.Node) bool {
		switch node.(type) {
		case *syntax.Procedure, *syntax.Record:
			found = true
		}
		return !found
	})
	return found
}
