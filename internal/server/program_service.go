package server

import (
	"context"
	"errors"

	"github.com/grpc-ecosystem/go-grpc-middleware/v2/interceptors/logging"
	"google.golang.org/protobuf/types/known/emptypb"

	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
	"github.com/kedid/kedid/internal/engine"
	"github.com/kedid/kedid/internal/engine/diag"
	"github.com/kedid/kedid/internal/identity"
	"github.com/kedid/kedid/internal/store"
)

type programService struct {
	kediv1.UnimplementedProgramServiceServer
	*service
}

func (s *programService) Compile(ctx context.Context, request *kediv1.CompileRequest) (*kediv1.CompileResponse, error) {
	program, err := s.compile(ctx, request.Program)
	if mistakes, ok := errors.AsType[diag.List](err); ok {
		return &kediv1.CompileResponse{Diagnostics: diagnostics(mistakes)}, nil
	}
	if err != nil {
		return nil, err
	}
	response := &kediv1.CompileResponse{
		Ok:          true,
		Diagnostics: diagnostics(program.Warnings),
		Signatures:  each(program.Queries, signature),
	}
	if program.Python != nil {
		response.Python = position(*program.Python)
	}
	if request.Model != nil {
		warnings, err := s.Runs.Warnings(ctx, program, *request.Model)
		if err != nil {
			return nil, err
		}
		response.Diagnostics = diagnostics(warnings)
	}
	if request.Explain != nil {
		explained, err := program.Explain(ctx, *request.Explain)
		if err != nil {
			return nil, err
		}
		response.Explanation = explanation(explained)
	}
	return response, nil
}

// CreateProgram stores the program as it is given. Each run merges the toolsets as they are then.
func (s *programService) CreateProgram(ctx context.Context, request *kediv1.CreateProgramRequest) (*kediv1.StoredProgram, error) {
	logging.AddFields(ctx, logging.Fields{"program", programNames.name(request.ProgramId)})
	if _, err := s.compile(ctx, request.Program); err != nil {
		return nil, err
	}
	source, err := sourceOf(request.Program)
	if err != nil {
		return nil, err
	}
	revision, err := s.tenant(ctx).PushProgram(ctx, request.ProgramId, source.Stored(), identity.FromContext(ctx).Name)
	return revisionMessage(revision), err
}

func (s *programService) GetProgram(ctx context.Context, request *kediv1.GetProgramRequest) (*kediv1.StoredProgram, error) {
	program, revision, err := s.storedProgram(ctx, request.Name)
	m := revisionMessage(revision)
	m.Program = program
	return m, err
}

func (s *programService) ListPrograms(ctx context.Context, request *kediv1.ListProgramsRequest) (*kediv1.ListProgramsResponse, error) {
	return paged(request, func(page store.Page) (*kediv1.ListProgramsResponse, error) {
		found, next, err := s.tenant(ctx).Programs(ctx, page)
		return &kediv1.ListProgramsResponse{Programs: each(found, revisionMessage), NextPageToken: next}, err
	})
}

func (s *programService) DeleteProgram(ctx context.Context, request *kediv1.DeleteProgramRequest) (*emptypb.Empty, error) {
	logging.AddFields(ctx, logging.Fields{"program", request.Name})
	return new(emptypb.Empty), about(request.Name, s.tenant(ctx).DeleteProgram(ctx, programNames.id(request.Name)))
}

func revisionMessage(r store.Revision) *kediv1.StoredProgram {
	return &kediv1.StoredProgram{Name: programNames.name(r.Program), Revision: int32(r.Number), Author: r.Who, CreateTime: timestamp(r.CreateTime)}
}

func signature(s engine.Signature) *kediv1.Signature {
	return &kediv1.Signature{
		Name:             text(s.Name),
		Description:      text(s.Description),
		ParametersSchema: text(s.Parameters),
		ResultSchema:     text(s.Result),
	}
}
