package agentbox

// #include <agentbox.h>
import "C"

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"syscall"
	"time"
)

// A gate queues goroutines before a call that blocks while a helper process catches up. Without
// it, each caller in a burst would wait inside C, on a thread of its own.
type gate chan struct{}

func (g gate) pass(ctx context.Context, call func() error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	select {
	case g <- struct{}{}:
		defer func() { <-g }()
		return call()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// A Sandbox is a place to run commands, which share its files, processes and limits. Its methods
// are safe for concurrent use.
type Sandbox struct {
	inUse   sync.RWMutex // shared by calls into the library; exclusive to free the handle
	handle  *C.sandbox
	poller  *poller
	gate    gate
	capture gate // for Changes
	log     *auditLog

	closing  chan struct{}
	close    sync.Once
	closeErr error

	info   Info
	origin Origin
}

func newSandbox(origin Origin) *Sandbox {
	return &Sandbox{gate: make(gate, 1), capture: make(gate, 1), closing: make(chan struct{}), origin: origin}
}

// New makes a sandbox and waits until it is ready. options may be nil. The context covers only
// the creation: the sandbox lasts until [Sandbox.Close], its Lifetime or the end of this process.
//
// An Image that isn't stored yet is pulled or imported first, which holds a thread. If the context
// ends meanwhile, New returns and the pull goes on.
func New(ctx context.Context, options *Options) (*Sandbox, error) {
	if options == nil {
		options = &Options{}
	}
	return admit(ctx, options, func(entry gate, options *Options) (*Sandbox, error) {
		s, err := create(ctx, entry, options)
		if errors.Is(err, ErrLost) {
			// As in sandbox_create: a spawner that was being killed took the request with it.
			s, err = create(ctx, entry, options)
		}
		return s, err
	}, func(s *Sandbox) { s.Close() })
}

func create(ctx context.Context, entry gate, options *Options) (*Sandbox, error) {
	s := newSandbox(options.origin())
	if err := entry.pass(ctx, func() error { return s.begin(ctx, options) }); err != nil {
		s.log.leave(func() {})
		return nil, s.mark(err)
	}
	if err := s.settle(ctx); err != nil {
		return nil, err
	}
	return s, nil
}

// settle waits until a sandbox that has a handle is ready, and closes it if that fails.
func (s *Sandbox) settle(ctx context.Context) error {
	unwatch := context.AfterFunc(ctx, s.stop)
	err := s.await()
	if err == nil {
		err = s.use(s.readInfo) // even if cancelled, so that the error has the id of its records
	}
	if failure, ok := err.(*Error); ok {
		s.origin.SandboxID = failure.SandboxID
	}
	if !unwatch() {
		err = ctx.Err()
	}
	if err != nil {
		s.Close()
		return s.mark(err)
	}
	runtime.SetFinalizer(s, func(s *Sandbox) { go s.Close() })
	return nil
}

func (s *Sandbox) begin(ctx context.Context, options *Options) (err error) {
	if s.log, err = openAuditLog(ctx, options); err != nil {
		return err
	}
	var a arena
	defer a.free()
	cOptions := options.toC(&a, s.log)
	if a.err != nil {
		return a.err
	}
	var handle *C.sandbox
	var failure C.sandbox_error
	if err := check(C.sandbox_begin(cOptions, &handle, &failure), &failure); err != nil {
		return err
	}
	return s.adopt(handle)
}

// adopt takes over the handle, whatever it returns.
func (s *Sandbox) adopt(handle *C.sandbox) error {
	p, err := newPoller(int(C.sandbox_fd(handle)), readable)
	if err != nil {
		C.sandbox_destroy(handle, nil)
		return err
	}
	s.handle, s.poller = handle, p
	return nil
}

// await waits for the sandbox to be ready or, once it has been stopped, gone.
func (s *Sandbox) await() error {
	var failure C.sandbox_error
	return s.poller.until(func() error {
		return check(C.sandbox_wait(s.handle, 0, &failure), &failure)
	})
}

func (s *Sandbox) stop() {
	s.inUse.RLock()
	defer s.inUse.RUnlock()
	if s.handle != nil {
		C.sandbox_stop(s.handle, nil)
	}
}

func (s *Sandbox) isClosing() bool { return isClosed(s.closing) }

func isClosed(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}

// use makes a call into the library, during which the handle isn't freed.
func (s *Sandbox) use(call func(*C.sandbox, *C.sandbox_error) C.int) error {
	s.inUse.RLock()
	defer s.inUse.RUnlock()
	if s.handle == nil || s.isClosing() {
		return s.mark(ErrClosed)
	}
	var failure C.sandbox_error
	err := check(call(s.handle, &failure), &failure)
	if err != nil && s.isClosing() {
		return s.mark(ErrClosed)
	}
	return s.mark(err)
}

// send is use, for a call that sends the sandbox a message.
func (s *Sandbox) send(ctx context.Context, call func(*C.sandbox, *C.sandbox_error) C.int) error {
	return s.mark(s.gate.pass(ctx, func() error { return s.use(call) }))
}

// Close kills everything in the sandbox and discards its scratch files. A nil error confirms that
// no process of the guest is left. Calls in flight and later ones return [ErrClosed]. Calling it
// again returns the same answer. When it returns, AuditLogger has handled every record.
//
// A sandbox that becomes unreachable is closed by the garbage collector, eventually.
func (s *Sandbox) Close() error {
	s.close.Do(func() {
		runtime.SetFinalizer(s, nil)
		close(s.closing)
		s.log.leave(func() { // with no lock held, since the handler may call the sandbox
			s.stop()
			_ = s.await() // sandbox_destroy gives the same answer, now without blocking
			s.poller.close()
			s.closeErr = s.mark(s.destroy())
		})
	})
	return s.closeErr
}

func (s *Sandbox) destroy() error {
	s.inUse.Lock()
	defer s.inUse.Unlock()
	handle := s.handle
	s.handle = nil
	var failure C.sandbox_error
	return check(C.sandbox_destroy(handle, &failure), &failure)
}

// Info describes how a sandbox was built.
type Info struct {
	ID            string    // 16 hexadecimal digits, as in audit records and errors
	Isolation     Isolation // the level in force, so never IsolationAuto
	Layers        Layers    // in force
	LandlockABI   int       // 0 without Landlock
	CgroupVersion int       // 1, 2, or 0 without cgroups
	Workspace     string    // where relative paths start; it varies with the level

	// These options, with their defaults filled in.
	ExecTimeout, SpawnTimeout, CPUTime time.Duration
	MaxOutput                          int64
}

// Info returns what is fixed about the sandbox. It works after Close too.
func (s *Sandbox) Info() Info { return s.info }

// ID is short for Info().ID.
func (s *Sandbox) ID() string { return s.info.ID }

func (s *Sandbox) readInfo(handle *C.sandbox, failure *C.sandbox_error) C.int {
	info := C.sandbox_info{size: C.sizeof_sandbox_info}
	status := C.sandbox_get_info(handle, &info, failure)
	s.info = Info{
		ID:            C.GoString(info.id),
		Isolation:     Isolation(info.isolation),
		Layers:        Layers(info.layers),
		LandlockABI:   int(info.landlock_abi),
		CgroupVersion: int(info.cgroup_version),
		Workspace:     C.GoString(info.workspace),
		ExecTimeout:   goDuration(info.exec_timeout),
		SpawnTimeout:  goDuration(info.spawn_timeout),
		CPUTime:       goDuration(info.cpu_time),
		MaxOutput:     goAmount(info.max_output),
	}
	s.origin.SandboxID = s.info.ID
	return status
}

// GuestPath returns the path at which the guest sees hostPath, which need not exist yet. If it lies
// in none of the mounts, the error matches fs.ErrNotExist.
func (s *Sandbox) GuestPath(hostPath string) (string, error) {
	var a arena
	defer a.free()
	host := a.text("guest_path", hostPath)
	if a.err != nil {
		return "", s.mark(a.err)
	}
	var path [syscall.PathMax]C.char
	err := s.use(func(handle *C.sandbox, failure *C.sandbox_error) C.int {
		return C.sandbox_guest_path(handle, host, &path[0], C.size_t(len(path)), failure)
	})
	if err != nil {
		return "", err
	}
	return C.GoString(&path[0]), nil
}

// Usage is what a sandbox has consumed.
type Usage struct {
	Age        time.Duration // since creation
	CPUTime    time.Duration // of all commands so far
	Memory     int64         // now; under a cgroup it includes file cache
	PeakMemory int64         // since creation
	Scratch    int64         // bytes in scratch files
	Pids       int64         // the guest's processes and threads
}

// Usage measures the sandbox from outside. It never waits on the guest.
func (s *Sandbox) Usage(ctx context.Context) (Usage, error) {
	usage := C.sandbox_usage{size: C.sizeof_sandbox_usage}
	err := s.send(ctx, func(handle *C.sandbox, failure *C.sandbox_error) C.int {
		return C.sandbox_get_usage(handle, &usage, failure)
	})
	return Usage{
		Age:        goDuration(usage.age),
		CPUTime:    goDuration(usage.cpu_time),
		Memory:     goAmount(usage.memory),
		PeakMemory: goAmount(usage.peak_memory),
		Scratch:    goAmount(usage.scratch),
		Pids:       goAmount(usage.pids),
	}, err
}
