package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// A tap lies between the SDK and a link, to learn two things that the SDK does not tell: whether a
// request left, and its result as the server wrote it. The SDK decodes schemas into maps of floats,
// which loses the order of properties and rounds large integers.
type tap struct {
	link link
	sdk.Connection
	awaited sync.Map // of *exchange, by jsonrpc.ID
}

// An exchange is what a tap has seen of one request.
type exchange struct {
	sent   atomic.Bool
	result atomic.Pointer[json.RawMessage]
}

type exchangeKey struct{}

// exchanged makes a request through a tap. If a result came, it is returned whatever the SDK made of it.
func exchanged[R any](ctx context.Context, request func(context.Context) (R, error)) (result json.RawMessage, sent bool, err error) {
	var e exchange
	_, err = request(context.WithValue(ctx, exchangeKey{}, &e))
	if result := e.result.Load(); result != nil {
		return *result, true, nil
	}
	if err == nil {
		err = errors.New("the answer has no result")
	}
	return nil, e.sent.Load(), err
}

func (t *tap) Connect(ctx context.Context) (_ sdk.Connection, err error) {
	t.Connection, err = t.link.Connect(ctx)
	return t, err
}

func (t *tap) Write(ctx context.Context, message jsonrpc.Message) error {
	e, watched := ctx.Value(exchangeKey{}).(*exchange)
	if request, ok := message.(*jsonrpc.Request); ok && watched && request.IsCall() {
		// The SDK answers one kind of refusal by listing the tools and calling again.
		if e.sent.Swap(true) {
			return errRepeated
		}
		t.awaited.Store(request.ID, e)
	}
	return t.Connection.Write(ctx, message)
}

// errRepeated has the code with which a transport fails one request and keeps the connection.
var errRepeated = &jsonrpc.Error{Code: codeRejected, Message: "a request is sent only once"}

func (t *tap) Read(ctx context.Context) (jsonrpc.Message, error) {
	message, err := t.Connection.Read(ctx)
	if response, ok := message.(*jsonrpc.Response); ok {
		if e, ok := t.awaited.LoadAndDelete(response.ID); ok && response.Error == nil {
			e.(*exchange).result.Store(&response.Result)
		}
	}
	return message, err
}
