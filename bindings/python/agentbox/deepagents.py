"""A sandbox backend for LangChain's deepagents: `create_deep_agent(backend=AgentboxBackend())`."""

from __future__ import annotations

import errno
import functools
from typing import TYPE_CHECKING

from . import PolicyError, Result, Sandbox, SandboxOptions
from ._extras import needs
from ._output import streams_of

with needs("deepagents"):
    from deepagents.backends import CompositeBackend
    from deepagents.backends.protocol import (
        FILE_NOT_FOUND,
        INVALID_PATH,
        IS_DIRECTORY,
        PERMISSION_DENIED,
        ExecuteResponse,
        FileDownloadResponse,
        FileUploadResponse,
        GlobResult,
        SandboxBackendProtocol,
    )
    from deepagents.backends.sandbox import BaseSandbox

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

__all__ = ["AgentboxBackend"]

_LONGEST_ARGUMENT = (128 << 10) - 1
_FILE_ERRORS: dict[int | None, str] = {
    errno.ENOENT: FILE_NOT_FOUND,
    errno.EACCES: PERMISSION_DENIED,
    errno.EPERM: PERMISSION_DENIED,
    errno.EROFS: PERMISSION_DENIED,
    errno.EISDIR: IS_DIRECTORY,
    errno.ENOTDIR: INVALID_PATH,
    errno.ENAMETOOLONG: INVALID_PATH,
}


def _name_of(error: OSError | ValueError) -> str:
    if isinstance(error, ValueError):
        return INVALID_PATH
    return _FILE_ERRORS.get(error.errno) or error.strerror or str(error)


def _absolute(path: str) -> str:
    if not path.startswith("/"):
        raise ValueError("deepagents' paths are absolute")
    return path


def _output_of(result: Result) -> str:
    output, ending = streams_of(result)  # stderr is merged
    return (output if result.ok else output + ending).decode(errors="replace")


class _Guest(BaseSandbox):
    """The calls from which deepagents builds its file tools."""

    def __init__(self, box: Sandbox) -> None:
        self._box = box

    @property
    def id(self) -> str:
        return self._box.id

    def execute(self, command: str, *, timeout: int | None = None) -> ExecuteResponse:
        try:
            result = self._run(command.encode(), timeout)
        except (PolicyError, UnicodeEncodeError) as error:
            # The model chose both arguments, and an exception here would end the agent's run.
            return ExecuteResponse(f"agentbox: {error}\n", exit_code=126)
        return ExecuteResponse(_output_of(result), result.exit_code, result.truncated)

    def _run(self, script: bytes, timeout: int | None) -> Result:
        # Not the sandbox's cwd, or searches and commands would start in different folders.
        shell = functools.partial(
            self._box.shell, cwd=self._box.workspace, timeout=timeout, stderr="merge"
        )
        # An edit comes as one command with its text inside, which may not fit in an argument.
        # The shell would drop a NUL from its input, where the library refuses one.
        if len(script) > _LONGEST_ARGUMENT and b"\0" not in script:
            return shell('eval "$(cat)"', input=script)
        return shell(script)

    def _search_root(self, pattern: str, path: str | None) -> str | None:
        """From `/`, a search would spend its time in the system's files. grep starts here too."""
        return path if path or pattern.startswith("/") else str(self._box.workspace)

    def glob(self, pattern: str, path: str | None = None) -> GlobResult:
        return super().glob(pattern, self._search_root(pattern, path))

    async def aglob(self, pattern: str, path: str | None = None) -> GlobResult:
        return await super().aglob(pattern, self._search_root(pattern, path))

    def upload_files(self, files: list[tuple[str, bytes]]) -> list[FileUploadResponse]:
        return [self._upload(path, content) for path, content in files]

    def download_files(self, paths: list[str]) -> list[FileDownloadResponse]:
        return [self._download(path) for path in paths]

    def _upload(self, path: str, content: bytes) -> FileUploadResponse:
        try:
            self._box.write_file(_absolute(path), content)
        except (OSError, ValueError) as error:
            return FileUploadResponse(path, error=_name_of(error))
        return FileUploadResponse(path)

    def _download(self, path: str) -> FileDownloadResponse:
        try:
            return FileDownloadResponse(path, self._box.read_file(_absolute(path)))
        except (OSError, ValueError) as error:
            return FileDownloadResponse(path, error=_name_of(error))


class AgentboxBackend(CompositeBackend, SandboxBackendProtocol):
    """An agent's commands and files, in a new sandbox with the keywords of `SandboxOptions`.

    Given a `sandbox` instead, it uses that one, which stays yours to close.
    """

    sandbox: Sandbox
    """Where the commands run."""

    def __init__(self, sandbox: Sandbox | None = None, **options: Unpack[SandboxOptions]) -> None:
        if sandbox is not None and not isinstance(sandbox, Sandbox):
            raise TypeError(f"sandbox must be a Sandbox, not {type(sandbox).__name__}")
        if sandbox is not None and options:
            raise PolicyError("give a sandbox or the options for one, not both", "sandbox")
        self._owns_sandbox = sandbox is None
        self.sandbox = box = Sandbox(**options) if sandbox is None else sandbox
        # deepagents moves long results and old messages to files. Unless the backend is a
        # composite it puts them in `/`, which is read-only, and then sends them to the model whole.
        scratch = box.workspace if box.isolation == "landlock" else "/tmp"
        super().__init__(_Guest(box), {}, artifacts_root=f"{scratch}/.deepagents")

    @property
    def id(self) -> str:
        """The sandbox's, as in its audit records."""
        return self.sandbox.id

    def close(self) -> None:
        """Destroy the sandbox, if this made it."""
        if self._owns_sandbox:
            self.sandbox.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
