"""A sandbox's life and commands, as steps that `Sandbox` blocks on and `AsyncSandbox` awaits."""

from __future__ import annotations

import math
import os
import time
import traceback
from collections.abc import Mapping
from ctypes import create_string_buffer, sizeof
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, Any, NoReturn, Protocol, TypeVar

from . import _structs as c
from ._arguments import to_argv, to_command
from ._beginning import Beginning, begin
from ._cells import CellRun
from ._changes import ChangesT, load_changes
from ._channel import Channel, Share
from ._convert import Argv, Duration, PathLike, to_string, to_wait
from ._errors import LostError, PolicyError, SandboxError, call
from ._files import FileCalls
from ._handles import BoxHandle, JobHandle
from ._jobs import BaseProcess, is_running, take_result
from ._library import lib
from ._options import CodeOptions, CommandOptions
from ._results import CellResult, Result
from ._settings import Settings
from ._values import Info, Usage, from_info, from_usage
from ._waiting import Steps, Wait

if TYPE_CHECKING:
    from typing_extensions import Unpack

ProcessT = TypeVar("ProcessT", bound=BaseProcess)

_PATH_MAX = 4096
# Another thread or task may take a sandbox's or a pool's answer from under this one's wait.
SECOND_LOOK = 0.05
_IDLE_LOOK = 1.0  # the same, for a wait that may last hours


def await_answer(handle: BoxHandle, wait: float) -> Steps[None]:
    """Wait until a sandbox is ready or, once it has been stopped, gone."""
    while call(lib.sandbox_wait, handle, wait) == c.ERR_AGAIN:
        yield Wait([lib.sandbox_fd(handle)], deadline=time.monotonic() + SECOND_LOOK)


class Lease(Protocol):
    """Where a sandbox comes from if it isn't made on the spot."""

    labels: dict[str, str]
    files: list[c.sandbox_request]

    def take(self, box: BaseSandbox) -> Steps[None]:
        """Give `box` its handle and its channel, and wait until it is ready."""


