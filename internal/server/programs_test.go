package server_test

import (
	"testing"

	"google.golang.org/grpc/codes"

	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
)

func (w *world) push(id string, start *kediv1.Start) (*kediv1.StoredProgram, error) {
	return w.programs().CreateProgram(w.context(), &kediv1.CreateProgramRequest{ProgramId: id, Program: start.GetProgram()})
}

func stored(t *testing.T, name, more string) *kediv1.Start {
	return message[kediv1.Start](t, `query: "q" stored_program: "`+name+`" `+more)
}

func TestAProgramHasRevisionsThatNeverChange(t *testing.T) {
	onEachStore(t, nil, nil, func(t *testing.T, a, b, _ *world) {
		one, two := query(t, "= one", "", ""), query(t, "= two", "", "")
		for i, start := range []*kediv1.Start{one, one, two} {
			wantEqual(t, must(a.push("p", start))(t).Revision, []int32{1, 1, 2}[i])
		}
		must(a.push("other", one))(t)
		b.gives(stored(t, "programs/p", ""), `"two"`)
		b.gives(stored(t, "programs/p@1", ""), `"one"`)
		b.refuses(stored(t, "programs/p@3", ""), codes.NotFound, "NOT_FOUND", "programs/p@3")

		got := must(b.programs().GetProgram(b.context(), &kediv1.GetProgramRequest{Name: "programs/p@1"}))(t)
		wantEqual(t, got, &kediv1.StoredProgram{Name: "programs/p", Revision: 1, Author: "anonymous", Program: one.GetProgram(), CreateTime: got.CreateTime})

		page := must(b.programs().ListPrograms(b.context(), &kediv1.ListProgramsRequest{PageSize: 1}))(t)
		wantEqual(t, page.Programs[0].Name, "programs/other")
		page = must(b.programs().ListPrograms(b.context(), &kediv1.ListProgramsRequest{PageToken: page.NextPageToken}))(t)
		wantEqual(t, page.Programs, []*kediv1.StoredProgram{{Name: "programs/p", Revision: 2, Author: "anonymous", CreateTime: page.Programs[0].CreateTime}})
	})
}

func TestARunKeepsTheRevisionThatItBeganWith(t *testing.T) {
	onEachStore(t, quick, nil, func(t *testing.T, a, b, _ *world) {
		must(a.push("p", query(t, "= old <t()>", tool(readOnly), "")))(t)
		start := stored(t, "programs/p", `request_id: "r"`)
		name := a.detach(start)
		wantEqual(t, a.reaches(name, kediv1.Run_STATE_PARKED).StoredProgram, "programs/p@1")

		must(a.push("p", query(t, "= new", "", "")))(t)
		remove := &kediv1.DeleteProgramRequest{Name: "programs/p"}
		must(a.programs().DeleteProgram(a.context(), remove))(t)
		wantStatus(t, errorOf(a.programs().DeleteProgram(a.context(), remove)), codes.NotFound, "NOT_FOUND", "programs/p")

		c := b.run(start)
		c.reply(c.tool(), ok)
		c.gives(`"old ok"`)
	})
}

func TestAProgramWithMistakesIsNotStored(t *testing.T) {
	w := newWorld(t)
	failure := wantStatus(t, errorOf(w.push("p", query(t, "= <nope>", "", ""))), codes.InvalidArgument, "INVALID_PROGRAM", "nope")
	wantEqual(t, len(failure.Diagnostics), 1)
	wantStatus(t, errorOf(w.push("a/b", query(t, "= x", "", ""))), codes.InvalidArgument, "INVALID_REQUEST", "program_id")
	wantEqual(t, len(must(w.programs().ListPrograms(w.context(), &kediv1.ListProgramsRequest{}))(t).Programs), 0)
}
