"""Run untrusted code where it can't reach the host's secrets, files or network.

>>> import agentbox
>>> agentbox.run(["python3", "-c", "print(6 * 7)"]).stdout_text.strip()
'42'

A command's failure is a `Result`. Only the sandbox's own failure is a `SandboxError`.
"""

from ._async import AsyncProcess, AsyncReader, AsyncSandbox, AsyncWriter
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
from ._sync import Process, Sandbox, run
from ._tenants import TenantUsage, reset_tenant, tenant_usage
from ._values import Copied, Entry, Info, Refusal, Result, Usage

__version__: str = _lib.sandbox_version().decode()

__all__ = [
    "AsyncProcess",
    "AsyncReader",
    "AsyncSandbox",
    "AsyncWriter",
    "BudgetError",
    "CapacityError",
    "CommandOptions",
    "Copied",
    "Diagnosis",
    "Entry",
    "Finding",
    "Host",
    "Info",
    "Mount",
    "PolicyError",
    "Process",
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
    "tenant_usage",
]
