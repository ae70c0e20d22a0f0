"""Run untrusted code where it can't reach the host's secrets, files or network.

>>> import agentbox
>>> agentbox.run(["python3", "-c", "print(6 * 7)"]).stdout_text.strip()
'42'

A command's failure is a `Result`, and a cell's is a `Cell`. Only the sandbox's own failure is a
`SandboxError`.
"""

from ._async import AsyncPool, AsyncProcess, AsyncReader, AsyncSandbox, AsyncWriter
from ._cells import CodeOptions
from ._doctor import Diagnosis, Finding, doctor
from ._errors import (
    BudgetError,
    CapacityError,
    PolicyError,
    SandboxError,
    SandboxLostError,
    UnavailableError,
)
from ._native import lib as _lib
from ._options import CommandOptions, Host, Mount, SandboxOptions
from ._sync import Pool, Process, Sandbox, run, run_code
from ._tenants import TenantUsage, reset_tenant, tenant_usage
from ._values import Cell, Copied, Display, Entry, Info, Raised, Refusal, Result, Usage

__version__: str = _lib.sandbox_version().decode()

__all__ = [
    "AsyncPool",
    "AsyncProcess",
    "AsyncReader",
    "AsyncSandbox",
    "AsyncWriter",
    "BudgetError",
    "CapacityError",
    "Cell",
    "CodeOptions",
    "CommandOptions",
    "Copied",
    "Diagnosis",
    "Display",
    "Entry",
    "Finding",
    "Host",
    "Info",
    "Mount",
    "PolicyError",
    "Pool",
    "Process",
    "Raised",
    "Refusal",
    "Result",
    "Sandbox",
    "SandboxError",
    "SandboxLostError",
    "SandboxOptions",
    "TenantUsage",
    "UnavailableError",
    "Usage",
    "doctor",
    "reset_tenant",
    "run",
    "run_code",
    "tenant_usage",
]
