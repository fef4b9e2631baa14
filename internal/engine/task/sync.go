package task

// A Latch holds tasks back until it is opened. The zero value is closed.
type Latch struct {
	open    bool
	waiters []*Task
}

// Open lets through every task that waits, or ever will.
func (l *Latch) Open() {
	l.open = true
	for _, t := range l.waiters {
		t.wake()
	}
	l.waiters = nil
}

// Wait blocks until l is open. It fails if the current task must stop first.
func (l *Latch) Wait(s *Scheduler) error {
	for !l.open {
		if err := s.Err(); err != nil {
			return err
		}
		l.waiters = append(l.waiters, s.current)
		s.current.block()
	}
	return nil
}

// outlast blocks while l is closed and worth holds, even if the current task is cancelled.
func (l *Latch) outlast(s *Scheduler, worth func() bool) {
	for !l.open && s.aborted == nil && worth() {
		l.waiters = append(l.waiters, s.current)
		s.current.block()
	}
}

// A Semaphore lets a number of tasks in at once, in the order they came.
type Semaphore struct {
	free  int
	queue []*Latch
}

// NewSemaphore returns a Semaphore with n places.
func NewSemaphore(n int) *Semaphore { return &Semaphore{free: n} }

// Acquire blocks until the current task has a place.
func (m *Semaphore) Acquire(s *Scheduler) error {
	if m.free > 0 {
		m.free--
		return nil
	}
	turn := new(Latch)
	m.queue = append(m.queue, turn)
	err := turn.Wait(s)
	turn.open = true // If the task gave up, Release passes over it.
	return err
}

// Release gives a place to the task that has waited longest.
func (m *Semaphore) Release() {
	for len(m.queue) > 0 {
		turn := m.queue[0]
		m.queue = m.queue[1:]
		if !turn.open {
			turn.Open()
			return
		}
	}
	m.free++
}
