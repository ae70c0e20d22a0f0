package agentbox

// #include <agentbox.h>
import "C"

import (
	"context"
	"io/fs"
	"time"
)

// A request is a sandbox_request before conversion.
type request struct {
	action, flags C.uint32_t
	path, target  string
	data          []byte
	maxSize       int64
	mode          fs.FileMode
	hasMode       bool
	modTime       time.Time
	port          int
}

// A FileOption adjusts a call on the guest's files.
type FileOption func(*request)

// WithMaxSize makes a read or a listing fail with syscall.EFBIG past size bytes. The default is
// 100 MiB, or for [Sandbox.Open] no limit.
func WithMaxSize(size int64) FileOption { return func(r *request) { r.maxSize = size } }

// WithMode gives the permissions of a written file or a new folder. The default is 0644 or 0755,
// or those that a file has already.
func WithMode(mode fs.FileMode) FileOption {
	return func(r *request) { r.mode, r.hasMode = mode, true }
}

// WithModTime gives the time to stamp on a written file. A write can't stamp the Unix time 0, so
// that gives 1 ns.
func WithModTime(when time.Time) FileOption { return func(r *request) { r.modTime = when } }

// WithAppend makes a write add to the file instead of replacing it.
func WithAppend() FileOption { return func(r *request) { r.flags |= C.SANDBOX_REQUEST_APPEND } }

// check refuses what C would take for a default, or ignore.
func (r *request) check() error {
	switch {
	case r.hasMode && r.mode == 0:
		return refuse("mode", "mode can't be zero")
	case r.maxSize != 0 && r.action != C.SANDBOX_ACTION_READ && r.action != C.SANDBOX_ACTION_LIST:
		return refuse("max_size", "max_size is for reads and listings")
	case !r.modTime.IsZero() && !time.Unix(0, r.modTime.UnixNano()).Equal(r.modTime):
		return refuse("mtime", "the time %v is too far from 1970", r.modTime)
	}
	return nil
}

func (s *Sandbox) submit(ctx context.Context, r request, options []FileOption) (*job, error) {
	for _, option := range options {
		option(&r)
	}
	if err := r.check(); err != nil {
		return nil, s.mark(err)
	}
	var a arena
	cRequest := C.sandbox_request{
		size:     C.sizeof_sandbox_request,
		action:   r.action,
		flags:    r.flags,
		path:     a.text("path", r.path),
		target:   a.text("path", r.target),
		data:     a.bytes(r.data),
		length:   C.size_t(len(r.data)),
		max_size: a.amount("max_size", r.maxSize),
		mode:     C.uint32_t(r.mode),
		port:     a.small("port", r.port),
	}
	if !r.modTime.IsZero() {
		// To the library zero means now, so the epoch itself is stamped a nanosecond late.
		cRequest.mtime_ns = 1
		override(&cRequest.mtime_ns, C.int64_t(r.modTime.UnixNano()))
	}
	return s.startJob(ctx, a, func(box *C.sandbox, job **C.sandbox_job, failure *C.sandbox_error) C.int {
		cRequest.timeout = timeout(ctx, 0, 0)
		return C.sandbox_submit(box, &cRequest, job, failure)
	})
}

// reply waits for a request to be done, and lends its reply to take, which may be nil.
func (j *job) reply(take func(*C.sandbox_reply)) error {
	var reply *C.sandbox_reply
	err := j.finish(func(handle *C.sandbox_job, failure *C.sandbox_error) C.int {
		return C.sandbox_job_reply(handle, 0, &reply, failure)
	})
	if err != nil {
		return blameContext(j.ctx, err)
	}
	defer C.sandbox_reply_free(reply)
	if take != nil {
		take(reply)
	}
	return nil
}

func (s *Sandbox) call(ctx context.Context, r request, options []FileOption, take func(*C.sandbox_reply)) error {
	j, err := s.submit(ctx, r, options)
	if err != nil {
		return err
	}
	defer j.free()
	return j.reply(take)
}
