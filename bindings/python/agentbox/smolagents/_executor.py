"""The executor, which runs each step as a cell and serves its calls of tools."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any

from .. import CellResult, PolicyError, Sandbox, SandboxOptions
from .._extras import needs
from ._packing import Packer, Unpacker, installer

with needs("smolagents"):
    from smolagents.agent_types import AgentAudio, AgentImage  # type: ignore[import-untyped]
    from smolagents.local_python_executor import (  # type: ignore[import-untyped]
        DEFAULT_MAX_LEN_OUTPUT,
        CodeOutput,
        InterpreterError,
        PythonExecutor,
    )
    from smolagents.utils import truncate_content  # type: ignore[import-untyped]

if TYPE_CHECKING:
    from smolagents import Tool  # type: ignore[import-untyped]
    from typing_extensions import Unpack

_STATE_LOST = "The interpreter was restarted. Files are kept, but what earlier code defined is not."


class _HostPacker(Packer):
    def pack(self, value: Any) -> Any:
        if isinstance(value, AgentAudio):
            raise TypeError("audio can't pass between the sandbox and its host; use bytes")
        return super().pack(value.to_raw() if isinstance(value, AgentImage) else value)


def _is_media(schema: Any) -> bool:
    if isinstance(schema, dict):
        return any(_is_media(part) for key, part in schema.items() if key != "enum")
    if isinstance(schema, list):
        return any(map(_is_media, schema))
    return schema in ("image", "audio")


def _holds_text(value: Any) -> bool:
    if isinstance(value, dict):
        return any(map(_holds_text, value.values()))
    if isinstance(value, list | tuple | set | frozenset):
        return any(map(_holds_text, value))
    return isinstance(value, str | bytes)


def _bind(name: str, inputs: dict[str, Any], args: Any, kwargs: Any) -> dict[str, Any]:
    """Name a call's arguments, and let through only what the tool declares.

    Other keywords are the host's: `sanitize_inputs_outputs` opens a tool's result as a path, and
    a managed agent passes `max_steps` and the like to its `run`.
    """
    match args:
        case (dict(only),) if only and not kwargs and only.keys() <= inputs.keys():
            args, kwargs = (), only  # as smolagents does
    named = dict(zip(inputs, args, strict=False))
    if len(args) > len(inputs) or not kwargs.keys() <= inputs.keys() - named.keys():
        raise TypeError(f"{name} takes only these arguments, once each: {', '.join(inputs)}")
    named.update(kwargs)
    for key, value in named.items():
        # AgentImage and AgentAudio would open a str as the host's path, or fetch it as a URL.
        if _is_media(inputs[key] | {"description": None}) and _holds_text(value):
            raise TypeError(f"{name}: {key} can't be a path, a URL or bytes; give the data itself")
    return named


class _Step:
    """The host's side of the calls that one piece of code makes."""

    def __init__(self, tools: dict[str, Tool]) -> None:
        self._tools = tools
        self.answered = False
        self.answer: Any = None

    def call(self, name: str, arguments: Any) -> Any:
        if self.answered:
            raise RuntimeError("the final answer has been given")
        tool = self._tools[name]
        args, kwargs = Unpacker(trusted=False).unpack(arguments)
        result = tool(**_bind(name, tool.inputs, args, kwargs))
        if name != "final_answer":
            return _HostPacker().pack(result)
        self.answered, self.answer = True, result
        return None


def _may_assign(code: str, name: str) -> bool:
    """Whether the name is used other than in a call."""
    word = re.escape(name)
    return re.search(rf"\b{word}\b(?!\()|\b(def|class) {word}\b", code) is not None


def _logs_of(cell: CellResult) -> str:
    logs: str = truncate_content(cell.stdout_text + cell.stderr_text, DEFAULT_MAX_LEN_OUTPUT)
    notes = ["Some output was left out, past max_output."] if cell.truncated else []
    notes += [_STATE_LOST] if cell.state_lost else []
    return logs + "".join(f"\n[{note}]\n" for note in notes)


def _failure_of(cell: CellResult) -> str:
    traceback = cell.raised.traceback if cell.raised else ""
    unusual = not cell.raised or cell.reason != "exited" or cell.limits_hit or cell.refused_hosts
    return traceback + cell.message if unusual else traceback


class AgentboxExecutor(PythonExecutor):  # type: ignore[misc]
    """Runs a `CodeAgent`'s code in a sandbox's interpreter, and its tools in this process.

    It makes a sandbox from the keywords, which the agent's `cleanup` or `with` block closes.
    Or give it a `sandbox`, which stays yours to close.
    """

    sandbox: Sandbox
    """Where the code runs. Use it to move files in and out."""

    def __init__(self, sandbox: Sandbox | None = None, **options: Unpack[SandboxOptions]) -> None:
        if sandbox is not None and not isinstance(sandbox, Sandbox):
            raise TypeError(f"sandbox must be a Sandbox, not a {type(sandbox).__name__}")
        if sandbox is not None and options:
            raise PolicyError("give a sandbox or the options for one, not both", "sandbox")
        self._owns_sandbox = sandbox is None
        self.sandbox = Sandbox(**options) if sandbox is None else sandbox
        self.state = {"_print_outputs": ""}  # where CodeAgent finds the logs of code that failed
        self._variables: dict[str, Any] = {}
        self._tools: dict[str, Tool] = {}
        self._restarted = False
        self._shadowed: list[str] = []  # tools whose names the last step may have reused

    def send_variables(self, variables: dict[str, Any]) -> None:
        """Copy values into the interpreter. One that can't be copied raises TypeError."""
        packed = {}
        for name, value in variables.items():
            try:
                packed[name] = _HostPacker().pack(value)
            except TypeError as error:
                raise TypeError(f"variable {name!r}: {error}") from None
        if packed:
            self._define(packed, [])
            self._variables.update(packed)

    def send_tools(self, tools: dict[str, Tool]) -> None:
        """Let the code call these tools and managed agents, and no others."""
        self._tools = dict(tools)
        self._define({}, list(tools))

    def _define(self, variables: dict[str, Any], tools: list[str]) -> None:
        fetch = {"_agentbox_fetch": lambda: [variables, tools]}
        cell = self.sandbox.run_code(installer(), tools=fetch)
        self._restarted |= cell.state_lost
        if not cell.ok:
            cause = f"{cell.raised.name}: {cell.raised.value!r}" if cell.raised else cell.message
            raise InterpreterError(f"the sandbox didn't take the variables and tools: {cause}")

    def __call__(self, code_action: str) -> CodeOutput:
        """Run code. If it fails before it gives a final answer, raise InterpreterError."""
        self.state["_print_outputs"] = ""
        if self._restarted:
            self._define(self._variables, list(self._tools))
            self._restarted = False
        elif self._shadowed:
            self._define({}, self._shadowed)
        self._shadowed = [name for name in self._tools if _may_assign(code_action, name)]
        step = _Step(self._tools)
        cell = self.sandbox.run_code(code_action, tools={"_agentbox_call": step.call})
        self._restarted = cell.state_lost
        logs = self.state["_print_outputs"] = _logs_of(cell)
        if step.answered:
            return CodeOutput(output=step.answer, logs=logs, is_final_answer=True)
        if not cell.ok:
            raise InterpreterError(_failure_of(cell))
        return CodeOutput(output=cell.text, logs=logs, is_final_answer=False)

    def cleanup(self) -> None:
        """Close the sandbox, unless it was given."""
        if self._owns_sandbox:
            self.sandbox.close()
