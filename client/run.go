package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc/codes"

	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
)

// An Input says what to run, for whom, and who decides its risky calls.
type Input struct {
	// Query names a query, or a top-level procedure of the entry. If it is empty the entry runs.
	Query string
	// Arguments is a struct or a map: the query's arguments, or the entry's `args`.
	Arguments any
	// Tests runs the entry's `@test` suites instead. The result is then a report of their cases.
	Tests bool
	// Model is "provider:name". A query's options and the source override it.
	Model string

	// Approver answers when a policy asks. Without one, to ask is to deny. See also [AwaitReviewer].
	Approver Approver
	// Approval is the default policy. If neither it nor the program's is set, it is PolicyAsk
	// when there is an Approver, and otherwise PolicyDeny.
	Approval Policy
	// Ceiling is the most that the run may do, whatever the program says.
	Ceiling *kediv1.Ceiling

	// Timeout bounds the run, and ApprovalTimeout each wait for the Approver, which ends in a denial.
	Timeout, ApprovalTimeout time.Duration

	// Subject and Labels say whom the run is for. They reach every tool, hook and approval.
	Subject string
	Labels  map[string]string

	// Conversation makes the run the next turn of a stored chat, which is created if need be.
	Conversation string
	// RequestID makes it safe to start the run again, from any process: the same ID gives the same
	// run. If it is empty, a random one covers the client's own retries.
	RequestID string
	// Ephemeral stores nothing. The run is cheaper, but ends if its stream breaks.
	Ephemeral bool
	// Detach lets the run go on when the context ends. Tools and hooks that are at work first
	// finish, and the error then has the reason "DETACHED" and the name of the Run.
	Detach bool

	// Observer sees each event, in order, before anything is done about it. The run waits for it.
	Observer func(*kediv1.Event)
	// TextDeltas adds events for the model's text as it is written.
	TextDeltas bool
}

const (
	// grace is how long a run that is over waits for its callbacks.
	grace = time.Second
	// confirmation is how long the daemon has to confirm a cancel or a drain.
	confirmation = 3 * time.Second
)

// Run runs a program to its end, and stores its result in result as json.Unmarshal would, unless
// that is nil. A failure is an [*Error].
//
// Once it has reached the daemon, Run reconnects for as long as it takes. Callbacks run on
// meanwhile, and no attempt at a tool call runs twice.
//
// If ctx ends, the run is cancelled. When the run ends, so do the contexts of its callbacks; Run
// waits a second for those to return.
func (c *Client) Run(ctx context.Context, program *Program, input Input, result any) error {
	defined, err := define(program)
	if err != nil {
		return err
	}
	start, err := input.start(defined)
	if err != nil {
		return err
	}
	start.ProcessId = rand.Text()
	return c.play(ctx, &run{definition: defined, input: input, start: start, process: start.ProcessId}, result)
}

// Attach becomes the caller of a run that has begun, and goes on as [Client.Run] does. The program
// supplies the tools and hooks. Of the input, only Approver, Detach, Observer and TextDeltas apply,
// and with no Approver requests are left to a reviewer.
//
// A call that was given to an earlier caller is not run again.
func (c *Client) Attach(ctx context.Context, name string, program *Program, input Input, result any) error {
	defined, err := define(program)
	if err != nil {
		return err
	}
	if name == "" {
		return errors.New("the run to attach to has no name")
	}
	if input.Ephemeral = false; input.Approver == nil {
		input.Approver = AwaitReviewer
	}
	return c.play(ctx, &run{definition: defined, input: input, name: qualify("runs/", name), process: rand.Text()}, result)
}

func (c *Client) play(ctx context.Context, r *run, result any) error {
	r.caller, r.paid = ctx, make(chan struct{}, 1)
	r.requests, r.called, r.owed = map[requestKey]*request{}, map[requestKey]bool{}, map[requestKey]bool{}
	r.edits = map[string][]Refusal{}
	if r.input.Detach {
		ctx = context.WithoutCancel(ctx)
	}
	ctx, r.cancel = context.WithCancelCause(ctx)
	defer awaitCallbacks(&r.serving)
	defer r.cancel(nil)

	value, e := r.follow(ctx, c)
	if e != nil {
		e.Run = r.name
		return e
	}
	return store(value, result)
}

