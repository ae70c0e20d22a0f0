import asyncio
import contextlib

import pytest

import agentbox
from support import Blocking, Canary


@pytest.fixture(params=["sync", "async"])
def make(request):
    """Makes sandboxes. A test that uses it runs once through each interface."""
    with contextlib.ExitStack() as stack:
        if request.param == "sync":
            yield lambda **options: stack.enter_context(agentbox.Sandbox(**options))
        else:
            loop = stack.enter_context(contextlib.closing(asyncio.new_event_loop()))
            yield lambda **options: stack.enter_context(
                Blocking(agentbox.AsyncSandbox(**options), loop)
            )


@pytest.fixture
def box(make):
    return make()


@pytest.fixture
def canary(tmp_path):
    return Canary(tmp_path / "canary").create()
