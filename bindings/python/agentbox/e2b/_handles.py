"""Commands in progress. Their output is always being read, or a server would block on its log."""

from __future__ import annotations

import asyncio
import contextlib
import io
import threading
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Iterator
from typing import Any

import agentbox

from ._bridge import Box, Callback, awaitable, block, blocking, check_callbacks, settled
from ._errors import CommandExitException, SandboxException, check_ending, translated
from ._unsupported import refuse
from ._values import CUT, CommandResult, ProcessInfo, new_decoder

_CHUNK = 128 << 10


async def conclude(box: Box, result: agentbox.Result, stdout: str, stderr: str) -> CommandResult:
    """Give a command's result if it succeeded, and otherwise raise."""
    await check_ending(box, result)
    if result.ok:
        return CommandResult(stderr, stdout, 0, None)
    raise CommandExitException(stderr, stdout, result.exit_code, result.message)


class _Output:
    """One stream so far, which the command's `max_output` bounds."""

    def __init__(self, callback: Callback[str]) -> None:
        self.callback = callback
        self.data = bytearray()  # Not a list, which pieces of one byte would make far larger.
        self.ended = False
        self._taken = 0
        self._decoder = new_decoder()

    @property
    def text(self) -> str:
        return new_decoder().decode(self.data, final=self.ended)

    def take(self) -> str:
        """Give the text that is new since the last call."""
        fresh, self._taken = self.data[self._taken :], len(self.data)
        return self._decoder.decode(fresh, final=self.ended)


class BaseHandle(ABC):
    """What `CommandHandle` and `AsyncCommandHandle` share."""

    def __init__(
        self,
        box: Box,
        process: agentbox.Process | agentbox.AsyncProcess,
        info: ProcessInfo,
        on_stdout: Callback[str],
        on_stderr: Callback[str],
    ) -> None:
        self._box = box
        self._process = process
        self._info = info
        self._stdout, self._stderr = _Output(on_stdout), _Output(on_stderr)
        self._result: agentbox.Result | None = None
        self._connected = True
        self._start_reading()

    @abstractmethod
    def _start_reading(self) -> None:
        """Begin to move both streams into their `_Output`."""

    @abstractmethod
    def wait(self) -> CommandResult | Awaitable[CommandResult]:
        """Wait for the end."""

    @property
    def pid(self) -> int:
        """Its number for `sandbox.commands`. No process in the guest has that number."""
        return self._info.pid

    def _is_running(self) -> bool:
        with contextlib.suppress(agentbox.SandboxError):
            return self._process.poll() is None
        return False

    async def _kill(self) -> bool:
        """Kill the command and its descendants. Give False if it had ended already."""
        if not self._is_running():
            return False
        self._abort()
        return True

    def _abort(self) -> None:
        with contextlib.suppress(agentbox.SandboxError):
            self._process.kill()

    def _stdin(self, request_timeout: float | None) -> io.RawIOBase | agentbox.AsyncWriter:
        refuse(request_timeout=request_timeout)
        if self._process.stdin is None:
            raise SandboxException("the command has no input; run it with stdin=True")
        return self._process.stdin

    async def _send_stdin(self, data: str | bytes, request_timeout: float | None = None) -> None:
        """Write to the command's input. This waits while its pipe is full."""
        stdin = self._stdin(request_timeout)
        if stdin.closed:
            raise SandboxException("the command's input is closed")
        with translated():
            await settled(stdin.write(data.encode() if isinstance(data, str) else data))

    async def _close_stdin(self, request_timeout: float | None = None) -> None:
        """End the command's input."""
        with translated():
            await settled(self._stdin(request_timeout).close())

    def _check_connected(self) -> None:
        if not self._connected:
            raise SandboxException("the handle is disconnected from its command")

    async def _finish(self) -> agentbox.Result:
        """Once both streams have ended."""
        if self._result is None:
            with translated():
                self._result = await settled(self._process.wait())
                await settled(self._process.close())
            if self._result.truncated:
                self._stderr.data += CUT.encode()
        return self._result


