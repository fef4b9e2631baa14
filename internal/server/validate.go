package server

import (
	"context"

	"buf.build/go/protovalidate"
	validation "github.com/grpc-ecosystem/go-grpc-middleware/v2/interceptors/protovalidate"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
	"github.com/kedid/kedid/internal/cache"
	"github.com/kedid/kedid/internal/identity"
	"github.com/kedid/kedid/internal/runs"
)

// validCacheBytes is room for the digests of some thousands of programs.
const validCacheBytes = 8 << 20

// A validator holds messages to their rules. The program in a Start is most of that work, and is
// mostly one that has passed before. So it is left out of Validate, and is for program to check.
type validator struct {
	rules       protovalidate.Validator
	sansProgram protovalidate.ValidationOption
	whole       grpc.UnaryServerInterceptor
	valid       *cache.Cache[runs.Digest, any]
}

func newValidator() (*validator, error) {
	// One violation is enough to refuse a message, and a large one could hold millions.
	rules, err := protovalidate.New(protovalidate.WithFailFast())
	if err != nil {
		return nil, err
	}
	program := new(kediv1.Start).ProtoReflect().Descriptor().Fields().ByName("program")
	return &validator{
		rules: rules,
		sansProgram: protovalidate.WithFilter(protovalidate.FilterFunc(func(_ protoreflect.Message, d protoreflect.Descriptor) bool {
			return d != program
		})),
		whole: validation.UnaryServerInterceptor(rules),
		valid: cache.New[runs.Digest, any](validCacheBytes),
	}, nil
}

// Validate implements protovalidate.Validator.
func (v *validator) Validate(m proto.Message, options ...protovalidate.ValidationOption) error {
	return v.rules.Validate(m, append(options, v.sansProgram)...)
}

// program checks the program in a Start, given its digest, and fails as the interceptor would.
func (v *validator) program(ctx context.Context, start *kediv1.Start, digest runs.Digest) error {
	_, err := v.valid.Get(ctx, identity.FromContext(ctx).Tenant, digest, 0, func() (any, error) {
		// Every request has its Start under the same name, and so a violation's path fits them all.
		return v.whole(ctx, &kediv1.InvokeRequest{Start: start}, nil, func(context.Context, any) (any, error) { return true, nil })
	})
	return err
}
