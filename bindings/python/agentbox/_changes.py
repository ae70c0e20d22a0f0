"""Every operation on changes, as steps that `Changes` blocks on and `AsyncChanges` awaits."""

from __future__ import annotations

import errno
import os
import stat
import threading
import traceback
from collections.abc import Callable, Iterable, Iterator, Sequence
from ctypes import POINTER
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar, overload

from . import _structs as c
from ._arguments import to_selection
from ._convert import PathLike, to_string
from ._errors import ConflictError, LostError, call
from ._handles import ChangesHandle
from ._library import lib
from ._made import Made
from ._waiting import Steps, Worker

if TYPE_CHECKING:
    from typing_extensions import Self

T = TypeVar("T")
ChangesT = TypeVar("ChangesT", bound="BaseChanges")


@dataclass(frozen=True, kw_only=True)
class Change:
    """What a guest did to one file, folder or link."""

    path: str
    """Relative to the `root`. The guest chose its bytes, which `os.fsencode` gives back."""
    kind: str
    """One of added, modified, deleted and mode."""
    state: str
    """One of pending, applied, conflict and held."""
    hazard: str | None
    """Why it is held back. `allow_risky` lifts runs_later, leads_out and history, and nothing
    lifts special, oversized or reserved."""
    mode: int
    """Type and permissions, as in `st_mode`; 0 if it is deleted."""
    old_mode: int
    """0 if it is added."""
    size: int

    def is_dir(self) -> bool:
        """Whether it is a folder, or was one before it was deleted."""
        return stat.S_ISDIR(self.mode or self.old_mode)


def _from_change(change: c.sandbox_change) -> Change:
    return Change(
        path=os.fsdecode(change.path),
        kind=lib.sandbox_change_kind_name(change.kind).decode(),
        state=lib.sandbox_change_state_name(change.state).decode(),
        hazard=change.hazard.decode() or None,
        mode=change.mode,
        old_mode=change.old_mode,
        size=change.size,
    )


def _from_changes(changes: c.sandbox_changes) -> tuple[Change, ...]:
    return tuple(_from_change(p.contents) for p in changes.list[: changes.count])


def _on_a_thread(function: Callable[[], T], finish: bool = False) -> Steps[T]:
    """C has none of these calls in halves, and each takes as long as the host's disk does."""
    values: list[T] = []

    def work() -> None:
        try:
            values.append(function())
        except BaseException as failure:
            # An exception that is kept must not keep the handle's descriptors through its frames.
            traceback.clear_frames(failure.__traceback__)
            raise

    worker = Worker(work)
    yield from worker.finish() if finish else worker.run()
    worker.check()
    return values.pop()


