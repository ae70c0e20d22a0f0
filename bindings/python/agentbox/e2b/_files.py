"""`sandbox.files`."""

from __future__ import annotations

import contextlib
import errno
import io
import os
import posixpath
import stat
from collections.abc import AsyncIterable, AsyncIterator, Iterable, Mapping, Sequence
from datetime import datetime, timedelta, timezone
from typing import IO, TYPE_CHECKING, Any, Literal, TypeAlias, overload

import agentbox

from ._bridge import Box, awaitable, blocking, settled
from ._errors import (
    FileNotFoundException,
    InvalidArgumentException,
    SandboxException,
    check_ending,
    translated,
)
from ._unsupported import Unsupported, check_user, refuse
from ._values import EntryInfo, FileType, WriteInfo

if TYPE_CHECKING:
    from typing_extensions import Self

Content: TypeAlias = str | bytes | bytearray | IO[Any] | Iterable[bytes] | AsyncIterable[bytes]

_CHUNK = 128 << 10
_MOST_ENTRIES = 100_000
_MOST_PATH_CHARACTERS = 32 << 20  # Deep folders make each entry's path long.
_EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)
_TYPES = {stat.S_IFREG: FileType.FILE, stat.S_IFDIR: FileType.DIR, stat.S_IFLNK: FileType.SYMLINK}


def expand_home(box: Box, path: str) -> str:
    """Put the workspace in the place of a leading `~`."""
    first, _, rest = str(path).partition("/")
    return str(box.workspace / rest.lstrip("/")) if first == "~" else path


def _type_of(entry: agentbox.Entry) -> FileType | None:
    return _TYPES.get(stat.S_IFMT(entry.mode))


async def _pieces(source: Any) -> AsyncIterator[str | bytes]:
    if hasattr(source, "read"):
        while piece := await settled(source.read(_CHUNK)):
            yield piece
    elif isinstance(source, AsyncIterable):
        async for piece in source:
            yield piece
    else:
        for piece in source:
            yield piece


class _BaseReader:
    def __init__(self, file: io.BufferedReader | agentbox.AsyncReader) -> None:
        self._file = file

    async def _read(self) -> bytes:
        with translated():
            piece = b"" if self._file.closed else await settled(self._file.read(_CHUNK))
        if not piece:
            await self._close()
        return piece

    async def _close(self) -> None:
        """Stop reading."""
        await settled(self._file.close())


class FileStreamReader(_BaseReader):
    """A file's content, piece by piece. It closes itself at the end."""

    _next = blocking(_BaseReader._read)
    close = blocking(_BaseReader._close)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> bytes:
        if piece := self._next():
            return piece
        raise StopIteration

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class AsyncFileStreamReader(_BaseReader):
    """`FileStreamReader` for asyncio."""

    aclose = awaitable(_BaseReader._close)

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> bytes:
        if piece := await self._read():
            return piece
        raise StopAsyncIteration

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.aclose()


