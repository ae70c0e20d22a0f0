"""The asyncio interface."""

from __future__ import annotations

from collections.abc import Generator, Iterable, Mapping
from typing import TYPE_CHECKING, Any, Literal, overload

from ._changes import BaseChanges
from ._convert import Amount, Argv, Data, Duration, Files, PathLike, to_bytes
from ._handles import JobHandle
from ._jobs import BaseProcess, Stream
from ._made import Made
from ._options import CommandOptions, SandboxOptions
from ._pool import BasePool
from ._sandbox import BaseSandbox
from ._settings import Settings
from ._waiting import awaitable, give_way, suspend

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack


LONGEST_LINE = 8 << 20  # or the guest would choose how much memory the host uses


class _AsyncStream(Made):
    _origin = "a sandbox's spawn() or open()"

    def _set_up(self, stream: Stream) -> None:
        self._stream = stream

    @property
    def closed(self) -> bool:
        """Whether it has been closed."""
        return self._stream.closed

    async def close(self) -> None:
        """Close the stream. For a file being written, this waits for the write and reports it."""
        await suspend(self._stream.close())

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()


class AsyncReader(_AsyncStream):
    """A command's output or a file's content, for one task at a time. It iterates over lines."""

    def _set_up(self, stream: Stream) -> None:
        super()._set_up(stream)
        self._buffer = bytearray()

    async def _fill(self) -> bool:
        await give_way()
        chunk = await suspend(self._stream.read())
        self._buffer += chunk
        return bool(chunk)

    def _take(self, size: int) -> bytes:
        data = bytes(self._buffer[:size])
        del self._buffer[:size]
        return data

    async def read(self, size: int = -1) -> bytes:
        """Read up to `size` bytes as soon as there are any, or by default read to the end."""
        if size < 0:
            while await self._fill():
                pass
            size = len(self._buffer)
        elif size > 0 and not self._buffer:
            await self._fill()
        return self._take(size)

    async def readline(self, size: int = LONGEST_LINE) -> bytes:
        """Read one line, or at most `size` bytes of it. The end of the stream gives b""."""
        searched = 0
        while not (end := self._buffer.find(b"\n", searched) + 1):
            end = searched = len(self._buffer)
            if 0 <= size <= end or not await self._fill():
                break
        return self._take(end if size < 0 else min(end, size))

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> bytes:
        if line := await self.readline():
            return line
        raise StopAsyncIteration


class AsyncWriter(_AsyncStream):
    """A command's input or a file's content, for one task at a time."""

    async def write(self, data: Data) -> int:
        """Write all of `data`, and give its length in bytes."""
        frozen = to_bytes("data", data)
        await give_way()
        return await suspend(self._stream.write(frozen))


class AsyncProcess(BaseProcess):
    """A command from `AsyncSandbox.spawn`. Leaving its `async with` block kills it if it runs.

    A stream that isn't streamed is None.
    """

    stdin: AsyncWriter | None
    stdout: AsyncReader | None
    stderr: AsyncReader | None

    def _set_up(self, job: JobHandle, box: object, running: set[JobHandle], captures: bool) -> None:
        super()._set_up(job, box, running, captures)
        stdin, stdout, stderr = self._streams
        self.stdin = AsyncWriter._make(stdin) if stdin else None
        self.stdout = AsyncReader._make(stdout) if stdout else None
        self.stderr = AsyncReader._make(stderr) if stderr else None

    wait = awaitable(BaseProcess._wait)
    close = awaitable(BaseProcess._close)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()


class AsyncChanges(BaseChanges):
    """`Changes` for asyncio, from `AsyncSandbox.changes` or `AsyncChanges.open`."""

    @classmethod
    async def open(cls, folder: PathLike) -> Self:
        """Read what a sandbox left in its `changes` folder, or raise FileNotFoundError."""
        return await suspend(cls._open(folder))

    diff = awaitable(BaseChanges._diff)
    apply = awaitable(BaseChanges._apply)
    close = awaitable(BaseChanges._close)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()


