"""Each operation is written once, as a generator that yields whenever it has to wait.

`block` runs such a generator on poll(2), and `suspend` runs it on asyncio. Both throw whatever
interrupts the wait into the generator, which kills what it started.
"""

from __future__ import annotations

import contextlib
import functools
import os
import select
import socket
import threading
import time
import types
from collections.abc import Awaitable, Callable, Coroutine, Generator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, ParamSpec, TypeVar

from ._errors import CapacityError

if TYPE_CHECKING:
    from asyncio import Future

P = ParamSpec("P")
T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., object])

# A signal that lands on another thread, or just before the call, doesn't wake poll.
_SIGNAL_CHECK = 0.2


class Wait(NamedTuple):
    """Resume when a descriptor is ready or at the monotonic `deadline`; earlier is allowed."""

    readable: Sequence[int]
    writable: Sequence[int] = ()
    deadline: float | None = None
    task: Future[Any] | None = None
    """On asyncio: resume when this is done, too."""


Steps = Generator[Wait, None, T]


def _poll(wait: Wait) -> None:
    poller = select.poll()
    for fd in wait.readable:
        poller.register(fd, select.POLLIN)
    for fd in wait.writable:
        poller.register(fd, select.POLLOUT)
    left = _SIGNAL_CHECK if wait.deadline is None else wait.deadline - time.monotonic()
    poller.poll(1000 * min(max(left, 0), _SIGNAL_CHECK))


def block(steps: Steps[T]) -> T:
    """Run an operation to its end on this thread."""
    try:
        wait = next(steps)
        while True:
            try:
                _poll(wait)
            except BaseException as interruption:
                wait = steps.throw(interruption)
            else:
                wait = next(steps)
    except StopIteration as end:
        value: T = end.value
        return value
    finally:
        steps.close()


def _duplicate(fd: int) -> int:
    try:
        return os.dup(fd)
    except OSError as error:
        raise CapacityError(f"wait: {error.strerror}", "wait", error.errno) from None


async def _watch(wait: Wait) -> None:
    import asyncio  # Slow to import, and programs that only block never need it.

    loop = asyncio.get_running_loop()
    ready = asyncio.Event()
    timer = None
    watched = []

    def on_done(task: object) -> None:
        ready.set()

    try:
        if wait.task is not None:
            wait.task.add_done_callback(on_done)
        for fds, add, remove in (
            (wait.readable, loop.add_reader, loop.remove_reader),
            (wait.writable, loop.add_writer, loop.remove_writer),
        ):
            # A loop keeps one callback for each number, and several tasks may wait on one job.
            for fd in map(_duplicate, fds):
                watched.append((fd, remove))
                add(fd, ready.set)
        if wait.deadline is not None:
            timer = loop.call_later(wait.deadline - time.monotonic(), ready.set)
        await ready.wait()
    finally:
        if wait.task is not None:
            wait.task.remove_done_callback(on_done)
        if timer is not None:
            timer.cancel()
        for fd, remove in watched:
            remove(fd)
            os.close(fd)


def start_task(work: Awaitable[T]) -> Future[T]:
    """Run `work` beside the current operation, which must be on an event loop."""
    import asyncio

    return asyncio.ensure_future(work)


def discard(task: Future[Any]) -> None:
    """Cancel a task without waiting, since it may take its time, and ignore how it ends."""
    if task.done():
        _ = task.cancelled() or task.exception()
    elif task not in _discarded and not task.get_loop().is_closed():
        _discarded.add(task)
        task.add_done_callback(_discarded.discard)
        task.add_done_callback(discard)
        task.cancel()


# A loop holds its tasks only weakly.
_discarded: set[Future[Any]] = set()


@types.coroutine
def give_way() -> Generator[None, None, None]:
    """Let other tasks run. A guest whose stream is always ready would otherwise hold the loop."""
    yield


async def suspend(steps: Steps[T]) -> T:
    """Run an operation to its end on the running event loop."""
    try:
        wait = next(steps)
        while True:
            try:
                await _watch(wait)
            except GeneratorExit:
                raise
            except BaseException as interruption:
                wait = steps.throw(interruption)
            else:
                wait = next(steps)
    except StopIteration as end:
        value: T = end.value
        return value
    finally:
        steps.close()


class Worker:
    """A blocking call on a thread of its own, which can be waited for like a descriptor."""

    def __init__(self, function: Callable[[], object]) -> None:
        self._function = function
        self._done = False
        self._failures: list[BaseException] = []

    def _work(self, connection: socket.socket) -> None:
        with connection:
            try:
                self._function()
            except BaseException as failure:
                self._failures.append(failure)
            self._done = True
            # Closing alone would say nothing while a forked child holds the socket too.
            connection.shutdown(socket.SHUT_WR)

    def run(self) -> Steps[None]:
        """Start the call and wait for it. Only an interruption is raised from here."""
        try:
            ours, theirs = socket.socketpair()
            threading.Thread(target=self._work, args=[theirs], daemon=True).start()
        except (OSError, RuntimeError) as error:
            self._failures.append(CapacityError(f"start a thread: {error}", "thread"))
            return
        with ours:
            while not self._done:
                yield Wait([ours.fileno()])

    def finish(self) -> Steps[None]:
        """As `run`, but a first interruption is held back until the call is over."""
        held: list[BaseException] = []
        try:
            with contextlib.closing(self.run()) as steps:
                for wait in steps:
                    try:
                        yield wait
                    except BaseException as interruption:
                        if held or isinstance(interruption, GeneratorExit):
                            raise
                        held.append(interruption)
            if held:
                raise held.pop()
        finally:
            held.clear()  # Its traceback has this frame.

    def check(self) -> None:
        """Raise what the call raised."""
        if self._failures:
            raise self._failures.pop()


def _publish(method: F, operation: Callable[..., object]) -> F:
    functools.update_wrapper(method, operation)
    method.__name__ = method.__qualname__ = operation.__name__.lstrip("_")
    return method


def blocking(operation: Callable[P, Steps[T]]) -> Callable[P, T]:
    """Make an operation into an ordinary method."""

    def method(*args: P.args, **kwargs: P.kwargs) -> T:
        return block(operation(*args, **kwargs))

    return _publish(method, operation)


def awaitable(operation: Callable[P, Steps[T]]) -> Callable[P, Coroutine[Any, Any, T]]:
    """Make an operation into a coroutine method."""

    async def method(*args: P.args, **kwargs: P.kwargs) -> T:
        return await suspend(operation(*args, **kwargs))

    return _publish(method, operation)
