// Package client runs Kedi programs on a kedid daemon, with tools, hooks and an approver that are
// ordinary Go functions in this process.
//
// Describe a [Program] once, and pass it to [Client.Run] as often as you like. A service may also
// [Client.Host] tools for other callers' runs, and [Client.Review] their risky calls.
//
// A name may be given without its collection: "triage" is "programs/triage".
package client

import (
	"cmp"
	"context"
	"iter"
	"os"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/resolver"
	"google.golang.org/grpc/resolver/manual"

	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
)

// maxMessageBytes is the daemon's limit too.
const maxMessageBytes = 16 << 20

var callOptions = []grpc.CallOption{grpc.MaxCallRecvMsgSize(maxMessageBytes), grpc.MaxCallSendMsgSize(maxMessageBytes)}

// A Client is a connection to a daemon. It is safe for concurrent use.
type Client struct {
	// OnDisconnect, if it is set before the Client is used, is told why a call has begun to reconnect.
	OnDisconnect func(cause error)

	programs  kediv1.ProgramServiceClient
	runs      kediv1.RunServiceClient
	tools     kediv1.ToolServiceClient
	approvals kediv1.ApprovalServiceClient
	owned     *grpc.ClientConn
}

// DefaultAddress is where kedid listens unless it is told otherwise.
const DefaultAddress = "127.0.0.1:7450"

// Dial returns a Client for the daemon at address, to which it connects when first used. For
// replicas, give a DNS name that has several addresses, or several addresses with commas between.
// An empty address is KEDI_SERVER, or else [DefaultAddress].
//
// Its [Credentials] come from the environment.
func Dial(address string, options ...grpc.DialOption) (*Client, error) {
	return Credentials{}.Dial(address, options...)
}

// Dial is [Dial] with these credentials.
func (c Credentials) Dial(address string, options ...grpc.DialOption) (*Client, error) {
	addresses := strings.Split(cmp.Or(address, os.Getenv("KEDI_SERVER"), DefaultAddress), ",")
	for i := range addresses {
		addresses[i] = strings.TrimSpace(addresses[i])
	}
	access, err := c.dialOptions(addresses)
	if err != nil {
		return nil, err
	}
	defaults := []grpc.DialOption{
		grpc.WithDefaultServiceConfig(`{"loadBalancingConfig": [{"round_robin": {}}]}`),
		// A stream may be silent for days, so only a ping shows that its daemon has frozen.
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 10 * time.Second, Timeout: 10 * time.Second}),
		// To size these itself, gRPC would answer most events with a ping.
		grpc.WithStaticStreamWindowSize(1 << 20),
		grpc.WithStaticConnWindowSize(maxMessageBytes),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: firstDelay, Multiplier: 1.6, Jitter: 0.2, MaxDelay: maxDelay},
			MinConnectTimeout: 20 * time.Second,
		}),
	}
	target := addresses[0]
	if len(addresses) > 1 {
		var state resolver.State
		for _, replica := range addresses {
			state.Addresses = append(state.Addresses, resolver.Address{Addr: replica, ServerName: replica})
		}
		replicas := manual.NewBuilderWithScheme("replicas")
		replicas.InitialState(state)
		target, defaults = "replicas:///kedid", append(defaults, grpc.WithResolvers(replicas))
	}
	conn, err := grpc.NewClient(target, slices.Concat(access, defaults, options)...)
	if err != nil {
		return nil, err
	}
	client := New(conn)
	client.owned = conn
	return client, nil
}

// New returns a Client that uses conn, which stays the caller's to close.
func New(conn grpc.ClientConnInterface) *Client {
	conn = tracedConn{patientConn{conn}}
	return &Client{
		programs:  kediv1.NewProgramServiceClient(conn),
		runs:      kediv1.NewRunServiceClient(conn),
		tools:     kediv1.NewToolServiceClient(conn),
		approvals: kediv1.NewApprovalServiceClient(conn),
	}
}

// Close closes the connection that Dial made.
func (c *Client) Close() error {
	if c.owned == nil {
		return nil
	}
	return c.owned.Close()
}

// call makes a unary call, whose error is an [*Error].
func call[In, Out any](ctx context.Context, method func(context.Context, *In, ...grpc.CallOption) (*Out, error), request *In) (*Out, error) {
	response, err := method(ctx, request, callOptions...)
	if err != nil {
		return nil, statusError(err)
	}
	return response, nil
}

// pages yields the items of a list, and fetches each page when it is needed.
func pages[T any](fetch func(token string) (items []*T, next string, err error)) iter.Seq2[*T, error] {
	return func(yield func(*T, error) bool) {
		for token := ""; ; {
			items, next, err := fetch(token)
			if err != nil {
				yield(nil, err)
				return
			}
			for _, item := range items {
				if !yield(item, nil) {
					return
				}
			}
			if token = next; token == "" {
				return
			}
		}
	}
}

// qualify puts a name in its collection, unless it is there or is empty.
func qualify(collection, name string) string {
	if name == "" || strings.HasPrefix(name, collection) {
		return name
	}
	return collection + name
}
