package runs

import (
	"cmp"
	"context"

	"github.com/kedid/kedid/internal/engine"
	"github.com/kedid/kedid/internal/engine/diag"
	"github.com/kedid/kedid/internal/engine/model"
)

// Warnings returns a program's, with those of a run whose default is the named model, or the daemon's.
func (m *Manager) Warnings(ctx context.Context, program *engine.Program, name string) (diag.List, error) {
	reviewer, ok := m.config.Models.(model.Reviewer)
	if !ok {
		return program.Warnings, nil
	}
	return program.Review(ctx, reviewer, cmp.Or(name, m.config.DefaultModel))
}
