package client_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"

	"github.com/kedid/kedid/client"
	"github.com/kedid/kedid/internal/modeltest"
)

var couponsRead atomic.Int32

type coupon string

func (*coupon) UnmarshalText([]byte) error {
	couponsRead.Add(1)
	return errors.New("no such coupon")
}

func TestArgumentsThatDoNotDecodeAreNotRetried(t *testing.T) {
	couponsRead.Store(0)
	c := dial(t, modeltest.Turn{Calls: []modeltest.Call{{Name: "pay", Arguments: `{"Coupon": "x"}`}}}, done("no such coupon"))
	body := client.Func(func(context.Context, struct{ Coupon coupon }) (string, error) { return "paid", nil })
	must(t, c.Run(t.Context(), paying(client.Tool{Body: body, Retries: 2}), allowed, nil))
	if n := couponsRead.Load(); n != 1 {
		t.Errorf("the arguments were read %d times", n)
	}
}
