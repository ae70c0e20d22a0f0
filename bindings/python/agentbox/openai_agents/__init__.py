"""Sandboxes for the OpenAI Agents SDK: an executor for `ShellTool`, and a sandbox client."""

from .._extras import needs

with needs("openai-agents"):
    from ._client import AgentboxSandboxClient
    from ._shell import AgentboxShellExecutor

__all__ = ["AgentboxSandboxClient", "AgentboxShellExecutor"]
