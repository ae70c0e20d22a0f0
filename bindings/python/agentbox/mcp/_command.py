"""The second half of `agentbox mcp`. The first, in C, checks the flags and starts Python."""

import asyncio
import signal
import sys
from collections.abc import Iterable
from typing import Any

from .. import AsyncSandbox, SandboxError
from ._server import create_server

_OWN_FAILURE = 125
_LISTS = {
    "mount": "mounts",
    "allow_host": "allow_hosts",
    "volume": "volumes",
    "hide": "hide",
    "read_only": "read_only",
    "require": "require",
}
_MODULES = ("allow_imports", "block_imports")
_MAPPINGS = {"env": "env", "unset_env": "env", "label": "labels"}


def _to_options(settings: Iterable[str]) -> dict[str, Any]:
    """Each setting is a flag's `name=value`."""
    # Over a policy file's, since the file tools' paths start at the workspace.
    options: dict[str, Any] = {"cwd": "."}
    for name, _, value in (setting.partition("=") for setting in settings):
        if name in _LISTS:
            options.setdefault(_LISTS[name], []).append(value)
        elif name in _MODULES:
            options.setdefault(name, []).extend(value.replace(",", " ").split())
        elif name in _MAPPINGS:
            key, _, text = value.partition("=")
            options.setdefault(_MAPPINGS[name], {})[key] = None if name == "unset_env" else text
        else:
            options[name] = value
    if "timeout" in options:
        options["exec_timeout"] = options.pop("timeout")
    return options


async def _serve(options: dict[str, Any]) -> None:
    async with AsyncSandbox(**options) as box:
        await create_server(box).run_stdio_async()


def main() -> int:
    """Serve until stdin ends."""
    # The SDK's read of stdin can't be interrupted, and a sandbox dies with its process anyway.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        asyncio.run(_serve(_to_options(sys.argv[1:])))
    except (SandboxError, OSError) as error:
        print(f"agentbox: {error}", file=sys.stderr)
        return _OWN_FAILURE
    return 0
