package agentbox

// #include <agentbox.h>
import "C"

import (
	"context"
	"net"
	"os"
)

// Dial connects to a TCP port on the guest's loopback. If nothing listens there, the error matches
// syscall.ECONNREFUSED. The context covers only the connecting. The landlock level has no
// loopback, and gives [ErrUnavailable].
func (s *Sandbox) Dial(ctx context.Context, port int) (net.Conn, error) {
	var socket *os.File
	err := s.call(ctx, request{action: C.SANDBOX_ACTION_CONNECT, port: port}, nil, func(reply *C.sandbox_reply) {
		socket = os.NewFile(uintptr(reply.fd), "guest")
		reply.fd = -1
	})
	if err != nil {
		return nil, err
	}
	defer socket.Close()
	conn, err := net.FileConn(socket)
	if err != nil {
		return nil, s.mark(shortage("connect", err))
	}
	return conn, nil
}
