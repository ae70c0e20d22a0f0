"""Allowed hosts, against servers on the host's loopback."""

import pickle

import pytest

import agentbox
from agentbox import Host, PolicyError, Refusal
from support import dial, serve


def test_an_entry_in_either_form_opens_a_port(make, port):
    for hosts in [f"127.0.0.1:{port}"], iter([Host("127.0.0.1", port)]):
        result = make(allow_hosts=hosts).exec(dial("127.0.0.1", port))
        assert (result.stdout, result.refused_hosts) == (b"hello", ())
    assert make(allow_hosts=[]).exec(dial("127.0.0.1", port)).stdout == b""


def test_hosts_add_to_a_policy_files(make, port, tmp_path):
    (policy := tmp_path / "policy").write_text(f"allow-host = 127.0.0.1:{port}")
    with serve(lambda client: client.sendall(b"other")) as other:
        box = make(policy=policy, allow_hosts=[Host("127.0.0.1", other)])
        answers = [box.exec(dial("127.0.0.1", number)).stdout for number in (port, other)]
    assert answers == [b"hello", b"other"]


def test_a_result_names_what_was_refused(make, port):
    box = make(allow_hosts=[Host("127.0.0.1", port)], max_connections=1, max_traffic="1m")
    assert box.exec(dial("127.0.0.1", port)).stdout == b"hello"
    result = box.exec(dial("127.0.0.1", port))
    assert result.refused_hosts == (Refusal(name="127.0.0.1", port=port, cause="max_connections"),)
    assert "max_connections" in result.summary()
    assert "max_connections" in repr(result)
    assert pickle.loads(pickle.dumps(result)) == result


def test_an_upstream_proxy_gets_the_password_and_nothing_shows_it(make):
    requests, records = [], []

    def refuse(client):
        requests.append(client.recv(4096))
        client.sendall(b"HTTP/1.1 403 Forbidden\r\n\r\n")

    with serve(refuse) as port:
        box = make(
            allow_hosts=["mock.test:7000"],
            upstream_proxy=f"http://me:hunter2@127.0.0.1:{port}",
            upstream_resolves=True,
            audit=records.append,
        )
        result = box.exec(dial("mock.test", 7000))
        box.close()
    assert requests[0].startswith(b"CONNECT mock.test:7000 ")
    assert b"bWU6aHVudGVyMg==" in requests[0]
    assert result.refused_hosts == (Refusal(name="mock.test", port=7000, cause="unreachable"),)
    assert "hunter2" not in repr([box.__repr__(), box.info, box._settings, result, records])


@pytest.mark.parametrize(
    "proxy", ["ftp://me:hunter2@127.0.0.1", "http://me:hunter2@127.0.0.1:x", "me:hunter2@\0"]
)
def test_a_bad_upstream_proxy_is_not_quoted(port, proxy):
    with pytest.raises(PolicyError, match="upstream_proxy") as caught:
        agentbox.Sandbox(allow_hosts=[Host("127.0.0.1", port)], upstream_proxy=proxy)
    assert "hunter2" not in repr(caught.value) + str(caught.value)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"allow_hosts": "mock.test"}, TypeError, "must be a list"),
        ({"allow_hosts": Host("mock.test")}, TypeError, "must be a list"),
        ({"allow_hosts": [("mock.test", 80)]}, TypeError, "str or Host"),
        ({"allow_hosts": [Host("mock.test", 0)]}, PolicyError, "port"),
        ({"allow_hosts": [Host("mock.test", -1)]}, PolicyError, "port"),
        ({"allow_hosts": [Host("mock.test", 65536)]}, PolicyError, "port"),
        ({"allow_hosts": ["localhost"]}, PolicyError, "localhost"),
        ({"trace_network": "perhaps"}, PolicyError, "neither yes nor no"),
    ],
)
def test_a_bad_network_option_is_refused(options, error, message):
    with pytest.raises(error, match=message):
        agentbox.Sandbox(**options)
