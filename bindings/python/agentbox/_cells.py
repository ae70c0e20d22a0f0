"""A cell in progress: its events, and the tools and callbacks that they lead to."""

from __future__ import annotations

import inspect
import time
from collections.abc import Callable, Mapping
from ctypes import POINTER, sizeof
from typing import TYPE_CHECKING, Any

from . import _structs as c
from ._convert import to_array, to_limit, to_string
from ._errors import PolicyError, call
from ._handles import BoxHandle, CellHandle
from ._library import lib
from ._options import CODE_ONLY, CodeOptions
from ._results import CellResult, from_cell
from ._tools import Tool, answer, invoke, refuse, to_tools
from ._waiting import Steps, Wait, discard, start_task

if TYPE_CHECKING:
    from asyncio import Future


_LIMITS = ("timeout", "cpu_time", "max_output")
_STREAMS = {"on_stdout": c.EVENT_STDOUT, "on_stderr": c.EVENT_STDERR}
_EVENT = POINTER(c.sandbox_event)
_CODE_SIZE = sizeof(c.sandbox_code_options)
_CALLBACK_GRACE = 2.0  # past the timeout, as the code itself has
_NEEDS_A_LOOP = "is asynchronous, which takes an AsyncSandbox or an AsyncPool"


def _to_source(source: str) -> bytes:
    if not isinstance(source, str):
        raise TypeError(f"source must be a str, not {type(source).__name__}")
    if "\0" in source:
        raise PolicyError(f"the source has a NUL at index {source.index(chr(0))}", "source")
    try:
        return source.encode()
    except UnicodeEncodeError as error:
        raise PolicyError(
            f"the source has a lone surrogate at index {error.start}", "source"
        ) from None


class CellRun:
    """One call of `run_code`. Making it checks the arguments, and needs no sandbox."""

    def __init__(self, source: str, options: Mapping[str, Any], wait_in_c: float) -> None:
        self._source = _to_source(source)
        self._code = c.sandbox_code_options(_CODE_SIZE)
        self._wait_in_c = wait_in_c
        self._blocks = wait_in_c > 0
        self._tools: dict[str, Tool] = {}
        self._callbacks: dict[int, Callable[[bytes], object]] = {}
        self._pending: Future[Any] | None = None  # the tool that the code is waiting for
        self._event = _EVENT()
        self._deadline = 0.0
        for name, value in options.items():
            self._apply(name, value)

    def _apply(self, name: str, value: Any) -> None:
        if name in _LIMITS:
            setattr(self._code, name, to_limit(name, value))
        elif name not in CODE_ONLY:
            known = ", ".join(sorted(CodeOptions.__annotations__))
            raise PolicyError(f"a cell has no option {name!r}; it has {known}", name)
        elif value is not None and name == "tools":
            self._tools = to_tools(value)
            self._code.tools = to_array([to_string("a name in tools", n) for n in self._tools])
            for tool_name, tool in self._tools.items():
                self._check_callable(tool_name, tool)
        elif value is not None:
            self._check_callable(name, value)
            self._callbacks[_STREAMS[name]] = value
            self._code.streamed = True

    def _check_callable(self, name: str, function: object) -> None:
        if not callable(function):
            raise TypeError(f"{name} must be callable, and not be a {type(function).__name__}")
        if self._blocks and inspect.iscoroutinefunction(function):
            raise TypeError(f"{name} {_NEEDS_A_LOOP}")

    def run(self, box: BoxHandle, exec_timeout: float, keep_state: bool) -> Steps[CellResult]:
        """Run it to its end. Without `keep_state`, an interruption kills the interpreter."""
        cell = CellHandle()
        try:
            self._deadline = time.monotonic() + (self._code.timeout or exec_timeout)
            call(lib.sandbox_cell_start, box, self._source, self._code, cell.place)
            del box  # The cell needs no handle of its sandbox, which another thread may close.
            while True:
                if call(lib.sandbox_cell_next, cell, self._wait_in_c, self._event) < 0:
                    yield Wait([call(lib.sandbox_cell_fd, cell)], task=self._pending)
                elif (event := self._event.contents).kind == c.EVENT_END:
                    return from_cell(event.result.contents)
                else:
                    yield from self._serve(cell, event)
                if self._pending is not None and self._pending.done():
                    self._answer_pending(cell, self._pending)
        except GeneratorExit:
            raise
        except BaseException:
            if keep_state:
                yield from self._wind_up(cell)
            raise
        finally:
            if self._pending is not None:
                discard(self._pending)
            event_pointer, self._event = self._event, _EVENT()
            if event_pointer:
                lib.sandbox_result_free(event_pointer.contents.result)
            cell.retire()

    def _wind_up(self, cell: CellHandle) -> Steps[None]:
        """Stop the cell and let it end, which C bounds. A second interruption cuts this short."""
        if self._pending is not None:
            discard(self._pending)
        if lib.sandbox_cell_cancel(cell, None) < 0:
            return
        while not (self._event and self._event.contents.kind == c.EVENT_END):
            status = lib.sandbox_cell_next(cell, self._wait_in_c, self._event, None)
            if status not in (0, c.ERR_AGAIN) or (fd := lib.sandbox_cell_fd(cell, None)) < 0:
                return
            yield Wait([fd], deadline=0 if status == 0 else None)

    def _serve(self, cell: CellHandle, event: c.sandbox_event) -> Steps[None]:
        if event.kind == c.EVENT_CALL:
            self._call_tool(cell, event.tool.decode(), event.data[: event.length])
        elif (callback := self._callbacks.get(event.kind)) is not None:
            outcome = callback(event.data[: event.length])
            if outcome is not None and inspect.isawaitable(outcome):
                yield from self._await_callback(self._start("a callback", outcome))
        if not self._blocks:
            yield Wait((), deadline=0)  # or a guest that never pauses would hold the loop

    def _start(self, name: str, outcome: Any) -> Future[Any]:
        if not self._blocks:
            return start_task(outcome)
        if inspect.iscoroutine(outcome):
            outcome.close()
        raise TypeError(f"{name} {_NEEDS_A_LOOP}")

    def _await_callback(self, task: Future[Any]) -> Steps[None]:
        """No more output is read meanwhile, so C can't act on the timeout, and this has to."""
        deadline = self._deadline + _CALLBACK_GRACE
        try:
            while not task.done():
                if time.monotonic() >= deadline:
                    self._callbacks.clear()
                    return
                yield Wait((), deadline=deadline, task=task)
            task.result()
        finally:
            discard(task)

    def _call_tool(self, cell: CellHandle, name: str, request: bytes) -> None:
        try:
            outcome = invoke(self._tools[name], request)
        except Exception as error:
            refuse(cell, error)
            return
        if inspect.isawaitable(outcome):
            self._pending = self._start(name, outcome)
        else:
            answer(cell, outcome)

    def _answer_pending(self, cell: CellHandle, task: Future[Any]) -> None:
        self._pending = None
        if task.cancelled():
            refuse(cell, RuntimeError("the tool was cancelled"))
        elif (error := task.exception()) is None:
            answer(cell, task.result())
        elif isinstance(error, Exception):
            refuse(cell, error)
        else:
            raise error
