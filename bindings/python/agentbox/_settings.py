"""From a policy file and the keywords over it to the options that C takes."""

import contextlib
import contextvars
import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from ctypes import addressof, sizeof, string_at
from typing import Any

from . import _structs as c
from ._audit import Handler, Recipient, to_handler
from ._channel import Channel, Descriptor, open_channel
from ._convert import (
    PathLike,
    choose,
    set_from_text,
    to_array,
    to_image,
    to_integer,
    to_labels,
    to_names,
    to_string,
    to_variables,
)
from ._errors import CapacityError, PolicyError
from ._library import lib
from ._options import Host, Mount, SandboxOptions
from ._policy import Policy

_SANDBOX_NAMES = frozenset(SandboxOptions.__annotations__)
_MOUNT_MODES = {"ro": c.MOUNT_RO, "rw": c.MOUNT_RW, "cow": c.MOUNT_COW}
_LIST_EXAMPLES = {
    "hide": ".env",
    "read_only": ".git",
    "volumes": "cache:/cache",
    "allow_imports": "json",
    "block_imports": "@system",
}


def _own_python() -> str | None:
    """In a program that embeds Python, such as uWSGI, sys.executable is that program."""
    if os.path.basename(sys.executable or "").startswith(("python", "pypy")):
        return sys.executable
    found = os.path.join(sys.prefix, "bin", "python3")
    return found if os.path.exists(found) else None


def _to_mount(mount: Mount | PathLike) -> c.sandbox_mount:
    size = sizeof(c.sandbox_mount)
    if isinstance(mount, str | bytes):
        return c.sandbox_mount(size, spec=to_string("mount", mount))
    if not isinstance(mount, Mount):
        # A colon in a path object is part of a name, not shorthand.
        mount = Mount(mount)
    return c.sandbox_mount(
        size,
        host=to_string("mount", mount.host),
        guest=None if mount.guest is None else to_string("mount", mount.guest),
        mode=choose("mount", _MOUNT_MODES, mount.mode),
    )


def _to_mounts(mounts: Iterable[Mount | PathLike]) -> list[c.sandbox_mount]:
    if isinstance(mounts, str | bytes | os.PathLike | Mount | Mapping):
        raise TypeError(
            "mounts must be a list of Mount objects or 'HOST[:GUEST][:ro|rw|cow]' strings"
        )
    return [_to_mount(mount) for mount in mounts]


def _to_host(host: Host | str) -> c.sandbox_host:
    if isinstance(host, str):
        host = Host(host)
    if not isinstance(host, Host):
        raise TypeError(f"allow_hosts takes str or Host entries, not {type(host).__name__}")
    name, port = to_string("allow_hosts", host.name), to_integer("port", host.port)
    return c.sandbox_host(sizeof(c.sandbox_host), name, port)


def _to_hosts(hosts: Iterable[Host | str]) -> list[c.sandbox_host]:
    if isinstance(hosts, str | bytes | Host | Mapping) or not isinstance(hosts, Iterable):
        raise TypeError(
            f"allow_hosts must be a list such as ['pypi.org'], not a {type(hosts).__name__}"
        )
    return [_to_host(host) for host in hosts]


def _elements(array: Any, count: int) -> list[Any]:
    """Copy an array of the library's, whose structs may be longer than ours."""
    if count == 0:
        return []
    kind, start, stride = array._type_, addressof(array.contents), array.contents.size
    elements = [kind.from_buffer_copy(kind.from_address(start + i * stride)) for i in range(count)]
    for i, element in enumerate(elements):
        if any(string_at(start + i * stride + sizeof(kind), stride - sizeof(kind))):
            raise PolicyError("the policy file has a setting newer than this package", "policy")
        element.size = sizeof(kind)
    return elements


