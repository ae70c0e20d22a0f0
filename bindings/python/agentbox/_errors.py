"""The library's errors as exceptions."""

import json
from collections.abc import Callable, Mapping

from . import _structs as c
from ._library import lib


def _with_owner(message: str, sandbox_id: str | None, labels: Mapping[str, str]) -> str:
    if not labels:
        return message
    return f"{message} (sandbox {sandbox_id}, labels {json.dumps(labels, ensure_ascii=False)})"


class SandboxError(Exception):
    """The sandbox itself failed. A command's failure is a `Result` instead."""

    step: str
    """The option or step that failed, such as "memory" or "mount"."""
    errno: int | None
    """The errno behind it, if there is one."""
    sandbox_id: str | None
    """The sandbox that it concerns. None for an argument that never reached one."""
    labels: dict[str, str]
    """That sandbox's labels."""

    def __init__(
        self,
        message: str,
        step: str = "",
        errno: int | None = None,
        sandbox_id: str | None = None,
        labels: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(message)
        self.step = step
        self.errno = errno
        self.sandbox_id = sandbox_id
        self.labels = dict(labels or {})

    def __str__(self) -> str:
        return _with_owner(super().__str__(), self.sandbox_id, self.labels)


class PolicyError(SandboxError, ValueError):
    """An option or an argument is wrong."""


class UnavailableError(SandboxError):
    """This machine lacks a facility, or withholds it."""


class CapacityError(SandboxError):
    """The host or the tenant is short. It isn't the guest's fault, and a later try may work."""


class BudgetError(SandboxError):
    """An allowance is spent: the sandbox's lifetime, or a tenant's budget."""


class LostError(SandboxError):
    """The sandbox is closed, was killed, or belongs to another process. Make a new one."""


class ConflictError(OSError):
    """Some changes weren't applied, since the host's own files have changed. The rest were.

    Its `errno` is ESTALE.
    """

    paths: tuple[str, ...] = ()
    """Of the chosen changes that were left, relative to their `root`."""
    step: str
    """The step that failed. Every `OSError` from the library has this and the next two."""
    sandbox_id: str | None
    """The sandbox that made the changes, if it is known."""
    labels: dict[str, str]
    """That sandbox's labels."""


_KINDS = {
    b"policy": PolicyError,
    b"unavailable": UnavailableError,
    b"capacity": CapacityError,
    b"budget": BudgetError,
    b"lost": LostError,
}


def _from_error(status: int, error: c.sandbox_error, filename: str | None) -> Exception:
    message = error.message.decode(errors="replace")
    sandbox_id, labels = error.sandbox_id.decode() or None, json.loads(error.labels or b"{}")
    if (name := lib.sandbox_status_name(status)) != b"file":
        kind = _KINDS.get(name, SandboxError)
        return kind(message, error.step.decode(), error.errnum or None, sandbox_id, labels)
    # No subclass of ours, since OSError picks FileNotFoundError and the rest only for itself.
    failure = OSError(error.errnum, _with_owner(message, sandbox_id, labels), filename)
    vars(failure).update(step=error.step.decode(), sandbox_id=sandbox_id, labels=labels)
    return failure


def call(function: Callable[..., int], *arguments: object, filename: str | None = None) -> int:
    """Call a C function that takes an error last, and raise on any failure but ERR_AGAIN."""
    error = c.sandbox_error()
    status = function(*arguments, error)
    if status >= 0 or status == c.ERR_AGAIN:
        return status
    # The traceback keeps this frame, which must not keep a handle's descriptors open.
    del arguments
    raise _from_error(status, error, filename)
