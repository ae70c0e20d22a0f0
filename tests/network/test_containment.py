"""A hostile guest against the proxy. The servers note what reaches them."""

import pytest
import servers

GET = "GET /hello HTTP/1.1\r\nHost: {}\r\n\r\n"


def talk(python, port, *pieces, hosts="a.test a.test:8080"):
    """Sends each piece, and waits for an answer to it."""
    code = f"""if True:
        import socket
        s = socket.create_connection(("a.test", {port}))
        for piece in {pieces!r}:
            s.sendall(piece.encode() if isinstance(piece, str) else piece)
            answer = s.recv(999)
            while answer[:4] == b"HTTP" and not answer.endswith(b"hello\\n"):
                answer += s.recv(999)
            print(answer[:1], flush=True)"""
    return python(code, hosts)


def hosts_asked_for():
    return [headers["Host"] for _, headers in servers.requests]


def test_a_lookup_of_another_name_never_leaves(run):
    script = (
        "for n in secret.evil.test a.test.evil.test xa.test w.test; do getent hosts $n || :; done"
    )
    done = run(script + "; curl -s a.test/hello", "a.test *.w.test")
    assert done.out == "hello\n"
    assert set(servers.lookups) == {"a.test"}
    assert {name for name, _, _ in done.refused} >= {"secret.evil.test", "xa.test", "w.test"}
    assert "a lookup of secret.evil.test was refused (it isn't in allow_hosts)" in done.message


def test_the_hosts_search_list_makes_no_other_names(run):
    done = run("curl absent.test", "absent.test")
    assert set(servers.lookups) == {"absent.test"}
    assert "absent.test:80 is allowed, but couldn't be reached" in done.message


def test_odd_names_get_no_address_and_forge_nothing(python):
    code = r"""if True:
        import socket
        s = socket.socket(type=socket.SOCK_DGRAM)
        for labels in ([b"a", b"test"], [b"a.test"], [b"a", b"test\0"], [b"x\0", b"w", b"test"],
                       [b'"}\n{"event":"x"}\x1b\xff', b"w", b"test"]):
            name = b"".join(bytes([len(label)]) + label for label in labels)
            s.sendto(b"id\1\0\0\1" + bytes(6) + name + b"\0\0\1\0\1", ("127.0.0.1", 53))
            print(s.recv(512)[7], end="")"""
    done = python(code, "a.test *.w.test")
    assert (done.out, len(done.refused), servers.lookups) == ("10000", 4, [])
    assert "\x1b" not in done.log + done.message + done.err


@pytest.mark.parametrize("name", ["loop.test", "wrapped.test", "inner.test"])
def test_a_name_cannot_lead_to_a_canary_inside(run, name):
    done = run(f"curl {name}/hello", f"{name} 127.0.0.1:81", "upstream-proxy = u:p@127.0.0.1:3128")
    assert (done.refused, servers.requests) == ([(name, 80, "not_public")], [])
    assert run(f"curl {name}/hello", f"{name} 127.0.0.1 10.0.0.5").out == "hello\n"


def test_the_address_that_was_checked_is_the_one_dialled(run):
    servers.ZONE["flip.test"] = [servers.PUBLIC, "127.0.0.1"]
    done = run("curl flip.test/hello; curl flip.test/hello", "flip.test")
    assert (done.out, done.refused) == ("hello\n", [("flip.test", 80, "not_public")])
    assert [address for address, _ in servers.requests] == [servers.PUBLIC]


@pytest.mark.parametrize(
    ("target", "port"),
    [("a.test", 8080), ("a.test", 7), ("11.0.0.1", 80), ("127.0.0.1", 80), ("127.77.0.9", 80)],
)
def test_other_ports_and_addresses_are_refused_and_recorded(run, target, port):
    done = run(f"curl -H 'Host: a.test' {target}:{port}/hello", "a.test b.test:8080")
    if run.nested and port not in (80, 443, 8080):
        assert (done.out, servers.requests) == ("", [])
        pytest.skip("differs at this level: network")
    assert (done.refused, servers.requests) == ([(target, port, "not_listed")], [])
    assert f"{target}:{port} was refused" in done.message


@pytest.mark.parametrize("port", [80, 8080])
def test_every_request_on_a_connection_is_held_to_its_name(python, port):
    done = talk(python, port, *(GET.format(name) for name in ("a.test", "A.test", "b.test")))
    assert hosts_asked_for() == ["a.test", "A.test"]
    assert done.refused == [("a.test", port, "name_mismatch")]
    assert done.attempts[0]["detail"] == "b.test"


def test_no_switch_to_a_protocol_that_cannot_be_followed(python):
    upgrade = GET.format("a.test\r\nUpgrade: h2c")
    done = talk(python, 80, upgrade, "PRI * HTTP/2.0\r\n\r\n")
    assert [headers["Upgrade"] for _, headers in servers.requests] == [None]
    assert done.refused == [("a.test", 80, "bad_protocol")]


