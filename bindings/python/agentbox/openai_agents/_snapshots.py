"""A workspace as a tar stream. The guest packs and unpacks it, so the host never parses one."""

import asyncio
import contextlib
import io
import re
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO, cast

from .. import AsyncSandbox, AsyncWriter, Result

# As for copy_out. A sparse file is far larger in an archive than in the workspace.
_LARGEST = 1 << 30
_TIMEOUT = 300
_CHUNK = 1 << 20


def _failure(result: Result) -> OSError:
    return OSError(f"tar: {result.message}: {result.stderr_text!r}")


async def send(source: io.IOBase, writer: AsyncWriter) -> None:
    """Copy a stream of the host's to the guest."""
    while chunk := await asyncio.to_thread(cast(BinaryIO, source).read, _CHUNK):
        await writer.write(chunk)


async def pack(box: AsyncSandbox, root: str, skipped: Iterable[Path]) -> io.IOBase:
    """Give a temporary file with all that is in `root`, but for those relative paths."""
    patterns = (re.sub(r"[\\*?[]", r"\\\g<0>", path.as_posix()) for path in skipped)
    argv = ["tar", "-cf", "-", "-C", root, *(f"--exclude=./{text}" for text in patterns), "."]
    with contextlib.ExitStack() as on_failure:
        archive = on_failure.enter_context(tempfile.TemporaryFile())
        async with await box.spawn(
            argv, stdin="discard", stderr="capture", timeout=_TIMEOUT
        ) as tar:
            assert tar.stdout is not None
            while chunk := await tar.stdout.read(_CHUNK):
                if archive.tell() + len(chunk) > _LARGEST:
                    raise OSError(f"the workspace is too large for a snapshot of {_LARGEST} bytes")
                await asyncio.to_thread(archive.write, chunk)
            result = await tar.wait()
        # GNU tar's 1 is for a file that changed "as we read it", as a server's log does.
        if not result.ok and not (result.exit_code == 1 and b"we read it" in result.stderr):
            raise _failure(result)
        archive.seek(0)
        on_failure.pop_all()
    return cast(io.IOBase, archive)


async def unpack(box: AsyncSandbox, root: str, archive: io.IOBase) -> None:
    """Extract an archive into `root`, with the guest's rights."""
    argv = ["tar", "-xof", "-", "-C", root]
    async with await box.spawn(argv, stdout="discard", stderr="capture", timeout=_TIMEOUT) as tar:
        assert tar.stdin is not None
        with contextlib.suppress(BrokenPipeError):  # Its result says why.
            await send(archive, tar.stdin)
        await tar.stdin.close()
        if not (result := await tar.wait()).ok:
            raise _failure(result)
