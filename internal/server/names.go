package server

import (
	"cmp"
	"errors"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/kedid/kedid/internal/engine/effect"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/store"
	"github.com/kedid/kedid/internal/toolsets"
)

// Validation has seen to the form of each name before it is read here.

// A collection is the start of its resources' names.
type collection string

const (
	runNames          collection = "runs/"
	programNames      collection = "programs/"
	conversationNames collection = "conversations/"
	toolsetNames      collection = toolsets.Prefix

	approvalsOfRun = "/approvals/"
)

// name is empty if id is.
func (c collection) name(id string) string {
	if id == "" {
		return ""
	}
	return string(c) + id
}

func (c collection) id(name string) string { return strings.TrimPrefix(name, string(c)) }

func approvalName(run, id string) string { return runNames.name(run) + approvalsOfRun + id }

func splitApprovalName(name string) (run, id string) {
	run, id, _ = strings.Cut(runNames.id(name), approvalsOfRun)
	return run, id
}

func revisionName(program string, revision int64) string {
	if program == "" {
		return ""
	}
	return programNames.name(program) + "@" + strconv.FormatInt(revision, 10)
}

// splitRevisionName gives the revision zero if the name has none.
func splitRevisionName(name string) (program string, revision int64) {
	program, number, _ := strings.Cut(programNames.id(name), "@")
	revision, _ = strconv.ParseInt(number, 10, 64)
	return program, revision
}

// outward makes an ID unique across runs, as an idempotency key must be.
func outward(run string, id effect.ID) string {
	if id == "" {
		return ""
	}
	return run + ":" + string(id)
}

// inward undoes outward.
func inward(outer string) (run string, id effect.ID) {
	run, place, _ := strings.Cut(outer, ":")
	return run, effect.ID(place)
}

// about names the resource in an error that says there is none.
func about(name string, err error) error {
	if errors.Is(err, store.ErrNotFound) {
		return fault.New(notFound, "there is no %s", name)
	}
	return err
}

// timestamp is nil for the zero time.
func timestamp(t time.Time) *timestamppb.Timestamp {
	if t.IsZero() {
		return nil
	}
	return timestamppb.New(t)
}

type pageRequest interface {
	GetPageSize() int32
	GetPageToken() string
}

// paged returns what list makes of the requested page, or of a shorter one if that is too large to send.
func paged[Response proto.Message](request pageRequest, list func(store.Page) (Response, error)) (Response, error) {
	const defaultSize, maxSize = 50, 1000
	page := store.Page{Size: min(cmp.Or(int(request.GetPageSize()), defaultSize), maxSize), Token: request.GetPageToken()}
	for {
		response, err := list(page)
		if err != nil || page.Size == 1 || proto.Size(response) <= MaxMessageBytes {
			return response, err
		}
		page.Size = max(1, page.Size/4)
	}
}
