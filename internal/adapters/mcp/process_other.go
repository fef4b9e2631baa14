//go:build !linux

package mcp

import "syscall"

// processAttributes leaves a server whose daemon is killed to notice the end of its input.
func processAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }
