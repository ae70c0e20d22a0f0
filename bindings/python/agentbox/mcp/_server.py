"""The tools. None takes a limit, a mount or a host, so a model has no say in the policy."""

import contextlib
from collections.abc import Iterator

from .. import AsyncSandbox, SandboxError, __version__
from .._extras import needs
from ._content import from_cell, from_entries, from_file, from_result, from_text

with needs("mcp"):
    from mcp.server import MCPServer
    from mcp.server.mcpserver.exceptions import ToolError
    from mcp.types import CallToolResult, ToolAnnotations

_LARGEST_FILE = 16 << 20


@contextlib.contextmanager
def _explained() -> Iterator[None]:
    """The SDK would withhold the cause of any other exception from the model."""
    try:
        yield
    except SandboxError as error:
        raise ToolError(error.args[0]) from error  # without the labels, which are the operator's
    except OSError as error:
        raise ToolError(str(error.strerror).partition(" (sandbox ")[0]) from error


def create_server(box: AsyncSandbox) -> MCPServer[None]:
    """Give a server whose tools work in `box`, which is started, and is yours to close.

    All of the server's clients share that sandbox.
    """
    server: MCPServer[None] = MCPServer(
        "agentbox",
        version=__version__,
        log_level=None,
        instructions=(
            f"These tools share one Linux sandbox. Relative paths start at {box.workspace}. "
            "Its limits, mounts and network are fixed, and only the user can change them."
        ),
    )
    reads = ToolAnnotations(read_only_hint=True)

    @server.tool()
    async def run_code(code: str) -> CallToolResult:
        """Run Python code, as in a notebook. Variables last from call to call.

        Gives what it printed, the value of the last expression, and matplotlib figures as images.
        """
        with _explained():
            return from_cell(await box.run_code(code))

    @server.tool()
    async def run_command(command: str) -> CallToolResult:
        """Run a command line in a new /bin/sh. Files and background processes last."""
        with _explained():
            # Not the sandbox's cwd, since the other tools' paths start at the workspace.
            return from_result(await box.shell(command, cwd=box.workspace))

    @server.tool(annotations=reads)
    async def read_file(path: str, offset: int = 0) -> CallToolResult:
        """Read an image, or a page of a text file that starts `offset` characters in."""
        if offset < 0:
            raise ToolError("offset can't be negative")
        with _explained():
            return from_file(await box.read_file(path, max_size=_LARGEST_FILE), offset)

    @server.tool()
    async def write_file(path: str, content: str) -> CallToolResult:
        """Create or replace a text file, making any missing folders."""
        data = content.encode()
        with _explained():
            await box.write_file(path, data)
        return from_text(f"Wrote {len(data)} bytes.")

    @server.tool(annotations=reads)
    async def list_files(path: str = ".") -> CallToolResult:
        """List a folder, with each file's size in bytes. A folder's name ends with a slash."""
        with _explained():
            return from_entries(await box.list(path))

    return server
