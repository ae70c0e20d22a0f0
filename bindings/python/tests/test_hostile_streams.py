"""A guest that abuses its streams, and hosts that are unusual."""

import asyncio
import errno
import sys
from datetime import timedelta

import pytest

import agentbox


def test_a_killed_file_reader_raises_once():
    with agentbox.Sandbox() as box:
        box.write_file("big", bytes(8 << 20))
        with box.open("big") as file:
            # The only other runner is the one that is sending the file.
            box.shell("for p in $(pgrep -x runner); do [ $p = $PPID ] || kill -9 $p; done")
            with pytest.raises(OSError, match="big") as raised:
                file.read(8 << 20)
    assert raised.value.errno == errno.EIO


def test_an_endless_line_comes_in_pieces():
    async def lengths():
        async with agentbox.AsyncSandbox() as box:
            process = await box.spawn(["head", "-c", "9M", "/dev/zero"])
            return [len(line) async for line in process.stdout]

    assert asyncio.run(lengths()) == [8 << 20, 1 << 20]


@pytest.mark.parametrize("timeout", ["10ms", timedelta(milliseconds=10), 0, -1])
def test_a_wait_takes_any_form_of_time(timeout):
    with agentbox.Sandbox() as box, box.spawn(["cat"]) as cat, pytest.raises(TimeoutError):
        cat.wait(timeout)


def test_a_program_that_embeds_python_is_not_taken_for_it(monkeypatch):
    monkeypatch.setattr(sys, "executable", "/usr/bin/true")
    result = agentbox.run(["python3", "-c", "import sys; print(sys.prefix)"])
    assert result.stdout_text == sys.prefix + "\n"
