package agentbox

// #include <agentbox.h>
import "C"

import (
	"context"
	"time"
)

// CopyOptions bound a copy. Zero means the default.
type CopyOptions struct {
	_ growable

	MaxSize  int64         // of all files together; out: 1 GiB, in: unlimited
	MaxFiles int64         // folders and links count too; out: 100,000, in: unlimited
	Timeout  time.Duration // out: 300 s, in: unlimited; unless the context has a deadline
}

// Copied counts what a copy did, even one that failed part way.
type Copied struct {
	_ growable

	Files, Bytes int64
	Skipped      int64 // special files, and on the way out links that could leave the tree
}

// CopyIn copies a host file or tree so that it appears at guestPath, merging with what is there.
// Links inside a tree are copied, not followed. Files keep their times and permissions, less
// setuid, setgid and the host's umask. options may be nil.
//
// A copy is one blocking call of the library, and holds a thread. The context's deadline and
// [Sandbox.Close] end it early; cancellation is noticed only before it begins.
func (s *Sandbox) CopyIn(ctx context.Context, hostPath, guestPath string, options *CopyOptions) (Copied, error) {
	return s.copy(ctx, hostPath, guestPath, options,
		func(box *C.sandbox, from, to *C.char, tally *C.sandbox_copy, failure *C.sandbox_error) C.int {
			return C.sandbox_copy_in(box, from, to, tally, failure)
		})
}

// CopyOut is the reverse of [Sandbox.CopyIn]. On the host each file appears whole or not at all,
// and no link inside the destination is followed.
func (s *Sandbox) CopyOut(ctx context.Context, guestPath, hostPath string, options *CopyOptions) (Copied, error) {
	return s.copy(ctx, guestPath, hostPath, options,
		func(box *C.sandbox, from, to *C.char, tally *C.sandbox_copy, failure *C.sandbox_error) C.int {
			return C.sandbox_copy_out(box, from, to, tally, failure)
		})
}

func (s *Sandbox) copy(ctx context.Context, from, to string, options *CopyOptions,
	call func(*C.sandbox, *C.char, *C.char, *C.sandbox_copy, *C.sandbox_error) C.int) (Copied, error) {
	if options == nil {
		options = &CopyOptions{}
	}
	var a arena
	defer a.free()
	cFrom, cTo := a.text("path", from), a.text("path", to)
	tally := C.sandbox_copy{
		size:      C.sizeof_sandbox_copy,
		max_size:  a.amount("max_size", options.MaxSize),
		max_files: a.amount("max_files", options.MaxFiles),
		timeout:   timeout(ctx, options.Timeout, 0),
	}
	if err := firstError(a.err, ctx.Err()); err != nil {
		return Copied{}, s.mark(err)
	}
	err := s.use(func(box *C.sandbox, failure *C.sandbox_error) C.int {
		return call(box, cFrom, cTo, &tally, failure)
	})
	copied := Copied{Files: goAmount(tally.files), Bytes: goAmount(tally.bytes), Skipped: goAmount(tally.skipped)}
	return copied, blameContext(ctx, err)
}
