package main

import (
	"context"
	"fmt"
	"sync"

	"github.com/kedid/kedid/client"
)

// A shop is the service's own state. The daemon never sees it, and reaches it only through tools.
type shop struct {
	mu     sync.Mutex
	orders map[string]*Order
}

// An Order is what a customer bought.
type Order struct {
	Item          string `json:"item"`
	PaidCents     int    `json:"paid_cents"`
	RefundedCents int    `json:"refunded_cents"`
}

// A Lookup is the arguments of look_up_order.
type Lookup struct {
	OrderID string `json:"order_id" jsonschema_description:"Such as B-7."`
}

// A Refund is the arguments of refund_order.
type Refund struct {
	OrderID string `json:"order_id"`
	Cents   int    `json:"cents" jsonschema:"minimum=1" jsonschema_description:"How much to pay back, in cents."`
}

func (s *shop) tools() []*client.Tool {
	return []*client.Tool{
		{Name: "look_up_order", Description: "Find an order.", Risk: client.ReadOnly, Body: client.Func(s.lookUp)},
		{Name: "refund_order", Description: "Pay a customer back.", Risk: client.Mutating, Body: client.Func(s.refund)},
	}
}

func (s *shop) lookUp(_ context.Context, in Lookup) (Order, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	order, ok := s.orders[in.OrderID]
	if !ok {
		return Order{}, fmt.Errorf("there is no order %q", in.OrderID)
	}
	return *order, nil
}

func (s *shop) refund(_ context.Context, in Refund) (Order, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	order, ok := s.orders[in.OrderID]
	if !ok {
		return Order{}, fmt.Errorf("there is no order %q", in.OrderID)
	}
	if left := order.PaidCents - order.RefundedCents; in.Cents > left {
		return Order{}, fmt.Errorf("only %d cents are left to refund", left)
	}
	order.RefundedCents += in.Cents
	return *order, nil
}
