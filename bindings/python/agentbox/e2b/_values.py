"""E2B's result types, and how ours become them. Their content is the guest's."""

from __future__ import annotations

import base64
import codecs
import dataclasses
import enum
import json
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import agentbox

_FIELDS = {
    "text/plain": "text",
    "text/html": "html",
    "text/markdown": "markdown",
    "image/svg+xml": "svg",
    "image/png": "png",
    "image/jpeg": "jpeg",
    "application/pdf": "pdf",
    "text/latex": "latex",
    "application/json": "json",
    "application/javascript": "javascript",
}
_BINARY = ("image/", "audio/", "video/", "application/pdf")

CUT = "\n[agentbox: some output was left out; raise max_output]\n"
_FRESH = "[agentbox: the interpreter had ended, so earlier variables and imports were lost]\n"


@dataclass
class OutputMessage:
    """A piece of a cell's output, which need not be one line. `timestamp` is in nanoseconds."""

    line: str
    timestamp: int
    error: bool = False

    def __str__(self) -> str:
        return self.line


@dataclass
class ExecutionError:
    """What a cell raised."""

    name: str
    value: str
    traceback: str

    def to_json(self) -> str:
        """Give the fields as a JSON object."""
        return json.dumps(dataclasses.asdict(self))


@dataclass(repr=False)
class Result:
    """Something that a cell showed. `png`, `jpeg` and `pdf` are in base64."""

    text: str | None = None
    html: str | None = None
    markdown: str | None = None
    svg: str | None = None
    png: str | None = None
    jpeg: str | None = None
    pdf: str | None = None
    latex: str | None = None
    json: Any = None
    javascript: str | None = None
    data: None = None
    chart: None = None
    is_main_result: bool = False
    extra: dict[str, Any] | None = None
    """Any other formats, by MIME type."""

    def formats(self) -> list[str]:
        """Name the formats that it has."""
        return [name for name in _FIELDS.values() if self[name]] + list(self.extra or ())

    def __getitem__(self, item: str) -> Any:
        return self.extra[item] if self.extra and item in self.extra else getattr(self, item)

    def __repr__(self) -> str:
        return f"Result({self.text or 'Formats: ' + ', '.join(self.formats())})"

    def _repr_mimebundle_(self, include: object = None, exclude: object = None) -> dict[str, Any]:
        return {kind: self[name] for kind, name in _FIELDS.items() if self[name]}


@dataclass(repr=False)
class Logs:
    """What a cell wrote. Each list holds pieces to be joined, and not lines."""

    stdout: list[str] = field(default_factory=list)
    stderr: list[str] = field(default_factory=list)

    def to_json(self) -> str:
        """Give the fields as a JSON object."""
        return json.dumps(dataclasses.asdict(self))

    def __repr__(self) -> str:
        return f"Logs(stdout: {self.stdout}, stderr: {self.stderr})"


@dataclass(repr=False)
class Execution:
    """All that came of a cell."""

    results: list[Result] = field(default_factory=list)
    logs: Logs = field(default_factory=Logs)
    error: ExecutionError | None = None
    execution_count: int | None = None

    @property
    def text(self) -> str | None:
        """The last expression's value, as text."""
        return next((result.text for result in self.results if result.is_main_result), None)

    def to_json(self) -> str:
        """Give a JSON object, in which `logs` and `error` are strings of JSON in their turn."""
        shown = [{name: r[name] for name in ("text", *r.formats())} for r in self.results]
        error = self.error and self.error.to_json()
        return json.dumps({"results": shown, "logs": self.logs.to_json(), "error": error})

    def __repr__(self) -> str:
        return f"Execution(Results: {self.results}, Logs: {self.logs}, Error: {self.error})"


@dataclass
class CommandResult:
    """How a command ended. `error` says why, unless it exited with 0."""

    stderr: str
    stdout: str
    exit_code: int
    error: str | None


@dataclass
class ProcessInfo:
    """A command that is running. `pid` is its handle's."""

    pid: int
    tag: str | None
    cmd: str
    args: list[str]
    envs: dict[str, str]
    cwd: str | None


class FileType(enum.Enum):
    """The kinds of entry."""

    FILE = "file"
    DIR = "dir"
    SYMLINK = "symlink"


@dataclass
class WriteInfo:
    """Where something lies in the guest."""

    name: str
    type: FileType | None
    path: str
    metadata: dict[str, str] | None = field(default=None, kw_only=True)


@dataclass
class EntryInfo(WriteInfo):
    """A file, folder or link in the guest. `owner` and `group` aren't known, and are empty."""

    size: int
    mode: int
    permissions: str
    owner: str
    group: str
    modified_time: datetime
    symlink_target: str | None = None
    symlink_target_type: FileType | None = None


def new_decoder() -> codecs.IncrementalDecoder:
    """For a stream, whose pieces may end within a character."""
    return codecs.getincrementaldecoder("utf-8")("replace")


def _from_format(kind: str, data: bytes) -> Any:
    if kind.endswith(("/json", "+json")):
        return agentbox.Display(formats={"application/json": data}, is_value=False).json
    if kind.startswith(_BINARY) and not kind.endswith("+xml"):
        return base64.b64encode(data).decode()
    return data.decode(errors="replace")


def _unquote(text: str) -> str:
    """E2B shows a string without the quotes of its repr."""
    quote = text[0]
    return text[1:-1] if quote in "'\"" and text[1:].endswith(quote) else text


def _from_display(display: agentbox.Display) -> Result:
    # With a slash, no format that the guest names can pass for an attribute.
    values = {k: _from_format(k, data) for k, data in display.formats.items() if "/" in k}
    known = {name: values.pop(kind, None) for kind, name in _FIELDS.items()}
    known["text"] = known["text"] and _unquote(known["text"])
    return Result(**known, is_main_result=display.is_value, extra=values or None)


def notes_on(cell: agentbox.CellResult) -> str:
    """Say, for stderr, what E2B's types have no field for."""
    return (CUT if cell.truncated else "") + (_FRESH if cell.state_lost and not _died(cell) else "")


def _died(cell: agentbox.CellResult) -> bool:
    return not cell.ok and cell.raised is None


def from_cell(cell: agentbox.CellResult, count: int) -> Execution:
    """Describe a cell that wasn't timed out or cancelled."""
    error = None
    if cell.raised is not None:
        error = ExecutionError(cell.raised.name, cell.raised.value, cell.raised.traceback)
    elif _died(cell):
        error = ExecutionError("InterpreterLost", cell.message, "")
    stdout, stderr = [cell.stdout_text], [cell.stderr_text, notes_on(cell)]
    logs = Logs(list(filter(None, stdout)), list(filter(None, stderr)))
    return Execution([_from_display(shown) for shown in cell.results], logs, error, count)
