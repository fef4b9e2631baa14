//go:build amd64 || arm64

package worker

import (
	"cmp"
	"encoding/binary"
	"slices"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// harmlessCalls are allowed whatever their arguments. Any call not listed here or in rules fails
// with EPERM.
var harmlessCalls = []uint32{
	// Descriptors that the worker already has.
	unix.SYS_READ, unix.SYS_READV, unix.SYS_PREAD64, unix.SYS_WRITE, unix.SYS_WRITEV, unix.SYS_LSEEK,
	unix.SYS_CLOSE, unix.SYS_DUP, unix.SYS_DUP3, unix.SYS_GETDENTS64, unix.SYS_GETSOCKNAME,
	// Paths, for their metadata.
	unix.SYS_FSTAT, unix.SYS_NEWFSTATAT, unix.SYS_STATX, unix.SYS_FACCESSAT, unix.SYS_FACCESSAT2,
	unix.SYS_READLINKAT, unix.SYS_GETCWD, unix.SYS_CHDIR, unix.SYS_FCHDIR,
	// Memory.
	unix.SYS_BRK, unix.SYS_MUNMAP, unix.SYS_MREMAP, unix.SYS_MPROTECT,
	// Waiting, and time.
	unix.SYS_EPOLL_CREATE1, unix.SYS_EPOLL_CTL, unix.SYS_EPOLL_PWAIT, unix.SYS_PPOLL, unix.SYS_PSELECT6,
	unix.SYS_NANOSLEEP, unix.SYS_CLOCK_NANOSLEEP, unix.SYS_SCHED_YIELD, unix.SYS_RESTART_SYSCALL,
	unix.SYS_CLOCK_GETTIME, unix.SYS_CLOCK_GETRES, unix.SYS_GETTIMEOFDAY, unix.SYS_TIMES, unix.SYS_GETRUSAGE,
	// Its own signals.
	unix.SYS_RT_SIGACTION, unix.SYS_RT_SIGPROCMASK, unix.SYS_RT_SIGRETURN, unix.SYS_SIGALTSTACK,
	unix.SYS_SETITIMER, unix.SYS_GETITIMER,
	// Itself.
	unix.SYS_GETPID, unix.SYS_GETPPID, unix.SYS_GETTID, unix.SYS_GETUID, unix.SYS_GETEUID, unix.SYS_GETGID,
	unix.SYS_GETEGID, unix.SYS_UNAME, unix.SYS_GETRANDOM, unix.SYS_EXIT, unix.SYS_EXIT_GROUP,
}

// Landlock decides what may be opened to read. It ignores O_PATH, and at first it ignored O_TRUNC.
const unsafeOpenFlags = unix.O_ACCMODE | unix.O_CREAT | unix.O_TRUNC | unix.O_PATH | unix.O_TMPFILE&^unix.O_DIRECTORY

// Constants that package unix lacks.
const (
	ioctlNonblocking, ioctlInherit, ioctlCloseOnExec = 0x5421, 0x5450, 0x5451

	futexWait, futexWake, futexWaitBitset, futexWakeBitset = 0, 1, 9, 10
	futexPrivate, futexRealtime                            = 128, 256
)

var rules = []rule{
	{unix.SYS_OPENAT, []condition{without(2, unsafeOpenFlags)}},
	// Shared anonymous memory outlives its mapping, and so would escape every limit.
	{unix.SYS_MMAP, []condition{masked(3, unix.MAP_SHARED|unix.MAP_ANONYMOUS|unix.MAP_HUGETLB, 0, unix.MAP_SHARED, unix.MAP_ANONYMOUS)}},
	{unix.SYS_MADVISE, []condition{oneOf(2, unix.MADV_NORMAL, unix.MADV_DONTNEED, unix.MADV_FREE)}},
	// Locks, leases and shared futexes reach other processes, and F_SETOWN signals them.
	{unix.SYS_FCNTL, []condition{oneOf(1, unix.F_GETFD, unix.F_SETFD, unix.F_GETFL, unix.F_SETFL, unix.F_DUPFD, unix.F_DUPFD_CLOEXEC)}},
	{unix.SYS_IOCTL, []condition{oneOf(1, ioctlNonblocking, ioctlInherit, ioctlCloseOnExec)}},
	{unix.SYS_FUTEX, []condition{
		masked(1, futexPrivate, futexPrivate),
		masked(1, ^uint32(futexPrivate|futexRealtime), futexWait, futexWake, futexWaitBitset, futexWakeBitset),
	}},
	// asyncio wakes itself through a pair of sockets. Datagram ones could send to any named socket.
	{unix.SYS_SOCKETPAIR, []condition{oneOf(0, unix.AF_UNIX), masked(1, ^uint32(unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK), unix.SOCK_STREAM)}},
	{unix.SYS_SENDTO, []condition{without(3, unix.MSG_OOB)}},
	{unix.SYS_RECVFROM, []condition{without(3, unix.MSG_OOB)}},
	// It may ask about itself, and change nothing.
	{unix.SYS_PRLIMIT64, slices.Concat([]condition{oneOf(0, 0)}, null(2))},
	{unix.SYS_SCHED_GETAFFINITY, []condition{oneOf(0, 0)}},
}

// A rule allows a system call if all its conditions hold.
type rule struct {
	call       uint32
	conditions []condition
}

// A condition holds if a word of struct seccomp_data, once masked, is one of the values.
type condition struct {
	offset, mask uint32
	values       []uint32
}

// Offsets in struct seccomp_data. Arguments take eight bytes, the low half first.
const callOffset, archOffset, argsOffset = 0, 4, 16

func masked(arg, mask uint32, values ...uint32) condition {
	return condition{argsOffset + 8*arg, mask, values}
}

func oneOf(arg uint32, values ...uint32) condition { return masked(arg, ^uint32(0), values...) }
func without(arg, flags uint32) condition          { return masked(arg, flags, 0) }

func null(arg uint32) []condition {
	low, high := oneOf(arg, 0), oneOf(arg, 0)
	high.offset += 4
	return []condition{low, high}
}

var (
	allow  = bpf.RetConstant{Val: unix.SECCOMP_RET_ALLOW}
	refuse = bpf.RetConstant{Val: unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)}
)

