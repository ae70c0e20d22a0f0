"""A sandbox for smolagents' code: `CodeAgent(..., executor=AgentboxExecutor())`."""

from ._executor import AgentboxExecutor

__all__ = ["AgentboxExecutor"]
