// Package client runs Kedi programs on a kedid daemon, with tools, hooks and an approver that are
// ordinary Go functions in this process.
//
// Describe a [Program] once, and pass it to [Client.Run] as often as you like.
package client

import (
	"context"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"

	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
)

// maxMessageBytes is the daemon's limit too.
const maxMessageBytes = 16 << 20

var callOptions = []grpc.CallOption{grpc.MaxCallRecvMsgSize(maxMessageBytes), grpc.MaxCallSendMsgSize(maxMessageBytes)}

// A Client is a connection to a daemon. It is safe for concurrent use.
type Client struct {
	programs kediv1.ProgramServiceClient
	runs     kediv1.RunServiceClient
	owned    *grpc.ClientConn
}

// Dial returns a Client for the daemon at address, to which it connects when first used.
// The connection is not encrypted unless the options give it transport credentials.
func Dial(address string, options ...grpc.DialOption) (*Client, error) {
	plaintext := grpc.WithTransportCredentials(insecure.NewCredentials())
	conn, err := grpc.NewClient(address, slices.Concat([]grpc.DialOption{plaintext}, options)...)
	if err != nil {
		return nil, err
	}
	c := New(conn)
	c.owned = conn
	return c, nil
}

// New returns a Client that uses conn, which stays the caller's to close.
func New(conn grpc.ClientConnInterface) *Client {
	return &Client{programs: kediv1.NewProgramServiceClient(conn), runs: kediv1.NewRunServiceClient(conn)}
}

// Close closes the connection that Dial made.
func (c *Client) Close() error {
	if c.owned == nil {
		return nil
	}
	return c.owned.Close()
}

// Compiled is what the daemon found in a program that can run.
type Compiled struct {
	Warnings []*kediv1.Diagnostic
	// Python is the first place that needs Python, or nil if none does.
	Python *kediv1.Position
	// Signatures lists what an [Input] may name as its Query.
	Signatures []*kediv1.Signature
}

// Compile checks a program, and runs nothing in it. Mistakes come as an [*Error] with Diagnostics.
func (c *Client) Compile(ctx context.Context, program *Program) (*Compiled, error) {
	defined, err := define(program)
	if err != nil {
		return nil, err
	}
	response, err := c.programs.Compile(ctx, &kediv1.CompileRequest{Program: defined.program}, callOptions...)
	if err != nil {
		return nil, statusError(err)
	}
	if !response.Ok {
		failure := &kediv1.Failure{Code: int32(codes.InvalidArgument), Reason: "INVALID_PROGRAM", Diagnostics: response.Diagnostics}
		if i := slices.IndexFunc(failure.Diagnostics, func(d *kediv1.Diagnostic) bool { return !d.Warning }); i >= 0 {
			first := failure.Diagnostics[i]
			failure.Message, failure.Position, failure.SourceLine = first.Message, first.Position, first.SourceLine
		}
		return nil, &Error{Failure: failure}
	}
	return &Compiled{Warnings: response.Diagnostics, Python: response.Python, Signatures: response.Signatures}, nil
}
