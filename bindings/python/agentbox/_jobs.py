"""Commands and requests in progress, and their streams."""

import contextlib
import signal
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from ctypes import POINTER, c_char, c_char_p, c_void_p, cast
from functools import partial
from typing import TypeVar

from . import _structs as c
from ._convert import Duration, to_integer, to_wait
from ._errors import SandboxError, call
from ._handles import JobHandle
from ._library import lib
from ._made import Made
from ._results import Result, from_result
from ._waiting import Steps, Wait

T = TypeVar("T")

CHUNK = 128 << 10


def take_result(job: JobHandle, wait: float = 0) -> Result | None:
    """Move a command's captured bytes along, and give its result if it has ended."""
    result = POINTER(c.sandbox_result)()
    try:
        call(lib.sandbox_job_wait, job, wait, result)
        return from_result(result.contents) if result else None
    finally:
        if result:
            lib.sandbox_result_free(result)


def await_result(job: JobHandle, deadline: float | None) -> Steps[Result | None]:
    """Wait for a command to end. At the deadline, give None."""
    while (result := take_result(job)) is None:
        if deadline is not None and time.monotonic() >= deadline:
            break
        yield Wait([call(lib.sandbox_job_fd, job)], deadline=deadline)
    return result


def await_reply(
    job: JobHandle, wait: float, filename: str | None, convert: Callable[[c.sandbox_reply], T]
) -> Steps[T]:
    """Wait for a request to end, and give what `convert` takes from its reply."""
    reply = POINTER(c.sandbox_reply)()
    try:
        while call(lib.sandbox_job_reply, job, wait, reply, filename=filename) == c.ERR_AGAIN:
            yield Wait([call(lib.sandbox_job_fd, job)])
        return convert(reply.contents)
    finally:
        lib.sandbox_reply_free(reply)


def is_running(job: JobHandle) -> bool:
    """Move a command's captured bytes along, and say whether it has yet to end."""
    return bool(lib.sandbox_job_wait(job, 0, None, None) == c.ERR_AGAIN)


class Stream(ABC):
    """Our end of one stream of a job. It lets go of the job once it has ended."""

    def __init__(self, job: JobHandle, number: int, box: object) -> None:
        self._job: JobHandle | None = job
        self._number = number
        self._box = box  # A sandbox that is dropped is destroyed, so its streams hold it.
        self.closed = False

    def _companions(self, job: JobHandle) -> list[int]:
        """Do the job's other work during a wait, and give the descriptors that announce more."""
        return []

    @abstractmethod
    def _interrupted(self, job: JobHandle, cause: BaseException) -> None:
        """Decide the job's fate after a wait was cut short."""

    def _conclude(self, job: JobHandle) -> Steps[None]:
        """Raise if the stream ended because something failed."""
        yield from ()

    def _pause(self, job: JobHandle) -> Steps[None]:
        fd = call(lib.sandbox_job_stream_fd, job, self._number)
        others = self._companions(job)
        try:
            yield Wait(others, [fd]) if self._number == c.STDIN else Wait([*others, fd])
        except KeyboardInterrupt:
            raise  # for _transfer, which also sees those that land outside a wait
        except BaseException as cause:
            self._interrupted(job, cause)
            raise

    def _transfer(self, job: JobHandle, move: Callable[[], int]) -> Steps[int]:
        """Repeat `move` until it is ready, and give its count."""
        try:
            while (count := move()) < 0:
                yield from self._pause(job)
        except KeyboardInterrupt as cause:
            self._interrupted(job, cause)
            raise
        return count

    def _open_job(self) -> JobHandle | None:
        job = self._job
        if self.closed:
            raise ValueError("I/O operation on a closed stream")
        return job

    def read_into(self, buffer: bytearray | memoryview) -> Steps[int]:
        """Wait for at least one byte, and give the count. It is 0 at the end."""
        job = self._open_job()
        size = memoryview(buffer).nbytes
        if job is None or size == 0:
            return 0
        target = (c_char * size).from_buffer(buffer)
        move = partial(call, lib.sandbox_job_read, job, self._number, target, size, 0)
        count = yield from self._transfer(job, move)
        if count == 0:
            yield from self._conclude(job)
            self._job = None
        return count

    def read(self, size: int = CHUNK) -> Steps[bytearray]:
        """Wait for at least one byte, and give up to `size`."""
        buffer = bytearray(size)
        count = yield from self.read_into(buffer)
        return buffer[:count]

    def write(self, data: bytes) -> Steps[int]:
        """Write all of `data`."""
        job = self._open_job()
        start = cast(c_char_p(data), c_void_p).value or 0
        done = 0
        while job is not None and done < len(data):
            move = partial(call, lib.sandbox_job_write, job, start + done, len(data) - done, 0)
            try:
                done += yield from self._transfer(job, move)
            except BrokenPipeError:
                yield from self._conclude(job)
                raise
        return done

    def abandon(self) -> JobHandle | None:
        """Close without waiting. Give the job, unless it was let go or is another process's."""
        self.closed = True
        job, self._job = self._job, None
        if job is None or lib.sandbox_job_close(job, self._number, None) < 0:
            return None
        return job

    def close(self) -> Steps[None]:
        """Close, and for a file wait until its request is over."""
        job = self.abandon()
        if job is None:
            return
        # A reader that leaves early breaks the pipe, which is no failure of its own.
        with contextlib.suppress(*(() if self._number == c.STDIN else (OSError, SandboxError))):
            yield from self._conclude(job)


