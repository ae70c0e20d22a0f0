"""The blocking interface."""

from __future__ import annotations

import contextlib
import io
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Literal, overload

from ._arguments import to_files
from ._changes import BaseChanges
from ._convert import Amount, Argv, Duration, Files, PathLike, to_bytes
from ._errors import SandboxError
from ._handles import JobHandle
from ._jobs import CHUNK, BaseProcess, FileStream, Stream
from ._options import (
    CODE_ONLY,
    COMMAND_ONLY,
    CommandOptions,
    RunCodeOptions,
    RunOptions,
    SandboxOptions,
)
from ._pool import BasePool
from ._results import CellResult, Result
from ._sandbox import BaseSandbox
from ._settings import Settings
from ._waiting import block, blocking

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack


class _RawStream(io.RawIOBase):
    def __init__(self, stream: Stream) -> None:
        self._stream = stream

    @property
    def closed(self) -> bool:
        return self._stream.closed

    def close(self) -> None:
        block(self._stream.close())

    def __del__(self) -> None:
        # A dropped file is finished, as with open(). A dropped Process must not get a broken pipe.
        if isinstance(self._stream, FileStream):
            with contextlib.suppress(OSError, SandboxError):
                self.close()


class _RawReader(_RawStream):
    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return block(self._stream.read_into(buffer))

    def readall(self) -> bytes:
        return b"".join(iter(lambda: block(self._stream.read()), b""))


class _Writer(_RawStream):
    """Unbuffered, so that nothing waits for a flush, and yet no write is partial."""

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        return block(self._stream.write(to_bytes("data", data)))


class _Reader(io.BufferedReader):
    def __init__(self, stream: Stream) -> None:
        super().__init__(_RawReader(stream), CHUNK)

    def __del__(self) -> None:
        """Leave it to the raw stream whether being dropped closes it."""


