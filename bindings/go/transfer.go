package agentbox

// #include <agentbox.h>
import "C"

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"sync"
	"time"
)

// A transfer is a streamed read or write of one file. Only its reply tells the end of a file from
// a failure half way.
type transfer struct {
	job    *job
	stream *stream
	once   sync.Once
	err    error
}

func (s *Sandbox) startTransfer(ctx context.Context, r request, options []FileOption, index int) (*transfer, error) {
	r.flags = C.SANDBOX_REQUEST_STREAMED
	j, err := s.submit(ctx, r, options)
	if err != nil {
		return nil, err
	}
	t := &transfer{job: j, stream: newStream(s, index)}
	if err := t.stream.attach(j); err != nil {
		j.free()
		return nil, s.mark(err)
	}
	return t, nil
}

func (t *transfer) outcome() error {
	t.once.Do(func() {
		t.stream.Close()
		t.err = t.job.reply(nil)
		t.job.free()
	})
	return t.err
}

// Open streams a regular file of any size out of the sandbox. The context covers the whole
// transfer, which has no timeout of its own.
func (s *Sandbox) Open(ctx context.Context, name string, options ...FileOption) (io.ReadCloser, error) {
	t, err := s.startTransfer(ctx, request{action: C.SANDBOX_ACTION_READ, path: name}, options, stdout)
	if err != nil {
		return nil, err
	}
	// Waiting for the first byte makes a missing file an error of Open, not of Read.
	r := &fileReader{transfer: t}
	first := make([]byte, 1)
	n, err := r.Read(first)
	if err != nil && err != io.EOF {
		r.Close()
		return nil, err
	}
	r.ahead = first[:n]
	return r, nil
}

type fileReader struct {
	*transfer
	reading sync.Mutex
	ahead   []byte
	end     error // what every further Read returns
}

func (r *fileReader) Read(buffer []byte) (int, error) {
	r.reading.Lock()
	defer r.reading.Unlock()
	n := copy(buffer, r.ahead)
	r.ahead = r.ahead[n:]
	if r.end != nil {
		return n, r.end
	}
	more, err := r.stream.Read(buffer[n:])
	if err != nil && !errors.Is(err, fs.ErrClosed) {
		r.end = firstError(r.outcome(), err)
		err = r.end
	}
	if n+more > 0 {
		return n + more, nil // the next Read meets the same error
	}
	return 0, err
}

// Close lets an unfinished read end on its broken pipe, because cancelling a request kills the
// process that would serve the next one. Only a read that the guest has stalled is cancelled.
func (r *fileReader) Close() error {
	stalled := time.AfterFunc(time.Second, func() { _ = r.job.use(cancelJob) })
	_ = r.outcome() // the caller no longer wants the rest
	stalled.Stop()

	r.reading.Lock()
	defer r.reading.Unlock()
	r.ahead, r.end = nil, r.job.box.mark(fs.ErrClosed)
	return nil
}

// Create streams a regular file of any size into the sandbox, and makes its missing parents. The
// context covers the whole transfer, which has no timeout of its own. Any failure, even to open the
// file, is reported by Write or Close: the file is complete only once Close has returned nil.
func (s *Sandbox) Create(ctx context.Context, name string, options ...FileOption) (io.WriteCloser, error) {
	t, err := s.startTransfer(ctx, request{action: C.SANDBOX_ACTION_WRITE, path: name}, options, stdin)
	if err != nil {
		return nil, err
	}
	return fileWriter{t}, nil
}

type fileWriter struct{ *transfer }

func (w fileWriter) Write(data []byte) (int, error) {
	n, err := w.stream.Write(data)
	if err != nil {
		err = firstError(w.outcome(), err) // the reply says why the pipe broke
	}
	return n, err
}

func (w fileWriter) Close() error { return w.outcome() }
