package agentbox

import (
	"context"
	"errors"
	"io"
	"syscall"
	"testing"
	"time"
)

func TestAPollerFinishesWorkThatRaisesNoNewEvent(t *testing.T) {
	var pipe [2]int
	if err := syscall.Pipe2(pipe[:], syscall.O_CLOEXEC); err != nil {
		t.Fatal(err)
	}
	defer syscall.Close(pipe[0])
	defer syscall.Close(pipe[1])
	p, err := newPoller(pipe[0], readable)
	if err != nil {
		t.Fatal(err)
	}
	defer p.close()

	flags, _, _ := syscall.Syscall(syscall.SYS_FCNTL, uintptr(pipe[0]), syscall.F_GETFL, 0)
	if flags&syscall.O_NONBLOCK != 0 {
		t.Error("the original descriptor was left non-blocking")
	}
	if err := p.file.SetReadDeadline(time.Now().Add(20 * time.Second)); err != nil {
		t.Fatal("the duplicate isn't in the runtime's poller:", err)
	}

	left, _ := syscall.Write(pipe[1], make([]byte, 100))
	err = p.until(func() error {
		n, err := syscall.Read(pipe[0], make([]byte, 1))
		if left -= n; err == nil && left > 0 {
			return errAgain
		}
		return err
	})
	if err != nil || left != 0 {
		t.Errorf("%d bytes were left unread: %v", left, err)
	}
}

func TestOutputThatNeverEndsIsGivenUpOn(t *testing.T) {
	t.Parallel()
	box, err := New(context.Background(), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer box.Close()
	cmd := box.Command(context.Background(), "sleep", "60")
	pipe, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	// To the reader, this is a command that has ended while its relay is stalled.
	cmd.plumbing.expectEnd()
	if _, err := io.ReadAll(pipe); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("got %v, want an unexpected EOF", err)
	}
	if err := errors.Join(cmd.Kill(), cmd.Wait()); !errors.As(err, new(*ExitError)) {
		t.Errorf("got %v, want an *ExitError", err)
	}
}
