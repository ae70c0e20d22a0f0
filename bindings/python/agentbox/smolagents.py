"""A sandbox for smolagents' code: `CodeAgent(..., executor=AgentboxExecutor())`."""

from __future__ import annotations

import base64
import collections
import datetime
import decimal
import functools
import inspect
import math
import os
import re
import sys
import zlib
from typing import TYPE_CHECKING, Any

from . import Cell, PolicyError, Sandbox, SandboxOptions
from ._extras import needs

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
    from collections.abc import Callable

    from smolagents import Tool  # type: ignore[import-untyped]
    from typing_extensions import Unpack

__all__ = ["AgentboxExecutor"]

_STATE_LOST = "The interpreter was restarted. Files are kept, but what earlier code defined is not."

# The guest runs the source of _Packer, _Unpacker and _install too, on Python 3.9 or later.
_GUEST_IMPORTS = """\
from __future__ import annotations
import base64, collections, datetime, decimal, math, os, sys, zlib
"""


class _Packer:
    """From a value to JSON, in which each array is a kind followed by its parts."""

    def pack(self, value: Any) -> Any:
        if isinstance(value, float) and not math.isfinite(value):
            return ["float", str(value)]
        if value is None or isinstance(value, (str, int, float)):
            return value
        if isinstance(value, dict) and all(isinstance(key, str) for key in value):
            return {key: self.pack(item) for key, item in value.items()}
        if isinstance(value, dict):
            return ["dict", self.pack(list(value)), self.pack(list(value.values()))]
        for kind in list, tuple, set, frozenset:
            if isinstance(value, kind):
                return [kind.__name__, *map(self.pack, value)]
        for plain in complex, decimal.Decimal, datetime.datetime, datetime.date, datetime.time:
            if isinstance(value, plain):
                return [plain.__name__, str(value)]
        if isinstance(value, datetime.timedelta):
            return ["timedelta", value.days, value.seconds, value.microseconds]
        if isinstance(value, (bytes, bytearray)):
            return ["bytes", base64.b64encode(value).decode()]
        if isinstance(value, os.PathLike):
            return os.fsdecode(value)
        return self.pack_foreign(value)

    def pack_foreign(self, value: Any) -> Any:
        numpy, pillow = sys.modules.get("numpy"), sys.modules.get("PIL.Image")
        if numpy and isinstance(value, numpy.generic):
            return self.pack(value.item())
        if numpy and isinstance(value, numpy.ndarray):
            return ["array", self.pack(value.tolist()), value.dtype.str]
        if pillow and isinstance(value, pillow.Image):
            image = value if value.mode in ("L", "RGB") else value.convert("RGBA")
            return ["image", image.mode, *image.size, self.pack(zlib.compress(image.tobytes(), 1))]
        raise TypeError(
            f"a {type(value).__name__} can't pass between the sandbox and its host; "
            "convert it to plain data, such as a str, a list or a dict"
        )


