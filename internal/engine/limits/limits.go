// Package limits bounds what one program may ask of the daemon.
package limits

// Limits holds the bounds. An error about one names it as its flag does, such as "max-steps".
type Limits struct {
	ProgramBytes int // max-program-bytes: all files and definitions of a program
	ProgramFiles int // max-program-files
	Nesting      int // max-nesting: blocks, calls in text, annotations and JSON
	ValueBytes   int // max-value-bytes: one text, argument or result

	CallRequests   int // max-call-requests: model requests of one call
	RunRequests    int // max-run-requests: model requests of one run
	Steps          int // max-steps: statements, iterations and tool attempts of one run
	RunBytes       int // max-run-bytes: all the text and values that one run makes
	ScratchBytes   int // max-scratch-bytes: the private files of one run
	Tasks          int // max-tasks: unfinished tasks of one run
	LoopIterations int // max-loop-iterations: of one conditional loop
	CallDepth      int // max-call-depth: procedures inside procedures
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
	}
}
