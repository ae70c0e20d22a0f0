"""Ownership of the library's sandbox, job and policy pointers.

C forbids freeing a handle while a call is using it. A call holds a reference to its `Handle`, and
the last reference frees it. Closing is therefore "stop it, then let go", which needs no lock, and
so is safe from any thread, in a signal handler, and after a fork.
"""

import atexit
import weakref
from ctypes import POINTER, c_void_p

from ._channel import await_all_deliveries
from ._native import FOREVER, lib, sandbox_policy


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


class BoxHandle(Handle):
    """A `sandbox *`."""

    _destroy = lib.sandbox_destroy

    def __init__(self) -> None:
        super().__init__()
        _boxes.add(weakref.ref(self, _boxes.discard))

    def __del__(self) -> None:
        pointer, self._as_parameter_ = self._as_parameter_, self._null
        self._destroy(pointer, None)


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


class PolicyHandle:
    """A `sandbox_policy *`, which owns the strings and arrays that its structs point to."""

    _free = lib.sandbox_policy_free

    def __init__(self) -> None:
        self.pointer = POINTER(sandbox_policy)()

    def __del__(self) -> None:
        self._free(self.pointer)


# Not a WeakSet, which can't be copied while another thread adds to it.
_boxes: set[weakref.ref[BoxHandle]] = set()


@atexit.register
def _end_open_sandboxes() -> None:
    """Stop them without freeing them, since daemon threads may still be inside calls."""
    boxes = [box for reference in _boxes.copy() if (box := reference()) is not None]
    stopped = [box for box in boxes if lib.sandbox_stop(box, None) == 0]
    for box in stopped:
        lib.sandbox_wait(box, FOREVER, None)
    await_all_deliveries()
