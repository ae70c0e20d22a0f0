package agentbox

import (
	"io"
	"os"
	"syscall"
)

// A fileSource reads a pipe or terminal only when it has something to give, so that no read is
// left pending to take what was meant for the host after the command has ended.
type fileSource struct {
	file  *os.File
	epoll int // holds the file, whose own flags are the caller's and mustn't be changed
	ready *poller
}

// watchFile returns nil for a file that can't be polled. Reading such a one never waits.
func watchFile(file *os.File) *fileSource {
	conn, err := file.SyscallConn()
	if err != nil {
		return nil
	}
	epoll, err := syscall.EpollCreate1(syscall.EPOLL_CLOEXEC)
	if err != nil {
		return nil
	}
	source := &fileSource{file: file, epoll: epoll}
	_ = conn.Control(func(fd uintptr) { // a closed file is reported by the first read
		event := syscall.EpollEvent{Events: syscall.EPOLLIN}
		if syscall.EpollCtl(epoll, syscall.EPOLL_CTL_ADD, int(fd), &event) == nil {
			source.ready, _ = newPoller(epoll, readable)
		}
	})
	if source.ready == nil {
		syscall.Close(epoll)
		return nil
	}
	return source
}

func (f *fileSource) Read(buffer []byte) (int, error) {
	err := f.ready.until(func() error {
		if n, _ := syscall.EpollWait(f.epoll, make([]syscall.EpollEvent, 1), 0); n < 1 {
			return errAgain
		}
		return nil
	})
	if err != nil {
		return 0, io.EOF
	}
	return f.file.Read(buffer)
}

func (f *fileSource) close() {
	f.ready.close()
	syscall.Close(f.epoll)
}
