"""Running one cell after another in one namespace."""

from __future__ import annotations

import _ast
import _signal  # type: ignore[import-not-found]
import _thread
import builtins
import os
import sys
import time

from _agentbox import channel as wire
from _agentbox.hooks import after_import
from _agentbox.results import Results

TYPE_CHECKING = False
if TYPE_CHECKING:
    from asyncio import AbstractEventLoop
    from types import CodeType, ModuleType
    from typing import Any

# Not SIGINT, which the code may be handling itself. As in lib/host/cells/cell_steps.c.
INTERRUPT_SIGNAL = 63
IS_COROUTINE = 0x80


class ToolError(Exception):
    """A function of the host's failed."""

    __module__ = "builtins"


def is_silenced(last: Any, source: str) -> bool:
    line: bytes = source.encode().splitlines()[last.end_lineno - 1]
    return line[last.end_col_offset :].lstrip().startswith(b";")


def describe(error: BaseException) -> bytes:
    try:
        from _agentbox import failures

        return failures.describe(error)
    except Exception:  # the code may have used up the descriptors that the import needs
        name, value = (wire.encode(text)[:999] for text in (type(error).__name__, str(error)))
        return wire.frame(wire.ERROR, name, value, name + b": " + value + b"\n")


def compile_cell(source: str, name: str) -> list[CodeType]:
    """Its statements, and then its last expression, if it has one and no semicolon follows."""
    flags = _ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    tree = compile(source, name, "exec", flags | _ast.PyCF_ONLY_AST, True)
    last = tree.body[-1] if tree.body else None
    if not isinstance(last, _ast.Expr) or (";" in source and is_silenced(last, source)):
        return [compile(tree, name, "exec", flags, True)]
    value = compile(_ast.Expression(last.value), name, "eval", flags, True)
    del tree.body[-1]
    return [compile(tree, name, "exec", flags, True), value] if tree.body else [value]


