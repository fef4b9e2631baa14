package server_test

import (
	"context"
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/testing/protocmp"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
	"github.com/kedid/kedid/internal/auth/authtest"
	"github.com/kedid/kedid/internal/identity"
)

// These tests make every call that the daemon's reflection lists, and fail on one that has no line in api.

// An rpc is what the tests know of a method.
type rpc struct {
	name string
	// roles may call it, as may an admin. The word "anyone" needs no identity.
	roles string
	// request is one that reaches something of a tenant's. See furnish for its variables.
	request string
}

const everyRole = "author runner host approver"

// api has the calls that destroy something after those that need it.
var api = []rpc{
	{"kedi.v1.ProgramService.Compile", "author runner", "program {" + shared("") + "}"},
	{"kedi.v1.ProgramService.GetProgram", "author runner approver", `name: "programs/p"`},
	{"kedi.v1.ProgramService.ListPrograms", "author runner approver", ""},
	{"kedi.v1.RunService.Run", "runner", `attach { run: "$ENDED" }`},
	{"kedi.v1.RunService.Invoke", "runner", `start { stored_program: "programs/p" query: "q" }`},
	{"kedi.v1.RunService.StartRun", "runner", `start { stored_program: "programs/p@1" query: "q" }`},
	{"kedi.v1.RunService.GetRun", "runner approver", `name: "$ASKING"`},
	{"kedi.v1.RunService.ListRuns", "runner approver", ""},
	{"kedi.v1.RunService.WatchRun", "runner approver", `name: "$ASKING" text_deltas: true`},
	{"kedi.v1.RunService.GetConversation", "runner approver", `name: "conversations/c"`},
	{"kedi.v1.ToolService.ListToolsets", everyRole, ""},
	{"kedi.v1.ToolService.Host", "host", `register { toolset: "toolsets/shop" process_id: "p" ` + shop + "}"},
	{"kedi.v1.ApprovalService.Review", "approver", "start {}"},
	{"kedi.v1.ApprovalService.GetApproval", "runner approver", `name: "$APPROVAL"`},
	{"kedi.v1.ApprovalService.ListApprovals", "runner approver", "show_closed: true"},
	{"kedi.v1.ApprovalService.DecideApproval", "runner approver", `name: "$APPROVAL" action: ACTION_ALLOW`},
	{"kedi.v1.RunService.RetryRun", "runner", `name: "$ASKING"`},
	{"kedi.v1.RunService.CancelRun", "runner", `name: "$ASKING"`},
	{"kedi.v1.RunService.DeleteRun", "", `name: "$ENDED"`},
	{"kedi.v1.RunService.DeleteConversation", "runner", `name: "conversations/c"`},
	{"kedi.v1.ProgramService.CreateProgram", "author", `program_id: "p" program { queries { name: "q" source: "= other" } }`},
	{"kedi.v1.ProgramService.DeleteProgram", "author", `name: "programs/p"`},

	{"grpc.reflection.v1.ServerReflection.ServerReflectionInfo", everyRole, `list_services: ""`},
	{"grpc.reflection.v1alpha.ServerReflection.ServerReflectionInfo", everyRole, `list_services: ""`},
	{"grpc.health.v1.Health.Check", "anyone", ""},
	{"grpc.health.v1.Health.List", "anyone", ""},
	{"grpc.health.v1.Health.Watch", "anyone", ""},
}

// A method is an rpc that the daemon serves.
type method struct {
	rpc
	protoreflect.MethodDescriptor
}

// methods returns all that the daemon serves, in the order of api.
func (w *world) methods() (methods []method) {
	t := w.t
	t.Helper()
	reflection := must(grpc_reflection_v1.NewServerReflectionClient(w.Conn).ServerReflectionInfo(w.context()))(t)
	if err := reflection.Send(message[grpc_reflection_v1.ServerReflectionRequest](t, `list_services: ""`)); err != nil {
		t.Fatal(err)
	}
	served := map[string]protoreflect.MethodDescriptor{}
	for _, service := range must(reflection.Recv())(t).GetListServicesResponse().GetService() {
		// The daemon is in this process, and answers from the same registry.
		found := must(protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(service.Name)))(t)
		all := found.(protoreflect.ServiceDescriptor).Methods()
		for i := range all.Len() {
			served[string(all.Get(i).FullName())] = all.Get(i)
		}
	}
	if err := reflection.CloseSend(); err != nil {
		t.Fatal(err)
	}
	for _, known := range api {
		if served[known.name] == nil {
			t.Fatalf("the daemon does not serve %s", known.name)
		}
		methods = append(methods, method{known, served[known.name]})
		delete(served, known.name)
	}
	for name := range served {
		t.Errorf("nothing says who may call %s: add it to api", name)
	}
	return methods
}

// A reply is how a call began: with messages, or with an error.
type reply struct {
	Messages []proto.Message
	Status   string
	err      error
}

// differs returns nothing for replies that are the same but for their times.
func (r reply) differs(other reply) string {
	return cmp.Diff([]any{r.Messages, r.Status}, []any{other.Messages, other.Status},
		protocmp.Transform(), protocmp.IgnoreMessages(new(timestamppb.Timestamp), new(durationpb.Duration)))
}

