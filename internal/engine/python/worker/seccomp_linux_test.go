//go:build amd64 || arm64

package worker

import (
	"encoding/binary"
	"slices"
	"testing"

	"golang.org/x/net/bpf"
)

func TestFilterAllowsTheListedCallsAndNoOther(t *testing.T) {
	filter := must(seccompFilter())
	raw := make([]bpf.RawInstruction, len(filter)/8)
	must(binary.Decode(filter, binary.NativeEndian, raw))
	program, _ := bpf.Disassemble(raw)
	vm := must(bpf.NewVM(program))
	allows := func(call uint32, args []condition) bool {
		data := make([]byte, 64) // Unlike the kernel, this machine reads words as big-endian.
		binary.BigEndian.PutUint32(data[callOffset:], call)
		binary.BigEndian.PutUint32(data[archOffset:], auditArch)
		for _, c := range args {
			binary.BigEndian.PutUint32(data[c.offset:], binary.BigEndian.Uint32(data[c.offset:])|c.values[0])
		}
		return uint32(must(vm.Run(data))) == allow.Val
	}

	listed := map[uint32][]condition{}
	for _, call := range slices.Concat(harmlessCalls, archCalls) {
		listed[call] = nil
	}
	for _, r := range slices.Concat(rules, archRules) {
		listed[r.call] = r.conditions
	}
	const x32 = 1 << 30
	for call := range uint32(1024) {
		if args, want := listed[call]; allows(call, args) != want || allows(call|x32, args) {
			t.Errorf("wrong verdict on call %d, which is listed: %v", call, want)
		}
	}
}
