package agentbox

// #include <agentbox.h>
import "C"

import (
	"context"
	"io"
	"io/fs"
	"sync"
	"time"
)

// CodeOptions adjust one cell. Zero in any field means its default.
type CodeOptions struct {
	_ growable

	// Timeout bounds wall time, with any wait for an earlier cell or for a tool, as does the
	// context's deadline. With neither, the sandbox's ExecTimeout applies.
	Timeout   time.Duration
	CPUTime   time.Duration // as for a command; it kills the interpreter
	MaxOutput int64         // for each stream that the CellResult keeps, and for its results together

	// Stdout and Stderr get output as it comes, with no cap, one Write at a time. The CellResult has it
	// too. A Write that fails cancels the cell. RunCode waits for one that is blocked, though the
	// cell is still stopped on time.
	Stdout, Stderr io.Writer

	Tools map[string]Tool // functions that the code may call, by name
}

// RunCode runs Python in the sandbox's one interpreter, whose state lasts from cell to cell. Cells
// take turns. options may be nil.
//
// A timeout or the context's end interrupts the cell and keeps the state; one that runs on for two
// seconds is killed. However the cell ends, that is a result. An error means that the sandbox failed
// or was closed, that the cell was refused or its context had ended before it began, or that one of
// the caller's own writers failed.
func (s *Sandbox) RunCode(ctx context.Context, source string, options *CodeOptions) (CellResult, error) {
	if options == nil {
		options = &CodeOptions{}
	}
	r := &cellRun{box: s, ctx: ctx, tools: options.Tools}
	if err := r.start(source, options); err != nil {
		return CellResult{}, s.mark(err)
	}
	output := newRelay(r, options)
	cell, err := r.follow(output)
	if (err != nil || cell.Reason == ReasonCancelled) && s.isClosing() {
		err = ErrClosed
	}
	dropped, writeErr := output.finish()
	cell.Truncated = cell.Truncated || dropped
	return cell, firstError(s.mark(err), writeErr)
}

// RunCode is [Sandbox.RunCode] in a fresh sandbox, which it then closes. Either set of options may
// be nil.
func RunCode(ctx context.Context, options *Options, source string, code *CodeOptions) (CellResult, error) {
	s, err := New(ctx, options)
	if err != nil {
		return CellResult{}, err
	}
	cell, err := s.RunCode(ctx, source, code)
	return cell, firstError(err, s.Close())
}

// A cellRun is a cell in progress. The library lets it outlive its sandbox's handle.
type cellRun struct {
	box     *Sandbox
	ctx     context.Context
	tools   map[string]Tool
	timeout time.Duration // as the library was given it
	poller  *poller       // nil while the cell has needed none

	inUse  sync.RWMutex // shared by calls into the library; exclusive to free the handle
	handle *C.sandbox_cell
}

func (r *cellRun) start(source string, options *CodeOptions) error {
	var a arena
	defer a.free()
	cSource := a.text("code", source)
	code := C.sandbox_code_options{
		size:       C.sizeof_sandbox_code_options,
		cpu_time:   seconds(options.CPUTime),
		max_output: a.amount("max_output", options.MaxOutput),
		tools:      toolsToC(&a, options.Tools),
		streamed:   flag(options.Stdout != nil || options.Stderr != nil),
	}
	if a.err != nil {
		return a.err
	}
	var handle *C.sandbox_cell
	err := r.box.send(r.ctx, func(box *C.sandbox, failure *C.sandbox_error) C.int {
		code.timeout = timeout(r.ctx, options.Timeout, r.box.info.ExecTimeout)
		return C.sandbox_cell_start(box, cSource, &code, &handle, failure)
	})
	r.handle, r.timeout = handle, goDuration(code.timeout)
	return err
}

// The library's clock stands still while Pyodide starts, and a context's doesn't. So a cell that is
// this far past its context's deadline is cancelled.
const overdue = 100 * time.Millisecond

// follow handles the cell's events until it is over, and frees it.
func (r *cellRun) follow(output *relay) (CellResult, error) {
	defer r.free()
	unwatch := context.AfterFunc(r.ctx, func() {
		if !expired(r.ctx) { // the library has the deadline, and will call it a timeout
			r.cancel()
		} else if r.box.info.Isolation == IsolationWasm {
			time.AfterFunc(overdue, r.cancel)
		}
	})
	defer unwatch()
	toolCtx, endTools := context.WithCancel(r.ctx)
	defer endTools()

	for {
		event, err := r.next()
		if err != nil {
			return CellResult{}, err
		}
		switch event.kind {
		case C.SANDBOX_EVENT_STDOUT:
			output.pass(stdout, event)
		case C.SANDBOX_EVENT_STDERR:
			output.pass(stderr, event)
		case C.SANDBOX_EVENT_CALL:
			name := C.GoString(event.tool)
			go r.serve(toolCtx, name, r.tools[name], goBytes(event.data, event.length))
		case C.SANDBOX_EVENT_END:
			defer C.sandbox_result_free(event.result)
			return goCell(event.result), nil
		}
	}
}

// Most cells are over in less time than it takes to set a poller up and take it down. So a few at a
// time may wait for a moment inside the library, each on a thread.
const briefWait = time.Millisecond

var briefWaiters = make(chan struct{}, 4)

// next returns an event that is valid until the next call.
func (r *cellRun) next() (*C.sandbox_event, error) {
	var event *C.sandbox_event
	var failure C.sandbox_error
	step := func(wait time.Duration) error {
		return check(C.sandbox_cell_next(r.handle, seconds(wait), &event, &failure), &failure)
	}
	if r.poller == nil {
		err := waitBriefly(step)
		if err != errAgain {
			return event, err
		}
		r.poller, err = openPoller(readable, func() (int, error) {
			fd := C.sandbox_cell_fd(r.handle, &failure)
			return int(fd), check(fd, &failure)
		})
		if err != nil {
			return nil, err
		}
	}
	err := r.poller.until(func() error { return step(0) })
	return event, err
}

func waitBriefly(step func(time.Duration) error) error {
	select {
	case briefWaiters <- struct{}{}:
		defer func() { <-briefWaiters }()
		return step(briefWait)
	default:
		return step(0)
	}
}

// use makes a call into the library from a goroutine other than the one that frees the handle.
func (r *cellRun) use(call func(*C.sandbox_cell, *C.sandbox_error) C.int) error {
	r.inUse.RLock()
	defer r.inUse.RUnlock()
	if r.handle == nil {
		return fs.ErrClosed
	}
	var failure C.sandbox_error
	return check(call(r.handle, &failure), &failure)
}

func (r *cellRun) cancel() {
	_ = r.use(func(handle *C.sandbox_cell, failure *C.sandbox_error) C.int { // fails if the cell is over
		return C.sandbox_cell_cancel(handle, failure)
	})
}

// free gives up the cell's turn, and kills the interpreter if the cell is still running.
func (r *cellRun) free() {
	if r.poller != nil {
		r.poller.close()
	}
	r.inUse.Lock()
	defer r.inUse.Unlock()
	C.sandbox_cell_free(r.handle)
	r.handle = nil
}
