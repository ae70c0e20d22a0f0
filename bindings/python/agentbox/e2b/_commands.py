"""`sandbox.commands`."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, overload

import agentbox

from ._bridge import Box, Callback, awaitable, blocking, check_callbacks, settled
from ._errors import InvalidArgumentException, NotFoundException, check_running, translated
from ._files import expand_home
from ._handles import AsyncCommandHandle, BaseHandle, CommandHandle, conclude
from ._unsupported import Unsupported, check_user, refuse
from ._values import CUT, CommandResult, ProcessInfo

# No login shell: a profile may reset PATH, and at the landlock level it can't be read.
_SHELL = ("/bin/bash", "-c")
# The library doesn't tell a command's pid. Linux has none this high, so `kill` can't go astray.
_FIRST_PID = (1 << 22) + 1


def _to_argv(shell: Sequence[str] | None, cmd: str) -> list[str]:
    if shell is not None and (isinstance(shell, str) or not shell):
        raise InvalidArgumentException("shell must be a list such as ['/bin/sh', '-c']")
    return [*(shell or _SHELL), cmd]


class _BaseCommands:
    _handle: type[BaseHandle]

    connect = Unsupported()
    stream_input = Unsupported()

    def __init__(self, box: Box) -> None:
        self._box = box
        # A spawned command doesn't take the sandbox's, and its handle keeps all that it reads.
        self._max_output = box.info.max_output
        self._pids = itertools.count(_FIRST_PID)
        self._handles: dict[int, BaseHandle] = {}

    async def _run(
        self,
        cmd: str,
        background: bool | None = None,
        envs: Mapping[str, str] | None = None,
        user: str | None = None,
        cwd: str | None = None,
        on_stdout: Callback[str] = None,
        on_stderr: Callback[str] = None,
        stdin: bool | None = None,
        timeout: float | None = 60,
        request_timeout: float | None = None,
        *,
        retain_output: bool = True,
        shell: Sequence[str] | None = None,
    ) -> CommandResult | BaseHandle:
        """Run a command line with bash, and raise CommandExitException unless its status is 0.

        With `background`, give a handle at once. Either way it is killed after `timeout`, unless
        that is 0 or None.
        """
        check_user(user)
        refuse(retain_output=not retain_output)
        check_callbacks(self._box, on_stdout=on_stdout, on_stderr=on_stderr)
        argv = _to_argv(shell, cmd)
        folder = cwd and expand_home(self._box, cwd)
        options = agentbox.CommandOptions(env=envs, cwd=folder, timeout=timeout or "unlimited")
        if not (background or stdin or on_stdout or on_stderr):
            return await self._capture(argv, options)

        options.update({"stdin": "stream" if stdin else "discard", "max_output": self._max_output})
        with translated():
            process: Any = await settled(self._box.spawn(argv, **options))
        info = ProcessInfo(next(self._pids), None, argv[0], argv[1:], dict(envs or {}), cwd)
        try:
            handle = self._handle(self._box, process, info, on_stdout, on_stderr)
            self._sweep()
            self._handles[handle.pid] = handle
            return handle if background else await settled(handle.wait())
        except BaseException:
            with contextlib.suppress(agentbox.SandboxError):
                process.kill()
            raise

    async def _capture(self, argv: list[str], options: agentbox.CommandOptions) -> CommandResult:
        with translated():
            result = await settled(self._box.exec(argv, **options))
        stderr = result.stderr_text + (CUT if result.truncated else "")
        return await conclude(self._box, result, result.stdout_text, stderr)

    def _sweep(self) -> None:
        for pid, handle in self._handles.copy().items():
            if not handle._is_running():
                self._handles.pop(pid, None)

    async def _find(self, pid: int) -> BaseHandle:
        await check_running(self._box)
        handle = self._handles.get(pid)
        if handle is None or not handle._is_running():
            raise NotFoundException(f"no command with the pid {pid} is running")
        return handle

    async def _list(self, request_timeout: float | None = None) -> list[ProcessInfo]:
        """List the running commands that were given `background`, `stdin` or a callback."""
        await check_running(self._box)
        self._sweep()
        return [handle._info for handle in self._handles.copy().values()]

    async def _kill(self, pid: int, request_timeout: float | None = None) -> bool:
        """Kill a command and its descendants. Give False if there is no such command."""
        await check_running(self._box)
        handle = self._handles.get(pid)
        return handle is not None and await handle._kill()

    async def _send_stdin(
        self, pid: int, data: str | bytes, request_timeout: float | None = None
    ) -> None:
        """Write to the input of a command that was given `stdin=True`."""
        await (await self._find(pid))._send_stdin(data, request_timeout)

    async def _close_stdin(self, pid: int, request_timeout: float | None = None) -> None:
        """End the input of a command that was given `stdin=True`."""
        await (await self._find(pid))._close_stdin(request_timeout)


class Commands(_BaseCommands):
    """A sandbox's commands."""

    _handle = CommandHandle

    if TYPE_CHECKING:

        @overload
        def run(
            self, cmd: str, background: Literal[False] | None = ..., *a: Any, **k: Any
        ) -> CommandResult: ...
        @overload
        def run(self, cmd: str, background: Literal[True], *a: Any, **k: Any) -> CommandHandle: ...
        def run(self, *a: Any, **k: Any) -> Any: ...

    else:
        run = blocking(_BaseCommands._run)

    list = blocking(_BaseCommands._list)
    kill = blocking(_BaseCommands._kill)
    send_stdin = blocking(_BaseCommands._send_stdin)
    close_stdin = blocking(_BaseCommands._close_stdin)


class AsyncCommands(_BaseCommands):
    """`Commands` for asyncio."""

    _handle = AsyncCommandHandle

    if TYPE_CHECKING:

        @overload
        async def run(
            self, cmd: str, background: Literal[False] | None = ..., *a: Any, **k: Any
        ) -> CommandResult: ...
        @overload
        async def run(
            self, cmd: str, background: Literal[True], *a: Any, **k: Any
        ) -> AsyncCommandHandle: ...
        async def run(self, *a: Any, **k: Any) -> Any: ...

    else:
        run = awaitable(_BaseCommands._run)

    list = awaitable(_BaseCommands._list)
    kill = awaitable(_BaseCommands._kill)
    send_stdin = awaitable(_BaseCommands._send_stdin)
    close_stdin = awaitable(_BaseCommands._close_stdin)
