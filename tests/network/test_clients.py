"""Ordinary clients work with no proxy settings, over HTTP and TLS."""

import hashlib
import io
import json
import queue
import shutil
import subprocess
import tarfile
import zipfile

import pytest
import servers

TRUST = [
    f"env = {name}=/stage/ca.pem"
    for name in (
        "SSL_CERT_FILE",
        "CURL_CA_BUNDLE",
        "REQUESTS_CA_BUNDLE",
        "PIP_CERT",
        "GIT_SSL_CAINFO",
        "NODE_EXTRA_CA_CERTS",
    )
]
CLIENTS = {
    "curl": "curl -fsS $url/hello",
    "urllib": "python3 -c \"import urllib.request as u; print(u.urlopen('$url/hello').read())\"",
    "requests": "/usr/bin/python3 -c \"import requests; print(requests.get('$url/hello').text)\"",
    "pip": "/usr/bin/python3 -m pip install -q --trusted-host a.test:80 --trusted-host a.test "
    "--disable-pip-version-check -t . -i $url/simple greet; python3 -m greet",
    "npm": "npm install --cafile /stage/ca.pem --no-audit --no-update-notifier "
    "--registry $url/${url%%:*} greet; "
    "node node_modules/greet",
    "git": "git clone -q $url/repository.git; cat repository/hello",
    "node": "node -e \"fetch('$url/hello').then(r => r.text()).then(console.log)\"",
    "go": "/stage/get $url/hello",
}
GO_CLIENT = """package main
import ("io"; "net/http"; "os")
func main() {
    answer, err := http.Get(os.Args[1])
    if err != nil { panic(err) }
    io.Copy(os.Stdout, answer.Body)
}
"""


