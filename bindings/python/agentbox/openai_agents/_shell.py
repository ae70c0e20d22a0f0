"""The executor of a `ShellTool`."""

from agents import ShellCallOutcome, ShellCommandOutput, ShellCommandRequest, ShellResult

from .. import AsyncSandbox, PolicyError
from .._output import streams_of
from ._commands import NOT_RUN, refusal_of


class AgentboxShellExecutor:
    """Runs a `ShellTool`'s commands in `sandbox`, which stays yours to close.

    A command gets the timeout that the model asks for, up to `max_timeout` seconds. If the model
    asks for none, it gets the sandbox's `exec_timeout`.
    """

    def __init__(self, sandbox: AsyncSandbox, *, max_timeout: float = 120) -> None:
        if not isinstance(sandbox, AsyncSandbox):
            raise TypeError(f"sandbox must be an AsyncSandbox, not a {type(sandbox).__name__}")
        if not max_timeout > 0:
            raise PolicyError(f"max_timeout can't be {max_timeout}", "max_timeout")
        self._sandbox = sandbox
        self._max_timeout = max_timeout

    async def __call__(self, request: ShellCommandRequest) -> ShellResult:
        """Run each command in turn with /bin/sh, whatever became of the one before."""
        action = request.data.action
        asked = action.timeout_ms
        timeout = min(asked, self._max_timeout * 1000) / 1000 if asked else None
        return ShellResult([await self._run(command, timeout) for command in action.commands])

    async def _run(self, command: str, timeout: float | None) -> ShellCommandOutput:
        try:
            result = await self._sandbox.shell(command, timeout=timeout)
        except PolicyError as error:
            outcome = ShellCallOutcome("exit", NOT_RUN)
            return ShellCommandOutput("", refusal_of(error), outcome, command)
        stdout, stderr = (data.decode(errors="replace") for data in streams_of(result))
        if result.reason == "timeout":
            return ShellCommandOutput(stdout, stderr, ShellCallOutcome("timeout"), command)
        outcome = ShellCallOutcome("exit", result.exit_code)
        return ShellCommandOutput(stdout, stderr, outcome, command)
