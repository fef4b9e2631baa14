// Package limits bounds what one program may ask of the daemon.
package limits

import "time"

// Limits holds the bounds. An error about one names it as its flag does, such as "max-steps".
// A durable run stores them under those names.
type Limits struct {
	ProgramBytes int `json:"max-program-bytes"` // all files and definitions of a program
	ProgramFiles int `json:"max-program-files"`
	Nesting      int `json:"max-nesting"`     // blocks, calls in text, annotations and JSON
	ValueBytes   int `json:"max-value-bytes"` // one text, argument or result

	CallRequests   int `json:"max-call-requests"`   // model requests of one call
	RunRequests    int `json:"max-run-requests"`    // model requests of one run
	Steps          int `json:"max-steps"`           // statements, iterations and tool attempts of one run
	RunBytes       int `json:"max-run-bytes"`       // all the text and values that one run makes
	ScratchBytes   int `json:"max-scratch-bytes"`   // the private files of one run
	Tasks          int `json:"max-tasks"`           // unfinished tasks of one run
	LoopIterations int `json:"max-loop-iterations"` // of one conditional loop
	CallDepth      int `json:"max-call-depth"`      // procedures inside procedures

	Subagents Subagents `json:"subagents"`
}

// Subagents bounds the subagents of one run. Passing a bound fails the child, and not the run.
type Subagents struct {
	Active    int           `json:"max-subagents"` // at work at once
	Depth     int           `json:"max-subagent-depth"`
	Time      time.Duration `json:"max-subagent-time"`       // of one task, less its waits for approval
	Requests  int           `json:"max-subagent-requests"`   // of one task
	ToolCalls int           `json:"max-subagent-tool-calls"` // of one task
	Tokens    int64         `json:"max-subagent-tokens"`     // of one task, or zero for no limit
	// Recover lets a parent answer though a delegation has failed.
	Recover bool `json:"recover"`
}

// Default returns limits that lie above real use.
func Default() Limits {
	return Limits{
		ProgramBytes: 4 << 20,
		ProgramFiles: 256,
		Nesting:      100,
		ValueBytes:   4 << 20,

		CallRequests:   50,
		RunRequests:    1000,
		Steps:          1_000_000,
		RunBytes:       256 << 20,
		ScratchBytes:   64 << 20,
		Tasks:          10_000,
		LoopIterations: 10_000,
		CallDepth:      200,

		Subagents: Subagents{Active: 4, Depth: 5, Time: 2 * time.Minute, Requests: 8, ToolCalls: 16},
	}
}
