package worker

import (
	"cmp"
	"context"
	"maps"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/fair"
)

const (
	// leastCharge is what any worker is taken to use: about that of one that has run a prelude.
	leastCharge = 5 << 20
	// fillRate is about how many bytes one core can claim from the kernel in a second.
	fillRate = 2 << 30
	// reserveShare is the fraction, of slots and of memory, that is kept for Spec.Reserved. Half
	// of it may also go to tenants that others have crowded out.
	reserveShare = 8
)

// A budget caps the number of workers, and the memory that they use together.
//
// Setting aside each worker's own limit would admit a few dozen where thousands fit, as nearly all
// of them wait, and stay small. So a worker is charged what it is measured to use, and when the sum
// passes the limit, the largest are killed.
type budget struct {
	maxWorkers int
	maxMemory  int64
	admitted   chan struct{} // wakes watch

	mu       sync.Mutex
	accounts map[*account]struct{}
	tenants  fair.Pool
	used     int64
}

// An account is one worker's part of a budget.
type account struct {
	tenant string
	worker *Worker // nil while it starts
	files  int64   // count as memory, since temporary folders often are
	charge int64
	cpu    time.Duration // as of the last measurement
}

func newBudget(maxWorkers int, maxMemory int64) *budget {
	return &budget{
		maxWorkers: maxWorkers, maxMemory: maxMemory,
		admitted: make(chan struct{}, 1), accounts: map[*account]struct{}{},
	}
}

func (b *budget) admit(tenant string, spec Spec) (*account, error) {
	a := &account{tenant: tenant}
	for _, data := range spec.Files {
		a.files += int64(len(data))
	}
	a.charge = leastCharge + a.files

	b.mu.Lock()
	defer b.mu.Unlock()
	slots, memory := b.maxWorkers, b.maxMemory
	switch spare := max(slots/reserveShare, 1); {
	case spec.Reserved:
		slots += spare
	case b.tenants.Total() > 0 && b.tenants.Modest(tenant):
		slots, memory = slots+spare/2, memory-memory/reserveShare/2
	default:
		memory -= memory / reserveShare
	}
	if b.maxWorkers > 0 && len(b.accounts) >= slots {
		return nil, fault.Crowded("max-python-workers", b.maxWorkers, "too many runs are using Python")
	}
	if b.maxMemory > 0 && b.used+a.charge > memory {
		return nil, fault.Crowded("max-python-total-memory", b.maxMemory, "the runs that use Python leave no memory for another")
	}
	b.accounts[a] = struct{}{}
	b.tenants.Add(tenant, 1)
	b.used += a.charge
	select {
	case b.admitted <- struct{}{}:
	default:
	}
	return a, nil
}

func (b *budget) assign(a *account, w *Worker) {
	b.mu.Lock()
	defer b.mu.Unlock()
	a.worker = w
}

func (b *budget) release(a *account) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.accounts, a)
	b.tenants.Add(a.tenant, -1)
	b.used -= a.charge
}

func (b *budget) workers() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.accounts)
}

// watch enforces the memory limit, looking again before all cores could have used up what is left.
func (b *budget) watch(ctx context.Context) {
	for ctx.Err() == nil {
		b.mu.Lock()
		accounts := slices.Collect(maps.Keys(b.accounts))
		b.mu.Unlock()
		if len(accounts) == 0 {
			select {
			case <-b.admitted:
			case <-ctx.Done():
			}
			continue
		}

		for _, a := range accounts {
			b.measure(a)
		}
		victims, left := b.evict()
		for _, w := range victims {
			_ = w.end(fault.Limit("max-python-total-memory", b.maxMemory, "Python ran short of memory, and this run used the most"))
		}
		seconds := float64(left) / fillRate / float64(runtime.NumCPU())
		sleep(ctx, time.Duration(min(max(seconds, 0.01), 1)*float64(time.Second)))
	}
}

// measure brings a's charge up to date. That is costly, but a process that has not run has not grown.
func (b *budget) measure(a *account) {
	b.mu.Lock()
	w, before := a.worker, a.cpu
	b.mu.Unlock()
	if w == nil {
		return
	}
	var cpu time.Duration
	var memory int64
	if !isClosed(w.child.exited) {
		var err error
		if cpu, err = cpuTime(w.child.pid); err != nil || cpu == before {
			return
		}
		if memory, err = privateMemory(w.child.pid); err != nil {
			return
		}
	}

	b.mu.Lock()
	defer b.mu.Unlock()
	if _, open := b.accounts[a]; open {
		a.cpu = cpu
		b.recharge(a, memory)
	}
}

func (b *budget) recharge(a *account, memory int64) {
	charge := max(memory, leastCharge) + a.files
	b.used += charge - a.charge
	a.charge = charge
}

// evict returns the largest workers, as many as must end, and the memory that is then left.
func (b *budget) evict() (victims []*Worker, left int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.used > b.maxMemory {
		largestFirst := func(x, y *account) int { return cmp.Compare(y.charge-y.files, x.charge-x.files) }
		for _, a := range slices.SortedFunc(maps.Keys(b.accounts), largestFirst) {
			if b.used > b.maxMemory && a.worker != nil {
				victims = append(victims, a.worker)
				b.recharge(a, 0)
			}
		}
	}
	return victims, b.maxMemory - b.used
}
