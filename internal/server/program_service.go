package server

import (
	"context"
	"errors"

	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
	"github.com/kedid/kedid/internal/engine"
	"github.com/kedid/kedid/internal/engine/diag"
	"github.com/kedid/kedid/internal/runs"
)

type programService struct {
	kediv1.UnimplementedProgramServiceServer
	runs *runs.Manager
}

func (s *programService) Compile(ctx context.Context, request *kediv1.CompileRequest) (*kediv1.CompileResponse, error) {
	source, err := sourceOf(request.Program)
	if err != nil {
		return nil, err
	}
	program, err := s.runs.Compile(ctx, source)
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
	if request.Explain != nil {
		explained, err := program.Explain(ctx, *request.Explain)
		if err != nil {
			return nil, err
		}
		response.Explanation = explanation(explained)
	}
	return response, nil
}

func signature(s engine.Signature) *kediv1.Signature {
	return &kediv1.Signature{
		Name:             text(s.Name),
		Description:      text(s.Description),
		ParametersSchema: text(s.Parameters),
		ResultSchema:     text(s.Result),
	}
}