class Session:
    channel: wire.Channel

    def __init__(self) -> None:
        # A real __main__, so that pickle and multiprocessing find what cells define.
        self.boot = sys.modules["__main__"]
        sys.modules["__main__"] = type(sys)("__main__")
        self.namespace: dict[str, Any] = vars(sys.modules["__main__"])
        self.namespace["__builtins__"] = builtins
        vars(builtins).update(display=self.display, ToolError=ToolError)

        self.sources: dict[str, str] = {}
        self.results = Results(0)
        self.tools: list[str] = []
        self.loop: AbstractEventLoop | None = None
        self.pid = 0
        self.thread = _thread.get_ident()
        self.talking = _thread.allocate_lock()  # held for a tool's call, and to end the cell
        self.armed = False  # the user's code is running, and may be interrupted
        self.stopping = False  # the host has asked for that
        self.interrupted = False
        self.unanswered = False  # a tool's call is
        after_import("linecache", self.lend_sources)
        after_import("matplotlib.pyplot", self.take_over_show)

    def lend_sources(self, linecache: ModuleType, *names: str) -> None:
        for name in names or self.sources:
            source = self.sources[name]
            lines = source.replace("\r\n", "\n").replace("\r", "\n").split("\n")
            linecache.cache[name] = (len(source), None, [line + "\n" for line in lines], name)

    def take_over_show(self, pyplot: ModuleType) -> None:
        def show(*args: object, **kwargs: object) -> None:
            self.results.add_open_figures()

        vars(pyplot)["show"] = show
        pyplot.Figure.show = lambda figure, warn=True: self.results.add(figure)

    def display(self, *values: object) -> None:
        """Adds each value to the cell's results."""
        for value in values:
            self.results.add(value)

    def on_interrupt(self, number: int, frame: object) -> None:
        """The host's signal may be a late one, for an earlier cell. Its frame tells."""
        if number == INTERRUPT_SIGNAL:
            self.stopping |= not self.talking.locked() and self.channel.has_request()
            if self.interrupted or not self.stopping:
                return
        if self.armed:
            self.interrupted |= self.stopping
            raise KeyboardInterrupt

    async def evaluate_in_loop(self, codes: list[CodeType]) -> object:
        for code in codes:
            value = eval(code, self.namespace)
            if code.co_flags & IS_COROUTINE:
                value = await value
        return value

    def evaluate(self, codes: list[CodeType]) -> object:
        """If any part awaits, all of it runs in the loop, so that it can make tasks."""
        if not (codes[0].co_flags | codes[-1].co_flags) & IS_COROUTINE:
            return [eval(code, self.namespace) for code in codes][-1]
        import asyncio

        if self.loop is None or self.loop.is_closed():
            self.loop = asyncio.new_event_loop()
        asyncio.set_event_loop(self.loop)
        task = self.loop.create_task(self.evaluate_in_loop(codes))
        try:
            return self.loop.run_until_complete(task)
        except BaseException:
            if task.cancel():
                self.loop.run_until_complete(asyncio.wait([task]))
            if not task.cancelled():
                task.exception()  # or asyncio would complain that nobody asked
            raise

    def execute(self, text: bytes) -> None:
        name = f"<cell {len(self.sources) + 1}>"
        if self.tools:
            from _agentbox.tools import make_tool

            self.namespace.update({tool: make_tool(self, tool) for tool in self.tools})
        self.sources[name] = ""
        self.sources[name] = text.decode().removeprefix("\ufeff")
        if "linecache" in sys.modules:
            self.lend_sources(sys.modules["linecache"], name)
        value = self.evaluate(compile_cell(self.sources[name], name))
        if value is not None:
            self.namespace["_"] = value
            self.results.add(value, wire.VALUE)

    def attempt(self, work: Any, *arguments: object) -> BaseException | None:
        try:
            try:
                self.armed = True
                work(*arguments)
            finally:
                self.armed = False
        except BaseException as error:
            return error
        return None

    def run(self, request: bytes) -> bytes:
        """Returns the frames that answer it."""
        began = time.process_time_ns()
        limit, tools, text = request.split(b"\0", 2)
        self.results = Results(int(limit))
        self.stopping = self.interrupted = self.unanswered = False
        self.tools = tools.decode().split()
        error = self.attempt(self.execute, text)
        if "matplotlib.pyplot" in sys.modules:
            failure = self.attempt(self.results.add_open_figures, not self.stopping)
            error = failure if error is None else error
        if error is not None:
            self.results.frames.append(describe(error))
        for stream in sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__:
            try:  # noqa: SIM105 - contextlib is slow to import
                stream.flush()  # type: ignore[union-attr]
            except Exception:
                pass
        if os.getpid() != self.pid:  # the code forked, and this is the child
            os._exit(error is not None)
        return self.results.finish(time.process_time_ns() - began)

    def warm_up(self) -> None:
        """So that a fork has copied the pages that every cell writes to, before one is waiting."""
        self.pid = os.getpid()
        self.run(b"99\0\0_ = 1\nprint(end='') or _")
        self.sources.clear()
        del self.namespace["_"]

    def listen(self) -> None:
        _signal.signal(_signal.SIGINT, self.on_interrupt)
        _signal.signal(INTERRUPT_SIGNAL, self.on_interrupt)

    def serve(self, channel: wire.Channel) -> None:
        self.channel = channel
        self.pid = os.getpid()
        self.listen()
        channel.outbox += wire.frame(wire.HELLO)
        while True:
            try:
                kind, request = channel.receive()
            except BaseException as error:  # as from the handler of an alarm that a cell left set
                if isinstance(error, OSError) and error.errno:  # the channel itself is broken
                    os._exit(1)
                continue
            if kind == wire.CODE:
                answer = self.run(request)
                with self.talking:
                    self.tools = []
                    channel.outbox += answer
