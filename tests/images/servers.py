"""Registries on loopback: Debian's, and one that misbehaves on request."""

import contextlib
import http.server
import json
import shutil
import socket
import subprocess
import threading
import time

REGISTRY = "127.0.0.1:5000"


@contextlib.contextmanager
def docker_registry(folder):
    settings = {
        "version": "0.1",
        "storage": {"filesystem": {"rootdirectory": str(folder / "registry")}},
        "http": {"addr": REGISTRY},
    }
    (folder / "registry.yml").write_text(json.dumps(settings))
    command = [shutil.which("docker-registry"), "serve", folder / "registry.yml"]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, env={"PATH": "/usr/bin"}, **quiet) as server:
        try:
            while not is_listening():
                assert server.poll() is None, "docker-registry ended as it started"
                time.sleep(0.02)
            yield
        finally:
            server.kill()


def is_listening():
    host, port = REGISTRY.split(":")
    with socket.socket() as probe:
        return probe.connect_ex((host, int(port))) == 0


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        layout = self.server.layout
        kind, name = self.path.split("/")[-2:]
        if kind == "manifests":
            self.answer(layout.file_of(layout.manifest).read_bytes(), layout.manifest["mediaType"])
        elif name == layout.layers[0]["digest"]:
            self.server.downloads += 1
            self.server.asked.set()
            self.server.go_on.wait()
            self.answer(self.server.alter(layout.file_of({"digest": name}).read_bytes()))
        else:
            self.answer(layout.file_of({"digest": name}).read_bytes() if name else b"{}")

    def answer(self, data, kind="application/octet-stream"):
        with contextlib.suppress(OSError):
            self.send_response(200)
            self.send_header("Content-Type", kind)
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            self.wfile.write(data)

    def handle(self):
        # skopeo tries TLS first, and its greeting may have no line end to stop at.
        with contextlib.suppress(OSError):
            if self.connection.recv(1, socket.MSG_PEEK) == b"G":
                super().handle()

    def log_message(self, *_):
        pass


class Puppet(http.server.ThreadingHTTPServer):
    """Serves a layout's latest image under any name. Its first layer can be held or altered."""

    def __init__(self, layout):
        super().__init__(("127.0.0.1", 0), Handler)
        self.layout = layout
        self.reference = f"127.0.0.1:{self.server_port}/app:1"
        self.downloads = 0
        self.alter = lambda data: data
        self.asked, self.go_on = threading.Event(), threading.Event()
        self.go_on.set()
        threading.Thread(target=self.serve_forever, args=[0.02]).start()

    def __exit__(self, *_):
        self.go_on.set()
        self.shutdown()
        self.server_close()