class AsyncSandbox(BaseSandbox):
    """`Sandbox` for asyncio. Start it with `async with`, or await it and close it later."""

    def __init__(self, **options: Unpack[SandboxOptions]) -> None:
        super().__init__(Settings(options))

    exec = awaitable(BaseSandbox._exec)
    shell = awaitable(BaseSandbox._shell)
    run_code = awaitable(BaseSandbox._run_code)
    read_file = awaitable(BaseSandbox._read_file)
    write_file = awaitable(BaseSandbox._write_file)
    stat = awaitable(BaseSandbox._stat)
    list = awaitable(BaseSandbox._list)
    mkdir = awaitable(BaseSandbox._mkdir)
    remove = awaitable(BaseSandbox._remove)
    rename = awaitable(BaseSandbox._rename)
    symlink = awaitable(BaseSandbox._symlink)
    copy_in = awaitable(BaseSandbox._copy_in)
    copy_out = awaitable(BaseSandbox._copy_out)
    connect = awaitable(BaseSandbox._connect)
    usage = awaitable(BaseSandbox._usage)
    wait = awaitable(BaseSandbox._wait)
    close = awaitable(BaseSandbox._close)

    async def spawn(self, argv: Argv, **options: Unpack[CommandOptions]) -> AsyncProcess:
        """Start a program without waiting. It streams, or captures if it is given `input`."""
        return self._spawn(AsyncProcess, argv, options)

    async def changes(self) -> AsyncChanges:
        """Take a copy of what the guest has changed so far in its cow mounts."""
        return await suspend(self._changes(AsyncChanges))

    @overload
    async def open(
        self,
        path: PathLike,
        mode: Literal["rb"] = "rb",
        *,
        max_size: Amount = None,
        timeout: Duration = None,
    ) -> AsyncReader: ...

    @overload
    async def open(
        self,
        path: PathLike,
        mode: Literal["wb", "ab"],
        *,
        permissions: int | None = None,
        mtime_ns: int | None = None,
        timeout: Duration = None,
    ) -> AsyncWriter: ...

    async def open(
        self,
        path: PathLike,
        mode: str = "rb",
        *,
        max_size: Amount = None,
        permissions: int | None = None,
        mtime_ns: int | None = None,
        timeout: Duration = None,
    ) -> AsyncReader | AsyncWriter:
        """Stream a file of any size. A write is complete, or raises, when the file is closed.

        A write can't stamp the time 0, so `mtime_ns=0` gives 1 ns.
        """
        stream = await suspend(self._open(path, mode, max_size, permissions, mtime_ns, timeout))
        return AsyncReader._make(stream) if mode == "rb" else AsyncWriter._make(stream)

    async def __aenter__(self) -> Self:
        await suspend(self._start())
        return self

    def __await__(self) -> Generator[Any, None, Self]:
        return self.__aenter__().__await__()

    async def __aexit__(self, *exception: object) -> None:
        await self.close()


class AsyncPool(BasePool):
    """`Pool` for asyncio. Start it with `async with`, or await it and close it later."""

    _kind = AsyncSandbox

    def __init__(
        self,
        size: int | None = None,
        *,
        preload: Iterable[str] | None = None,
        **options: Unpack[SandboxOptions],
    ) -> None:
        super().__init__(size, preload, options)

    run = awaitable(BasePool._run)
    run_code = awaitable(BasePool._run_code)
    close = awaitable(BasePool._close)

    def acquire(
        self,
        *,
        labels: Mapping[str, str] | None = None,
        files: Files | None = None,
        quick_destroy: bool = False,
    ) -> AsyncSandbox:
        """Take a sandbox, with `files` written in it, by `async with` or by awaiting this."""
        return self._lease(AsyncSandbox, labels, files, quick_destroy)

    async def __aenter__(self) -> Self:
        await suspend(self._start())
        return self

    def __await__(self) -> Generator[Any, None, Self]:
        return self.__aenter__().__await__()

    async def __aexit__(self, *exception: object) -> None:
        await self.close()
