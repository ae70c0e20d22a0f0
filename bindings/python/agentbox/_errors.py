"""The library's errors as exceptions."""

from collections.abc import Callable

from . import _native as c


class SandboxError(Exception):
    """The sandbox itself failed. A command's failure is a `Result` instead."""

    step: str
    """The option or step that failed, such as "memory" or "mount"."""
    errno: int | None
    """The errno behind it, if there is one."""

    def __init__(self, message: str, step: str = "", errno: int | None = None) -> None:
        super().__init__(message)
        self.step = step
        self.errno = errno


class PolicyError(SandboxError, ValueError):
    """An option or an argument is wrong."""


class UnavailableError(SandboxError):
    """This machine lacks a facility, or withholds it."""


class CapacityError(SandboxError):
    """The host is short of something. It isn't the guest's fault, and a later try may work."""


class BudgetError(SandboxError):
    """An allowance is spent: the sandbox's lifetime."""


class SandboxLostError(SandboxError):
    """The sandbox is closed, was killed, or belongs to another process. Make a new one."""


_KINDS = {
    c.ERR_POLICY: PolicyError,
    c.ERR_UNAVAILABLE: UnavailableError,
    c.ERR_CAPACITY: CapacityError,
    c.ERR_BUDGET: BudgetError,
    c.ERR_LOST: SandboxLostError,
}


def call(function: Callable[..., int], *arguments: object, filename: str | None = None) -> int:
    """Call a C function that takes an error last, and raise on any failure but ERR_AGAIN."""
    error = c.sandbox_error()
    status = function(*arguments, error)
    if status >= 0 or status == c.ERR_AGAIN:
        return status
    # The traceback keeps this frame, which must not keep a handle's descriptors open.
    del arguments
    message = error.message.decode(errors="replace")
    if status == c.ERR_FILE:
        raise OSError(error.errnum, message, filename)
    raise _KINDS.get(status, SandboxError)(message, error.step.decode(), error.errnum or None)
