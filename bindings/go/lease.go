package agentbox

// #include <agentbox.h>
import "C"

import (
	"context"
	"maps"
)

// Acquire hands out a sandbox, which the caller closes as any other. Its id, log and Lifetime start
// now. labels, which may be nil, go over those of the pool. If none is ready one is made, and the
// context covers only the wait for that.
func (p *Pool) Acquire(ctx context.Context, labels map[string]string) (*Sandbox, error) {
	return p.acquire(ctx, labels, false)
}

func (p *Pool) acquire(ctx context.Context, labels map[string]string, quickDestroy bool) (*Sandbox, error) {
	s := newSandbox(p.origin.clone())
	maps.Copy(s.origin.Labels, labels)
	if err := p.gate.pass(ctx, func() error { return p.request(s, labels, quickDestroy) }); err != nil {
		s.log.leave(func() {})
		return nil, s.mark(err)
	}
	origin := s.origin // settle changes the sandbox's
	if err := p.blameClose(s.settleOrAbandon(ctx)); err != nil {
		return nil, origin.mark(err)
	}
	return s, nil
}

func (p *Pool) request(s *Sandbox, labels map[string]string, quickDestroy bool) error {
	var a arena
	defer a.free()
	lease := C.sandbox_lease{
		size:          C.sizeof_sandbox_lease,
		labels:        labelsToC(&a, labels),
		quick_destroy: flag(quickDestroy),
	}
	if a.err != nil {
		return a.err
	}
	var handle *C.sandbox
	err := p.use(func(pool *C.sandbox_pool, failure *C.sandbox_error) C.int {
		s.log = p.log.join() // here, since the pool can't leave its log during the call
		return C.sandbox_pool_begin_acquire(pool, &lease, &handle, failure)
	})
	if err != nil {
		return err
	}
	return s.adopt(handle)
}

// settleOrAbandon doesn't outlast the context, since this sandbox may be far back in the pool's
// queue, and can't end before its turn.
func (s *Sandbox) settleOrAbandon(ctx context.Context) error {
	if ctx.Done() == nil || C.sandbox_wait(s.handle, 0, nil) != C.SANDBOX_ERR_AGAIN {
		return s.settle(ctx)
	}
	settled := make(chan error)
	go func() {
		err := s.settle(ctx)
		select {
		case settled <- err:
		case <-ctx.Done():
			s.Close()
		}
	}()
	select {
	case err := <-settled:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// A Setup prepares the sandbox of one [Pool.Run] or [Pool.RunCode].
type Setup struct {
	Files  map[string][]byte // written first, as by [Sandbox.WriteFile]
	Labels map[string]string // as for [Pool.Acquire]
}

// Run is [Sandbox.Exec] in one of the pool's sandboxes, which it then closes. setup may be nil.
//
// It doesn't wait for the sandbox's end, which follows within milliseconds, unless there is an audit
// log or a writable mount.
func (p *Pool) Run(ctx context.Context, setup *Setup, name string, args ...string) (Result, error) {
	s, err := p.prepare(ctx, setup)
	if err != nil {
		return Result{}, err
	}
	result, err := s.Exec(ctx, name, args...)
	return result, firstError(err, s.Close())
}

// RunCode is like [Pool.Run], for [Sandbox.RunCode]. setup and options may be nil.
func (p *Pool) RunCode(ctx context.Context, setup *Setup, source string, options *CodeOptions) (Cell, error) {
	s, err := p.prepare(ctx, setup)
	if err != nil {
		return Cell{}, err
	}
	cell, err := s.RunCode(ctx, source, options)
	return cell, firstError(err, s.Close())
}

func (p *Pool) prepare(ctx context.Context, setup *Setup) (*Sandbox, error) {
	if setup == nil {
		setup = &Setup{}
	}
	s, err := p.acquire(ctx, setup.Labels, true)
	if err != nil {
		return nil, err
	}
	for _, name := range sortedNames(setup.Files) {
		if err := s.WriteFile(ctx, name, setup.Files[name]); err != nil {
			s.Close()
			return nil, err
		}
	}
	return s, nil
}
