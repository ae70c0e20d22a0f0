"""A workspace as a tar stream. The guest packs and unpacks it, so the host never parses one."""

import asyncio
import contextlib
import io
import logging
import os
import re
import tempfile
from collections import Counter
from collections.abc import Iterable
from pathlib import Path, PurePosixPath
from typing import BinaryIO, cast

from .. import AsyncSandbox, AsyncWriter, Result

_LARGEST = 1 << 30  # as for copy_out
_TIMEOUT = 300
_CHUNK = 1 << 20
# Each of these is mounted once in any sandbox, so a second mount there is the caller's.
_OWN_MOUNTS = ("/workspace", "/home/agent", "/tmp", "/var/tmp", "/dev", "/dev/shm")
# How tar fails with a whole archive: GNU's if a file changed "as we read it", as a server's log
# does, and BusyBox's if it left out one that it couldn't read.
_HARMLESS = (b"we read it", b"error exit delayed")

_logger = logging.getLogger("agentbox")


def _failure(result: Result) -> OSError:
    return OSError(f"tar: {result.message}: {result.stderr_text!r}")


async def _mount_points(box: AsyncSandbox) -> list[str]:
    argv = ["cat", "/proc/self/mountinfo"]
    result = await box.exec(argv, cwd="/", timeout=_TIMEOUT, max_output="16m")
    if not result.ok:
        raise OSError(f"can't list the mounts: {result.message}")
    escaped = (line.split(b" ")[4] for line in result.stdout.splitlines())
    return [
        os.fsdecode(re.sub(rb"\\([0-7]{3})", lambda code: bytes([int(code[1], 8)]), point))
        for point in escaped
    ]


async def meets_a_mount(box: AsyncSandbox, root: str) -> bool:
    """Say whether a new sandbox has a mount or a volume at, above or inside `root`."""
    with contextlib.suppress(FileNotFoundError):
        if await box.list(root):
            return True
    if box.isolation == "landlock":  # where each is at its host path
        with contextlib.suppress(FileNotFoundError):
            return bool(box.guest_path(root))
        return False
    points = Counter(await _mount_points(box)) - Counter(_OWN_MOUNTS)
    return any(point != "/" and PurePosixPath(root).is_relative_to(point) for point in points)


async def _packing_flags(box: AsyncSandbox) -> list[str]:
    version = await box.exec(["tar", "--version"], cwd="/", timeout=_TIMEOUT)
    return ["--sparse", "--ignore-failed-read"] if b"GNU tar" in version.stdout else []


async def send(source: io.IOBase, writer: AsyncWriter) -> None:
    """Copy a stream of the host's to the guest."""
    while chunk := await asyncio.to_thread(cast(BinaryIO, source).read, _CHUNK):
        await writer.write(chunk)


async def pack(box: AsyncSandbox, root: str, skipped: Iterable[Path]) -> io.IOBase:
    """Give a temporary file with all that is in `root`, but for those relative paths.

    What the guest can't read is left out with a warning, since failing would lose the rest too.
    """
    patterns = (re.sub(r"[\\*?[]", r"\\\g<0>", path.as_posix()) for path in skipped)
    flags = [*await _packing_flags(box), *(f"--exclude=./{text}" for text in patterns)]
    argv = ["tar", "-cf", "-", "-C", root, *flags, "."]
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
        harmless = result.exit_code == 1 and any(words in result.stderr for words in _HARMLESS)
        if not (result.ok or harmless):
            raise _failure(result)
        if result.stderr:
            said = result.stderr_text[:1000]
            _logger.warning("the snapshot of sandbox %s may lack files: %r", box.id, said)
        archive.seek(0)
        on_failure.pop_all()
    return cast(io.IOBase, archive)


async def unpack(box: AsyncSandbox, root: str, archive: io.IOBase) -> None:
    """Extract an archive into `root`, with the guest's rights."""
    argv = ["tar", "-xpof", "-", "-C", root]
    async with await box.spawn(argv, stdout="discard", stderr="capture", timeout=_TIMEOUT) as tar:
        assert tar.stdin is not None
        with contextlib.suppress(BrokenPipeError):  # Its result says why.
            await send(archive, tar.stdin)
        await tar.stdin.close()
        if not (result := await tar.wait()).ok:
            raise _failure(result)
