package daemon

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/alecthomas/kong"
	"github.com/dustin/go-humanize"
	"go.uber.org/zap/zapcore"

	"github.com/kedid/kedid/internal/engine"
	"github.com/kedid/kedid/internal/engine/limits"
	"github.com/kedid/kedid/internal/engine/python/worker"
	"github.com/kedid/kedid/internal/engine/workspace"
	"github.com/kedid/kedid/internal/version"
)

// Config is the daemon's flags. Each is also an environment variable: --max-steps is KEDI_MAX_STEPS.
// Get one from Parse, which fills in the defaults.
type Config struct {
	Listen   string            `default:"127.0.0.1:7450" help:"Address to serve on. Any but a loopback one needs --credentials."`
	Model    string            `help:"Model for programs that name none." placeholder:"PROVIDER:NAME"`
	Models   string            `help:"TOML file of providers, aliases and the models that are permitted." placeholder:"FILE"`
	Scripts  map[string]string `name:"script" help:"Offer the replies in a file as the model scripted:NAME." placeholder:"NAME=PATH"`
	Parallel Parallel          `default:"on" help:"Model calls of one run at once: a number, on (${parallel}) or off."`
	LogLevel zapcore.Level     `default:"info" help:"Least level to log: debug, info, warn or error."`
	Drain    time.Duration     `default:"25s" help:"How long ephemeral runs and model requests may take to finish once the daemon is told to stop."`
	Version  kong.VersionFlag  `env:"-" help:"Print the version."`

	MaxConnectionAge time.Duration `group:"Replicas" help:"When clients are made to connect again, and so spread over the replicas. By default never."`
	ShutdownDelay    time.Duration `group:"Replicas" help:"How long to go on serving, though not ready, once the daemon is told to stop. The drain follows."`

	Backend      string `default:"auto" enum:"auto,python," help:"Which programs run on Python: auto for those that need it, or python for all."`
	UnsafePython bool   `help:"Run Python without the sandbox. Any caller then has this process's rights."`

	Access  `embed:"" group:"Access"`
	Web     `embed:"" group:"Console"`
	Storage `embed:"" group:"Storage"`
	Policy  `embed:"" group:"Policy"`

	Observability `embed:"" group:"Observability"`

	MCPConfig         string        `group:"MCP" name:"mcp-config" help:"File that lists, as mcpServers in JSON, the servers that programs may use." placeholder:"FILE"`
	MaxMCPConnections Count         `group:"MCP" name:"max-mcp-connections" default:"256" help:"Servers open at once, over all runs."`
	MaxMCPOpen        time.Duration `group:"MCP" name:"max-mcp-open" default:"1m" help:"Time for a server to start and list its tools."`
	MaxMCPCall        time.Duration `group:"MCP" name:"max-mcp-call" default:"5m" help:"Time for a server to answer a tool call."`

	MaxRuns        Count         `group:"Limits of the daemon" default:"10000" help:"Runs in memory."`
	MaxQueuedRuns  Count         `group:"Limits of the daemon" default:"1000" help:"Durable runs of one tenant that wait for room in memory."`
	MaxLag         time.Duration `group:"Limits of the daemon" default:"50ms" help:"Time that work waits for a processor or the database before new runs are refused; 0 is no limit."`
	Quotas         string        `group:"Limits of the daemon" help:"TOML file of each tenant's rate, live runs and tokens." placeholder:"FILE"`
	MaxStartWait   time.Duration `group:"Limits of the daemon" default:"30s" help:"Time for a stream to send its first message."`
	MaxReaderStall time.Duration `group:"Limits of the daemon" default:"${reader_stall}" help:"Time that a run waits for a caller that takes none of its events."`
	MaxCacheBytes  Bytes         `group:"Limits of the daemon" default:"16MiB" help:"Compiled programs that are kept, by their source and what its types expand to."`

	MaxProgramBytes   Bytes `group:"Limits of a run" default:"${program_bytes}" help:"All files and definitions of a program."`
	MaxProgramFiles   Count `group:"Limits of a run" default:"${program_files}" help:"Files of a program."`
	MaxNesting        Count `group:"Limits of a run" default:"${nesting}" help:"Depth of blocks, calls in text, annotations and JSON."`
	MaxValueBytes     Bytes `group:"Limits of a run" default:"${value_bytes}" help:"One text, argument or result."`
	MaxCallRequests   Count `group:"Limits of a run" default:"${call_requests}" help:"Model requests of one call."`
	MaxRunRequests    Count `group:"Limits of a run" default:"${run_requests}" help:"Model requests of one run."`
	MaxSteps          Count `group:"Limits of a run" default:"${steps}" help:"Statements, iterations and tool attempts."`
	MaxRunBytes       Bytes `group:"Limits of a run" default:"${run_bytes}" help:"All the text and values that a run makes."`
	MaxScratchBytes   Bytes `group:"Limits of a run" default:"${scratch_bytes}" help:"The private files of a run, with the program's own."`
	MaxTasks          Count `group:"Limits of a run" default:"${tasks}" help:"Things under way at once."`
	MaxLoopIterations Count `group:"Limits of a run" default:"${loop_iterations}" help:"Iterations of one conditional loop."`
	MaxCallDepth      Count `group:"Limits of a run" default:"${call_depth}" help:"Procedures inside procedures."`

	MaxSubagents         Count         `group:"Limits of subagents" default:"${subagents}" help:"At work at once in a run, up to 32."`
	MaxSubagentDepth     Count         `group:"Limits of subagents" default:"${subagent_depth}" help:"Subagents inside subagents, up to 5."`
	MaxSubagentTime      time.Duration `group:"Limits of subagents" default:"${subagent_time}" help:"Time for a task, less its waits for approval, up to 10m."`
	MaxSubagentRequests  Count         `group:"Limits of subagents" default:"${subagent_requests}" help:"Model requests of a task, up to 50."`
	MaxSubagentToolCalls Count         `group:"Limits of subagents" default:"${subagent_tool_calls}" help:"Tool calls of a task, up to 100."`
	MaxSubagentTokens    uint32        `group:"Limits of subagents" help:"Tokens of a task, up to 1000000; 0 is no limit."`
	SubagentRecover      bool          `group:"Limits of subagents" help:"Let a parent answer though a delegation has failed."`

	MaxPythonCPU         time.Duration `group:"Limits of Python (0 is none)" name:"max-python-cpu" default:"${python_cpu}" help:"Processor time of a run."`
	MaxPythonWall        time.Duration `group:"Limits of Python (0 is none)" default:"${python_wall}" help:"Time that a run's Python may go without a pause."`
	MaxPythonMemory      Bytes         `group:"Limits of Python (0 is none)" default:"${python_memory}" help:"Memory of a run."`
	MaxPythonWorkers     uint32        `group:"Limits of Python (0 is none)" default:"${python_workers}" help:"Runs with Python at once."`
	MaxPythonTotalMemory Bytes         `group:"Limits of Python (0 is none)" default:"${python_total_memory}" help:"Memory of all runs; by default half of the container's."`

	// Getenv supplies the providers' keys and addresses. Nil is os.Getenv.
	Getenv func(string) string `kong:"-"`

	// ownDir is the program's folder when the only caller is the user, who may use their own files.
	ownDir      string
	user        workspace.User
	warmWorkers int
	// local is set for the daemon inside a command, which opens no store.
	local bool
}

