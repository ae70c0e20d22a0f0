"""What the tests share, including those that run in a Python process of their own."""

import asyncio
import contextlib
import gc
import inspect
import os
import select
import socket
import subprocess
import sys
import textwrap
import threading
from pathlib import Path

import agentbox

REPOSITORY = Path(__file__).resolve().parents[3]

# Bounds a wait for an event. Reaching it is a failure, and it is far below LINGER.
EVER_LONGER = (1, 10, 50)  # factors for a limit that something must beat, on a busy machine
PATIENCE = 20
LINGER = "120"

# The start of a script whose process is refused user namespaces, as in a container.
WITHOUT_NAMESPACES = """
import ctypes, errno
seccomp = ctypes.CDLL("libseccomp.so.2")
seccomp.seccomp_init.restype = ctypes.c_void_p
ALLOW, ERRNO, MASKED_EQUAL, NEWUSER = 0x7FFF0000, 0x50000, 7, 0x10000000
rules = ctypes.c_void_p(seccomp.seccomp_init(ALLOW))
has_flag = (ctypes.c_uint32 * 6)(0, MASKED_EQUAL, NEWUSER, 0, NEWUSER, 0)
for name, answer, conditions in (
    (b"clone", errno.EPERM, 1), (b"unshare", errno.EPERM, 1), (b"clone3", errno.ENOSYS, 0)
):
    number = seccomp.seccomp_syscall_resolve_name(name)
    assert seccomp.seccomp_rule_add_array(rules, ERRNO | answer, number, conditions, has_flag) == 0
assert seccomp.seccomp_load(rules) == 0
"""


class Blocking:
    """An object of the async interface, with each call run to its end on `loop`."""

    def __init__(self, target, loop):
        self._target, self._loop = target, loop

    def _adapt(self, value):
        if inspect.iscoroutine(value):
            value = self._loop.run_until_complete(value)
        if isinstance(value, agentbox.AsyncSandbox) and value is not self._target:
            return Blocking(value, self._loop).__enter__()
        if isinstance(value, agentbox.AsyncChanges):
            return BlockingChanges(value, self._loop)
        if isinstance(value, agentbox.AsyncProcess | agentbox.AsyncReader | agentbox.AsyncWriter):
            return Blocking(value, self._loop)
        return value

    def __getattr__(self, name):
        value = getattr(self._target, name)
        if callable(value):
            return lambda *args, **kwargs: self._adapt(value(*args, **kwargs))
        return self._adapt(value)

    def __enter__(self):
        self._adapt(self._target.__aenter__())
        return self

    def __exit__(self, *exception):
        self._adapt(self._target.__aexit__(*exception))


class BlockingChanges(Blocking):
    def __len__(self):
        return len(self._target)

    def __getitem__(self, index):
        return self._target[index]


class Canary:
    """Shows the host whether a guest's command is alive: it holds a lock on a file of ours."""

    argv = ("flock", "/canary/lock", "sh", "-c", f"echo >/canary/started; exec sleep {LINGER}")

    def __init__(self, folder):
        self.folder = Path(folder)
        self.mounts = [f"{folder}:/canary:rw"]

    def create(self):
        self.folder.mkdir()
        (self.folder / "lock").touch()
        os.mkfifo(self.folder / "started")
        return self

    def await_word(self):
        """Wait for the guest to write to /canary/started."""
        fd = os.open(self.folder / "started", os.O_RDONLY | os.O_NONBLOCK)
        try:
            assert select.select([fd], [], [], PATIENCE)[0], "the command never started"
        finally:
            os.close(fd)

    def await_start(self):
        self.await_word()
        assert self.is_alive()

    async def started(self):
        await asyncio.to_thread(self.await_start)

    def _lock(self, *options):
        return subprocess.run(["flock", *options, self.folder / "lock", "true"]).returncode == 0

    def is_alive(self):
        return not self._lock("--nonblock")

    def dies(self):
        return self._lock("--timeout", str(PATIENCE))


@contextlib.contextmanager
def start_script(source, *arguments, **options):
    """Run Python source in a process of its own, where it can import this module."""
    path = os.pathsep.join([str(Path(agentbox.__file__).parents[1]), str(Path(__file__).parent)])
    with subprocess.Popen(
        [sys.executable, "-u", "-c", textwrap.dedent(source), *map(str, arguments)],
        env={**os.environ, "PYTHONPATH": path},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        **options,
    ) as script:
        try:
            yield script
        finally:
            script.kill()


def run_script(source, *arguments, **options):
    """Give the output of a script, which must succeed with nothing on stderr."""
    with start_script(source, *arguments, **options) as script:
        out, errors = script.communicate(timeout=PATIENCE)
    assert (script.returncode, errors) == (0, "")
    return out


@contextlib.contextmanager
def serve(answer, address="127.0.0.1", port=0):
    """Run a TCP server on the host's loopback, and give its port."""

    def accept():
        with contextlib.suppress(OSError):
            while True:
                with listener.accept()[0] as client:
                    answer(client)

    with socket.create_server((address, port)) as listener:
        (thread := threading.Thread(target=accept)).start()
        try:
            yield listener.getsockname()[1]
        finally:
            listener.shutdown(socket.SHUT_RDWR)
            thread.join()


def dial(address, port):
    """A command that prints what a server says first."""
    return ["bash", "-c", f"head -c 5 </dev/tcp/{address}/{port}"]


def count_descriptors():
    gc.collect()
    return len(os.listdir("/proc/self/fd"))


def count_settled_descriptors():
    """A call's thread lets go of its own a moment after it has woken the caller."""
    for thread in threading.enumerate():
        if thread.name.endswith("(_work)"):
            thread.join(PATIENCE)
    return count_descriptors()


def echo_in_a_sandbox(word):
    return agentbox.run(["echo", word])
