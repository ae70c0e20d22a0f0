"""Runs a command in a world where the manual's hosts and paths exist, and are all our own.

    unshare --net --mount world.py STAGE COMMAND [ARG...]

Every host is one server on loopback, which serves STAGE/site over TLS.
"""

import functools
import http.server
import socket
import ssl
import subprocess
import sys
import threading
from pathlib import Path

ADDRESS = "11.0.0.1"  # the proxy refuses a name that leads to a private one
NAMES = ["pypi.org", "files.pythonhosted.org", "registry-1.docker.io"]


class Site(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def guess_type(self, path):
        is_manifest = "/manifests/" in path
        return "application/vnd.oci.image.manifest.v1+json" * is_manifest or "text/html"


def furnish(stage):
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "a snippet could get out"
    script = f"""
        PATH=$PATH:/usr/sbin:/sbin
        ip link set lo up
        ip address add {ADDRESS} dev lo
        mount --bind hosts /etc/hosts
        mount --bind certs /etc/ssl/certs
        mkdir -p /var/lib/containers
        for place in /tmp /srv /var/log /var/lib/containers; do mount -t tmpfs tmpfs $place; done
        mkdir /srv/datasets
    """
    subprocess.run(["sh", "-ec", script], cwd=stage, check=True)


def serve(stage):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(stage / "certs/ca-certificates.crt", stage / "key.pem")
    site = functools.partial(Site, directory=stage / "site")
    server = http.server.ThreadingHTTPServer((ADDRESS, 443), site)
    server.socket = context.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()


if __name__ == "__main__":
    furnish(Path(sys.argv[1]))
    serve(Path(sys.argv[1]))
    sys.exit(subprocess.run(sys.argv[2:], check=False).returncode)