class BaseChanges(Made, Sequence[Change]):
    """What `Changes` and `AsyncChanges` share."""

    _origin = "a sandbox's changes(), or open(folder)"

    def _set_up(self, handle: ChangesHandle) -> None:
        self._handle: ChangesHandle | None = handle
        self._pid = os.getpid()
        self._turn = threading.Lock()  # taken only on a worker's thread, so never in a handler
        self._root = Path(os.fsdecode(handle.pointer.contents.root))
        self._list = _from_changes(handle.pointer.contents)

    @property
    def root(self) -> Path:
        """The host's folder where the paths start; for several mounts, the one above them all."""
        return self._root

    @property
    def closed(self) -> bool:
        """Whether it has been closed."""
        return self._handle is None

    def __len__(self) -> int:
        return len(self._list)

    def __iter__(self) -> Iterator[Change]:
        return iter(self._list)

    @overload
    def __getitem__(self, index: int) -> Change: ...

    @overload
    def __getitem__(self, index: slice) -> Sequence[Change]: ...

    def __getitem__(self, index: int | slice) -> Change | Sequence[Change]:
        return self._list[index]

    def __repr__(self) -> str:
        closed = ", closed" if self.closed else ""
        return f"<{type(self).__name__}: {len(self)} in {str(self._root)!r}{closed}>"

    def __reduce__(self) -> NoReturn:
        raise TypeError("changes can't be pickled or copied, but a list of them can")

    @classmethod
    def _open(cls, folder: PathLike) -> Steps[Self]:
        path, filename = to_string("folder", folder), os.fsdecode(folder)
        return load_changes(
            cls, lambda out: call(lib.sandbox_changes_open, path, out, filename=filename)
        )

    def _call(self, function: Callable[..., int], *arguments: object) -> None:
        if self._pid != os.getpid():  # A fork may copy a lock that is held, here or in C.
            raise LostError("the changes belong to another process", "changes")
        with self._turn:
            if (handle := self._handle) is None:
                raise LostError("the changes are closed", "changes")
            try:
                call(function, handle.pointer, *arguments)
            finally:
                self._list = _from_changes(handle.pointer.contents)

    def _close(self) -> Steps[None]:
        """Let go of the descriptors, once any call in flight is over. The list stays readable."""
        yield from ()
        self._handle = None

    def _diff(
        self,
        paths: Iterable[PathLike] | None = None,
        *,
        allow_risky: bool = False,
        force: bool = False,
    ) -> Steps[bytes]:
        """Give what `apply` would write, as a patch that `git apply` takes in `root`.

        It lacks what git can't carry: empty folders, `.git`, and any mode but the owner's x.
        """
        selection = to_selection(paths, allow_risky, force)

        def diff() -> bytes:
            reply = POINTER(c.sandbox_reply)()
            try:
                self._call(lib.sandbox_changes_diff, selection, reply)
                patch: bytes = reply.contents.data[: reply.contents.length]
                return patch
            finally:
                lib.sandbox_reply_free(reply)

        return _on_a_thread(diff)

    def _apply(
        self,
        paths: Iterable[PathLike] | None = None,
        *,
        allow_risky: bool = False,
        force: bool = False,
    ) -> Steps[None]:
        """Write changes to the host: all of them, or those at or beneath `paths`.

        What is held back is left, unless `allow_risky` lifts its hazard. So is a file that has
        changed on the host meanwhile, unless `force` is set, and once the rest is done that raises
        ConflictError. Ctrl-C or cancellation waits for the end.
        """
        selection = to_selection(paths, allow_risky, force)

        def apply() -> None:
            try:
                self._call(lib.sandbox_changes_apply, selection)
            except OSError as failure:
                if failure.errno != errno.ESTALE:
                    raise
                conflict = ConflictError(failure.errno, failure.strerror)
                vars(conflict).update(vars(failure), paths=self._conflicts(selection))
                traceback.clear_frames(failure.__traceback__)
                raise conflict from None

        return _on_a_thread(apply, finish=True)

    def _conflicts(self, selection: c.sandbox_selection) -> tuple[str, ...]:
        """Leave out those that weren't chosen, or a retry with `force` would overwrite them."""
        given = c.until_null(selection.paths) if selection.paths else [b"."]
        chosen = {os.path.relpath(self._root / os.fsdecode(path), self._root) for path in given}
        paths = (change.path for change in self._list if change.state == "conflict")
        return tuple(
            path
            for path in paths
            if path in chosen or not chosen.isdisjoint(map(str, PurePosixPath(path).parents))
        )


def load_changes(kind: type[ChangesT], fill: Callable[[Any], object]) -> Steps[ChangesT]:
    """Have `fill` make the call that gives a `sandbox_changes *`."""

    def load() -> ChangesT:
        handle = ChangesHandle()
        fill(handle.pointer)
        return kind._make(handle)

    return _on_a_thread(load)


def discard_changes(folder: PathLike) -> None:
    """Remove the changes from a `changes` folder, and the folder if it has nothing else.

    One that has none raises FileNotFoundError.
    """
    call(lib.sandbox_changes_discard, to_string("folder", folder), filename=os.fsdecode(folder))
