"""The interface of E2B's code interpreter SDK, on sandboxes of this machine.

Write `from agentbox.e2b import Sandbox` for `from e2b_code_interpreter import Sandbox`. What has no
counterpart here raises NotImplementedError. E2B's own packages aren't needed.
"""

from ._errors import (
    CommandExitException,
    FileNotFoundException,
    InvalidArgumentException,
    NotEnoughSpaceException,
    NotFoundException,
    SandboxException,
    SandboxNotRunningException,
    ServiceBusyException,
    TimeoutException,
)
from ._handles import AsyncCommandHandle, CommandHandle
from ._sandbox import AsyncSandbox, Sandbox
from ._values import (
    CommandResult,
    EntryInfo,
    Execution,
    ExecutionError,
    FileType,
    Logs,
    OutputMessage,
    ProcessInfo,
    Result,
    WriteInfo,
)

__all__ = [
    "AsyncCommandHandle",
    "AsyncSandbox",
    "CommandExitException",
    "CommandHandle",
    "CommandResult",
    "EntryInfo",
    "Execution",
    "ExecutionError",
    "FileNotFoundException",
    "FileType",
    "InvalidArgumentException",
    "Logs",
    "NotEnoughSpaceException",
    "NotFoundException",
    "OutputMessage",
    "ProcessInfo",
    "Result",
    "Sandbox",
    "SandboxException",
    "SandboxNotRunningException",
    "ServiceBusyException",
    "TimeoutException",
    "WriteInfo",
]
