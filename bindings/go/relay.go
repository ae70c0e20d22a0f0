package agentbox

// #include <agentbox.h>
import "C"

import (
	"context"
	"io"
)

// mostHeld is more than an interrupted cell leaves in its streams, unless it prints on.
const mostHeld = 4 << 20

// A relay takes a cell's output to the caller's writers. A slow writer holds the cell back, as a
// pipe would. But the library stops a cell only while its events are being taken, so once it is due
// to stop, output is held until it has.
type relay struct {
	run   *cellRun
	sinks [3]io.Writer

	patience context.Context // ends when the cell is due to stop
	release  func()
	writing  chan struct{} // closed once the latest Write has returned
	err      error         // the first failure; it belongs to that Write until then

	held      []chunk
	heldBytes int // with those that were dropped
}

type chunk struct {
	sink io.Writer
	data []byte
}

// newRelay returns nil if the cell doesn't stream.
func newRelay(run *cellRun, options *CodeOptions) *relay {
	if options.Stdout == nil && options.Stderr == nil {
		return nil
	}
	r := &relay{run: run, sinks: [3]io.Writer{stdout: options.Stdout, stderr: options.Stderr}}
	r.patience, r.release = context.WithTimeout(run.ctx, run.timeout)
	return r
}

func (r *relay) pass(stream int, event *C.sandbox_event) {
	if r.sinks[stream] == nil {
		return
	}
	next := chunk{r.sinks[stream], goBytes(event.data, event.length)}
	if r.patience.Err() != nil || r.run.box.isClosing() {
		r.hold(next)
		return
	}
	done := make(chan struct{})
	r.writing = done
	go func() {
		defer close(done)
		r.write(next)
	}()
	select {
	case <-done:
	case <-r.patience.Done():
	case <-r.run.box.closing:
	}
}

// hold counts the upkeep of a small chunk, or a guest could print byte by byte to cost the host more.
func (r *relay) hold(next chunk) {
	if r.heldBytes <= mostHeld {
		r.heldBytes += max(len(next.data), 64)
	}
	if r.heldBytes <= mostHeld {
		r.held = append(r.held, next)
	}
}

func (r *relay) write(next chunk) {
	if r.err != nil {
		return
	}
	n, err := next.sink.Write(next.data)
	if err == nil && n < len(next.data) {
		err = io.ErrShortWrite
	}
	if r.err = err; err != nil {
		r.run.cancel()
	}
}

// finish writes what was held, once the cell is over.
func (r *relay) finish() (dropped bool, err error) {
	if r == nil {
		return false, nil
	}
	r.release()
	if r.writing != nil {
		<-r.writing
	}
	for _, next := range r.held {
		r.write(next)
	}
	return r.heldBytes > mostHeld, r.err
}
