//go:build !linux || !(amd64 || arm64)

package worker

import "errors"

func seccompFilter() ([]byte, error) {
	return nil, errors.New("the sandbox needs Linux on amd64 or arm64")
}
