package worker

import "golang.org/x/sys/unix"

const auditArch = unix.AUDIT_ARCH_X86_64

// archCalls are older forms of harmlessCalls, which arm64 never had.
var archCalls = []uint32{
	unix.SYS_ACCESS, unix.SYS_ALARM, unix.SYS_DUP2, unix.SYS_EPOLL_WAIT, unix.SYS_LSTAT, unix.SYS_PAUSE,
	unix.SYS_POLL, unix.SYS_READLINK, unix.SYS_SELECT, unix.SYS_STAT, unix.SYS_TIME,
}

// archRules has the open that musl uses.
var archRules = []rule{{unix.SYS_OPEN, []condition{without(1, unsafeOpenFlags)}}}
