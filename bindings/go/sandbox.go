package agentbox

// #include <agentbox.h>
import "C"

import (
	"context"
	"errors"
	"runtime"
	"sync"
)

// A Sandbox is a place to run commands, which share its files, processes and limits. Its methods
// are safe for concurrent use.
type Sandbox struct {
	_ growable

	inUse   sync.RWMutex // shared by calls into the library; exclusive to free the handle
	handle  *C.sandbox
	poller  *poller
	gate    gate
	capture gate // for Changes
	log     *auditLog

	closing  chan struct{}
	close    sync.Once
	closeErr error
	end      end

	info   Info
	origin origin
}

func newSandbox(from origin) *Sandbox {
	return &Sandbox{gate: make(gate, 1), capture: make(gate, 1), closing: make(chan struct{}), origin: from, end: end{done: make(chan struct{})}}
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
		s.origin.id = failure.SandboxID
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
		s.end.reach(s.mark(ErrClosed))
		s.log.leave(func() { // with no lock held, since the handler may call the sandbox
			s.stop()
			// Asked first, since await would queue behind Done's goroutine even when it has no need to wait.
			if C.sandbox_wait(s.handle, 0, nil) == C.SANDBOX_ERR_AGAIN {
				_ = s.await() // sandbox_destroy gives the same answer, now without blocking
			}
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
