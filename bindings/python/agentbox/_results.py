"""How a command or a cell ended, as plain values that outlive the sandbox and can be pickled."""

import functools
from ctypes import POINTER, c_char, cast, create_string_buffer, pointer, sizeof
from dataclasses import dataclass, field
from typing import Any, TypeVar

from . import _structs as c
from ._errors import PolicyError
from ._json import parse
from ._library import lib
from ._values import names_of

ResultT = TypeVar("ResultT", bound="Result")

_REPR_BYTES = 200


@dataclass(frozen=True, kw_only=True)
class Refusal:
    """A lookup or a connection that didn't go through."""

    name: str
    """A name or an address, which the guest chose."""
    port: int | None
    """None for a lookup."""
    cause: str
    """One of not_listed, not_public, name_mismatch, bad_protocol, unreachable, max_connections
    and max_traffic."""


@dataclass(frozen=True, kw_only=True, repr=False)
class Result:
    """How a command ended, and what it wrote."""

    sandbox_id: str
    """Of the sandbox that it ran in."""
    reason: str
    """One of exited, signaled, exec_failed, timeout, cpu_time, memory and cancelled."""
    exit_code: int
    signal: int | None
    """The signal that ended the main process."""
    ok: bool
    """It exited, with 0."""
    message: str
    """How it ended, and which option to raise, as one line."""
    stdout: bytes
    stderr: bytes
    stdout_total: int
    """The bytes written, including those that were dropped or streamed."""
    stderr_total: int
    stdout_cut: int
    """Where in `stdout` the middle is missing; its length if nothing is."""
    stderr_cut: int
    truncated: bool
    wall_time: float
    cpu_time: float
    peak_memory: int
    peak_memory_exact: bool
    """`peak_memory` covers the whole sandbox, and not only its largest process."""
    limits_hit: frozenset[str]
    """The options whose limits something in the sandbox ran into meanwhile."""
    refused_calls: tuple[str, ...] = ()
    """With `explain`: the system calls that the sandbox refused until the main process ended."""
    refused_hosts: tuple[Refusal, ...] = ()
    """The first 8 different refusals in the sandbox while it ran."""

    @property
    def stdout_text(self) -> str:
        """`stdout` as UTF-8, with U+FFFD for what isn't."""
        return self.stdout.decode(errors="replace")

    @property
    def stderr_text(self) -> str:
        """`stderr` as UTF-8, with U+FFFD for what isn't."""
        return self.stderr.decode(errors="replace")

    def summary(self, limit: int = 16384) -> str:
        """Give the text to show a model: head, tail and ending, in at most `limit` UTF-8 bytes."""
        if limit < 1:
            raise PolicyError(f"limit can't be {limit}", "limit")
        result = self._to_summarise()
        texts = [self.stdout, self.stderr, result.message, result.text or b""]
        texts += [result.raised.contents.traceback] if result.raised else []
        # A huge limit mustn't cost a huge buffer, and no byte's escape is this long.
        ample = 8 * sum(map(len, texts)) + 4096
        text = create_string_buffer(min(limit, ample) + 1)
        lib.sandbox_summary(result, text, len(text))
        return text.value.decode(errors="replace")

    def _to_summarise(self) -> c.sandbox_result:
        return c.sandbox_result(
            size=sizeof(c.sandbox_result),
            out=_to_output(self.stdout, self.stdout_total, self.stdout_cut),
            err=_to_output(self.stderr, self.stderr_total, self.stderr_cut),
            message=self.message.encode(),
        )

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(self._describe())})"

    def _describe(self) -> list[str]:
        parts = [f"reason={self.reason!r}", f"exit_code={self.exit_code}"]
        parts += [f"stdout={_abridge(self.stdout)}", f"stderr={_abridge(self.stderr)}"]
        if self.truncated:
            parts.append("truncated=True")
        if self.limits_hit:
            parts.append(f"limits_hit={sorted(self.limits_hit)}")
        if self.refused_calls:
            parts.append(f"refused_calls={list(self.refused_calls)}")
        if self.refused_hosts:
            parts.append(f"refused_hosts={list(self.refused_hosts)}")
        return parts


@dataclass(frozen=True, kw_only=True, repr=False)
class Display:
    """Something that a cell showed. The guest chose every byte, so treat HTML and SVG as such.

    A view is None if there is no such format. Text has U+FFFD for what isn't UTF-8.
    """

    formats: dict[str, bytes] = field(hash=False)
    """By MIME type. Nothing is in base64."""
    is_value: bool
    """It is the value of the cell's last expression."""

    def _decode(self, name: str) -> str | None:
        data = self.formats.get(name)
        return None if data is None else data.decode(errors="replace")

    @property
    def text(self) -> str | None:
        """text/plain, which is its repr."""
        return self._decode("text/plain")

    @property
    def html(self) -> str | None:
        """text/html."""
        return self._decode("text/html")

    @property
    def markdown(self) -> str | None:
        """text/markdown."""
        return self._decode("text/markdown")

    @property
    def latex(self) -> str | None:
        """text/latex."""
        return self._decode("text/latex")

    @property
    def svg(self) -> str | None:
        """image/svg+xml."""
        return self._decode("image/svg+xml")

    @property
    def png(self) -> bytes | None:
        """image/png."""
        return self.formats.get("image/png")

    @property
    def jpeg(self) -> bytes | None:
        """image/jpeg."""
        return self.formats.get("image/jpeg")

    @property
    def json(self) -> Any:
        """application/json, parsed. None, too, if it isn't strict JSON of a sane depth."""
        try:
            return parse(self.formats.get("application/json", b"null"))
        except ValueError:
            return None

    def __repr__(self) -> str:
        text = "None" if self.text is None else _abridge(self.text)
        return f"Display(text={text}, formats={list(self.formats)}, is_value={self.is_value})"