class BaseSandbox(FileCalls):
    """What `Sandbox` and `AsyncSandbox` share."""

    def __init__(self, settings: Settings, lease: Lease | None = None) -> None:
        self._settings = settings
        self._lease = lease
        self._own_labels = lease.labels if lease else {}
        self._handle: BoxHandle | None = None
        self._beginning: Beginning[BoxHandle] | None = None
        self._channel: Channel | Share | None = None
        self._info: Info | None = None
        self._closed = False
        # Freeing a job kills it, and a spawned command must survive its Process being dropped.
        self._running: set[JobHandle] = set()
        self._next_sweep = 0

    @property
    def closed(self) -> bool:
        """Whether it has been closed."""
        return self._closed

    @property
    def info(self) -> Info:
        """What protects this sandbox."""
        if self._info is None:
            self._info = from_info(self._describe())
        return self._info

    @property
    def id(self) -> str:
        """16 hexadecimal digits, which name it in audit records and errors."""
        return self.info.id

    @property
    def isolation(self) -> str:
        """The level in force, such as "namespaces", and never "auto"."""
        return self.info.isolation

    @property
    def layers(self) -> frozenset[str]:
        """The names of the layers in force, such as "seccomp" and "cgroup_memory"."""
        return self.info.layers

    @property
    def workspace(self) -> PurePosixPath:
        """The guest's folder where relative paths start. It varies with the level."""
        return self.info.workspace

    def guest_path(self, host_path: PathLike) -> PurePosixPath:
        """Give the path at which the guest sees `host_path`, which need not exist yet.

        One that lies in none of the mounts raises FileNotFoundError.
        """
        host, path = to_string("host_path", host_path), create_string_buffer(_PATH_MAX)
        filename = os.fsdecode(host)
        call(lib.sandbox_guest_path, self._live(), host, path, len(path), filename=filename)
        return PurePosixPath(os.fsdecode(path.value))

    def __repr__(self) -> str:
        state = "closed" if self._closed else "open" if self._handle else "not started"
        return f"<{type(self).__name__}: {state}>"

    def __reduce__(self) -> NoReturn:
        raise TypeError("a sandbox can't be pickled or copied; each process must make its own")

    def _live(self) -> BoxHandle:
        handle = self._handle
        if self._closed:
            labels = self._settings.labels | self._own_labels
            known = (self._info.id, labels) if self._info else (None, None)
            raise LostError("the sandbox is closed", "sandbox", None, *known)
        if handle is None:
            raise RuntimeError("the sandbox isn't started; await it, or use 'async with'")
        return handle

    def _describe(self) -> c.sandbox_info:
        info = c.sandbox_info(sizeof(c.sandbox_info))
        call(lib.sandbox_get_info, self._live(), info)
        return info

    def _exec_timeout(self) -> float:
        return min((self._info or self._describe()).exec_timeout, c.FOREVER)

    def _begin(self) -> Steps[None]:
        handle = BoxHandle()
        with self._settings.auditing() as self._channel:
            self._beginning = begin(lib.sandbox_begin, self._settings, handle)
        yield from self._await_image()
        self._handle = handle
        yield from await_answer(handle, self._wait_in_c)

    def _await_image(self) -> Steps[None]:
        if (beginning := self._beginning) is not None:
            yield from beginning.wait()
            self._handle, self._beginning = beginning.handle, None

    def _create(self) -> Steps[None]:
        try:
            yield from self._begin()
        except LostError:
            if self._closed:
                raise
            # As in sandbox_create: a spawner that was being killed took the request with it.
            yield from self._begin()

    def _start(self, describe: bool = True) -> Steps[None]:
        yield from self._await_image()  # if another task is starting it
        if self._handle is not None or self._closed:
            self._live()
            return
        lease = self._lease
        try:
            if lease is None:
                yield from self._create()
            else:
                yield from lease.take(self)
                self._lease = None  # or it would keep a dropped pool alive
                yield from self._write_all(lease.files)
            if describe:
                _ = self.info  # Read now, so that it is still there after close.
        except GeneratorExit:
            self._closed, self._handle, self._beginning = True, None, None
            raise
        except BaseException as failure:
            # An exception that is kept must not keep the handle's descriptor through its frames.
            traceback.clear_frames(failure.__traceback__)
            yield from self._close()
            raise

    def _close(self) -> Steps[None]:
        """Kill everything in the sandbox, and wait until it is gone and its records are delivered.

        Commands in flight end as "cancelled". It can be repeated, and called from any thread. In
        a forked child it leaves the parent's sandbox running.
        """
        self._closed = True
        try:
            yield from self._stop()
        except (SandboxError, OSError):
            yield from self._await_records()
            raise
        yield from self._await_records()

    def _stop(self) -> Steps[None]:
        beginning, self._beginning = self._beginning, None
        if beginning is not None and beginning.abandon("sandbox"):
            self._channel = None  # Its records end only after the pull.
        elif beginning is not None:
            self._handle = beginning.handle
        handle, channel = self._handle, self._channel
        try:
            if handle is not None and lib.sandbox_stop(handle, None) == 0:
                yield from await_answer(handle, self._wait_in_c)
                if channel is not None:
                    channel.seal()
        finally:
            self._handle = None
            self._running.clear()

    def _await_records(self) -> Steps[None]:
        if (channel := self._channel) is not None:
            yield from channel.await_delivery()
            if channel.delivered:  # A handler that closes can't wait, but a later caller must.
                self._channel = None

    def _wait(self, timeout: Duration = None) -> Steps[None]:
        """Wait until the sandbox ends by itself, and raise why, as any other call then would.

        That is BudgetError once its `lifetime` is spent. If it is closed instead, this returns.
        After `timeout` it raises TimeoutError. Ctrl-C or cancellation leaves the sandbox running.
        """
        deadline = math.inf if timeout is None else time.monotonic() + to_wait(timeout)
        handle = self._handle if self._closed else self._live()
        if handle is None:
            return
        try:
            while not self._closed:
                call(lib.sandbox_wait, handle, 0)
                if (now := time.monotonic()) >= deadline:
                    raise TimeoutError(f"the sandbox is still running after the timeout, {timeout}")
                yield Wait([lib.sandbox_fd(handle)], deadline=min(deadline, now + _IDLE_LOOK))
            yield from await_answer(handle, self._wait_in_c)
        except SandboxError:
            if not self._closed:
                raise
        finally:
            del handle  # An exception that is kept must not keep the descriptor through this frame.

    def _usage(self) -> Steps[Usage]:
        """Measure the sandbox from outside. This never waits on the guest."""
        yield from ()
        usage = c.sandbox_usage(sizeof(c.sandbox_usage))
        call(lib.sandbox_get_usage, self._live(), usage)
        return from_usage(usage)

    def _changes(self, kind: type[ChangesT]) -> Steps[ChangesT]:
        return load_changes(kind, lambda out: call(lib.sandbox_get_changes, self._live(), out))

    def _exec(self, argv: Argv, **options: Unpack[CommandOptions]) -> Steps[Result]:
        """Run a program, with no shell, and wait for its main process to end.

        The keywords are those of `CommandOptions`. Ctrl-C or cancellation kills the command.
        """
        command = to_command(options)
        if c.IO_STREAM in (command.stdin_mode, command.stdout_mode, command.stderr_mode):
            raise PolicyError("exec can't stream; use spawn", "exec")
        # sandbox_exec can't be interrupted or awaited, so this is a spawn with its defaults.
        command.timeout = command.timeout or self._exec_timeout()
        command.stdin_mode = command.stdin_mode or c.IO_CAPTURE
        command.stdout_mode = command.stdout_mode or c.IO_CAPTURE
        command.stderr_mode = command.stderr_mode or (
            c.IO_MERGE if command.terminal else c.IO_CAPTURE
        )
        job = JobHandle(command)
        try:
            call(lib.sandbox_spawn, self._live(), to_argv(argv), command, job.place)
            while (result := take_result(job, self._wait_in_c)) is None:
                yield Wait([call(lib.sandbox_job_fd, job)])
            return result
        finally:
            job.free()

    def _shell(self, script: str | bytes, **options: Unpack[CommandOptions]) -> Steps[Result]:
        """Run a command line with /bin/sh, and otherwise as `exec` does."""
        return self._exec(["/bin/sh", "-c", to_string("script", script)], **options)

    def _run_code(self, source: str, **options: Unpack[CodeOptions]) -> Steps[CellResult]:
        """Run Python code in the sandbox's interpreter, which keeps its state between calls.

        The keywords are those of `CodeOptions`. Ctrl-C, cancellation or an exception from a
        callback interrupts the code and waits for that, so that the state is kept.
        """
        return self._prepare_cell(source, options).run(
            self._live(), self._exec_timeout(), keep_state=True
        )

    def _prepare_cell(self, source: str, options: Mapping[str, Any]) -> CellRun:
        return CellRun(source, options, self._wait_in_c)

    def _run_last_cell(self, run: CellRun) -> Steps[CellResult]:
        """For a sandbox that is about to be destroyed, and so has no state worth waiting for."""
        return (yield from run.run(self._live(), self._exec_timeout(), keep_state=False))

    def _spawn(self, kind: type[ProcessT], argv: Argv, options: CommandOptions) -> ProcessT:
        command = to_command(options)
        self._sweep()
        job = JobHandle(command)
        call(lib.sandbox_spawn, self._live(), to_argv(argv), command, job.place)
        self._running.add(job)
        modes = command.stdout_mode, command.stderr_mode
        captures = options.get("input") is not None or c.IO_CAPTURE in modes
        if captures:
            is_running(job)  # Starts `input` on its way.
        return kind._make(job, self, self._running, captures)

    def _sweep(self) -> None:
        """Let go of commands that ended unwatched, at a constant cost for each spawn."""
        if len(self._running) >= self._next_sweep:
            self._running -= {job for job in self._running.copy() if not is_running(job)}
            self._next_sweep = len(self._running) * 5 // 4 + 4