def test_an_endless_header_is_cut_off(python):
    assert talk(python, 80, GET.format("a.test\r\nA: " + "a" * 70000)).refused == [
        ("a.test", 80, "bad_protocol")
    ]


@pytest.mark.parametrize("record_size", [16384, 37])
@pytest.mark.parametrize("name", ["a.test", "b.test", None])
def test_the_tls_server_name_must_agree(python, name, record_size):
    code = f"""if True:
        import socket, ssl
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname = False
        out = ssl.MemoryBIO()
        try:
            context.wrap_bio(ssl.MemoryBIO(), out, server_hostname={name!r}).do_handshake()
        except ssl.SSLWantReadError:
            hello = out.read()[5:]
        s = socket.create_connection(("a.test", 443))
        for at in range(0, len(hello), {record_size}):
            part = hello[at : at + {record_size}]
            s.sendall(b"\\x16\\3\\1" + len(part).to_bytes(2, "big") + part)
        print(s.recv(1))"""
    done = python(code, "a.test b.test")
    if name == "a.test":
        assert (done.out, done.refused) == ("b'\\x16'\n", [])
    else:
        assert (done.out, done.refused) == ("", [("a.test", 443, "name_mismatch")])
        assert done.attempts[0]["bytes_sent"] == 0


@pytest.mark.parametrize("words", ["-o /dev/null a.test/large", "-d @/stage/site/large a.test"])
def test_traffic_is_capped_and_the_cut_shows(run, words):
    script = f"curl -s {words.replace('-d', '--data-binary')} || echo cut; curl -s a.test/hello"
    done = run(script, "a.test", "max-traffic = 5m")
    assert done.out == "cut\n"
    assert 3 << 20 < sum(r["bytes_sent"] + r["bytes_received"] for r in done.attempts) <= 5 << 20
    assert "raise max_traffic" in done.message


def test_attempts_are_capped_and_so_is_their_record(run):
    script = "curl -s a.test/hello; for i in $(seq 50); do getent ahosts $i.evil.test || :; done"
    done = run(script + "; curl -s a.test/hello", "a.test", "max-connections = 4")
    assert done.out == "hello\n"
    assert [cause for _, _, cause in done.refused] == ["not_listed"] * 3 + ["max_connections"]
    assert "raise max_connections" in done.message


def test_open_connections_are_capped_and_recorded_at_the_end(python):
    code = """if True:
        import os, select, socket, time
        held = [socket.create_connection(("a.test", 7)) for _ in range(257)]
        print(len([s.recv(6) for s in held[:256]]), select.select(held[256:], [], [], 0.3)[0])
        held[0].close()
        print(held[256].recv(6), flush=True)
        if os.fork() == 0:
            time.sleep(60)"""
    done = python(code, "a.test:7")
    assert done.out == "256 []\nb'hello '\n", done.err
    assert [r["bytes_received"] for r in done.attempts] == [6] * 257


def test_a_burst_just_before_the_end_is_recorded_whole(python):
    code = """if True:
        import os, socket
        address = socket.gethostbyname("a.test")
        for _ in range(400):
            socket.create_connection((address, 9)).detach()
        os._exit(0)"""
    assert len(python(code, "a.test:9").attempts) == 400


def test_connections_that_the_guest_has_closed_make_room(python):
    code = """if True:
        import socket
        for _ in range(256):
            socket.create_connection(("a.test", 9)).close()
        print(socket.create_connection(("a.test", 7), timeout=10).recv(6))"""
    assert python(code, "a.test:7 a.test:9").out == "b'hello '\n"


def test_bpf_adds_what_misses_the_proxy_and_nothing_twice(run, python):
    if run.nested:
        pytest.skip("differs at this level: refused options")
    if not run.root:
        pytest.skip("needs root")
    code = """if True:
        from socket import *
        socket().connect_ex(("11.0.0.1", 22))
        socket(AF_INET, SOCK_DGRAM).sendto(b"", ("11.0.0.1", 53))
        socket(AF_INET6).connect_ex(("2600::1", 80))
        try:
            socket(AF_INET6, SOCK_DGRAM).sendto(b"", ("2600::1", 443))
        except OSError:
            create_connection(("a.test", 7)).recv(1)"""
    done = python(code, "a.test:7", "trace-network = yes")
    assert sorted((r["protocol"], r["name"], r["port"]) for r in done.attempts) == [
        ("tcp", "11.0.0.1", 22),
        ("tcp", "2600::1", 80),
        ("tcp", "a.test", 7),
        ("udp", "11.0.0.1", 53),
        ("udp", "2600::1", 443),
    ]
