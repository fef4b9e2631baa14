// Package worker runs Python in processes that are cheap to start and safe to hand to strangers.
//
// A [Pool] starts one zygote, which imports everything once and then forks a [Worker] for each run.
// The zygote imports the module [Config.Main], calls its warm() if it has one, and before that, in a
// sandboxed pool, its before_sandbox(). In each worker, once that is confined, it calls
//
//	serve(channel)
//
// A worker that is forked ahead of need first calls rehearse(), if there is one.
//
// The channel has send(bytes) and receive() -> bytes, which raises EOFError after [Worker.Close].
// A MemoryError that serve lets through is reported as the limit max-python-memory, and any other
// exception as a crash. serve is called before the run's files are in place; they are there by the
// first frame. It is for serve to put [Worker.Root] on sys.path. warm must leave no thread running
// and no file open.
//
// Embedded source is imported from memory. Its code has file names such as "<kedid>/kedi/types.py":
// a frame is ours if its co_filename starts with "<kedid>/".
package worker

import (
	"io/fs"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// Config describes a pool. A limit that is zero does not apply, so a sandboxed pool should start
// from [Defaults].
type Config struct {
	// Python returns the interpreter. It is asked whenever a zygote has to be started.
	Python func() (string, error)
	// Source has at its top the Python packages that run inside workers. Embed it with "all:" or a
	// pattern, or __init__.py is left out.
	Source fs.FS
	// Main names the module of Source that has serve.
	Main string

	// Sandbox confines workers. Without it they have this process's rights, and its environment,
	// working directory and standard input, and they print to its standard error.
	Sandbox bool
	// Warm is how many workers are forked ahead of need.
	Warm int

	MaxWorkers  int           // max-python-workers: an eighth more are kept for Spec.Reserved
	CPU         time.Duration // max-python-cpu: of a worker's whole life, rounded up to seconds
	Wall        time.Duration // max-python-wall: of one Receive; a run adds up those between two effects
	Memory      int64         // max-python-memory: what a worker may map beyond the zygote; Linux only
	TotalMemory int64         // max-python-total-memory: what all workers really use
	MaxFrame    int           // max-python-frame: zero means the default

	budget *budget
}

// Shared returns c, such that all pools made from it count towards one MaxWorkers and TotalMemory.
func (c Config) Shared() Config {
	c.budget = newBudget(c.MaxWorkers, c.TotalMemory)
	return c
}

const defaultMaxFrame = 32 << 20

// Defaults returns the limits of a sandboxed pool. The caller sets Python, Source and Main.
func Defaults() Config {
	return Config{
		Sandbox:     true,
		Warm:        4,
		MaxWorkers:  4096,
		CPU:         30 * time.Second,
		Wall:        2 * time.Minute,
		Memory:      256 << 20,
		TotalMemory: availableMemory() / 2,
		MaxFrame:    defaultMaxFrame,
	}
}

// availableMemory returns the container's memory, or else the machine's.
func availableMemory() int64 {
	n, err := memlimit.ApplyFallback(memlimit.FromCgroup, memlimit.FromSystem)()
	if err != nil {
		return 2 << 30
	}
	return int64(min(n, 1<<62))
}

// A Spec says what one worker is for.
type Spec struct {
	// Files are the program's own, by slash-separated path.
	Files map[string][]byte
	// Dir is the program's real folder, used instead of Files. A sandboxed pool ignores it.
	Dir string
	// Reserved admits the worker to the share that is kept for model-written code, so that runs
	// which fill the pool can still finish.
	Reserved bool
}
