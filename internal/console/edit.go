package console

import (
	"errors"
	"net/http"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/kedid/kedid/internal/engine/limits"
	"github.com/kedid/kedid/internal/engine/types"
)

// An edit takes three steps, none of which keeps anything here: the form, a preview of the change
// that carries the new arguments, and the decision.

var errTooLarge = status.Error(codes.InvalidArgument, "the console can edit arguments of up to 1 MiB")

func (c *console) edit(r *http.Request) (page, error) {
	shown, err := c.card(r)
	if err != nil {
		return page{}, err
	}
	if !shown.Pending() {
		return page{Redirect: pathOf(shown.Name)}, nil
	}
	return editPage(shown, formOf(shown, shown.Arguments), nil)
}

func editPage(c card, f *form, problem error) (page, error) {
	if f == nil {
		return page{}, errTooLarge
	}
	return page{Template: "edit", Title: "Edit arguments", Section: "/", Problem: problem, Data: struct {
		Card card
		Form *form
	}{c, f}}, nil
}

func (c *console) previewEdit(r *http.Request) (page, error) {
	shown, err := c.submitted(r)
	if err != nil {
		return page{}, err
	}
	if !shown.Pending() {
		return approvalPage(shown, status.Error(codes.FailedPrecondition, "the approval was closed while you were editing")), nil
	}
	f := formOf(shown, valueOf(r.PostFormValue("arguments")))
	if f == nil || shown.Arguments == nil {
		return page{}, errTooLarge
	}
	if r.PostForm.Has("back") {
		return editPage(shown, f, nil)
	}

	text, ok := f.read(func(name string) string { return typed(r, name) })
	if !ok || !check(f, shown.Request.ParametersSchema, text) {
		return editPage(shown, f, status.Error(codes.InvalidArgument, "these arguments do not fit the tool"))
	}
	edited := valueOf(text)
	if edited == nil {
		return page{}, errTooLarge
	}
	changed := changes("", shown.Arguments, edited)
	if len(changed) == 0 {
		return editPage(shown, f, status.Error(codes.InvalidArgument, "nothing has been changed"))
	}
	return page{Template: "preview", Title: "Review the change", Section: "/", Data: struct {
		Card    card
		Edited  *node
		Changes []change
	}{shown, edited, changed}}, nil
}

// check marks the fields whose values break the schema. It uses the engine's validator, whose work
// is bounded whatever a stranger's schema asks. A schema that this cannot read is left to the run,
// which judges every edit in any case.
func check(f *form, schema, arguments string) (ok bool) {
	nesting := limits.Default().Nesting
	t, err := types.FromSchema("arguments", []byte(schema), nesting)
	if err == nil {
		_, err = types.Decode([]byte(arguments), t, types.Strict, nesting)
	}
	violations, _ := errors.AsType[types.Violations](err)
	for _, violation := range violations {
		f.Root.blame(violation)
	}
	return len(violations) == 0
}
