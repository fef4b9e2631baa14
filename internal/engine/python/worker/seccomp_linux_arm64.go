package worker

import "golang.org/x/sys/unix"

const auditArch = unix.AUDIT_ARCH_AARCH64

// arm64 has only the forms of system calls that all architectures share.
var (
	archCalls []uint32
	archRules []rule
)
