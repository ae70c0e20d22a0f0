package agentbox

// #include <agentbox.h>
import "C"

import (
	"context"
	"errors"
	"io"
	"os"
	"reflect"
)

type streamMode uint32

const (
	captured  streamMode = C.SANDBOX_IO_CAPTURE
	streamed  streamMode = C.SANDBOX_IO_STREAM
	discarded streamMode = C.SANDBOX_IO_DISCARD
	merged    streamMode = C.SANDBOX_IO_MERGE
)

var streamNames = [...]string{stdin: "stdin", stdout: "stdout", stderr: "stderr"}

// plumbing joins a command's streams to the caller's readers, writers and pipes.
type plumbing struct {
	streams [3]*stream
	source  io.Reader
	watched *fileSource // the source, if it is a pipe or a terminal
	sinks   [3]io.Writer
	copied  [3]chan error

	err       error // the first failure of the caller's reader or writers
	abandoned bool  // the end of some output never arrived, which is the guest's doing
}

// StdinPipe returns a pipe to the command's stdin. Close it to end the input; Wait closes it too.
func (c *Cmd) StdinPipe() (io.WriteCloser, error) {
	return c.pipe(stdin, c.Stdin != nil || c.Input != nil)
}

// StdoutPipe returns a pipe from the command's stdout. Wait closes it, so finish reading first.
func (c *Cmd) StdoutPipe() (io.ReadCloser, error) {
	return c.pipe(stdout, c.Stdout != nil)
}

// StderrPipe returns a pipe from the command's stderr. Wait closes it, so finish reading first.
func (c *Cmd) StderrPipe() (io.ReadCloser, error) {
	return c.pipe(stderr, c.Stderr != nil)
}

func (c *Cmd) pipe(index int, taken bool) (io.ReadWriteCloser, error) {
	name := streamNames[index]
	if c.started {
		return nil, c.box.mark(refuse(name, "ask for the %s pipe before starting the command", name))
	}
	if taken || c.plumbing.streams[index] != nil {
		return nil, c.box.mark(refuse(name, "%s is already set", name))
	}
	c.plumbing.streams[index] = newStream(c.box, index)
	return c.plumbing.streams[index], nil
}

// plan returns each stream's mode, given those for output that has neither a writer nor a pipe.
func (c *Cmd) plan(stdoutMode, stderrMode streamMode) ([3]streamMode, error) {
	p := &c.plumbing
	p.source, p.sinks = c.Stdin, [3]io.Writer{stdout: c.Stdout, stderr: c.Stderr}
	modes := [3]streamMode{stdin: captured, stdout: stdoutMode, stderr: stderrMode}
	if sameWriter(c.Stdout, c.Stderr) || c.Terminal && c.Stderr == nil {
		modes[stderr], p.sinks[stderr] = merged, nil
	}
	if len(c.Input) > 0 && (c.Stdin != nil || p.streams[stdin] != nil) {
		return modes, refuse("input", "set only one of Input, Stdin and StdinPipe")
	}
	for i, copied := range [3]bool{p.source != nil, p.sinks[stdout] != nil, p.sinks[stderr] != nil} {
		if copied && p.streams[i] != nil {
			return modes, refuse(streamNames[i], "%s is set, and also has a pipe", streamNames[i])
		}
		if copied {
			p.streams[i] = newStream(c.box, i)
		}
		if p.streams[i] != nil {
			modes[i] = streamed
		}
	}
	return modes, nil
}

// sameWriter avoids the panic of comparing values that can't be compared.
func sameWriter(a, b io.Writer) bool {
	return a != nil && reflect.ValueOf(a).Comparable() && a == b
}

func (p *plumbing) connect(j *job) error {
	for _, s := range p.streams {
		if s == nil {
			continue
		}
		if err := s.attach(j); err != nil {
			return err
		}
	}
	if file, ok := p.source.(*os.File); ok {
		if p.watched = watchFile(file); p.watched != nil {
			p.source = p.watched
		}
	}
	if p.source != nil {
		p.copy(stdin, func(s *stream) error { return feed(s, p.source) })
	}
	for i, sink := range p.sinks {
		if sink := sink; sink != nil {
			p.copy(i, func(s *stream) error {
				_, err := io.Copy(sink, s)
				return err
			})
		}
	}
	return nil
}

// copy reports before it closes the stream, so a failure is known by the time the command sees it.
func (p *plumbing) copy(index int, move func(*stream) error) {
	s, done := p.streams[index], make(chan error, 1)
	p.copied[index] = done
	go func() {
		done <- move(s)
		s.Close()
	}()
}

// feed reports only the reader's failure: a command is free to leave its input unread.
func feed(to io.Writer, from io.Reader) error {
	buffer := make([]byte, 32<<10)
	for {
		n, err := from.Read(buffer)
		if _, refused := to.Write(buffer[:n]); refused != nil || err == io.EOF {
			return nil
		}
		if err != nil {
			return err
		}
	}
}

func (p *plumbing) expectEnd() {
	for _, s := range p.streams[stdout:] {
		if s != nil {
			s.expectEnd()
		}
	}
}

// drain waits for the copying to finish, once the command has ended.
func (p *plumbing) drain(ctx context.Context, closing <-chan struct{}) {
	for _, done := range p.copied[stdout:] {
		if done == nil {
			continue
		}
		if err := <-done; errors.Is(err, errAbandoned) {
			p.abandoned = true
		} else {
			p.err = firstError(p.err, err)
		}
	}
	if p.source == nil {
		return
	}
	p.streams[stdin].Close()
	// os/exec gives a file to the child, so callers expect not to wait for a line on os.Stdin.
	if p.watched != nil {
		p.watched.close()
		if len(p.copied[stdin]) == 0 {
			return
		}
	}
	select {
	case err := <-p.copied[stdin]:
		p.err = firstError(p.err, err)
	case <-ctx.Done():
	case <-closing:
	}
}

func (p *plumbing) close() {
	for _, s := range p.streams {
		if s != nil {
			s.Close()
		}
	}
}
