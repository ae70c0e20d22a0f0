"""A sandbox as a Model Context Protocol server. `agentbox mcp` serves one on standard streams."""

from ._server import create_server

__all__ = ["create_server"]
