package store

import (
	"errors"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kedid/kedid/internal/identity"
)

func readColumn[T any](column []byte) (v T, err error) {
	err = fromColumn(&v).(scanner).Scan(column)
	return v, err
}

func checkRecordCanGrow[T any](t *testing.T, column []byte, want T) {
	t.Helper()
	for _, added := range [][]string{nil, {""}, {"one", "two", "three"}} {
		got, err := readColumn[T](append(column, pack(added...)...))
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("with %q added: %v %s", added, err, diff)
		}
	}
	for _, damaged := range [][]byte{pack("too few"), column[:len(column)-1]} {
		if _, err := readColumn[T](damaged); !errors.Is(err, errDamaged) {
			t.Errorf("%q gives %v", damaged, err)
		}
	}
}

func TestALaterReleaseMayAddFieldsToARecord(t *testing.T) {
	caller := identity.Identity{Tenant: "acme", Name: "ada", Roles: []identity.Role{identity.Runner}, Groups: []string{"finance"}}
	checkRecordCanGrow(t, toColumn(caller).([]byte), caller)
	cancel := Cancel{Who: "ada", Reason: "a mistake"}
	checkRecordCanGrow(t, toColumn(cancel).([]byte), &cancel)
}
