"""The volumes and images in a data folder."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable
from ctypes import POINTER
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, TypeVar

from . import _structs as c
from ._arguments import to_import, to_store
from ._channel import Descriptor
from ._convert import Amount, Duration, PathLike, to_image, to_string
from ._errors import CapacityError, call
from ._library import lib
from ._waiting import Steps, Wait, Worker, block

T = TypeVar("T")

_PIPE_SIZE = 1 << 20  # at most; so a read takes whole lines


class _TextFile(Protocol):
    def write(self, text: str, /) -> object: ...


@dataclass(frozen=True, kw_only=True)
class Volume:
    """A folder that keeps its files from one sandbox to the next."""

    name: str
    path: Path
    """Of its files on the host. A guest wrote them."""
    stored_ns: int
    """When it was made."""


@dataclass(frozen=True, kw_only=True)
class Image:
    """A stored image, under one of its names."""

    name: str
    id: str
    """Such as "sha256:..."."""
    path: Path
    """Of its files on the host."""
    size: int
    """Of its files together."""
    stored_ns: int
    """When it was pulled or imported."""


def _from_volume(stored: c.sandbox_stored) -> Volume:
    name, path = os.fsdecode(stored.name), Path(os.fsdecode(stored.path))
    return Volume(name=name, path=path, stored_ns=stored.stored_ns)


def _from_image(stored: c.sandbox_stored) -> Image:
    name, path = os.fsdecode(stored.name), Path(os.fsdecode(stored.path))
    return Image(
        name=name, id=stored.id.decode(), path=path, size=stored.size, stored_ns=stored.stored_ns
    )


def _take_catalog(
    convert: Callable[[c.sandbox_stored], T], function: Callable[..., int], *arguments: object
) -> list[T]:
    catalog = POINTER(c.sandbox_catalog)()
    try:
        call(function, *arguments, catalog)
        return [convert(p.contents) for p in catalog.contents.list[: catalog.contents.count]]
    finally:
        lib.sandbox_catalog_free(catalog)


def create_volume(
    name: str, *, tenant: str | None = None, data_folder: PathLike | None = None
) -> None:
    """Make a volume, unless it exists. A sandbox, too, makes one that is missing."""
    store = to_store(tenant=tenant, data_folder=data_folder)
    call(lib.sandbox_volume_create, store, to_string("name", name))


def list_volumes(*, tenant: str | None = None, data_folder: PathLike | None = None) -> list[Volume]:
    """List a tenant's volumes, or those of no tenant, by name."""
    store = to_store(tenant=tenant, data_folder=data_folder)
    return _take_catalog(_from_volume, lib.sandbox_volume_list, store)


def remove_volume(
    name: str, *, tenant: str | None = None, data_folder: PathLike | None = None
) -> None:
    """Remove a volume and its files. One that a sandbox has raises OSError with EBUSY."""
    store = to_store(tenant=tenant, data_folder=data_folder)
    call(lib.sandbox_volume_remove, store, to_string("name", name))


def _open_pipe() -> tuple[Descriptor, Descriptor]:
    try:
        source, entrance = os.pipe2(os.O_CLOEXEC | os.O_NONBLOCK)
    except OSError as error:
        raise CapacityError(f"progress: {error.strerror}", "progress", error.errno) from None
    return Descriptor(source), Descriptor(entrance)


def _pass_on(source: Descriptor, progress: _TextFile) -> None:
    try:
        lines = os.read(source.fd, _PIPE_SIZE)
    except BlockingIOError:
        return
    progress.write(lines.decode(errors="replace"))
    if flush := getattr(progress, "flush", None):
        flush()


def _relay(worker: Worker, source: Descriptor, progress: _TextFile) -> Steps[None]:
    with contextlib.closing(source), contextlib.closing(worker.run()) as steps:
        for wait in steps:
            yield Wait([*wait.readable, source.fd])
            _pass_on(source, progress)
        _pass_on(source, progress)


def _bring_in(
    function: Callable[..., int],
    store: c.sandbox_store,
    origin: bytes,
    how: c.sandbox_image_options,
    progress: _TextFile | None,
) -> Image:
    """Nothing interrupts the call, so it gets a thread, and Ctrl-C leaves that behind."""
    images: list[Image] = []
    entrance = None

    def work() -> None:
        how.progress_fd = entrance.fd if entrance else 0  # The thread keeps it open this way.
        images.extend(_take_catalog(_from_image, function, store, origin, how))

    worker = Worker(work)
    if progress is None:
        block(worker.run())
    else:
        if not hasattr(progress, "write"):
            raise TypeError(f"progress must be a text file, not {type(progress).__name__}")
        progress.write("")  # A binary or closed file fails now, before there is a pull to abandon.
        source, entrance = _open_pipe()
        block(_relay(worker, source, progress))
        entrance.close()
    worker.check()
    return images[0]


def pull_image(
    reference: str,
    *,
    name: str | None = None,
    data_folder: PathLike | None = None,
    max_size: Amount = None,
    max_files: Amount = None,
    timeout: Duration = None,
    progress: _TextFile | None = None,
    insecure: bool = False,
) -> Image:
    """Store an image from a registry, through skopeo, under `name` or else its reference.

    The defaults are 16 GiB unpacked, 2,000,000 files and an hour. `progress` is a text file, such
    as sys.stderr, that gets lines. `insecure` allows plain HTTP, and any certificate.
    """
    how = to_import(
        name=name, max_size=max_size, max_files=max_files, timeout=timeout, insecure=insecure
    )
    store = to_store(data_folder=data_folder)
    return _bring_in(
        lib.sandbox_image_pull, store, to_string("reference", reference), how, progress
    )


def import_image(
    path: PathLike,
    *,
    name: str | None = None,
    data_folder: PathLike | None = None,
    max_size: Amount = None,
    max_files: Amount = None,
    timeout: Duration = None,
    progress: _TextFile | None = None,
) -> Image:
    """Store an image from an OCI layout or an archive, under `name` or else the one it carries.

    The other keywords are those of `pull_image`.
    """
    how = to_import(name=name, max_size=max_size, max_files=max_files, timeout=timeout)
    store = to_store(data_folder=data_folder)
    return _bring_in(lib.sandbox_image_import, store, to_string("path", path), how, progress)


def list_images(*, data_folder: PathLike | None = None) -> list[Image]:
    """List the stored images, by name."""
    return _take_catalog(_from_image, lib.sandbox_image_list, to_store(data_folder=data_folder))


def remove_image(name: PathLike, *, data_folder: PathLike | None = None) -> None:
    """Remove an image by its name or its id. A sandbox that has it keeps its files until it ends.

    One that isn't stored raises FileNotFoundError.
    """
    call(lib.sandbox_image_remove, to_store(data_folder=data_folder), to_image(name))
