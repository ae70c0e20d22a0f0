"""The calls on a guest's files and ports, as steps."""

from __future__ import annotations

import dataclasses
import os
import socket
import stat
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from pathlib import PurePosixPath
from typing import ClassVar, TypeVar

from . import _structs as c
from ._arguments import to_copy, to_request
from ._convert import Amount, Data, Duration, PathLike, to_bytes, to_string
from ._errors import PolicyError, call
from ._handles import BoxHandle, JobHandle
from ._jobs import FileStream, await_reply
from ._library import lib
from ._values import Copied, Entry, from_entries
from ._waiting import Steps, Worker

T = TypeVar("T")


def _take_nothing(reply: c.sandbox_reply) -> None:
    return None


def _take_data(reply: c.sandbox_reply) -> bytes:
    data: bytes = reply.data[: reply.length]
    return data


def _take_socket(reply: c.sandbox_reply) -> socket.socket:
    fd, reply.fd = reply.fd, -1
    return socket.socket(fileno=fd)


class FileCalls(ABC):
    """The part of a sandbox that makes requests."""

    # How long C may block before a step yields. Nothing interrupts that, but it is cheaper.
    _wait_in_c: ClassVar[float] = 0

    @abstractmethod
    def _live(self) -> BoxHandle:
        """Give the handle, or raise if the sandbox can't be used."""

    @abstractmethod
    def _close(self) -> Steps[None]:
        """Kill everything in the sandbox."""

    def _write_all(self, requests: Iterable[c.sandbox_request]) -> Steps[None]:
        for request in requests:
            yield from self._ask(request, _take_nothing)

    def _submit(self, request: c.sandbox_request) -> JobHandle:
        job = JobHandle(request)
        call(lib.sandbox_submit, self._live(), request, job.place)
        return job

    def _ask(self, request: c.sandbox_request, take: Callable[[c.sandbox_reply], T]) -> Steps[T]:
        job = self._submit(request)
        try:
            filename = os.fsdecode(request.path) or None
            return (yield from await_reply(job, self._wait_in_c, filename, take))
        finally:
            job.free()

    def _read_file(
        self, path: PathLike, *, max_size: Amount = None, timeout: Duration = None
    ) -> Steps[bytes]:
        """Read a regular file. One past `max_size` (100 MiB) raises OSError with EFBIG."""
        return self._ask(
            to_request(c.ACTION_READ, path, max_size=max_size, timeout=timeout), _take_data
        )

    def _write_file(
        self,
        path: PathLike,
        data: Data,
        *,
        append: bool = False,
        mode: int | None = None,
        mtime_ns: int | None = None,
        timeout: Duration = None,
    ) -> Steps[None]:
        """Write a file, making missing parents. A str is written as UTF-8.

        A write can't stamp the time 0, so `mtime_ns=0` gives 1 ns.
        """
        request = to_request(
            c.ACTION_WRITE,
            path,
            flags=c.REQUEST_APPEND if append else 0,
            data=to_bytes("data", data),
            mode=mode,
            mtime_ns=mtime_ns,
            timeout=timeout,
        )
        return self._ask(request, _take_nothing)

    def _stat(
        self, path: PathLike, *, follow_symlinks: bool = True, timeout: Duration = None
    ) -> Steps[Entry]:
        """Describe a file, folder or link."""
        flags = 0 if follow_symlinks else c.REQUEST_NOFOLLOW
        request = to_request(c.ACTION_STAT, path, flags=flags, timeout=timeout)
        entries = yield from self._ask(request, from_entries)
        return dataclasses.replace(entries[0], name=PurePosixPath(os.fsdecode(path)).name)

    def _list(
        self, path: PathLike = ".", *, max_size: Amount = None, timeout: Duration = None
    ) -> Steps[list[Entry]]:
        """List a folder, sorted by name. Links are not followed."""
        return self._ask(
            to_request(c.ACTION_LIST, path, max_size=max_size, timeout=timeout), from_entries
        )

    def _mkdir(
        self,
        path: PathLike,
        *,
        parents: bool = False,
        mode: int | None = None,
        timeout: Duration = None,
    ) -> Steps[None]:
        """Make a folder. With `parents` this is `mkdir -p`, so the folder may exist."""
        flags = c.REQUEST_RECURSIVE if parents else 0
        request = to_request(c.ACTION_MKDIR, path, flags=flags, mode=mode, timeout=timeout)
        return self._ask(request, _take_nothing)

    def _remove(
        self, path: PathLike, *, recursive: bool = False, timeout: Duration = None
    ) -> Steps[None]:
        """Remove a file, a link or an empty folder, or with `recursive` a whole tree."""
        flags = c.REQUEST_RECURSIVE if recursive else 0
        return self._ask(
            to_request(c.ACTION_REMOVE, path, flags=flags, timeout=timeout), _take_nothing
        )

    def _rename(self, path: PathLike, target: PathLike, *, timeout: Duration = None) -> Steps[None]:
        """Move `path` to `target`."""
        return self._ask(
            to_request(c.ACTION_RENAME, path, target=target, timeout=timeout), _take_nothing
        )

    def _symlink(
        self, path: PathLike, target: PathLike, *, timeout: Duration = None
    ) -> Steps[None]:
        """Make `path` a link to `target`, in the order of `Path.symlink_to`."""
        return self._ask(
            to_request(c.ACTION_SYMLINK, path, target=target, timeout=timeout), _take_nothing
        )

    def _connect(self, port: int, *, timeout: Duration = None) -> Steps[socket.socket]:
        """Connect to a TCP port on the guest's loopback. The socket is yours to close.

        The landlock level has no loopback, and raises UnavailableError.
        """
        return self._ask(to_request(c.ACTION_CONNECT, port=port, timeout=timeout), _take_socket)

    def _open(
        self,
        path: PathLike,
        mode: str,
        max_size: Amount,
        permissions: int | None,
        mtime_ns: int | None,
        timeout: Duration,
    ) -> Steps[FileStream]:
        if mode not in ("rb", "wb", "ab"):
            raise PolicyError(f"open: mode {mode!r} is not one of rb, wb, ab", "open")
        reading = mode == "rb"
        request = to_request(
            c.ACTION_READ if reading else c.ACTION_WRITE,
            path,
            flags=c.REQUEST_STREAMED | (c.REQUEST_APPEND if mode == "ab" else 0),
            max_size=max_size,
            mode=permissions,
            mtime_ns=mtime_ns,
            timeout=timeout,
        )
        if not reading:
            # A streamed write reports only at its end. Appending nothing makes it fail here.
            writable = permissions and permissions | stat.S_IWUSR
            yield from self._write_file(path, b"", append=True, mode=writable, timeout=timeout)
        number = c.STDOUT if reading else c.STDIN
        stream = FileStream(self._submit(request), number, self, os.fsdecode(path))
        if reading:
            yield from stream.read_ahead()
        return stream

    def _copy_in(
        self,
        host_path: PathLike,
        guest_path: PathLike,
        *,
        max_size: Amount = None,
        max_files: Amount = None,
        timeout: Duration = None,
    ) -> Steps[Copied]:
        """Copy a host file or tree so that it appears at `guest_path`, merging with what is there.

        Ctrl-C or cancellation closes the sandbox, since nothing else stops a copy.
        """
        paths = to_string("host_path", host_path), to_string("guest_path", guest_path)
        return self._copy(lib.sandbox_copy_in, paths, to_copy(max_size, max_files, timeout))

    def _copy_out(
        self,
        guest_path: PathLike,
        host_path: PathLike,
        *,
        max_size: Amount = None,
        max_files: Amount = None,
        timeout: Duration = None,
    ) -> Steps[Copied]:
        """Copy a guest file or tree so that it appears at `host_path`, merging with what is there.

        The defaults are 1 GiB, 100,000 files and 300 seconds. Ctrl-C or cancellation closes the
        sandbox, since nothing else stops a copy.
        """
        paths = to_string("guest_path", guest_path), to_string("host_path", host_path)
        return self._copy(lib.sandbox_copy_out, paths, to_copy(max_size, max_files, timeout))

    def _copy(
        self, function: Callable[..., int], paths: tuple[bytes, bytes], copy: c.sandbox_copy
    ) -> Steps[Copied]:
        # C has no copy in halves, and the host's disk may block, so this call gets a thread.
        worker = Worker(lambda: call(function, self._live(), *paths, copy))
        try:
            yield from worker.run()
        except GeneratorExit:
            raise
        except BaseException:
            yield from self._close()
            raise
        worker.check()
        return Copied(files=copy.files, bytes=copy.bytes, skipped=copy.skipped)
