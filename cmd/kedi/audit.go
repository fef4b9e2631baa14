package main

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/kedid/kedid/cmd/kedi/internal/terminal"
	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
)

type auditCommand struct {
	approvalFlags
	Since moment `placeholder:"WHEN" help:"Only what was decided then or later: 2030-01-31, 2030-01-31T09:00:00Z, or a time ago such as 24h."`
	Until moment `placeholder:"WHEN" help:"Only what was decided before then."`
}

func (c *auditCommand) Run(ctx context.Context, screen *terminal.Screen) error {
	filter := c.filter(true)
	filter.Since, filter.Before = c.Since.at, c.Until.at
	return c.open(screen, func(s *session) error {
		for approval, err := range s.client.ListApprovals(ctx, filter) {
			if err == nil && approval.State != kediv1.Approval_STATE_PENDING {
				err = s.printJSON(viewApproval(approval))
			}
			if err := cmp.Or(err, screen.Err()); err != nil {
				return err
			}
		}
		return nil
	})
}

// A moment is written as a time, as a day that begins in UTC, or as how long ago it was.
type moment struct{ at time.Time }

func (m *moment) UnmarshalText(text []byte) error {
	if ago, err := time.ParseDuration(string(text)); err == nil && ago >= 0 {
		m.at = time.Now().Add(-ago)
		return nil
	}
	for _, layout := range []string{time.RFC3339, time.DateOnly} {
		if at, err := time.Parse(layout, string(text)); err == nil {
			m.at = at
			return nil
		}
	}
	return errors.New("must be like 2030-01-31, 2030-01-31T09:00:00Z or 24h")
}
