package worker

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

func cpuTime(pid int) (time.Duration, error) {
	var t unix.Timespec
	err := unix.ClockGettime(int32(^pid<<3|2), &t) // the clock that clock_getcpuclockid(3) names
	return time.Duration(t.Nano()), err
}

// privateMemory returns what ending the process would free. Unlike its resident size, that leaves
// out the pages it shares with the zygote, and counts those it has copied.
func privateMemory(pid int) (int64, error) {
	pages, err := procSizes(pid, "smaps_rollup", "Private_Dirty", "SwapPss")
	if err != nil {
		return 0, err
	}
	tables, err := procSizes(pid, "status", "VmPTE")
	return pages + tables, err
}

// procSizes adds up the named fields of one of a process's files in /proc.
func procSizes(pid int, file string, fields ...string) (int64, error) {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, file))
	if err != nil {
		return 0, err
	}
	var sum int64
	for line := range strings.Lines(string(text)) {
		if field, value, _ := strings.Cut(line, ":"); slices.Contains(fields, field) {
			kib, err := strconv.ParseInt(strings.Trim(value, " \tkB\n"), 10, 64)
			if err != nil {
				return 0, err
			}
			sum += kib << 10
		}
	}
	return sum, nil
}