class _BaseFilesystem:
    _reader: type[_BaseReader]

    watch_dir = Unsupported()

    def __init__(self, box: Box, request_timeout: float | None) -> None:
        self._box = box
        self._request_timeout = request_timeout

    def _locate(self, path: str, user: str | None) -> str:
        check_user(user)
        return str(self._box.workspace / expand_home(self._box, path))

    def _limit(self, request_timeout: float | None) -> float | str | None:
        seconds = self._request_timeout if request_timeout is None else request_timeout
        return "unlimited" if seconds == 0 else seconds

    async def _describe(self, path: str, entry: agentbox.Entry, timeout: float | None) -> EntryInfo:
        leads_to = None
        if entry.is_symlink():
            with translated(), contextlib.suppress(OSError):  # It dangles, loops or is closed.
                target = await settled(self._box.stat(path, timeout=self._limit(timeout)))
                leads_to = _type_of(target)
        return EntryInfo(
            name=entry.name,
            type=_type_of(entry),
            path=path,
            size=entry.size,
            mode=stat.S_IMODE(entry.mode),
            permissions=stat.filemode(entry.mode),
            owner="",
            group="",
            modified_time=_EPOCH + timedelta(microseconds=entry.mtime_ns // 1000),
            symlink_target=entry.target,
            symlink_target_type=leads_to,
        )

    async def _read(
        self,
        path: str,
        format: str = "text",
        user: str | None = None,
        request_timeout: float | None = None,
        gzip: bool = False,
        stream_idle_timeout: float | None = None,
    ) -> str | bytearray | _BaseReader:
        """Read a file as "text" or "bytes", up to 100 MiB, or as a "stream" of any length."""
        refuse(stream_idle_timeout=stream_idle_timeout)
        if format not in ("text", "bytes", "stream"):
            raise InvalidArgumentException(f"format {format!r} is not one of text, bytes, stream")
        path, limit = self._locate(path, user), self._limit(request_timeout)
        with translated():
            if format == "stream":
                file: Any = await settled(self._box.open(path, timeout=limit))
                return self._reader(file)
            data = await settled(self._box.read_file(path, timeout=limit))
        return data.decode(errors="replace") if format == "text" else bytearray(data)

    async def _write(
        self,
        path: str,
        data: Content,
        user: str | None = None,
        request_timeout: float | None = None,
        gzip: bool = False,
        use_octet_stream: bool | None = None,
        metadata: Mapping[str, str] | None = None,
    ) -> WriteInfo:
        """Write a file, making missing parents. `data` may be an open file, or yield pieces."""
        refuse(metadata=metadata)
        path, limit = self._locate(path, user), self._limit(request_timeout)
        if isinstance(data, str | bytes | bytearray | memoryview):
            with translated():
                await settled(self._box.write_file(path, data, timeout=limit))
        elif hasattr(data, "read") or isinstance(data, Iterable | AsyncIterable):
            await self._pour(path, data, limit)
        else:
            raise InvalidArgumentException(f"data can't be a {type(data).__name__}")
        return WriteInfo(posixpath.basename(path), FileType.FILE, path)

    async def _pour(self, path: str, source: object, limit: float | str | None) -> None:
        """An error of the source's is the caller's own, and isn't translated."""
        with translated():
            file: Any = await settled(self._box.open(path, "wb", timeout=limit))
        try:
            async for piece in _pieces(source):
                with translated():
                    await settled(file.write(piece))
        finally:
            with translated():
                await settled(file.close())

    async def _write_files(
        self,
        files: Sequence[Mapping[str, Any]],
        user: str | None = None,
        request_timeout: float | None = None,
        gzip: bool = False,
        use_octet_stream: bool | None = None,
        metadata: Mapping[str, str] | None = None,
    ) -> list[WriteInfo]:
        """Write each entry's "data" to its "path"."""
        return [
            await self._write(file["path"], file["data"], user, request_timeout, metadata=metadata)
            for file in files
        ]

    async def _list(
        self,
        path: str,
        depth: int | None = 1,
        user: str | None = None,
        request_timeout: float | None = None,
    ) -> list[EntryInfo]:
        """List the files, folders and links down to `depth`. Links are not followed."""
        if depth is not None and depth < 1:
            raise InvalidArgumentException(f"depth can't be {depth}")
        found: list[EntryInfo] = []
        characters = 0
        folders = [(self._locate(path, user), depth or 1)]
        while folders:
            folder, levels = folders.pop()
            with translated():
                listed = await settled(self._box.list(folder, timeout=self._limit(request_timeout)))
            for entry in filter(_type_of, listed):
                place = posixpath.join(folder, entry.name)
                characters += len(place)
                if len(found) >= _MOST_ENTRIES or characters > _MOST_PATH_CHARACTERS:
                    raise SandboxException(f"list {path}: too many entries; lower depth")
                found.append(await self._describe(place, entry, request_timeout))
                if entry.is_dir() and levels > 1:
                    folders.append((place, levels - 1))
        return sorted(found, key=lambda info: info.path.replace("/", "\0"))

    async def _get_info(
        self, path: str, user: str | None = None, request_timeout: float | None = None
    ) -> EntryInfo:
        """Describe a file, folder or link."""
        path, limit = self._locate(path, user), self._limit(request_timeout)
        with translated():
            entry = await settled(self._box.stat(path, follow_symlinks=False, timeout=limit))
        return await self._describe(path, entry, request_timeout)

    async def _exists(
        self, path: str, user: str | None = None, request_timeout: float | None = None
    ) -> bool:
        """Say whether there is anything at `path`."""
        try:
            await self._get_info(path, user, request_timeout)
        except SandboxException as error:
            if isinstance(error.__cause__, FileNotFoundError | NotADirectoryError):
                return False
            raise
        return True

    async def _remove(
        self, path: str, user: str | None = None, request_timeout: float | None = None
    ) -> None:
        """Remove a file or a whole tree, if it is there."""
        path, limit = self._locate(path, user), self._limit(request_timeout)
        with contextlib.suppress(FileNotFoundException), translated():
            await settled(self._box.remove(path, recursive=True, timeout=limit))

    async def _rename(
        self,
        old_path: str,
        new_path: str,
        user: str | None = None,
        request_timeout: float | None = None,
    ) -> EntryInfo:
        """Move a file or a folder, making missing parents."""
        old, new = self._locate(old_path, user), self._locate(new_path, user)
        limit = self._limit(request_timeout)
        with translated():
            await settled(self._box.mkdir(posixpath.dirname(new), parents=True, timeout=limit))
            try:
                await settled(self._box.rename(old, new, timeout=limit))
            except OSError as error:
                if error.errno != errno.EXDEV:
                    raise
                await self._move(old, new, limit)
        return await self._get_info(new, user, request_timeout)

    async def _move(self, old: str, new: str, limit: float | str | None) -> None:
        """The writable folders are separate mounts, where E2B's are on one disk."""
        argv = ["mv", "-fT", old, new]
        result = await settled(self._box.exec(argv, cwd="/", env={"LC_ALL": "C"}, timeout=limit))
        await check_ending(self._box, result)
        if not result.ok:
            said = result.stderr_text.strip()
            number = next((n for n in errno.errorcode if said.endswith(os.strerror(n))), None)
            raise OSError(number, f"mv: {result.message}: {said[-1000:]!r}")

    async def _make_dir(
        self, path: str, user: str | None = None, request_timeout: float | None = None
    ) -> bool:
        """Make a folder and its parents. Give False if it was there already."""
        path, limit = self._locate(path, user), self._limit(request_timeout)
        existed = await self._exists(path, user, request_timeout)
        with translated():
            await settled(self._box.mkdir(path, parents=True, timeout=limit))
        return not existed


class Filesystem(_BaseFilesystem):
    """A sandbox's files. Relative paths start at its workspace."""

    _reader = FileStreamReader

    if TYPE_CHECKING:

        @overload
        def read(self, path: str, format: Literal["text"] = ..., *a: Any, **k: Any) -> str: ...
        @overload
        def read(self, path: str, format: Literal["bytes"], *a: Any, **k: Any) -> bytearray: ...
        @overload
        def read(
            self, path: str, format: Literal["stream"], *a: Any, **k: Any
        ) -> FileStreamReader: ...
        def read(self, *a: Any, **k: Any) -> Any: ...

    else:
        read = blocking(_BaseFilesystem._read)

    write = blocking(_BaseFilesystem._write)
    write_files = blocking(_BaseFilesystem._write_files)
    list = blocking(_BaseFilesystem._list)
    get_info = blocking(_BaseFilesystem._get_info)
    exists = blocking(_BaseFilesystem._exists)
    remove = blocking(_BaseFilesystem._remove)
    rename = blocking(_BaseFilesystem._rename)
    make_dir = blocking(_BaseFilesystem._make_dir)


class AsyncFilesystem(_BaseFilesystem):
    """`Filesystem` for asyncio."""

    _reader = AsyncFileStreamReader

    if TYPE_CHECKING:

        @overload
        async def read(
            self, path: str, format: Literal["text"] = ..., *a: Any, **k: Any
        ) -> str: ...
        @overload
        async def read(
            self, path: str, format: Literal["bytes"], *a: Any, **k: Any
        ) -> bytearray: ...
        @overload
        async def read(
            self, path: str, format: Literal["stream"], *a: Any, **k: Any
        ) -> AsyncFileStreamReader: ...
        async def read(self, *a: Any, **k: Any) -> Any: ...

    else:
        read = awaitable(_BaseFilesystem._read)

    write = awaitable(_BaseFilesystem._write)
    write_files = awaitable(_BaseFilesystem._write_files)
    list = awaitable(_BaseFilesystem._list)
    get_info = awaitable(_BaseFilesystem._get_info)
    exists = awaitable(_BaseFilesystem._exists)
    remove = awaitable(_BaseFilesystem._remove)
    rename = awaitable(_BaseFilesystem._rename)
    make_dir = awaitable(_BaseFilesystem._make_dir)
