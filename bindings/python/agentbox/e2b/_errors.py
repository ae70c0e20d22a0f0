"""E2B's exceptions, and how our errors and endings become them."""

from __future__ import annotations

import contextlib
import errno
from collections.abc import Iterator
from dataclasses import dataclass

import agentbox

from ._bridge import Box, settled
from ._values import CommandResult


class SandboxException(Exception):
    """Something failed. Its `__cause__`, if any, is agentbox's own error."""

    status_code: int | None = None


class TimeoutException(SandboxException):
    """A cell, a command or a file call ran out of time."""


class SandboxNotRunningException(TimeoutException):
    """The sandbox was killed, or its lifetime is over."""


class InvalidArgumentException(SandboxException):
    """An argument or an option is wrong."""


class NotEnoughSpaceException(SandboxException):
    """The scratch space is full."""


class NotFoundException(SandboxException):
    """There is no such command or file."""


class FileNotFoundException(NotFoundException):
    """There is no such file or folder."""


class ServiceBusyException(Exception):
    """The host or the tenant is short of something, and a later try may work."""

    status_code = 503


@dataclass
class CommandExitException(SandboxException, CommandResult):
    """A command ended with a status other than 0. This is its result too."""

    def __str__(self) -> str:
        return f"the command failed: {self.error}\n{self.stderr}".rstrip()

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return type(self), (self.stderr, self.stdout, self.exit_code, self.error)


_BY_CLASS: dict[type, type[Exception]] = {
    agentbox.PolicyError: InvalidArgumentException,
    agentbox.CapacityError: ServiceBusyException,
    agentbox.LostError: SandboxNotRunningException,
}
_BY_ERRNO: dict[int | None, type[Exception]] = {
    errno.ENOENT: FileNotFoundException,
    errno.ENOSPC: NotEnoughSpaceException,
    errno.EDQUOT: NotEnoughSpaceException,
    errno.ETIMEDOUT: TimeoutException,
    errno.ECANCELED: SandboxNotRunningException,
    errno.EISDIR: InvalidArgumentException,
    errno.ENOTDIR: InvalidArgumentException,
    errno.EEXIST: InvalidArgumentException,
}


@contextlib.contextmanager
def translated(*, files: bool = True) -> Iterator[None]:
    """Raise E2B's exceptions for ours. Without `files`, an OSError is a callback's, and passes."""
    try:
        yield
    except agentbox.SandboxError as error:
        if isinstance(error, agentbox.BudgetError) and error.step == "lifetime":
            raise SandboxNotRunningException(f"{error}, which E2B calls timeout") from error
        raise _BY_CLASS.get(type(error), SandboxException)(str(error)) from error
    except OSError as error:
        if not files:
            raise
        raise _BY_ERRNO.get(error.errno, SandboxException)(error.strerror or str(error)) from error


async def check_running(box: Box) -> None:
    """Raise SandboxNotRunningException if the sandbox is gone."""
    with translated():
        await settled(box.usage())


async def check_ending(box: Box, result: agentbox.Result) -> None:
    """Raise for the endings that E2B doesn't count as results."""
    if result.reason in ("timeout", "cancelled"):
        await check_running(box)
    if result.reason == "timeout":
        raise TimeoutException(result.message)
    if result.reason == "exec_failed":
        raise InvalidArgumentException(result.message)
