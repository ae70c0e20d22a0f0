package agentbox_test

import (
	"io"
	"net"
	"os"
	"strconv"
	"syscall"
	"testing"
	"time"

	"agentbox.invalid/agentbox"
)

const shoutingServer = `
import socket, sys
server = socket.create_server(("127.0.0.1", int(sys.argv[1])))
print("ready", flush=True)
peer, _ = server.accept()
peer.sendall(peer.makefile("rb").readline().upper())
`

func TestDialReachesTheGuestsPortAndNotTheHosts(t *testing.T) {
	canary, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer canary.Close()
	port := canary.Addr().(*net.TCPAddr).Port

	box := newBox(t, nil)
	is(t, errorOf(box.Dial(background, port)), syscall.ECONNREFUSED)
	is(t, errorOf(box.Dial(background, 0)), agentbox.ErrPolicy)
	is(t, errorOf(box.Dial(background, -port)), agentbox.ErrPolicy)

	server := box.Command(background, "python3", "-c", shoutingServer, strconv.Itoa(port))
	startReady(t, server)
	conn, err := box.Dial(background, port)
	must(t, err)
	defer conn.Close()

	must(t, conn.SetReadDeadline(time.Now().Add(time.Millisecond)))
	is(t, errorOf(conn.Read(make([]byte, 1))), os.ErrDeadlineExceeded)
	must(t, conn.SetReadDeadline(time.Time{}))

	must(t, errorOf(io.WriteString(conn, "hello\n")))
	answer, err := io.ReadAll(conn)
	must(t, err)
	equal(t, string(answer), "HELLO\n")
	must(t, server.Wait())
}
