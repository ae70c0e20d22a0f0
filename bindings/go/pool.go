package agentbox

// #include <agentbox.h>
import "C"

import (
	"context"
	"runtime"
	"slices"
	"sync"
)

// PoolOptions describe a pool. Zero in any field means its default.
type PoolOptions struct {
	_ growable

	Size int // 4 are kept ready; at most 256

	// Preload names modules that each sandbox's interpreter has imported already. They must be code
	// that you trust. An empty list starts interpreters ahead with no imports; nil does so only once
	// a cell has been run.
	Preload []string
}

// A Pool makes sandboxes ahead from one set of options, and hands each out once. Its methods are
// safe for concurrent use.
type Pool struct {
	_ growable

	inUse  sync.RWMutex // shared by calls into the library; exclusive to free the handle
	handle *C.sandbox_pool
	poller *poller
	gate   gate
	log    *auditLog

	closing  chan struct{}
	close    sync.Once
	closeErr error

	origin origin
}

// NewPool makes a pool and waits until it is full. Either set of options may be nil. The context
// covers only the creation: the pool lasts until [Pool.Close] or the end of this process. An
// Image is pulled as by [New].
func NewPool(ctx context.Context, options *Options, pooling *PoolOptions) (*Pool, error) {
	if options == nil {
		options = &Options{}
	}
	var own PoolOptions // since the creation may outlast this call
	if pooling != nil {
		own = *pooling
		own.Preload = slices.Clone(own.Preload)
	}
	return admit(ctx, options, func(entry gate, options *Options) (*Pool, error) {
		return createPool(ctx, entry, options, &own)
	}, func(p *Pool) { p.Close() })
}

func createPool(ctx context.Context, entry gate, options *Options, pooling *PoolOptions) (*Pool, error) {
	p := &Pool{gate: make(gate, 1), closing: make(chan struct{}), origin: options.origin()}
	if err := entry.pass(ctx, func() error { return p.begin(ctx, options, pooling) }); err != nil {
		p.log.leave(func() {})
		return nil, p.origin.mark(err)
	}

	unwatch := context.AfterFunc(ctx, p.stop)
	err := p.await()
	if !unwatch() {
		err = ctx.Err()
	}
	if err != nil {
		p.Close()
		return nil, p.origin.mark(err)
	}
	runtime.SetFinalizer(p, func(p *Pool) { go p.Close() })
	return p, nil
}

func (p *Pool) begin(ctx context.Context, options *Options, pooling *PoolOptions) (err error) {
	if p.log, err = openAuditLog(ctx, options); err != nil {
		return err
	}
	var a arena
	defer a.free()
	cOptions := options.toC(&a, p.log)
	cPooling := C.sandbox_pool_options{
		size:      C.sizeof_sandbox_pool_options,
		pool_size: C.uint64_t(a.small("pool_size", pooling.Size)),
		preload:   a.optionalTexts("preload", pooling.Preload),
	}
	if a.err != nil {
		return a.err
	}
	var handle *C.sandbox_pool
	var failure C.sandbox_error
	if err := check(C.sandbox_pool_begin(cOptions, &cPooling, &handle, &failure), &failure); err != nil {
		return err
	}
	if p.poller, err = newPoller(int(C.sandbox_pool_fd(handle)), readable); err != nil {
		C.sandbox_pool_destroy(handle, nil)
		return err
	}
	p.handle = handle
	return nil
}

// await waits for the pool to be full or, once it has been stopped, gone.
func (p *Pool) await() error {
	var failure C.sandbox_error
	return p.poller.until(func() error {
		return check(C.sandbox_pool_wait(p.handle, 0, &failure), &failure)
	})
}

func (p *Pool) stop() {
	p.inUse.RLock()
	defer p.inUse.RUnlock()
	if p.handle != nil {
		C.sandbox_pool_stop(p.handle, nil)
	}
}

// use makes a call into the library, during which the handle isn't freed.
func (p *Pool) use(call func(*C.sandbox_pool, *C.sandbox_error) C.int) error {
	p.inUse.RLock()
	defer p.inUse.RUnlock()
	if isClosed(p.closing) {
		return p.blameClose(ErrClosed)
	}
	var failure C.sandbox_error
	return p.blameClose(check(call(p.handle, &failure), &failure))
}

func (p *Pool) blameClose(err error) error {
	if err != nil && isClosed(p.closing) {
		return &Error{Kind: ErrClosed, Step: "pool", Message: "the pool is closed"}
	}
	return err
}

// PoolInfo describes a pool.
type PoolInfo struct {
	_ growable

	Ready int // sandboxes that are waiting to be handed out

	// TemplateProblem says why each sandbox has to import Preload for itself, rather than fork a
	// template that has. Otherwise it is empty.
	TemplateProblem string
}

// Info returns the pool's present state.
func (p *Pool) Info() (info PoolInfo, err error) {
	err = p.use(func(handle *C.sandbox_pool, failure *C.sandbox_error) C.int {
		found := C.sandbox_pool_info{size: C.sizeof_sandbox_pool_info}
		status := C.sandbox_pool_get_info(handle, &found, failure)
		info = PoolInfo{Ready: int(found.ready), TemplateProblem: C.GoString(found.template_problem)}
		return status
	})
	return info, p.origin.mark(err)
}

// Close ends the sandboxes that are still ready, and leaves those that were handed out. Calls that
// are waiting for a sandbox, and later ones, return [ErrClosed]. Calling it again returns the same
// answer.
//
// A pool that becomes unreachable is closed by the garbage collector, eventually.
func (p *Pool) Close() error {
	p.close.Do(func() {
		runtime.SetFinalizer(p, nil)
		close(p.closing)
		p.log.leave(func() {
			p.stop()
			_ = p.await() // sandbox_pool_destroy gives the same answer, now without blocking
			p.poller.close()
			p.closeErr = p.origin.mark(p.destroy())
		})
	})
	return p.closeErr
}

func (p *Pool) destroy() error {
	p.inUse.Lock()
	defer p.inUse.Unlock()
	handle := p.handle
	p.handle = nil
	var failure C.sandbox_error
	return check(C.sandbox_pool_destroy(handle, &failure), &failure)
}
