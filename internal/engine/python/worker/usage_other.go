//go:build !linux

package worker

import (
	"errors"
	"time"
)

// Off Linux workers are not measured, and each keeps the charge with which it was admitted.

func cpuTime(int) (time.Duration, error) { return 0, errors.ErrUnsupported }
func privateMemory(int) (int64, error)   { return 0, errors.ErrUnsupported }