class _Unpacker:
    """The reverse, for one message. It makes no path, and parses no file format."""

    def __init__(self, trusted: bool) -> None:
        self.trusted = trusted
        self.room = {"pixels": 32_000_000, "keys that aren't str": 10_000}
        self.makers: dict[str, Callable[..., Any]] = {
            "list": lambda *items: list(items),
            "tuple": lambda *items: items,
            "set": lambda *items: set(self.check_keys(items)),
            "frozenset": lambda *items: frozenset(self.check_keys(items)),
            "dict": lambda keys, values: dict(zip(self.check_keys(keys), values)),  # noqa: B905
            "float": float,
            "complex": complex,
            "Decimal": decimal.Decimal,
            "datetime": datetime.datetime.fromisoformat,
            "date": datetime.date.fromisoformat,
            "time": datetime.time.fromisoformat,
            "timedelta": datetime.timedelta,
            "bytes": base64.b64decode,
            "array": self.to_array,
            "image": self.to_image,
        }

    def unpack(self, data: Any) -> Any:
        if isinstance(data, dict):
            return {key: self.unpack(item) for key, item in data.items()}
        if isinstance(data, list):
            return self.makers[data[0]](*map(self.unpack, data[1:]))
        return data

    def spend(self, what: str, amount: int) -> None:
        self.room[what] -= amount
        if self.room[what] < 0 and not self.trusted:
            raise ValueError(f"too many {what} to leave the sandbox in one call")

    def check_keys(self, keys: Any) -> Any:
        """Only a str's hash is secret. Keys that were chosen to collide take quadratic time."""
        hashes = [str(hash(key)) for key in keys if not isinstance(key, str)]
        self.spend("keys that aren't str", len(hashes))
        if max(collections.Counter(hashes).values(), default=0) > 16 and not self.trusted:
            raise ValueError("too many keys have the same hash")
        return keys

    def to_array(self, items: Any, dtype: str) -> Any:
        """The host keeps the list, since a dtype can ask for any amount of memory."""
        return __import__("numpy").array(items, dtype) if self.trusted else items

    def to_image(self, mode: str, width: int, height: int, pixels: bytes) -> Any:
        import PIL.Image

        sides = all(isinstance(side, int) and side > 0 for side in (width, height))
        if not sides or mode not in ("L", "RGB", "RGBA"):
            raise ValueError("an image must be L, RGB or RGBA, and not be empty")
        self.spend("pixels", (width + 2) * height + 256)  # Rows and images have a cost too.
        data = zlib.decompressobj().decompress(pixels, width * height * len(mode))
        return PIL.Image.frombytes(mode, (width, height), data)


def _install(namespace: dict[str, Any]) -> None:
    """In the guest: define the host's variables, and a function for each of its tools."""

    class FinalAnswer(BaseException):
        """Ends the code, past its `except Exception`."""

    def define(name: str) -> None:
        def tool(*args: Any, **kwargs: Any) -> Any:
            result = namespace["_agentbox_call"](name, _Packer().pack([args, kwargs]))
            if name == "final_answer":
                raise FinalAnswer
            return _Unpacker(trusted=True).unpack(result)

        tool.__name__ = tool.__qualname__ = name
        namespace[name] = tool

    variables, tools = namespace.pop("_agentbox_fetch")()
    namespace.update(_Unpacker(trusted=True).unpack(variables))
    for name in tools:
        define(name)


@functools.cache
def _installer() -> str:
    """A cell that runs in a namespace of its own, where the cells' guidance doesn't apply."""
    parts = inspect.getsource(_Packer), inspect.getsource(_Unpacker), inspect.getsource(_install)
    source = "\n".join([_GUEST_IMPORTS, *parts, "_install(cells)"])
    namespace = "{'__name__': 'agentbox', 'cells': __builtins__.globals()}"
    return f"__builtins__.exec({source!r}, {namespace})"


class _HostPacker(_Packer):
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
        args, kwargs = _Unpacker(trusted=False).unpack(arguments)
        result = tool(**_bind(name, tool.inputs, args, kwargs))
        if name != "final_answer":
            return _HostPacker().pack(result)
        self.answered, self.answer = True, result
        return None


def _may_assign(code: str, name: str) -> bool:
    """Whether the name is used other than in a call."""
    word = re.escape(name)
    return re.search(rf"\b{word}\b(?!\()|\b(def|class) {word}\b", code) is not None


def _logs_of(cell: Cell) -> str:
    logs: str = truncate_content(cell.stdout_text + cell.stderr_text, DEFAULT_MAX_LEN_OUTPUT)
    notes = ["Some output was left out, past max_output."] if cell.truncated else []
    notes += [_STATE_LOST] if cell.state_lost else []
    return logs + "".join(f"\n[{note}]\n" for note in notes)


def _failure_of(cell: Cell) -> str:
    traceback = cell.error.traceback if cell.error else ""
    unusual = not cell.error or cell.reason != "exited" or cell.limits_hit or cell.refused_hosts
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
        cell = self.sandbox.run_code(_installer(), tools=fetch)
        self._restarted |= cell.state_lost
        if not cell.ok:
            cause = f"{cell.error.name}: {cell.error.value!r}" if cell.error else cell.message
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
