package agentbox

import (
	"sync/atomic"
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

func TestABurstOfPollersSleepsOnFewThreads(t *testing.T) {
	const callers, few = 50, 4
	var asleep atomic.Int32
	ended := make(chan error)
	for i := 0; i < callers; i++ {
		go func() {
			_, err := openPoller(readable, func() (int, error) {
				defer asleep.Add(-1)
				if count := asleep.Add(1); count > few {
					t.Errorf("%d calls are in the kernel at once", count)
				}
				time.Sleep(5 * time.Millisecond)
				return -1, syscall.EMFILE
			})
			ended <- err
		}()
	}
	for i := 0; i < callers; i++ {
		if err := <-ended; err != syscall.EMFILE {
			t.Errorf("got %v, want the finder's error", err)
		}
	}
}
