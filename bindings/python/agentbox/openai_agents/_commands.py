"""Commands that run on between a model's turns, for `exec_command` and `write_stdin`."""

import asyncio
import codecs
import contextlib
import time

from agents.sandbox.session.pty_types import PtyExecUpdate, truncate_text_by_tokens

from .. import AsyncProcess, PolicyError, Result
from .._output import ending_of, join

_KEPT = 512 << 10  # bytes at each end of the output that waits for the model

NOT_RUN = 126  # as in a shell


def refusal_of(error: PolicyError) -> str:
    """Give the model's text for a command that no program could be passed. Raise any other."""
    if not (error.step or "").startswith(("argv", "script")):
        raise error
    return f"{error}\n"


class Command:
    """A process whose output is always drained, so that it never blocks on the model."""

    def __init__(self, process: AsyncProcess) -> None:
        self.last_used = time.monotonic()
        self._process = process
        self._head, self._missing, self._tail = bytearray(), 0, bytearray()
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._typing = asyncio.Lock()
        self._draining = asyncio.create_task(self._drain())

    @property
    def ended(self) -> bool:
        """Whether it has ended, and all its output is here."""
        return self._draining.done()

    async def _drain(self) -> Result:
        assert self._process.stdout is not None
        while chunk := await self._process.stdout.read(_KEPT):
            room = _KEPT - len(self._head)
            self._head += chunk[:room]
            self._tail += chunk[room:]
            excess = max(len(self._tail) - _KEPT, 0)
            self._missing += excess
            del self._tail[:excess]
        return await self._process.wait()

    async def type(self, chars: str, seconds: float) -> None:
        """Write to its terminal. One that is ending takes nothing, and its update says so."""
        if self._process.stdin is None:
            raise RuntimeError("stdin is not available for this process")  # The SDK matches this.
        async with self._typing:
            try:
                with contextlib.suppress(BrokenPipeError):
                    await asyncio.wait_for(self._process.stdin.write(chars), seconds)
            except asyncio.TimeoutError:
                self._tail += b"\n[the command isn't reading, and didn't get all of its input]\n"

    async def update(self, number: int, seconds: float, max_tokens: int | None) -> PtyExecUpdate:
        """Wait that long for its end, and take what it has written since the last update."""
        self.last_used = time.monotonic()
        await asyncio.wait([self._draining], timeout=seconds)
        result = self._draining.result() if self.ended else None
        data = join(bytes(self._head), self._missing, bytes(self._tail))
        self._head, self._missing, self._tail = bytearray(), 0, bytearray()
        text = self._decoder.decode(data + ending_of(result) if result else data, self.ended)
        text, tokens = truncate_text_by_tokens(text, max_tokens)
        return PtyExecUpdate(
            process_id=None if result else number,
            output=text.encode(),
            exit_code=result.exit_code if result else None,
            original_token_count=tokens,
        )

    async def close(self) -> None:
        """Kill it if it is still running. An update that is waiting gets its ending."""
        try:
            if not self.ended:
                self._process.kill()
            await asyncio.gather(self._draining, return_exceptions=True)
        finally:
            await self._process.close()
