package agentbox

// #include <agentbox.h>
import "C"

import (
	"context"
	"maps"
)

// A Lease says how one of a pool's sandboxes is handed out.
type Lease struct {
	_ growable

	Labels map[string]string // as in Options, and over those
	Files  map[string][]byte // written first, as by Sandbox.WriteFile

	// QuickDestroy lets Close return before the sandbox's end, which follows within milliseconds.
	// With an audit log or a writable mount, that is waited for all the same.
	QuickDestroy bool
}

// Acquire hands out a sandbox, which the caller closes as any other. Its id, log and Lifetime start
// now. lease may be nil. If none is ready one is made. The context covers only this call.
func (p *Pool) Acquire(ctx context.Context, lease *Lease) (*Sandbox, error) {
	if lease == nil {
		lease = &Lease{}
	}
	s, err := p.acquire(ctx, lease)
	if err != nil {
		return nil, err
	}
	for _, name := range sortedNames(lease.Files) {
		if err := s.WriteFile(ctx, name, lease.Files[name]); err != nil {
			s.Close()
			return nil, err
		}
	}
	return s, nil
}

func (p *Pool) acquire(ctx context.Context, lease *Lease) (*Sandbox, error) {
	from := origin{labels: maps.Clone(p.origin.labels)}
	maps.Copy(from.labels, lease.Labels)
	s := newSandbox(from)
	if err := p.gate.pass(ctx, func() error { return p.request(s, lease) }); err != nil {
		s.log.leave(func() {})
		return nil, from.mark(err)
	}
	if err := p.blameClose(s.settleOrAbandon(ctx)); err != nil {
		return nil, from.mark(err) // not through s, whose id may be changing
	}
	return s, nil
}

func (p *Pool) request(s *Sandbox, lease *Lease) error {
	var a arena
	defer a.free()
	cLease := C.sandbox_lease{
		size:          C.sizeof_sandbox_lease,
		labels:        labelsToC(&a, lease.Labels),
		quick_destroy: flag(lease.QuickDestroy),
	}
	if a.err != nil {
		return a.err
	}
	var handle *C.sandbox
	err := p.use(func(pool *C.sandbox_pool, failure *C.sandbox_error) C.int {
		s.log = p.log.join() // here, since the pool can't leave its log during the call
		return C.sandbox_pool_begin_acquire(pool, &cLease, &handle, failure)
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

// Run is [Sandbox.Exec] in one of the pool's sandboxes, which it then closes. lease may be nil.
// QuickDestroy is implied.
func (p *Pool) Run(ctx context.Context, lease *Lease, name string, args ...string) (Result, error) {
	s, err := p.Acquire(ctx, lease.quick())
	if err != nil {
		return Result{}, err
	}
	result, err := s.Exec(ctx, name, args...)
	return result, firstError(err, s.Close())
}

// RunCode is like [Pool.Run], for [Sandbox.RunCode]. lease and options may be nil.
func (p *Pool) RunCode(ctx context.Context, lease *Lease, source string, options *CodeOptions) (CellResult, error) {
	s, err := p.Acquire(ctx, lease.quick())
	if err != nil {
		return CellResult{}, err
	}
	cell, err := s.RunCode(ctx, source, options)
	return cell, firstError(err, s.Close())
}

func (l *Lease) quick() *Lease {
	var own Lease
	if l != nil {
		own = *l
	}
	own.QuickDestroy = true
	return &own
}
