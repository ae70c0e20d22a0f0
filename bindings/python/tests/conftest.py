import asyncio
import contextlib

import pytest

import agentbox
from support import Blocking, Canary, serve


def maker(interface, blocking, asynchronous):
    with contextlib.ExitStack() as stack:
        if interface == "sync":
            yield lambda **options: stack.enter_context(blocking(**options))
        else:
            loop = stack.enter_context(contextlib.closing(asyncio.new_event_loop()))
            yield lambda **options: stack.enter_context(Blocking(asynchronous(**options), loop))


@pytest.fixture(params=["sync", "async"])
def make(request):
    """Makes sandboxes. A test that uses it runs once through each interface."""
    yield from maker(request.param, agentbox.Sandbox, agentbox.AsyncSandbox)


@pytest.fixture(params=["sync", "async"])
def make_pool(request):
    """Likewise for pools."""
    yield from maker(request.param, agentbox.Pool, agentbox.AsyncPool)


@pytest.fixture
def data_folder(tmp_path, monkeypatch):
    """For volumes and images. A call that ignored it would still stay out of the real one."""
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "default"))
    yield tmp_path / "store"
    assert not (tmp_path / "default").exists()


@pytest.fixture(scope="session")
def landlock():
    """The name of the landlock level, for a test that needs it."""
    with agentbox.Sandbox() as box:
        if box.info.landlock_abi < 6:
            pytest.skip("needs Landlock ABI 6 (Linux 6.12)")
    return "landlock"


@pytest.fixture(params=["namespaces", "landlock"])
def level(request):
    """A test that uses it runs once at each level."""
    return request.getfixturevalue("landlock") if request.param == "landlock" else request.param


@pytest.fixture
def box(make):
    return make()


@pytest.fixture
def port():
    """Of a server on the host's loopback, which greets each client."""
    with serve(lambda client: client.sendall(b"hello")) as number:
        yield number


@pytest.fixture
def canary(tmp_path):
    return Canary(tmp_path / "canary").create()