@dataclass(frozen=True, kw_only=True)
class Raised:
    """What a cell raised, in the guest's words."""

    name: str
    """Of its class, such as "ZeroDivisionError"."""
    value: str
    traceback: str = field(repr=False)
    """With the user's lines alone."""


@dataclass(frozen=True, kw_only=True, repr=False)
class CellResult(Result):
    """How a cell ended. One that ran to its end has exited with 0, and one that raised, with 1."""

    text: str | None = None
    """The repr of the last expression, unless that is None."""
    results: tuple[Display, ...] = ()
    """In the order shown, the last expression included."""
    raised: Raised | None = None
    state_lost: bool = False
    """The interpreter ended during this cell, which is then never `ok`, or since the last one."""

    def _to_summarise(self) -> c.sandbox_result:
        result = super()._to_summarise()
        if self.text is not None:
            result.text = self.text.encode()
        if self.raised is not None:
            result.raised = pointer(c.sandbox_raised(b"", b"", self.raised.traceback.encode()))
        return result

    def _describe(self) -> list[str]:
        parts = super()._describe()
        if self.text is not None:
            parts.append(f"text={_abridge(self.text)}")
        if any(
            list(shown.formats) != ["text/plain"] or not shown.is_value for shown in self.results
        ):
            parts.append(f"results=<{len(self.results)} shown>")
        if self.raised is not None:
            parts.append(f"raised={_abridge(f'{self.raised.name}: {self.raised.value}')}")
        if self.state_lost:
            parts.append("state_lost=True")
        return parts


def _abridge(data: str | bytes) -> str:
    unit = "bytes" if isinstance(data, bytes) else "characters"
    more = f"... ({len(data)} {unit})" if len(data) > _REPR_BYTES else ""
    return f"{data[:_REPR_BYTES]!r}{more}"


def _to_output(data: bytes, total: int, cut: int) -> c.sandbox_output:
    start = cast(data, POINTER(c_char))  # type: ignore[arg-type]
    # A Result can be made by hand, and C trusts the cut.
    return c.sandbox_output(start, len(data), total, min(max(cut, 0), len(data)))


def _from_refusal(refusal: c.sandbox_refusal) -> Refusal:
    name = refusal.name.decode(errors="replace")
    return Refusal(name=name, port=refusal.port or None, cause=refusal.cause.decode())


@functools.cache
def _reason_name(reason: int) -> str:
    return str(lib.sandbox_reason_name(reason).decode())


@functools.cache
def _limit_names(limits: int) -> frozenset[str]:
    return names_of(lib.sandbox_limit_name, limits)


def _copy_result(kind: type[ResultT], result: c.sandbox_result) -> ResultT:
    """As unpickling would, since a frozen dataclass's __init__ takes longer than all the rest."""
    out, err = result.out, result.err
    calls, hosts = c.until_null(result.refused_calls), c.until_null(result.refused_hosts)
    made = kind.__new__(kind)
    vars(made).update(
        sandbox_id=result.sandbox_id.decode(),
        reason=_reason_name(result.reason),
        exit_code=result.exit_code,
        signal=result.signal or None,
        ok=bool(result.ok),
        message=result.message.decode(errors="replace"),
        stdout=out.data[: out.length],
        stderr=err.data[: err.length],
        stdout_total=out.total,
        stderr_total=err.total,
        stdout_cut=out.cut,
        stderr_cut=err.cut,
        truncated=bool(result.truncated),
        wall_time=result.wall_time,
        cpu_time=result.cpu_time,
        peak_memory=result.peak_memory,
        peak_memory_exact=bool(result.peak_memory_exact),
        limits_hit=_limit_names(result.limits_hit),
        refused_calls=tuple(name.decode() for name in calls) if calls else (),
        refused_hosts=tuple(_from_refusal(p.contents) for p in hosts) if hosts else (),
    )
    return made


def from_result(result: c.sandbox_result) -> Result:
    """Copy a command's result."""
    return _copy_result(Result, result)


def _from_display(display: c.sandbox_display) -> Display:
    formats = {}
    for entry in c.until_null(display.formats):
        form = entry.contents
        formats[form.type.decode(errors="replace")] = form.data[: form.length]
    return Display(formats=formats, is_value=bool(display.is_value))


def _from_raised(raised: c.sandbox_raised) -> Raised:
    texts = raised.name, raised.value, raised.traceback
    name, value, traceback = (text.decode(errors="replace") for text in texts)
    return Raised(name=name, value=value, traceback=traceback)


def from_cell(result: c.sandbox_result) -> CellResult:
    """Copy a cell's result."""
    cell, text, raised = _copy_result(CellResult, result), result.text, result.raised
    vars(cell).update(
        text=None if text is None else text.decode(errors="replace"),
        results=tuple([_from_display(p.contents) for p in c.until_null(result.results)]),
        raised=_from_raised(raised.contents) if raised else None,
        state_lost=bool(result.state_lost),
    )
    return cell
