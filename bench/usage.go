package main

import (
	"bufio"
	"context"
	"errors"
	"net/http"
	"strconv"
	"strings"

	"github.com/prometheus/procfs"
)

// withMetrics is the flag that usage needs.
const withMetrics = "--metrics=127.0.0.1:0"

// A usage is what a daemon holds at one moment.
type usage struct {
	runs, goroutines, files float64
	// resident is its memory in bytes, and peak the most that it has been.
	resident, peak float64
}

func (d *daemon) usage(ctx context.Context) (u usage, _ error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+d.metrics+"/metrics", http.NoBody)
	if err != nil {
		return u, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return u, err
	}
	defer response.Body.Close()
	wanted := map[string]*float64{
		"kedid_runs_active": &u.runs, "go_goroutines": &u.goroutines, "process_open_fds": &u.files, "process_resident_memory_bytes": &u.resident,
	}
	lines := bufio.NewScanner(response.Body)
	for lines.Scan() {
		if name, value, _ := strings.Cut(lines.Text(), " "); wanted[name] != nil {
			if *wanted[name], err = strconv.ParseFloat(value, 64); err != nil {
				return u, err
			}
			delete(wanted, name)
		}
	}
	if len(wanted) > 0 {
		return u, errors.Join(errors.New("the daemon's metrics are incomplete"), lines.Err())
	}

	process, err := procfs.NewProc(d.cmd.Process.Pid)
	if err != nil {
		return u, err
	}
	status, err := process.NewStatus()
	u.peak = float64(status.VmHWM)
	return u, err
}
