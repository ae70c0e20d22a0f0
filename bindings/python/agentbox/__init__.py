"""Run untrusted code where it can't reach the host's secrets, files or network.

>>> import agentbox
>>> agentbox.run(["python3", "-c", "print(6 * 7)"]).stdout_text.strip()
'42'

A command's failure is a `Result`, and a cell's is a `CellResult`. Only the sandbox's own failure
is a `SandboxError`.
"""

from ._async import AsyncChanges, AsyncPool, AsyncProcess, AsyncReader, AsyncSandbox, AsyncWriter
from ._changes import Change, discard_changes
from ._doctor import Diagnosis, Finding, doctor
from ._errors import (
    BudgetError,
    CapacityError,
    ConflictError,
    LostError,
    PolicyError,
    SandboxError,
    UnavailableError,
)
from ._library import lib as _lib
from ._options import CodeOptions, CommandOptions, Host, Mount, SandboxOptions
from ._policy import Policy
from ._results import CellResult, Display, Raised, Refusal, Result
from ._store import (
    Image,
    Volume,
    create_volume,
    import_image,
    list_images,
    list_volumes,
    pull_image,
    remove_image,
    remove_volume,
)
from ._sync import Changes, Pool, Process, Sandbox, run, run_code
from ._tenants import TenantUsage, reset_tenant, tenant_usage
from ._values import Copied, Entry, Info, PoolInfo, Usage

__version__: str = _lib.sandbox_version().decode()

__all__ = [
    "AsyncChanges",
    "AsyncPool",
    "AsyncProcess",
    "AsyncReader",
    "AsyncSandbox",
    "AsyncWriter",
    "BudgetError",
    "CapacityError",
    "CellResult",
    "Change",
    "Changes",
    "CodeOptions",
    "CommandOptions",
    "ConflictError",
    "Copied",
    "Diagnosis",
    "Display",
    "Entry",
    "Finding",
    "Host",
    "Image",
    "Info",
    "LostError",
    "Mount",
    "Policy",
    "PolicyError",
    "Pool",
    "PoolInfo",
    "Process",
    "Raised",
    "Refusal",
    "Result",
    "Sandbox",
    "SandboxError",
    "SandboxOptions",
    "TenantUsage",
    "UnavailableError",
    "Usage",
    "Volume",
    "__version__",
    "create_volume",
    "discard_changes",
    "doctor",
    "import_image",
    "list_images",
    "list_volumes",
    "pull_image",
    "remove_image",
    "remove_volume",
    "reset_tenant",
    "run",
    "run_code",
    "tenant_usage",
]