// Parse reads a Config from flags and the environment. For --help it prints the help and exits.
func Parse(args []string) (Config, error) {
	return parse(args, worker.Defaults(), time.Minute)
}

func parse(args []string, python worker.Config, readerStall time.Duration) (Config, error) {
	config := Config{warmWorkers: python.Warm}
	parser, err := newParser(&config, python, readerStall)
	if err == nil {
		_, err = parser.Parse(args)
	}
	return config, err
}

// newParser takes the defaults from the packages that own them.
func newParser(config *Config, python worker.Config, readerStall time.Duration) (*kong.Kong, error) {
	run := limits.Default()
	return kong.New(config,
		kong.Name("kedid"),
		kong.Description("Serves Kedi programs over gRPC. Providers are configured by their usual environment variables."),
		kong.DefaultEnvars("KEDI"),
		kong.TypeMapper(reflect.TypeFor[bool](), switches{}),
		kong.Vars{
			"version":      "kedid " + version.String(),
			"parallel":     strconv.Itoa(engine.DefaultParallel),
			"reader_stall": readerStall.String(),

			"program_bytes":   Bytes(run.ProgramBytes).String(),
			"program_files":   strconv.Itoa(run.ProgramFiles),
			"nesting":         strconv.Itoa(run.Nesting),
			"value_bytes":     Bytes(run.ValueBytes).String(),
			"call_requests":   strconv.Itoa(run.CallRequests),
			"run_requests":    strconv.Itoa(run.RunRequests),
			"steps":           strconv.Itoa(run.Steps),
			"run_bytes":       Bytes(run.RunBytes).String(),
			"scratch_bytes":   Bytes(run.ScratchBytes).String(),
			"tasks":           strconv.Itoa(run.Tasks),
			"loop_iterations": strconv.Itoa(run.LoopIterations),
			"call_depth":      strconv.Itoa(run.CallDepth),

			"subagents":           strconv.Itoa(run.Subagents.Active),
			"subagent_depth":      strconv.Itoa(run.Subagents.Depth),
			"subagent_time":       run.Subagents.Time.String(),
			"subagent_requests":   strconv.Itoa(run.Subagents.Requests),
			"subagent_tool_calls": strconv.Itoa(run.Subagents.ToolCalls),

			"python_cpu":          python.CPU.String(),
			"python_wall":         python.Wall.String(),
			"python_memory":       Bytes(python.Memory).String(),
			"python_workers":      strconv.Itoa(python.MaxWorkers),
			"python_total_memory": Bytes(python.TotalMemory).String(),
		})
}

