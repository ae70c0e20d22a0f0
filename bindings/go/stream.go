package agentbox

// #include <agentbox.h>
import "C"

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"
)

const (
	stdin  = C.SANDBOX_STDIN
	stdout = C.SANDBOX_STDOUT
	stderr = C.SANDBOX_STDERR
)

// flushPatience bounds each wait for output after its command has ended, as the library does for
// captured output: what the guest left running can stall the process that relays it.
const flushPatience = 5 * time.Second

var errAbandoned = fmt.Errorf("agentbox: the end of the output never arrived: %w", io.ErrUnexpectedEOF)

// A stream is the host's end of one of a job's standard streams. A Cmd hands out its pipes before
// there is a job, so transfers wait until the stream is attached or closed.
type stream struct {
	box   *Sandbox
	index C.int

	state   sync.Mutex    // orders attach and Close
	settled chan struct{} // closed by the first of them
	job     *job
	poller  *poller
	closed  atomic.Bool

	transfer sync.Mutex  // keeps a Write in one piece
	flushing atomic.Bool // the command has ended
}

func newStream(box *Sandbox, index int) *stream {
	return &stream{box: box, index: C.int(index), settled: make(chan struct{})}
}

func (s *stream) attach(j *job) error {
	s.state.Lock()
	defer s.state.Unlock()
	if s.closed.Load() {
		return s.shut(j)
	}
	events := C.short(readable)
	if s.index == stdin {
		events = writable
	}
	p, err := j.watch(events, func(handle *C.sandbox_job, failure *C.sandbox_error) C.int {
		return C.sandbox_job_stream_fd(handle, s.index, failure)
	})
	if err == nil {
		s.job, s.poller = j, p
		close(s.settled)
	}
	return err
}

func (s *stream) shut(j *job) error {
	return j.use(func(handle *C.sandbox_job, failure *C.sandbox_error) C.int {
		return C.sandbox_job_close(handle, s.index, failure)
	})
}

// Close shows the command the end of its input, or a broken pipe.
func (s *stream) Close() error {
	s.state.Lock()
	defer s.state.Unlock()
	if s.closed.Swap(true) {
		return nil
	}
	if s.job == nil {
		close(s.settled)
		return nil
	}
	if err := s.shut(s.job); !errors.Is(err, fs.ErrClosed) {
		return s.box.mark(err)
	}
	return nil
}

// move waits until call, a read or a write, has moved some bytes or reached the end.
func (s *stream) move(call func(*C.sandbox_job, *C.sandbox_error) C.ptrdiff_t) (int, error) {
	<-s.settled
	if s.closed.Load() {
		return 0, fs.ErrClosed
	}
	if s.flushing.Load() {
		s.expectEnd()
	}
	var moved C.ptrdiff_t
	err := s.poller.until(func() error {
		return s.job.use(func(handle *C.sandbox_job, failure *C.sandbox_error) C.int {
			moved = call(handle, failure)
			return C.int(min(moved, 0))
		})
	})
	switch {
	case moved > 0:
		return int(moved), nil
	case s.closed.Load():
		return 0, fs.ErrClosed
	case errors.Is(err, os.ErrDeadlineExceeded):
		return 0, errAbandoned
	case err != nil && s.box.isClosing():
		return 0, ErrClosed
	}
	return 0, err
}

// expectEnd tells an attached stream that only output already written is still due.
func (s *stream) expectEnd() {
	s.flushing.Store(true)
	if s.poller != nil {
		_ = s.poller.file.SetReadDeadline(time.Now().Add(flushPatience)) // fails only once closed
	}
}

func (s *stream) Read(buffer []byte) (int, error) {
	if len(buffer) == 0 {
		return 0, nil
	}
	n, err := s.move(func(handle *C.sandbox_job, failure *C.sandbox_error) C.ptrdiff_t {
		return C.sandbox_job_read(handle, s.index, unsafe.Pointer(&buffer[0]), C.size_t(len(buffer)), 0, failure)
	})
	if n == 0 && err == nil {
		return 0, io.EOF
	}
	return n, s.box.mark(err)
}

func (s *stream) Write(data []byte) (written int, err error) {
	s.transfer.Lock()
	defer s.transfer.Unlock()
	for written < len(data) && err == nil {
		var n int
		rest := data[written:]
		n, err = s.move(func(handle *C.sandbox_job, failure *C.sandbox_error) C.ptrdiff_t {
			return C.sandbox_job_write(handle, unsafe.Pointer(&rest[0]), C.size_t(len(rest)), 0, failure)
		})
		written += n
	}
	return written, s.box.mark(err)
}
