package client

import (
	"context"
	"iter"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"

	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
)

// Compiled is what the daemon found in a program that can run.
type Compiled struct {
	Warnings []*kediv1.Diagnostic
	// Python is the first place that needs Python, or nil if none does.
	Python *kediv1.Position
	// Signatures lists what an [Input] may name as its Query.
	Signatures []*kediv1.Signature
	// Explanation is set only if [CompileOptions] ask for it.
	Explanation *kediv1.Explanation
}

// CompileOptions ask [Client.Compile] for more than its checks. Nil asks for nothing more.
type CompileOptions struct {
	// Explain asks what the model calls of a run may do. It points to the run's Query, as in an [Input].
	Explain *string
	// Model asks for warnings of what each call's model cannot enforce, or will refuse. It points
	// to the run's Model, as in an [Input].
	Model *string
}

// Compile checks a program, and runs nothing in it. Mistakes come as an [*Error] with Diagnostics.
func (c *Client) Compile(ctx context.Context, program *Program, options *CompileOptions) (*Compiled, error) {
	defined, err := define(program)
	if err != nil {
		return nil, err
	}
	request := &kediv1.CompileRequest{Program: defined.program}
	if options != nil {
		request.Explain, request.Model = options.Explain, options.Model
	}
	response, err := c.programs.Compile(ctx, request, callOptions...)
	if err != nil {
		return nil, statusError(err)
	}
	if !response.Ok {
		failure := &kediv1.Failure{Code: int32(codes.InvalidArgument), Reason: "INVALID_PROGRAM", Diagnostics: response.Diagnostics}
		if i := slices.IndexFunc(failure.Diagnostics, isMistake); i >= 0 {
			first := failure.Diagnostics[i]
			failure.Message, failure.Position, failure.SourceLine = first.Message, first.Position, first.SourceLine
		}
		return nil, &Error{Failure: failure}
	}
	return &Compiled{Warnings: response.Diagnostics, Python: response.Python, Signatures: response.Signatures, Explanation: response.Explanation}, nil
}

// CreateProgram stores a program as the next revision of a name, unless it is the same as the
// latest. To run it, set [Program.Stored].
func (c *Client) CreateProgram(ctx context.Context, name string, program *Program) (*kediv1.StoredProgram, error) {
	defined, err := define(program)
	if err != nil {
		return nil, err
	}
	return call(ctx, c.programs.CreateProgram, &kediv1.CreateProgramRequest{
		ProgramId: strings.TrimPrefix(name, "programs/"), Program: defined.program,
	})
}

// GetProgram returns the latest revision of a stored program, or the one that "name@3" names.
func (c *Client) GetProgram(ctx context.Context, name string) (*kediv1.StoredProgram, error) {
	return call(ctx, c.programs.GetProgram, &kediv1.GetProgramRequest{Name: qualify("programs/", name)})
}

// ListPrograms yields the latest revision of each stored program, without its content.
func (c *Client) ListPrograms(ctx context.Context) iter.Seq2[*kediv1.StoredProgram, error] {
	return pages(func(token string) ([]*kediv1.StoredProgram, string, error) {
		page, err := call(ctx, c.programs.ListPrograms, &kediv1.ListProgramsRequest{PageToken: token})
		return page.GetPrograms(), page.GetNextPageToken(), err
	})
}

// DeleteProgram deletes a stored program with all its revisions. Runs that have begun go on.
func (c *Client) DeleteProgram(ctx context.Context, name string) error {
	_, err := call(ctx, c.programs.DeleteProgram, &kediv1.DeleteProgramRequest{Name: qualify("programs/", name)})
	return err
}
