package console

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"mime"
	"net/http"

	"connectrpc.com/connect"
	"github.com/go-json-experiment/json/jsontext"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/dynamicpb"

	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
	"github.com/kedid/kedid/internal/auth"
)

// maxTokens bounds a JSON request. Three bytes of it can become a message of hundreds.
const maxTokens = 400_000

// jsonRoute serves every unary call of the API at /SERVICE/METHOD, in the Connect protocol. It
// takes a bearer token and never a session, so a browser cannot be led to use it for someone.
func (c *console) jsonRoute() http.Handler {
	calls := map[string]http.Handler{}
	protoregistry.GlobalFiles.RangeFilesByPackage(kediv1.File_kedi_v1_run_proto.Package(), func(file protoreflect.FileDescriptor) bool {
		for i := range file.Services().Len() {
			service := file.Services().Get(i)
			for j := range service.Methods().Len() {
				if method := service.Methods().Get(j); !method.IsStreamingClient() && !method.IsStreamingServer() {
					path := fmt.Sprintf("/%s/%s", service.FullName(), method.Name())
					calls[path] = c.transcode(path, method)
				}
			}
		}
		return true
	})

	failures := connect.NewErrorWriter()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mediaType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
		r.Header.Set("Content-Type", "application/json") // Every answer is JSON, a refusal too.
		// A stranger's request is refused before any work is spent on its body.
		ctx, err := c.authenticate(r.Context(), auth.Bearer(r.Header.Get("Authorization")))
		switch {
		case err != nil:
		case calls[r.URL.Path] == nil:
			err = status.Errorf(codes.NotFound, "%q is not a unary call of the API, such as /kedi.v1.RunService/Invoke", r.URL.Path)
		case r.Method != http.MethodPost || mediaType != "application/json":
			err = status.Error(codes.InvalidArgument, "a call is a POST with Content-Type: application/json")
		default:
			calls[r.URL.Path].ServeHTTP(w, r.WithContext(ctx))
			return
		}
		_ = failures.Write(w, r, connectError(err)) // The client has gone.
	})
}

func (c *console) transcode(path string, method protoreflect.MethodDescriptor) http.Handler {
	call := func(ctx context.Context, request *connect.Request[dynamicpb.Message]) (*connect.Response[dynamicpb.Message], error) {
		for _, name := range []string{"traceparent", "tracestate"} {
			if value := request.Header().Get(name); value != "" {
				ctx = metadata.AppendToOutgoingContext(ctx, name, value)
			}
		}
		response := dynamicpb.NewMessage(method.Output())
		if err := c.API.Invoke(ctx, path, request.Msg, response); err != nil {
			return nil, connectError(err)
		}
		return connect.NewResponse(response), nil
	}
	return connect.NewUnaryHandler(path, call,
		connect.WithCodec(strictJSON{}),
		connect.WithReadMaxBytes(maxBodyBytes),
		connect.WithRequestInitializer(func(_ connect.Spec, message any) error {
			*message.(*dynamicpb.Message) = *dynamicpb.NewMessage(method.Input())
			return nil
		}),
	)
}

func connectError(err error) error {
	s := status.Convert(err)
	failure := connect.NewError(connect.Code(s.Code()), errors.New(s.Message()))
	for _, packed := range s.Proto().Details {
		if detail, err := connect.NewErrorDetail(packed); err == nil {
			failure.AddDetail(detail)
		}
		if retry := new(errdetails.RetryInfo); packed.UnmarshalTo(retry) == nil {
			failure.Meta().Set("Retry-After", fmt.Sprintf("%.0f", math.Ceil(retry.RetryDelay.AsDuration().Seconds())))
		}
	}
	return failure
}

// strictJSON refuses unknown fields, which Connect's own codec drops. A misspelt "ceiling" must
// not start a run without one.
type strictJSON struct{}

// Name implements connect.Codec.
func (strictJSON) Name() string { return "json" }

// Marshal implements connect.Codec.
func (strictJSON) Marshal(message any) ([]byte, error) {
	return protojson.Marshal(message.(proto.Message))
}

// Unmarshal implements connect.Codec.
func (strictJSON) Unmarshal(data []byte, message any) error {
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	decoder := jsontext.NewDecoder(bytes.NewBuffer(data))
	for range maxTokens + 1 {
		if _, err := decoder.ReadToken(); err != nil { // It is the end, or a mistake that protojson words.
			return protojson.Unmarshal(data, message.(proto.Message))
		}
	}
	return fmt.Errorf("a request may have at most %d JSON tokens", maxTokens)
}