class Process(BaseProcess):
    """A command from `Sandbox.spawn`. Leaving its `with` block kills it if it still runs.

    A stream that isn't streamed is None. Writes to `stdin` need no flush.
    """

    stdin: io.RawIOBase | None
    stdout: io.BufferedReader | None
    stderr: io.BufferedReader | None

    def _set_up(self, job: JobHandle, box: object, running: set[JobHandle], captures: bool) -> None:
        super()._set_up(job, box, running, captures)
        stdin, stdout, stderr = self._streams
        self.stdin = _Writer(stdin) if stdin else None
        self.stdout = _Reader(stdout) if stdout else None
        self.stderr = _Reader(stderr) if stderr else None

    wait = blocking(BaseProcess._wait)
    close = blocking(BaseProcess._close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class Changes(BaseChanges):
    """What a guest did in its cow mounts: a sequence of `Change`, in the order of their paths.

    It comes from `Sandbox.changes` or `Changes.open`, and is a copy that outlives the sandbox. It
    holds descriptors until it is closed or dropped. Threads may share it, and their calls take
    turns.
    """

    @classmethod
    def open(cls, folder: PathLike) -> Self:
        """Read what a sandbox left in its `changes` folder, or raise FileNotFoundError."""
        return block(cls._open(folder))

    diff = blocking(BaseChanges._diff)
    apply = blocking(BaseChanges._apply)
    close = blocking(BaseChanges._close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class Sandbox(BaseSandbox):
    """A sandbox, ready once it is made. The keywords are those of `SandboxOptions`.

    It lasts until it is closed or dropped, or the program exits. Threads may share it.
    """

    _wait_in_c = 0.02

    def __init__(self, **options: Unpack[SandboxOptions]) -> None:
        super().__init__(Settings(options))
        block(self._start())

    exec = blocking(BaseSandbox._exec)
    shell = blocking(BaseSandbox._shell)
    run_code = blocking(BaseSandbox._run_code)
    read_file = blocking(BaseSandbox._read_file)
    write_file = blocking(BaseSandbox._write_file)
    stat = blocking(BaseSandbox._stat)
    list = blocking(BaseSandbox._list)
    mkdir = blocking(BaseSandbox._mkdir)
    remove = blocking(BaseSandbox._remove)
    rename = blocking(BaseSandbox._rename)
    symlink = blocking(BaseSandbox._symlink)
    copy_in = blocking(BaseSandbox._copy_in)
    copy_out = blocking(BaseSandbox._copy_out)
    connect = blocking(BaseSandbox._connect)
    usage = blocking(BaseSandbox._usage)
    wait = blocking(BaseSandbox._wait)
    close = blocking(BaseSandbox._close)

    def spawn(self, argv: Argv, **options: Unpack[CommandOptions]) -> Process:
        """Start a program without waiting. It streams, or captures if it is given `input`."""
        return self._spawn(Process, argv, options)

    def changes(self) -> Changes:
        """Take a copy of what the guest has changed so far in its cow mounts."""
        return block(self._changes(Changes))

    @overload
    def open(
        self,
        path: PathLike,
        mode: Literal["rb"] = "rb",
        *,
        max_size: Amount = None,
        timeout: Duration = None,
    ) -> io.BufferedReader: ...

    @overload
    def open(
        self,
        path: PathLike,
        mode: Literal["wb", "ab"],
        *,
        permissions: int | None = None,
        mtime_ns: int | None = None,
        timeout: Duration = None,
    ) -> io.RawIOBase: ...

    def open(
        self,
        path: PathLike,
        mode: str = "rb",
        *,
        max_size: Amount = None,
        permissions: int | None = None,
        mtime_ns: int | None = None,
        timeout: Duration = None,
    ) -> io.BufferedReader | io.RawIOBase:
        """Stream a file of any size. A write is complete, or raises, when the file is closed.

        A write can't stamp the time 0, so `mtime_ns=0` gives 1 ns.
        """
        stream = block(self._open(path, mode, max_size, permissions, mtime_ns, timeout))
        return _Reader(stream) if mode == "rb" else _Writer(stream)

    def __enter__(self) -> Self:
        self._live()
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class Pool(BasePool):
    """`size` (4) sandboxes, made ahead and each handed out once. It is full once it is made.

    Their interpreters have imported `preload`. The keywords are those of `SandboxOptions`. It lasts
    until it is closed or dropped, or the program exits. Threads may share it, and a forked child
    gets a pool of its own on first use.
    """

    _kind = Sandbox

    def __init__(
        self,
        size: int | None = None,
        *,
        preload: Iterable[str] | None = None,
        **options: Unpack[SandboxOptions],
    ) -> None:
        super().__init__(size, preload, options)
        block(self._start())

    run = blocking(BasePool._run)
    run_code = blocking(BasePool._run_code)
    close = blocking(BasePool._close)

    def acquire(
        self,
        *,
        labels: Mapping[str, str] | None = None,
        files: Files | None = None,
        quick_destroy: bool = False,
    ) -> Sandbox:
        """Take a sandbox, with `files` written in it. It is yours to close.

        With `quick_destroy` closing doesn't wait for its end, but for a log or a writable mount.
        """
        box = self._lease(Sandbox, labels, files, quick_destroy)
        block(box._start())
        return box

    def __enter__(self) -> Self:
        self._check_open()
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class _OneShot(Sandbox):
    """Nobody will ask for its description."""

    def __init__(self, options: dict[str, Any]) -> None:
        BaseSandbox.__init__(self, Settings(options))
        block(self._start(describe=False))


def run(argv: Argv, *, files: Files | None = None, **options: Unpack[RunOptions]) -> Result:
    """Run a program in a fresh sandbox, which is gone when this returns.

    `files` are written there first. It takes the keywords of `SandboxOptions` and `CommandOptions`.
    """
    for_sandbox: dict[str, Any] = dict(options)
    for_command = {name: for_sandbox.pop(name) for name in options if name in COMMAND_ONLY}
    writes = [] if files is None else to_files(files)
    with _OneShot(for_sandbox) as box:
        block(box._write_all(writes))
        return box.exec(argv, **for_command)


def run_code(
    source: str, *, files: Files | None = None, **options: Unpack[RunCodeOptions]
) -> CellResult:
    """Run Python code in a fresh sandbox, which is gone when this returns.

    `files` are written there first. It takes the keywords of `SandboxOptions` and `CodeOptions`.
    """
    for_sandbox: dict[str, Any] = dict(options)
    for_cell = {name: for_sandbox.pop(name) for name in options if name in CODE_ONLY}
    writes = [] if files is None else to_files(files)
    with _OneShot(for_sandbox) as box:
        block(box._write_all(writes))
        return block(box._run_last_cell(box._prepare_cell(source, for_cell)))