func store(value string, result any) error {
	if result == nil {
		return nil
	}
	if err := decode([]byte(value), result); err != nil {
		return fmt.Errorf("the run succeeded, but its result does not fit %T: %w", result, err)
	}
	return nil
}

func (in *Input) start(d *definition) (*kediv1.Start, error) {
	start := &kediv1.Start{
		Source:          &kediv1.Start_Program{Program: d.program},
		Query:           in.Query,
		Tests:           in.Tests,
		Model:           in.Model,
		Approval:        in.Approval,
		Ceiling:         in.Ceiling,
		Timeout:         duration(in.Timeout),
		ApprovalTimeout: duration(in.ApprovalTimeout),
		Subject:         in.Subject,
		Labels:          in.Labels,
		TextDeltas:      in.TextDeltas,
		Quiet:           in.Observer == nil,
		Conversation:    qualify("conversations/", in.Conversation),
		RequestId:       in.RequestID,
		Ephemeral:       in.Ephemeral,
	}
	if d.stored != "" {
		start.Source = &kediv1.Start_StoredProgram{StoredProgram: d.stored}
	}
	if !in.Ephemeral {
		// The daemon keeps these in an index, to whose end it is cheapest to add.
		start.RequestId = cmp.Or(in.RequestID, strconv.FormatInt(time.Now().UnixMilli(), 36)+"-"+rand.Text())
	} else if in.Detach {
		return nil, errors.New("an ephemeral run cannot be detached from")
	}
	const unset = kediv1.Policy_POLICY_UNSPECIFIED
	if in.Approver != nil && in.Approval == unset && d.program.Defaults.Approval == unset {
		start.Approval = PolicyAsk
	}
	if in.Arguments != nil {
		var err error
		if start.Arguments, err = encode(in.Arguments); err != nil {
			return nil, fmt.Errorf("the arguments: %w", err)
		}
	}
	return start, nil
}

// A run is the caller's side of one, over all its streams. Each request that the daemon makes is
// served by a goroutine of its own.
type run struct {
	*definition
	input Input
	start *kediv1.Start
	// process is new for each run value, as it vouches for what is in called.
	process string
	caller  context.Context //nolint:containedctx // A run lives within one call, whose context this is.
	cancel  context.CancelCauseFunc
	serving sync.WaitGroup

	// Only the caller's goroutine uses these.
	reached  bool
	name     string
	sequence int64
	called   map[requestKey]bool

	mu       sync.Mutex
	requests map[requestKey]*request
	owed     map[requestKey]bool  // the requests whose answer is not yet sent
	paid     chan struct{}        // signalled when owed shrinks
	edits    map[string][]Refusal // by approval request
	// reported holds the errors of tools and hooks, and unsent says why a result could not be sent.
	reported []error
	unsent   error
}

// awaitCallbacks gives up on one that ignores its context, so that timeouts still hold.
func awaitCallbacks(serving *sync.WaitGroup) {
	done := make(chan struct{})
	go func() {
		serving.Wait()
		close(done)
	}()
	sleep(done, grace)
}

// report returns the message of a callback's error, and keeps the error in case it fails the run.
func (r *run) report(err error) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.reported = append(r.reported, err)
	return prose(err.Error())
}

// explain adds to a failure what only this side knows of its cause.
func (r *run) explain(ctx context.Context, e *Error) *Error {
	if ctx.Err() != nil && e.Code == int32(codes.Canceled) {
		return contextError(ctx, e.Usage)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.unsent != nil && e.Reason == "INVALID_TOOL_RESULT" {
		e.cause, e.Message = r.unsent, r.unsent.Error()
		return e
	}
	for _, err := range slices.Backward(r.reported) {
		if message := prose(err.Error()); message != "" && strings.HasSuffix(e.Message, message) {
			e.cause = err
			break
		}
	}
	return e
}