class Settings:
    """`SandboxOptions` as C takes them: the policy file, if any, and the keywords over it."""

    def __init__(self, given: Mapping[str, Any]) -> None:
        self.options = c.sandbox_options(sizeof(c.sandbox_options))
        self._handler: Handler | None = None
        self._folder: str | None = None
        self._log: object = None
        self._kept_log: Descriptor | None = None
        if given.get("audit") is not None and given.get("audit_fd") is not None:
            raise PolicyError("give audit or audit_fd, not both", "audit")
        if (policy := given.get("policy")) is not None:
            self._load(policy if isinstance(policy, Policy) else Policy(policy))
        for name, value in given.items():
            if name not in _SANDBOX_NAMES:
                # C refuses it, and says what there is.
                set_from_text(lib.sandbox_options_set, self.options, name, "")
            elif value is not None and name != "policy":
                self._apply(name, value)
        # The host's interpreter needs the host's libraries, so an image brings its own, as does
        # the wasm level.
        level = lib.sandbox_isolation_name(self.options.isolation)
        brings_own = self.options.image or level == b"wasm"
        if given.get("python") is None and self.options.python is None and not brings_own:
            self._apply("python", True)

    @property
    def labels(self) -> dict[str, str]:
        """The labels, for an error that is raised when C can no longer be asked."""
        tenant = [b"tenant=" + self.options.tenant] if self.options.tenant else []
        pairs = tenant + c.until_null(self.options.labels)
        return dict(pair.decode(errors="replace").split("=", 1) for pair in pairs)

    def keep_for_reuse(self) -> None:
        """Once C has taken them: note what they refer to, for a forked child's use of them."""
        if self._folder is None and self.has_relative_path():
            self._folder = os.getcwd()
        if self._kept_log is None and self.options.audit_fd:
            try:  # The caller may close its own, and the number come to mean another file.
                self._kept_log = Descriptor(os.dup(self.options.audit_fd))
            except OSError as error:
                raise CapacityError(f"audit: {error.strerror}", "audit", error.errno) from None
            self.options.audit_fd, self._log = self._kept_log.fd, None

    def check_reusable(self) -> None:
        """Refuse a path that would now lead to some other place."""
        if self._folder is not None and self._folder != os.getcwd():
            raise PolicyError(
                f"this process has left {self._folder}, where the pool's relative paths start; "
                "give absolute ones",
                "pool",
            )

    def end_reuse(self) -> None:
        """Let go of the log, whose reader may be waiting for its end."""
        self._kept_log = None

    def has_relative_path(self) -> bool:
        """Whether any of them depends on the working folder."""
        options = self.options
        paths = [options.audit, options.python, options.state_folder, options.cgroup_parent]
        paths.append(options.data_folder)
        if options.image and options.image.startswith(b"."):  # Any other is absolute, or a name.
            paths.append(options.image)
        paths += [
            mount.host or mount.spec for mount in _elements(options.mounts, options.mount_count)
        ]
        return any(path and not os.path.isabs(path) for path in paths)

    @contextlib.contextmanager
    def auditing(self) -> Iterator[Channel | None]:
        """Within this, `options` has a new pipe to the logger or callable, if there is one."""
        if self._handler is None:
            yield None
            return
        channel = open_channel(Recipient(self._handler, self._context))
        try:
            self.options.audit_fd = channel.entrance.fd
            yield channel
        finally:
            self.options.audit_fd = 0
            channel.entrance.close()

    def _load(self, policy: Policy) -> None:
        self._policy = policy
        # A copy, since many sandboxes may share the policy.
        self.options = c.sandbox_options.from_buffer_copy(policy._options)

    def _apply(self, name: str, value: Any) -> None:
        options = self.options
        if name == "env":
            options.env = to_array(c.until_null(options.env) + to_variables(value))
        elif name == "mounts":
            mounts = _elements(options.mounts, options.mount_count) + _to_mounts(value)
            options.mounts = (c.sandbox_mount * len(mounts))(*mounts)
            options.mount_count = len(mounts)
        elif name == "allow_hosts":
            hosts = _elements(options.allow_hosts, options.allow_host_count) + _to_hosts(value)
            options.allow_hosts = (c.sandbox_host * len(hosts))(*hosts)
            options.allow_host_count = len(hosts)
        elif name == "labels":
            options.labels = to_array(c.until_null(options.labels) + to_labels(value))
        elif name in _LIST_EXAMPLES:
            added = to_names(name, value, _LIST_EXAMPLES[name])
            # Adding to the file's allow_imports could never narrow it.
            kept = [] if name == "allow_imports" else c.until_null(getattr(options, name))
            setattr(options, name, to_array(kept + added))
        elif name == "image":
            set_from_text(lib.sandbox_options_set, options, name, to_image(value))
        elif name in ("changes", "data_folder"):
            set_from_text(lib.sandbox_options_set, options, name, to_string(name, value))
        elif name in ("audit", "audit_fd"):
            options.audit = None  # the policy file's
            self._apply_audit(name, value)
        elif name == "python" and isinstance(value, bool):
            own = _own_python() if value else None
            options.python = os.fsencode(own) if own else None
        elif name == "require" and not isinstance(value, str):
            for layer in value:
                set_from_text(lib.sandbox_options_set, options, name, layer)
        else:
            set_from_text(lib.sandbox_options_set, options, name, value)

    def _apply_audit(self, name: str, value: Any) -> None:
        if name == "audit_fd" or isinstance(value, str | bytes | os.PathLike):
            set_from_text(lib.sandbox_options_set, self.options, name, value)
        elif hasattr(value, "fileno"):
            self._log = value  # Dropping it would close the descriptor before C has its copy.
            set_from_text(lib.sandbox_options_set, self.options, "audit_fd", value.fileno())
        else:
            wanted = (
                "audit must be a path, a file, a Logger or a callable (audit_fd takes a descriptor)"
            )
            self._handler, self._context = to_handler(value, wanted), contextvars.copy_context()
