"""The client that makes a session for each run of a `SandboxAgent`."""

from __future__ import annotations

import uuid
import weakref
from collections.abc import Iterator
from typing import TYPE_CHECKING, cast

from agents.sandbox import Manifest
from agents.sandbox.session import (
    BaseSandboxClient,
    Dependencies,
    Instrumentation,
    SandboxSession,
    SandboxSessionState,
)
from agents.sandbox.snapshot import SnapshotBase, SnapshotSpec, resolve_snapshot

from .. import AsyncSandbox, Policy, SandboxOptions
from ._session import AgentboxSession, AgentboxSessionState, check_manifest

if TYPE_CHECKING:
    from typing_extensions import Unpack


class AgentboxSandboxClient(BaseSandboxClient[None]):
    """The `client` of a `SandboxRunConfig`. Each session gets a sandbox with these keywords.

    `instrumentation` and `dependencies` are the SDK's, as for its own clients.
    """

    backend_id = "agentbox"
    supports_default_options = True

    def __init__(
        self,
        *,
        instrumentation: Instrumentation | None = None,
        dependencies: Dependencies | None = None,
        **options: Unpack[SandboxOptions],
    ) -> None:
        # A generator would give its paths to hide to the first sandbox alone.
        kept = {
            k: list(v) if isinstance(v, Iterator) and k != "audit" else v
            for k, v in options.items()
        }
        if not isinstance(policy := options.get("policy"), Policy | None):
            kept["policy"] = Policy(policy)  # or one session's guest could edit the next one's
        self._options = cast(SandboxOptions, kept)
        AsyncSandbox(**self._options)  # Checks the keywords, and starts nothing.
        self._instrumentation = instrumentation
        self._dependencies = dependencies
        self._sessions = weakref.WeakValueDictionary[uuid.UUID, AgentboxSession]()

    async def create(
        self,
        *,
        snapshot: SnapshotSpec | SnapshotBase | None = None,
        manifest: Manifest | None = None,
        options: None = None,
    ) -> SandboxSession:
        """Make a session, which has no sandbox until it is started."""
        if options is not None:
            raise TypeError("a session has no options; give AgentboxSandboxClient the keywords")
        manifest = Manifest() if manifest is None else manifest
        session_id = uuid.uuid4()
        state = AgentboxSessionState(
            session_id=session_id,
            manifest=self._validate_manifest_for_create(manifest),
            snapshot=resolve_snapshot(snapshot, str(session_id)),
            root_is_workspace=manifest.root == Manifest().root,
        )
        return await self.resume(state)

    async def resume(self, state: SandboxSessionState) -> SandboxSession:
        """Give this client's session if it is still running, or else one to start afresh."""
        if not isinstance(state, AgentboxSessionState):
            raise TypeError(f"this client can't resume a session of {state.type!r}")
        state.assert_path_grants_rebound()
        check_manifest(state.manifest)
        session = self._sessions.get(state.session_id)
        if session is None or not await session.running():
            session = self._sessions[state.session_id] = AgentboxSession(state, self._options)
        return self._wrap_session(session, instrumentation=self._instrumentation)

    async def delete(self, session: SandboxSession) -> SandboxSession:
        """Close a session's sandbox, if it is still open. Its snapshot stays."""
        if not isinstance(session._inner, AgentboxSession):
            raise TypeError(f"this client can't delete a session of {session.state.type!r}")
        await session._inner.shutdown()
        return session

    def deserialize_session_state(self, payload: dict[str, object]) -> SandboxSessionState:
        """Read what `serialize_session_state` gave."""
        return self._deserialize_session_state_payload(payload, AgentboxSessionState)