class CommandStream(Stream):
    """A command's stdin, stdout or stderr."""

    def __init__(self, job: JobHandle, number: int, box: object, captures: bool) -> None:
        super().__init__(job, number, box)
        self._captures = captures

    def _companions(self, job: JobHandle) -> list[int]:
        # `input` and captured output move only while someone waits on the job itself.
        return [call(lib.sandbox_job_fd, job)] if self._captures and is_running(job) else []

    def _interrupted(self, job: JobHandle, cause: BaseException) -> None:
        # A cancelled read is how asyncio spells a read with a timeout, so that one doesn't kill.
        if isinstance(cause, KeyboardInterrupt):
            lib.sandbox_job_cancel(job, None)


class FileStream(Stream):
    """The bytes of a streamed READ or WRITE."""

    def __init__(self, job: JobHandle, number: int, box: object, filename: str) -> None:
        super().__init__(job, number, box)
        self._filename = filename
        self._first = bytearray()

    def _interrupted(self, job: JobHandle, cause: BaseException) -> None:
        lib.sandbox_job_cancel(job, None)
        self.abandon()

    def _conclude(self, job: JobHandle) -> Steps[None]:
        while call(lib.sandbox_job_reply, job, 0, None, filename=self._filename) == c.ERR_AGAIN:
            yield Wait([call(lib.sandbox_job_fd, job)])

    def read_ahead(self) -> Steps[None]:
        """Wait for the first byte, so that a file that can't be read fails as it is opened."""
        self._first = yield from self.read(1)

    def read_into(self, buffer: bytearray | memoryview) -> Steps[int]:
        if self._first and len(buffer) > 0 and not self.closed:
            memoryview(buffer).cast("B")[0] = self._first.pop()
            return 1
        return (yield from super().read_into(buffer))


class BaseProcess(Made):
    """What `Process` and `AsyncProcess` share."""

    _origin = "a sandbox's spawn()"

    def _set_up(self, job: JobHandle, box: object, running: set[JobHandle], captures: bool) -> None:
        self._state: JobHandle | Result = job
        self._box = box
        self._running = running
        self._streams = [
            CommandStream(job, number, box, captures)
            if lib.sandbox_job_stream_fd(job, number, None) >= 0
            else None
            for number in (c.STDIN, c.STDOUT, c.STDERR)
        ]

    def _settle(self, job: JobHandle, result: Result | None) -> Result | None:
        if result is not None:
            self._state = result
            self._running.discard(job)
        return result

    def _order(self, function: Callable[..., int], *arguments: int) -> None:
        state = self._state
        if isinstance(state, JobHandle):
            call(function, state, *arguments)

    def poll(self) -> Result | None:
        """Give the result if the command has ended, and otherwise None."""
        state = self._state
        return state if isinstance(state, Result) else self._settle(state, take_result(state))

    def send_signal(self, number: int) -> None:
        """Signal the main process, if it is still running."""
        self._order(lib.sandbox_job_signal, to_integer("signal", number))

    def terminate(self) -> None:
        """Send SIGTERM to the main process."""
        self.send_signal(signal.SIGTERM)

    def kill(self) -> None:
        """Kill the command and all its descendants. Its reason is then "cancelled"."""
        self._order(lib.sandbox_job_cancel)

    def resize(self, rows: int, columns: int) -> None:
        """Resize the command's terminal."""
        self._order(
            lib.sandbox_job_resize, to_integer("rows", rows), to_integer("columns", columns)
        )

    def _wait(self, timeout: Duration = None) -> Steps[Result]:
        """Wait for the main process to end. Streamed output stays readable afterwards.

        After `timeout` this raises TimeoutError, and the command runs on. Ctrl-C or
        cancellation kills it. As with a pipe, a command blocks while its output isn't read.
        """
        job = self._state
        if isinstance(job, Result):
            return job
        deadline = None if timeout is None else time.monotonic() + to_wait(timeout)
        try:
            result = self._settle(job, (yield from await_result(job, deadline)))
        except BaseException:
            lib.sandbox_job_cancel(job, None)
            raise
        if result is None:
            raise TimeoutError(f"the command is still running after the timeout, {timeout}")
        return result

    def _close(self) -> Steps[None]:
        """Kill the command if it is still running, wait for that, and close its streams."""
        job = self._state
        try:
            if isinstance(job, JobHandle) and lib.sandbox_job_cancel(job, None) == 0:
                while is_running(job):
                    yield Wait([call(lib.sandbox_job_fd, job)])
                # A lost sandbox has no result to keep, and is no reason for closing to fail.
                if lib.sandbox_job_wait(job, 0, None, None) == 0:
                    self.poll()
        finally:
            for stream in filter(None, self._streams):
                stream.abandon()

    def __repr__(self) -> str:
        state = self._state
        ending = state.message if isinstance(state, Result) else "started"
        return f"<{type(self).__name__}: {ending}>"