class CommandHandle(BaseHandle):
    """A command from `commands.run(background=True)`. Callbacks run on the thread that waits."""

    def _start_reading(self) -> None:
        self._changed = threading.Condition()
        self._failure: Exception | None = None
        # The streams have no descriptors to poll, so each takes a thread.
        for pair in (self._process.stdout, self._stdout), (self._process.stderr, self._stderr):
            threading.Thread(target=self._read, args=pair, daemon=True).start()

    def _read(self, stream: io.BufferedReader, output: _Output) -> None:
        while not output.ended:
            try:
                with translated():
                    piece = stream.read1(_CHUNK)
            except Exception as failure:
                piece, self._failure = b"", failure
            with self._changed:
                output.data += piece
                output.ended = not piece
                self._changed.notify_all()

    def _take(self) -> tuple[str, str, bool]:
        with self._changed:
            while True:
                stdout, stderr = self._stdout.take(), self._stderr.take()
                ended = self._stdout.ended and self._stderr.ended
                if stdout or stderr or ended or not self._connected:
                    return stdout, stderr, ended
                self._changed.wait()

    def __iter__(self) -> Iterator[tuple[str | None, str | None, None]]:
        """Yield each piece of output as (stdout, None, None) or (None, stderr, None)."""
        ended = False
        while self._connected and not ended:
            stdout, stderr, ended = self._take()
            if ended and self._failure is None:
                block(self._finish())
                stderr += self._stderr.take()
            if stdout:
                yield stdout, None, None
            if stderr:
                yield None, stderr, None
        if self._failure is not None:
            raise self._failure

    def wait(
        self,
        on_pty: Callback[bytes] = None,
        on_stdout: Callback[str] = None,
        on_stderr: Callback[str] = None,
    ) -> CommandResult:
        """Wait for the end, and raise CommandExitException unless the status is 0.

        Ctrl-C or an exception from a callback kills the command. It has no terminal, and so no
        output for `on_pty`.
        """
        check_callbacks(self._box, on_stdout=on_stdout, on_stderr=on_stderr)
        on_stdout, on_stderr = (
            on_stdout or self._stdout.callback,
            on_stderr or self._stderr.callback,
        )
        try:
            for stdout, stderr, _ in self:
                if stdout and on_stdout:
                    on_stdout(stdout)
                if stderr and on_stderr:
                    on_stderr(stderr)
        except BaseException:
            self._abort()
            raise
        self._check_connected()
        result = block(self._finish())
        return block(conclude(self._box, result, self._stdout.text, self._stderr.text))

    def disconnect(self) -> None:
        """Stop following the command, which runs on."""
        with self._changed:
            self._connected = False
            self._changed.notify_all()

    kill = blocking(BaseHandle._kill)
    send_stdin = blocking(BaseHandle._send_stdin)
    close_stdin = blocking(BaseHandle._close_stdin)


class AsyncCommandHandle(BaseHandle):
    """`CommandHandle` for asyncio. Callbacks run as output comes, whether or not anyone waits."""

    def _start_reading(self) -> None:
        self._task = asyncio.ensure_future(self._follow())
        # Nobody has to wait for a background command, so its failure is nothing to log.
        self._task.add_done_callback(lambda task: task.cancelled() or task.exception())

    async def _follow(self) -> agentbox.Result:
        pairs = (self._process.stdout, self._stdout), (self._process.stderr, self._stderr)
        readers = [asyncio.ensure_future(self._read(*pair)) for pair in pairs]
        try:
            await asyncio.gather(*readers)
        except BaseException:
            self._abort()
            for reader in readers:
                reader.cancel()
            raise
        result = await self._finish()
        await self._deliver(self._stderr)
        return result

    async def _read(self, stream: Any, output: _Output) -> None:
        while not output.ended:
            with translated():
                piece = await stream.read(_CHUNK)
            output.data += piece
            output.ended = not piece
            await self._deliver(output)

    async def _deliver(self, output: _Output) -> None:
        if self._connected and output.callback and (text := output.take()):
            await settled(output.callback(text))

    @property
    def stdout(self) -> str:
        """What it has written so far."""
        return self._stdout.text

    @property
    def stderr(self) -> str:
        """What it has written so far."""
        return self._stderr.text

    @property
    def exit_code(self) -> int | None:
        """None while it runs."""
        return None if self._result is None else self._result.exit_code

    @property
    def error(self) -> str | None:
        """Why it failed, if it has."""
        return None if self._result is None or self._result.ok else self._result.message

    async def wait(self) -> CommandResult:
        """Wait for the end, and raise CommandExitException unless the status is 0.

        Cancelling this leaves the command running. An exception from a callback kills it.
        """
        self._check_connected()
        await asyncio.wait([self._task])
        return await conclude(self._box, self._task.result(), self.stdout, self.stderr)

    async def disconnect(self) -> None:
        """Stop following the command, which runs on."""
        self._connected = False

    kill = awaitable(BaseHandle._kill)
    send_stdin = awaitable(BaseHandle._send_stdin)
    close_stdin = awaitable(BaseHandle._close_stdin)