// Validate refuses what the types of the fields cannot. Parse calls it.
func (c *Config) Validate() error {
	switch {
	case c.MaxStartWait <= 0 || c.MaxReaderStall <= 0:
		return errors.New("--max-start-wait and --max-reader-stall must be above zero")
	case c.MaxSubagents > 32 || c.MaxSubagentDepth > 5 || c.MaxSubagentRequests > 50 || c.MaxSubagentToolCalls > 100 ||
		c.MaxSubagentTime <= 0 || c.MaxSubagentTime > 10*time.Minute || c.MaxSubagentTokens > 1_000_000:
		return errors.New("a --max-subagent flag is out of its range, which --help gives")
	case c.MaxMCPOpen <= 0 || c.MaxMCPCall <= 0:
		return errors.New("--max-mcp-open and --max-mcp-call must be above zero")
	case c.MaxProgramBytes == 0 || c.MaxValueBytes == 0 || c.MaxRunBytes == 0:
		return errors.New("--max-program-bytes, --max-value-bytes and --max-run-bytes must be above zero")
	case c.Drain < 0 || c.MaxPythonCPU < 0 || c.MaxPythonWall < 0:
		return errors.New("--drain, --max-python-cpu and --max-python-wall cannot be negative")
	case c.MaxLag < 0:
		return errors.New("--max-lag cannot be negative")
	case c.MaxConnectionAge < 0 || c.ShutdownDelay < 0:
		return errors.New("--max-connection-age and --shutdown-delay cannot be negative")
	default:
		return c.validate()
	}
}

func (c *Config) limits() limits.Limits {
	return limits.Limits{
		ProgramBytes:   int(c.MaxProgramBytes),
		ProgramFiles:   int(c.MaxProgramFiles),
		Nesting:        int(c.MaxNesting),
		ValueBytes:     int(c.MaxValueBytes),
		CallRequests:   int(c.MaxCallRequests),
		RunRequests:    int(c.MaxRunRequests),
		Steps:          int(c.MaxSteps),
		RunBytes:       int(c.MaxRunBytes),
		ScratchBytes:   int(c.MaxScratchBytes),
		Tasks:          int(c.MaxTasks),
		LoopIterations: int(c.MaxLoopIterations),
		CallDepth:      int(c.MaxCallDepth),
		Subagents: limits.Subagents{
			Active:    int(c.MaxSubagents),
			Depth:     int(c.MaxSubagentDepth),
			Time:      c.MaxSubagentTime,
			Requests:  int(c.MaxSubagentRequests),
			ToolCalls: int(c.MaxSubagentToolCalls),
			Tokens:    int64(c.MaxSubagentTokens),
			Recover:   c.SubagentRecover,
		},
	}
}

// A Count is a number above zero.
type Count int

// UnmarshalText reads a Count.
func (c *Count) UnmarshalText(text []byte) error {
	n, err := strconv.Atoi(string(text))
	if err != nil || n <= 0 {
		return fmt.Errorf("%q is not a whole number above zero", text)
	}
	*c = Count(n)
	return nil
}

// Bytes is a size, which may be written with a unit, as in 4MiB.
type Bytes int

// UnmarshalText reads a size.
func (b *Bytes) UnmarshalText(text []byte) error {
	n, err := humanize.ParseBytes(string(text))
	if err != nil || n > math.MaxInt {
		return fmt.Errorf("%q is not a size such as 4096 or 4MiB", text)
	}
	*b = Bytes(n)
	return nil
}

// String loses nothing, so that a default can be written with it.
func (b Bytes) String() string {
	if b > 0 && b%humanize.MiByte == 0 {
		return fmt.Sprintf("%dMiB", b/humanize.MiByte)
	}
	return strconv.Itoa(int(b))
}

// Parallel is how many model calls of one run may be under way at once.
type Parallel int

// UnmarshalText reads a switch or a number.
func (p *Parallel) UnmarshalText(text []byte) error {
	word := strings.ToLower(strings.TrimSpace(string(text)))
	n, err := strconv.Atoi(word)
	switch {
	case word == "" || word == "true" || word == "yes" || word == "on":
		*p = engine.DefaultParallel
	case word == "false" || word == "no" || word == "off" || err == nil && n <= 0:
		*p = 1
	case err == nil:
		*p = Parallel(n)
	default:
		return fmt.Errorf("%q is not on, off or a number", text)
	}
	return nil
}
