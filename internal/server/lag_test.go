package server_test

import (
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/kedid/kedid/internal/modeltest"
)

// Every machine lags by more than a nanosecond.
func TestADaemonThatLagsRefusesOnlyTheTenantWithManyRuns(t *testing.T) {
	acme, globex := neighbours(t, modeltest.New(t), "--max-lag=1ns")
	waits := ephemeral(query(t, callT, tool(readOnly), ""))
	first := acme.run(waits)
	call := first.tool()
	for range 127 {
		acme.run(waits).tool()
	}

	trivial := query(t, "= hi", "", "")
	wantRetry(t, acme.refusedOrNot(true), "OVERLOADED", "max-lag")
	acme.eventually("a start is refused unread", func() bool {
		_, err := acme.invoke(trivial)
		wantRetry(t, err, "OVERLOADED", "max-lag")
		return status.Code(acme.startRun(nil)) == codes.ResourceExhausted // If it is read, it is invalid.
	})
	wantRetry(t, acme.startRun(trivial), "OVERLOADED", "max-lag")
	globex.gives(trivial, `"hi"`)

	first.reply(call, ok)
	first.gives(`"ok"`)
	_ = acme.refusedOrNot(false)
}