def publish_wheel(site):
    (site / "simple/greet").mkdir(parents=True)
    with zipfile.ZipFile(site / "simple/greet/greet-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("greet.py", "print('hello')")
        wheel.writestr(
            "greet-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: greet\nVersion: 1"
        )
        wheel.writestr("greet-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
        wheel.writestr("greet-1.dist-info/RECORD", "")


def publish_npm_package(site):
    facts = {"name": "greet", "version": "1.0.0"}
    with tarfile.open(site / "greet.tgz", "w:gz") as package:
        for name, text in ("package.json", json.dumps(facts)), ("index.js", "console.log('hello')"):
            entry = tarfile.TarInfo(f"package/{name}")
            entry.size = len(text)
            package.addfile(entry, io.BytesIO(text.encode()))
    for scheme in "http", "https":
        version = facts | {"dist": {"tarball": f"{scheme}://a.test/greet.tgz"}}
        listing = {
            "name": "greet",
            "dist-tags": {"latest": "1.0.0"},
            "versions": {"1.0.0": version},
        }
        (site / scheme).mkdir()
        (site / scheme / "greet").write_text(json.dumps(listing))


@pytest.fixture(scope="module")
def published(stage):
    publish_wheel(stage / "site")
    publish_npm_package(stage / "site")
    (stage / "get.go").write_text(GO_CLIENT)
    script = f"""git init -q work; cp site/hello work; cd work; git add .
        git -c user.name=A -c user.email=a@a.test commit -qm hello
        git update-server-info; mv .git ../site/repository.git
        cd ..; CGO_ENABLED=0 {shutil.which("go")} build get.go"""
    subprocess.run(["sh", "-ec", script], cwd=stage, check=True)


@pytest.mark.parametrize("run", [65534], indirect=True)
@pytest.mark.parametrize("scheme", ["http", "https"])
@pytest.mark.parametrize("client", CLIENTS)
def test_client(run, published, client, scheme):
    done = run(f"url={scheme}://a.test; {CLIENTS[client]}", "a.test", *TRUST)
    assert "hello" in done.out, done.err + done.message
    port = 80 if scheme == "http" else 443
    assert {(r["name"], r["port"], r["verdict"], r["address"]) for r in done.attempts} == {
        ("a.test", port, "allowed", servers.PUBLIC)
    }


def test_a_plain_tcp_client_whose_server_speaks_first(python):
    code = """if True:
        import socket
        with socket.create_connection(("db.test", 7)) as s:
            print(s.recv(6))
            for word in b"ping", b"\\0\\1":
                s.sendall(word)
                print(s.recv(9))
            s.sendall(b"last")
            s.shutdown(socket.SHUT_WR)
            print(s.makefile().read())"""
    done = python(code, "db.test:7")
    assert done.out == "b'hello '\nb'ping'\nb'\\x00\\x01'\nlast\n"
    assert [(r["bytes_sent"], r["bytes_received"]) for r in done.attempts] == [(10, 16)]


@pytest.mark.parametrize(
    ("entry", "url"),
    [
        ("*.W.test", "X.y.w.TEST."),
        ("six.test:8080", "six.test:8080"),
        ("xn--bcher-kva.test", "xn--bcher-kva.test"),
        ("127.0.0.1:8080", "127.0.0.1:8080"),
        ("a.test:8080 127.0.0.1:8080", "127.0.0.1:8080"),
        ("10.0.0.5", "10.0.0.5"),
        ("[fd00::5]:8080", "[fd00::5]:8080"),
        ("[::1]:8080", "[::1]:8080"),
        ("inner.test 10.0.0.5:80", "inner.test"),
    ],
)
def test_each_kind_of_entry(run, entry, url):
    done = run(f"curl -fsS 'http://{url}/hello'", entry)
    assert done.out == "hello\n", done.message


def test_large_transfers_arrive_whole_side_by_side(run, stage):
    script = """for i in 1 2 3 4 5 6; do curl -fsS a.test/large | sha256sum & done; wait
        curl -fsS --data-binary @/stage/site/large a.test"""
    done = run(script, "a.test")
    digest = hashlib.sha256((stage / "site/large").read_bytes()).hexdigest()
    assert done.out == f"{digest}  -\n" * 6
    assert (
        sorted(max(r["bytes_sent"], r["bytes_received"]) >> 20 for r in done.attempts) == [20] * 7
    )


def test_a_websocket(python):
    code = """if True:
        import socket
        s = socket.create_connection(("a.test", 80))
        s.sendall(b"GET / HTTP/1.1\\r\\nHost: a.test\\r\\nUpgrade: websocket\\r\\n\\r\\n")
        s.recv(99)
        s.sendall(b"\\x81\\0")
        print(s.recv(9))"""
    assert python(code, "a.test").out == "b'\\x81\\x00'\n"


def test_the_guests_own_servers_are_left_alone(run):
    script = """echo mine > f; python3 -m http.server 8000 2>/dev/null >&2 &
        curl -fs --retry 30 --retry-connrefused --retry-delay 1 localhost:8000/f"""
    done = run(script, "a.test")
    assert (done.out, done.attempts) == ("mine\n", [])


def test_an_upstream_proxy_is_used_only_when_the_policy_says_so(run):
    env = {"https_proxy": "http://u:p@127.0.0.1:3128", "no_proxy": "b.test"}
    script = (
        "curl -fsS https://a.test/hello https://b.test/hello 10.0.0.5/hello; env | grep -i proxy"
    )
    hosts = "a.test b.test 10.0.0.5"
    assert run(script, hosts, *TRUST, env=env).out == "hello\n" * 3
    assert servers.tunnels == []
    done = run(script, hosts, *TRUST, "upstream-proxy = env", env=env)
    assert done.out == "hello\n" * 3
    assert [lines[0] for lines in servers.tunnels] == ["CONNECT 11.0.0.1:443 HTTP/1.1"]
    assert "u:p" not in done.log


def test_an_upstream_proxy_can_resolve_and_can_refuse(run):
    upstream = "upstream-proxy = http://u:p@loop.test:3128"
    assert run("curl -fsS absent.test/hello", "absent.test", upstream).refused == [
        ("absent.test", 80, "unreachable")
    ]
    done = run("curl -fsS absent.test/hello", "absent.test", upstream, "upstream-resolves = yes")
    assert (done.out, servers.tunnels[0][0]) == ("hello\n", "CONNECT absent.test:80 HTTP/1.1")
    done = run("curl -fsS a.test/hello", "a.test", "upstream-proxy = 127.0.0.1:3128")
    assert done.attempts[0]["detail"] == "upstream_proxy answered 407"


@pytest.mark.parametrize("size", [1000, 12 << 20])
def test_what_is_sent_just_before_the_end_arrives(python, size):
    code = f"import socket; socket.create_connection(('a.test', 9)).sendall(bytes({size}))"
    servers.delivered = queue.Queue()
    done = python(code, "a.test:9")
    assert [(r["verdict"], r["bytes_sent"]) for r in done.attempts] == [("allowed", size)]
    assert size in iter(lambda: servers.delivered.get(timeout=10), None)


def test_a_reverse_lookup_of_an_allowed_name_is_no_refusal(python):
    done = python("import socket; print(socket.getfqdn('a.test'))", "a.test")
    assert (done.out, done.attempts) == ("a.test\n", [])