// seccompFilter returns the filter as an array of struct sock_filter.
func seccompFilter() ([]byte, error) {
	// Another architecture's numbers mean other calls.
	program := condition{archOffset, ^uint32(0), []uint32{auditArch}}.compile()
	program = append(program, bpf.LoadAbsolute{Off: callOffset, Size: 4})
	all := slices.Concat(rules, archRules)
	for _, call := range slices.Concat(harmlessCalls, archCalls) {
		all = append(all, rule{call: call})
	}
	slices.SortFunc(all, func(a, b rule) int { return cmp.Compare(a.call, b.call) })
	raw, err := bpf.Assemble(append(program, search(all)...))
	if err != nil {
		return nil, err
	}
	return binary.Append(nil, binary.NativeEndian, raw)
}

// search returns code that gives the verdict on the call in the accumulator. It halves the sorted
// rules, since the kernel runs a filter on every call there is whenever a worker installs it.
func search(sorted []rule) (code []bpf.Instruction) {
	if len(sorted) <= 8 {
		for _, r := range sorted {
			code = append(code, r.compile()...)
		}
		return append(code, refuse)
	}
	half := len(sorted) / 2
	low := search(sorted[:half])
	code = append(code, bpf.JumpIf{Cond: bpf.JumpLessThan, Val: sorted[half].call, SkipTrue: 1}, bpf.Jump{Skip: uint32(len(low))})
	return slices.Concat(code, low, search(sorted[half:]))
}

// compile returns code that gives the verdict if the accumulator holds r's call.
func (r rule) compile() []bpf.Instruction {
	var body []bpf.Instruction
	for _, c := range r.conditions {
		body = append(body, c.compile()...)
	}
	body = append(body, allow)
	return slices.Insert(body, 0, bpf.Instruction(bpf.JumpIf{Cond: bpf.JumpNotEqual, Val: r.call, SkipTrue: uint8(len(body))}))
}

// compile returns code that refuses the call unless c holds.
func (c condition) compile() []bpf.Instruction {
	code := []bpf.Instruction{bpf.LoadAbsolute{Off: c.offset, Size: 4}, bpf.ALUOpConstant{Op: bpf.ALUOpAnd, Val: c.mask}}
	for i, value := range c.values {
		code = append(code, bpf.JumpIf{Cond: bpf.JumpEqual, Val: value, SkipTrue: uint8(len(c.values) - i)})
	}
	return append(code, refuse)
}
