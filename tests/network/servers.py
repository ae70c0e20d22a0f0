"""The hosts that the guests talk to: a resolver, a web server, an echo and an upstream proxy."""

import contextlib
import functools
import http.server
import queue
import socket
import socketserver
import ssl
import struct
import subprocess
import threading
import time

SO_RCVBUFFORCE = 33
PUBLIC = "11.0.0.1"
# A list is gone through once, and its last answer then stays.
ZONE = {
    "six.test": ["2600::1"],
    "inner.test": ["10.0.0.5"],
    "loop.test": ["127.0.0.1"],
    "wrapped.test": ["::ffff:127.0.0.1"],
    "absent.test": [None],
}
lookups, requests, tunnels = [], [], []
delivered = queue.Queue()


class Resolver(socketserver.BaseRequestHandler):
    def handle(self):
        query, sock = self.request
        labels, at = [], 12
        while query[at]:
            labels.append(query[at + 1 : at + 1 + query[at]].decode())
            at += query[at] + 1
        name, kind = ".".join(labels), query[at + 2]
        lookups.append(name)
        answers = ZONE.get(name, [PUBLIC])
        address = answers.pop(0) if len(answers) > 1 and kind == 1 else answers[0]
        record = b""
        if address and kind == (28 if ":" in address else 1):
            data = socket.inet_pton(socket.AF_INET6 if ":" in address else socket.AF_INET, address)
            record = struct.pack(">HHHIH", 0xC00C, kind, 1, 0, len(data)) + data
        head = query[:2] + struct.pack(">5H", 0x8180 if address else 0x8183, 1, bool(record), 0, 0)
        sock.sendto(head + query[12 : at + 5] + record, self.client_address)


class Web(http.server.SimpleHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def parse_request(self):
        sound = super().parse_request()
        if sound:
            requests.append(
                (self.connection.getsockname()[0].removeprefix("::ffff:"), self.headers)
            )
        return sound

    def do_GET(self):
        if not self.headers["Upgrade"]:
            return super().do_GET()
        self.wfile.write(b"HTTP/1.1 101 Switching Protocols\r\n\r\n")
        self.wfile.write(self.rfile.read1())
        self.close_connection = True

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(204)
        self.end_headers()


class Echo(socketserver.BaseRequestHandler):
    """It speaks first, as a mail or database server may."""

    def handle(self):
        self.request.sendall(b"hello ")
        pour(self.request, self.request)


class Sink(socketserver.BaseRequestHandler):
    """It counts what comes, a little late, and doesn't close."""

    def handle(self):
        time.sleep(0.1)
        delivered.put(sum(map(len, iter(lambda: self.request.recv(1 << 16), b""))))
        time.sleep(20)


class Upstream(socketserver.StreamRequestHandler):
    rbufsize = 0

    def handle(self):
        lines = [line.decode().strip() for line in iter(self.rfile.readline, b"\r\n")]
        tunnels.append(lines)
        if "Proxy-Authorization: Basic dTpw" not in lines:
            self.wfile.write(b"HTTP/1.1 407 Who\r\n\r\n")
            return
        port = int(lines[0].split()[1].rpartition(":")[2])
        with socket.create_connection((PUBLIC, port)) as server:
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            threading.Thread(target=pour, args=(self.request, server), daemon=True).start()
            pour(server, self.request)


def pour(source, sink):
    with contextlib.suppress(OSError):
        while data := source.recv(1 << 16):
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)


class Server(socketserver.ThreadingTCPServer):
    address_family = socket.AF_INET6
    daemon_threads = True
    request_queue_size = 1024

    def handle_error(self, *_):
        """Connections are cut on purpose."""


class SecureServer(Server):
    def finish_request(self, request, address):
        if request.recv(1, socket.MSG_PEEK):
            with self.context.wrap_socket(request, server_side=True) as secure:
                super().finish_request(secure, address)


def make_certificate(folder):
    command = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=a.test"
    )
    command += " -addext subjectAltName=DNS:a.test,DNS:b.test -keyout key.pem -out ca.pem"
    subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "ca.pem", folder / "key.pem")
    return context


def start(folder):
    web = functools.partial(Web, directory=folder / "site")
    secure = SecureServer(("::", 443), web)
    secure.context = make_certificate(folder)
    resolver = socketserver.UDPServer(("127.0.0.53", 53), Resolver)
    # The usual buffer drops some of the 512 lookups that a burst of connections makes.
    resolver.socket.setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE, 4 << 20)
    for server in (
        resolver,
        secure,
        Server(("::", 80), web),
        Server(("::", 8080), web),
        Server(("::", 7), Echo),
        Server(("::", 9), Sink),
        Server(("::", 3128), Upstream),
    ):
        threading.Thread(target=server.serve_forever, daemon=True).start()
