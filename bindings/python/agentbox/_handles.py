"""Ownership of the library's sandbox, pool, job, cell, policy and changes pointers.

C forbids freeing a handle while a call is using it. A call holds a reference to its `Handle`, and
the last reference frees it. Closing is therefore "stop it, then let go", which needs no lock, and
so is safe from any thread, in a signal handler, and after a fork.
"""

import atexit
import weakref
from collections.abc import Callable
from ctypes import POINTER, c_void_p

from ._channel import await_all_deliveries
from ._library import lib
from ._structs import FOREVER, sandbox_changes


class Handle:
    """A pointer that C fills in place, so an interrupt can't come between making and owning it."""

    # Finalizers use only class attributes, since module globals may be gone when they run at exit.
    _null = _as_parameter_ = c_void_p()

    def __init__(self) -> None:
        self._as_parameter_ = c_void_p()

    @property
    def place(self) -> c_void_p:
        """The argument for a call that makes the handle."""
        return self._as_parameter_


class _LastingHandle(Handle):
    """Of something with processes of its own, which are ended at exit."""

    _destroy: Callable[..., int]
    stop: Callable[..., int]
    wait: Callable[..., int]

    def __init__(self) -> None:
        self._as_parameter_ = c_void_p()
        _lasting.add(weakref.ref(self, _lasting.discard))

    def __del__(self) -> None:
        pointer, self._as_parameter_ = self._as_parameter_, self._null
        self._destroy(pointer, None)


class BoxHandle(_LastingHandle):
    """A `sandbox *`."""

    _destroy, stop, wait = lib.sandbox_destroy, lib.sandbox_stop, lib.sandbox_wait


class PoolHandle(_LastingHandle):
    """A `sandbox_pool *`."""

    _destroy, stop, wait = lib.sandbox_pool_destroy, lib.sandbox_pool_stop, lib.sandbox_pool_wait


class CellHandle(Handle):
    """A `sandbox_cell *`."""

    _free = lib.sandbox_cell_free

    def free(self) -> None:
        """Free it now, which kills the interpreter if the cell is still running."""
        pointer, self._as_parameter_ = self._as_parameter_, self._null
        self._free(pointer)

    __del__ = free

    def retire(self) -> None:
        """Free it, and shed the finalizer, in which Python would swallow a Ctrl-C."""
        self.free()
        self.__class__ = Handle  # type: ignore[assignment]


class JobHandle(Handle):
    """A `sandbox_job *`, with the bytes that it borrows."""

    _free = lib.sandbox_job_free

    def __init__(self, borrowed: object) -> None:
        super().__init__()
        self._borrowed = borrowed

    def free(self) -> None:
        """Free it now, which kills it. Only for a job that no other thread can be using."""
        pointer, self._as_parameter_ = self._as_parameter_, self._null
        self._free(pointer)

    __del__ = free


class PolicyHandle(Handle):
    """A `sandbox_policy *`, which owns the strings and arrays of the options that it filled."""

    _free = lib.sandbox_policy_free

    def __del__(self) -> None:
        self._free(self._as_parameter_)


class ChangesHandle:
    """A `sandbox_changes *`, which holds descriptors."""

    _free = lib.sandbox_changes_free

    def __init__(self) -> None:
        self.pointer = POINTER(sandbox_changes)()

    def __del__(self) -> None:
        self._free(self.pointer)


# Not a WeakSet, which can't be copied while another thread adds to it.
_lasting: set[weakref.ref[_LastingHandle]] = set()


@atexit.register
def _end_sandboxes_and_pools() -> None:
    """Stop them without freeing them, since daemon threads may still be inside calls."""
    handles = [handle for reference in _lasting.copy() if (handle := reference()) is not None]
    stopped = [handle for handle in handles if handle.stop(handle, None) == 0]
    for handle in stopped:
        handle.wait(handle, FOREVER, None)
    await_all_deliveries()
