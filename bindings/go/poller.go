package agentbox

// #include <poll.h>
import "C"

import (
	"os"
	"syscall"
)

// A poller parks goroutines in the runtime's poller until one of the library's descriptors is
// ready. It holds a duplicate, since the original is the library's to close.
type poller struct {
	file   *os.File
	conn   syscall.RawConn
	events C.short
}

const (
	readable = C.POLLIN
	writable = C.POLLOUT
)

// While the kernel grows a process's table of descriptors, which takes milliseconds, every thread
// that asks for one sleeps. The runtime would answer a burst of those with a thread each.
var pollerGate = make(gate, 4)

// openPoller makes a poller for the descriptor that find returns, and may make.
func openPoller(events C.short, find func() (int, error)) (*poller, error) {
	pollerGate <- struct{}{}
	defer func() { <-pollerGate }()
	fd, err := find()
	if err != nil {
		return nil, err
	}
	return newPoller(fd, events)
}

// newPoller must run while no other call is using fd. os.NewFile registers only a non-blocking
// descriptor, a duplicate shares that flag with its original, and the library's sends need to
// block. So the flag is set for that moment alone.
func newPoller(fd int, events C.short) (*poller, error) {
	own, err := duplicate(fd)
	if err != nil {
		return nil, shortage("poll", err)
	}
	if err := syscall.SetNonblock(own, true); err != nil {
		syscall.Close(own)
		return nil, shortage("poll", err)
	}
	p := &poller{file: os.NewFile(uintptr(own), "agentbox"), events: events}
	err = syscall.SetNonblock(own, false)
	if err == nil {
		p.conn, err = p.file.SyscallConn()
	}
	if err != nil {
		p.close()
		return nil, shortage("poll", err)
	}
	return p, nil
}

// until repeats step, which must not block, for as long as it returns errAgain.
func (p *poller) until(step func() error) error {
	var outcome error
	// The runtime's poller reports only changes, and a step may leave work undone. Parking while
	// the descriptor is still ready would be parking for good.
	finished := func(fd uintptr) bool {
		for outcome = step(); outcome == errAgain; outcome = step() {
			if C.poll(&C.struct_pollfd{fd: C.int(fd), events: p.events}, 1, 0) == 0 {
				return false
			}
		}
		return true
	}
	wait := p.conn.Read
	if p.events == writable {
		wait = p.conn.Write
	}
	if err := wait(finished); err != nil {
		return err
	}
	return outcome
}

// close wakes whoever is parked. It waits for a step in progress, so hold no lock that one takes.
func (p *poller) close() {
	p.file.Close()
}