// try makes a call of any kind, with one request.
func (w *world) try(t *testing.T, m method, names *strings.Replacer) (r reply) {
	t.Helper()
	blank := func(d protoreflect.MessageDescriptor) proto.Message {
		return must(protoregistry.GlobalTypes.FindMessageByName(d.FullName()))(t).New().Interface()
	}
	request := blank(m.Input())
	if err := prototext.Unmarshal([]byte(names.Replace(m.request)), request); err != nil {
		t.Fatalf("%s: %v", m.name, err)
	}
	ctx, cancel := context.WithCancel(w.context())
	defer cancel()
	kind := &grpc.StreamDesc{ClientStreams: m.IsStreamingClient(), ServerStreams: m.IsStreamingServer()}
	stream := must(w.Conn.NewStream(ctx, kind, "/"+string(m.Parent().FullName())+"/"+string(m.Name())))(t)
	_, _ = stream.SendMsg(request), stream.CloseSend() // If these fail, the status says why.
	for {
		response := blank(m.Output())
		if err := stream.RecvMsg(response); errors.Is(err, io.EOF) {
			return r
		} else if err != nil {
			r.Status, r.err = err.Error(), err
			return r
		}
		// A host's first message says nothing, and its stream ends by itself.
		if r.Messages = append(r.Messages, response); m.Name() != "Host" {
			return r
		}
	}
}

func TestEveryCallNeedsAnIdentityWithItsRole(t *testing.T) {
	var callers []identity.Identity
	for _, role := range identity.Roles {
		callers = append(callers, member("acme", string(role), role))
	}
	keys := authtest.Keys(t, callers...)
	w := newWorldWith(t, []string{keys.Flag()})
	missing := strings.NewReplacer("$ENDED", "runs/r", "$ASKING", "runs/r", "$APPROVAL", "runs/r/approvals/a")
	strangers := []*world{w.with(), w.with(authtest.Bearer(authtest.Keys(t, callers[0]).Key(callers[0].Name)))}
	players := map[string]*world{}
	for _, who := range callers {
		players[who.Name] = w.with(keys.As(who.Name))
	}

	for _, m := range players["admin"].methods() {
		t.Run(m.name, func(t *testing.T) {
			for _, stranger := range strangers {
				if err := stranger.try(t, m, missing).err; m.roles != "anyone" {
					wantStatus(t, err, codes.Unauthenticated, "UNAUTHENTICATED")
				} else if err != nil {
					t.Errorf("a probe got %v", err)
				}
			}
			for role, player := range players {
				err := player.try(t, m, missing).err
				if role != "admin" && m.roles != "anyone" && !slices.Contains(strings.Fields(m.roles), role) {
					wantStatus(t, err, codes.PermissionDenied, "PERMISSION_DENIED", string(m.Name())+" needs the role")
				} else if err != nil && status.Code(err) != codes.NotFound {
					t.Errorf("the %s got %v", role, err)
				}
			}
		})
	}
}

// furnish gives a tenant one of everything, and returns the names that the daemon chose.
func (w *world) furnish() *strings.Replacer {
	t := w.t
	t.Helper()
	plain := query(t, "= one", "", `conversation: "conversations/c"`)
	must(w.programs().CreateProgram(w.context(), &kediv1.CreateProgramRequest{ProgramId: "p", Program: plain.GetProgram()}))(t)
	ended := w.detach(plain)
	w.ends(ended, `"one"`)

	w.host(shop).hangUp()
	w.toolHosts(0)
	w.reaches(w.detach(query(t, callT, shared(""), "")), kediv1.Run_STATE_PARKED)

	asking := w.detach(query(t, callT, tool(""), askFirst))
	w.reaches(asking, kediv1.Run_STATE_PARKED)
	return strings.NewReplacer("$ENDED", ended, "$ASKING", asking, "$APPROVAL", w.review("").pending().Name)
}

// Each call is made by an admin of another tenant, who has the same name as the owner. The reply must
// be the one that an empty daemon gives, and the owner's must not be.
func TestNoCallReachesAnotherTenant(t *testing.T) {
	callers := []identity.Identity{member("acme", "ada", identity.Admin)}
	for i := range api { // A tenant for each call, since some make things.
		callers = append(callers, member("other"+strconv.Itoa(i), "ada", identity.Admin))
	}
	keys := authtest.Keys(t, callers...)
	flags := append([]string{keys.Flag()}, quick...)
	onEachStore(t, flags, nil, func(t *testing.T, a, b, _ *world) {
		owner, empty := a.with(keys.As("acme/ada")), newWorldWith(t, flags)
		names := owner.furnish()
		methods := slices.DeleteFunc(owner.methods(), func(m method) bool { return strings.HasPrefix(m.name, "grpc.") })
		before := map[method]reply{}
		for _, m := range methods {
			if m.Options().(*descriptorpb.MethodOptions).GetIdempotencyLevel() == descriptorpb.MethodOptions_NO_SIDE_EFFECTS {
				before[m] = owner.try(t, m, names)
			}
		}

		absent := map[method]reply{}
		for i, m := range methods {
			outsider := keys.As("other" + strconv.Itoa(i) + "/ada")
			absent[m] = empty.with(outsider).try(t, m, names)
			if diff := absent[m].differs(b.with(outsider).try(t, m, names)); diff != "" {
				t.Errorf("%s shows another tenant's things (-empty +furnished):\n%s", m.name, diff)
			}
		}
		for m, was := range before {
			if diff := was.differs(owner.try(t, m, names)); diff != "" {
				t.Errorf("other tenants have changed what %s shows (-before +after):\n%s", m.name, diff)
			}
		}
		for _, m := range methods {
			if got := owner.try(t, m, names); got.differs(absent[m]) == "" {
				t.Errorf("the request for %s reaches nothing, and so proves nothing: %v", m.name, got)
			}
		}
	})
}
