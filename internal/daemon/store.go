package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"go.uber.org/zap"

	"github.com/kedid/kedid/internal/store"
)

// pingTimeout is how long the store may take to answer before the daemon reports itself unhealthy.
const pingTimeout = 3 * time.Second

// Storage is the flags that say where and how durable runs are kept.
type Storage struct {
	Data            string        `help:"Folder of the SQLite database; by default kedid in $$XDG_DATA_HOME or ~/.local/share." placeholder:"DIR"`
	Database        string        `help:"PostgreSQL database, which replicas may share. It takes the place of --data." placeholder:"URL"`
	SyncEveryCommit bool          `help:"Make SQLite's commits survive a power cut, and not only the end of the process."`
	Retention       time.Duration `default:"720h" help:"How long a run is kept after it ends; 0 is for ever."`
	ParkGrace       time.Duration `default:"5s" help:"How long a run that only waits stays in memory."`
	Heartbeat       time.Duration `default:"1s" help:"How often a replica renews its leases. After five missed, others take its runs."`
	HostGrace       time.Duration `default:"30s" help:"How long a process that has a tool call may stay disconnected."`
}

func (s *Storage) validate() error {
	switch {
	case s.Data != "" && s.Database != "":
		return errors.New("--data and --database cannot be used together")
	case s.ParkGrace <= 0 || s.Heartbeat <= 0 || s.HostGrace <= 0:
		return errors.New("--park-grace, --heartbeat and --host-grace must be above zero")
	case s.Retention < 0:
		return errors.New("--retention cannot be negative")
	default:
		return nil
	}
}

// locate also names the place for messages. That tells nothing of s.Database, which may hold a password.
func (s *Storage) locate() (config store.Config, place string, err error) {
	config = store.Config{
		URL:             s.Database,
		SyncEveryCommit: s.SyncEveryCommit,
		Retention:       cmp.Or(s.Retention, -1),
		Heartbeat:       s.Heartbeat,
		HostGrace:       s.HostGrace,
	}
	if s.Database != "" {
		return config, "PostgreSQL", nil
	}
	config.Dir, err = s.folder()
	return config, config.Dir, err
}

// discreet replaces the one error of the store's that quotes the URL.
func discreet(err error) error {
	if _, malformed := errors.AsType[*pgconn.ParseConfigError](err); malformed {
		return errors.New("--database is not a valid URL such as postgres://USER:PASSWORD@HOST/NAME")
	}
	return err
}

func (d *Daemon) openStore(c Config) error {
	config, place, err := c.locate()
	if err != nil {
		return err
	}
	if config.Notify, err = c.notifier(); err != nil {
		return err
	}
	config.Log = d.log
	if metrics := d.monitor.Metrics; metrics != nil {
		config.Committed = metrics.Committed
	}
	d.store, err = store.Open(context.Background(), config)
	if errors.Is(err, store.ErrLocked) {
		return fmt.Errorf("another kedid is using %s: give each its own --data, or let them share a --database", place)
	}
	if err != nil {
		return fmt.Errorf("opening the store in %s: %w", place, discreet(err))
	}
	d.place = []zap.Field{zap.String("store", place), zap.String("replica", d.store.Replica())}
	return nil
}

func (s *Storage) folder() (string, error) {
	if s.Data != "" {
		return s.Data, nil
	}
	if base := os.Getenv("XDG_DATA_HOME"); filepath.IsAbs(base) {
		return filepath.Join(base, "kedid"), nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", fmt.Errorf("there is no default for --data: %w", err)
	}
	return filepath.Join(home, ".local", "share", "kedid"), nil
}

// watchStore keeps the server's health in step with the store until ctx ends.
func (d *Daemon) watchStore(ctx context.Context) {
	ticks := time.NewTicker(d.heartbeat)
	defer ticks.Stop()
	for {
		select {
		case <-ticks.C:
		case <-ctx.Done():
			return
		}
		bounded, cancel := context.WithTimeout(ctx, pingTimeout)
		d.server.SetHealthy(d.store.Ping(bounded) == nil)
		cancel()
	}
}
