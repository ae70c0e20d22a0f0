package agentbox

// #include <agentbox.h>
import "C"

import (
	"context"
	"io/fs"
	"runtime"
	"sync"
)

// A job is a command or a request in progress. The library lets it outlive its sandbox's handle.
type job struct {
	box     *Sandbox
	ctx     context.Context
	unwatch func() bool
	*jobHandle
}

// A jobHandle is apart from its job so that the context's callback doesn't keep a dropped job
// from being collected.
type jobHandle struct {
	inUse    sync.RWMutex // shared by calls into the library, none of which blocks
	handle   *C.sandbox_job
	borrowed arena // the arguments, whose input the library reads until the job is freed
	pollers  []*poller
}

type jobCall func(*C.sandbox_job, *C.sandbox_error) C.int

// startJob takes over the arena, whatever it returns.
func (s *Sandbox) startJob(ctx context.Context, a arena,
	start func(*C.sandbox, **C.sandbox_job, *C.sandbox_error) C.int) (*job, error) {
	var handle *C.sandbox_job
	err := a.err
	if err == nil {
		err = s.send(ctx, func(box *C.sandbox, failure *C.sandbox_error) C.int {
			return start(box, &handle, failure)
		})
	}
	if err != nil {
		a.free()
		return nil, s.mark(err)
	}
	h := &jobHandle{handle: handle, borrowed: a}
	j := &job{box: s, ctx: ctx, jobHandle: h}
	j.unwatch = context.AfterFunc(ctx, func() {
		if !expired(ctx) { // the library has the deadline, and will call it a timeout
			_ = h.use(cancelJob) // fails only if the job is over
		}
	})
	runtime.SetFinalizer(j, (*job).free)
	return j, nil
}

// use makes a call into the library, during which the handle isn't freed.
func (h *jobHandle) use(call jobCall) error {
	h.inUse.RLock()
	defer h.inUse.RUnlock()
	if h.handle == nil {
		return fs.ErrClosed
	}
	var failure C.sandbox_error
	return check(call(h.handle, &failure), &failure)
}

func cancelJob(handle *C.sandbox_job, failure *C.sandbox_error) C.int {
	return C.sandbox_job_cancel(handle, failure)
}

// watch makes a poller, which lasts until the job is freed, for the descriptor that find returns.
func (h *jobHandle) watch(events C.short, find jobCall) (*poller, error) {
	h.inUse.Lock()
	defer h.inUse.Unlock()
	if h.handle == nil {
		return nil, fs.ErrClosed
	}
	p, err := openPoller(events, func() (int, error) {
		var failure C.sandbox_error
		fd := find(h.handle, &failure)
		return int(fd), check(fd, &failure)
	})
	if err == nil {
		h.pollers = append(h.pollers, p)
	}
	return p, err
}

// finish repeats collect, which is sandbox_job_wait or sandbox_job_reply, until the job is over.
func (j *job) finish(collect jobCall) error {
	defer runtime.KeepAlive(j)
	p, err := j.watch(readable, func(handle *C.sandbox_job, failure *C.sandbox_error) C.int {
		return C.sandbox_job_fd(handle, failure)
	})
	if err == nil {
		err = p.until(func() error { return j.use(collect) })
	}
	if err != nil && j.box.isClosing() {
		err = ErrClosed
	}
	return j.box.mark(err)
}

// free kills the job if it is still running, and wakes whoever waits on it.
func (j *job) free() {
	runtime.SetFinalizer(j, nil)
	j.unwatch()

	j.inUse.Lock()
	C.sandbox_job_free(j.handle)
	j.borrowed.free()
	pollers := j.pollers
	j.handle, j.pollers = nil, nil
	j.inUse.Unlock()

	for _, p := range pollers {
		p.close()
	}
}
