"""From Python's values to the structs that C takes. C judges the values."""

import contextlib
import contextvars
import functools
import math
import operator
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from ctypes import Array, Structure, addressof, c_char_p, sizeof, string_at
from dataclasses import dataclass
from datetime import timedelta
from typing import TYPE_CHECKING, Any, Literal, NoReturn, Protocol, TypeAlias, TypedDict

from . import _native as c
from ._audit import Handler, Recipient, to_handler
from ._channel import Channel, Descriptor, open_channel
from ._errors import CapacityError, PolicyError, call
from ._handles import PolicyHandle
from ._native import lib

if TYPE_CHECKING:
    import logging

PathLike: TypeAlias = str | bytes | os.PathLike[str] | os.PathLike[bytes]
Argv: TypeAlias = Sequence[PathLike]
Data: TypeAlias = str | bytes | bytearray | memoryview
Amount: TypeAlias = float | str | None
Duration: TypeAlias = float | str | timedelta | None
Environment: TypeAlias = Mapping[str, PathLike | None]
# Mapping's key type is invariant, so PathLike there would turn away a dict[str, str].
Files: TypeAlias = Mapping[Any, Data]


@dataclass(frozen=True)
class Mount:
    """A host folder or file shown to the guest, by default read-only and at the same path.

    A "cow" folder takes writes and keeps them from the host; see `Changes`.
    """

    host: PathLike
    guest: PathLike | None = None
    mode: Literal["ro", "rw", "cow"] = "ro"


@dataclass(frozen=True)
class Host:
    """A name, "*.domain" or address that the guest may connect to, by default on 80 and 443."""

    name: str
    port: int | None = None


class Policy:
    """A policy file, read once. As the `policy` of many sandboxes, it ignores later edits."""

    def __init__(self, path: PathLike) -> None:
        self._handle = PolicyHandle()
        self._options = c.sandbox_options(sizeof(c.sandbox_options))
        call(lib.sandbox_policy_load, to_string("policy", path), self._options, self._handle.place)

    def __reduce__(self) -> NoReturn:
        raise TypeError("a Policy can't be pickled or copied; give the file's path")


class _HasFileno(Protocol):
    def fileno(self) -> int: ...


class SharedLimits(TypedDict, total=False):
    """Of a sandbox, a command and a cell alike."""

    cpu_time: Duration
    max_output: Amount


class _SharedOptions(SharedLimits, total=False):
    env: Environment | None


class SandboxOptions(_SharedOptions, total=False):
    """The keywords of `Sandbox`. None means the default, and "unlimited" lifts a limit.

    `policy` is a policy file. The other keywords override it, or add to its lists.
    """

    policy: Policy | PathLike | None
    memory: Amount
    cpus: Amount
    pids: Amount
    open_files: Amount
    scratch_size: Amount
    tmp_size: Amount
    lifetime: Duration
    exec_timeout: Duration
    spawn_timeout: Duration
    cwd: PathLike | None
    mounts: Iterable[Mount | PathLike] | None
    isolation: str | None
    """One of "namespaces", "landlock", "auto", "gvisor", "microvm", "emulated" or "wasm"."""
    require: str | Iterable[str] | None
    cgroup_parent: PathLike | None
    python: PathLike | bool | None
    explain: bool | str | None
    allow_hosts: Iterable[Host | str] | None
    max_connections: Amount
    max_traffic: Amount
    upstream_proxy: str | None
    upstream_resolves: bool | str | None
    trace_network: bool | str | None
    audit: "PathLike | int | _HasFileno | logging.Logger | Handler | None"
    audit_fd: int | None
    labels: Mapping[str, str] | None
    tenant: str | None
    tenant_memory: Amount
    tenant_cpus: Amount
    tenant_pids: Amount
    tenant_sandboxes: Amount
    tenant_cpu_weight: Amount
    tenant_memory_reservation: Amount
    tenant_cpu_budget: Duration
    tenant_exec_budget: Amount
    state_folder: PathLike | None
    allow_imports: Iterable[str] | None
    block_imports: Iterable[str] | None
    restrict_builtins: bool | str | None
    hide: Iterable[PathLike] | None
    read_only: Iterable[PathLike] | None
    volumes: Iterable[str] | None
    changes: PathLike | None
    image: PathLike | None
    data_folder: PathLike | None
    pull: Literal["missing", "never"] | None
    workspace_link: PathLike | None


class _CommandOnlyOptions(TypedDict, total=False):
    input: Data | None
    cwd: PathLike | None
    timeout: Duration
    stdin: Literal["stream", "discard"] | None
    stdout: Literal["capture", "stream", "discard"] | None
    stderr: Literal["capture", "stream", "discard", "merge"] | None
    terminal: bool | None
    rows: int | None
    columns: int | None


class CommandOptions(_SharedOptions, _CommandOnlyOptions, total=False):
    """The keywords of `exec`, `shell` and `spawn`. None means the default."""


class RunOptions(SandboxOptions, _CommandOnlyOptions, total=False):
    """The keywords of `run`."""


COMMAND_ONLY = frozenset(_CommandOnlyOptions.__annotations__)
_LONGEST_WAIT = 2e6  # poll counts milliseconds in 31 bits
_SANDBOX_NAMES = frozenset(SandboxOptions.__annotations__)
_COMMAND_NAMES = frozenset(CommandOptions.__annotations__)
_STRINGS = frozenset(
    field[0]
    for struct in (c.sandbox_options, c.sandbox_command, c.sandbox_image_options)
    for field in struct._fields_
    if field[1] is c_char_p
)
_MOUNT_MODES = {"ro": c.MOUNT_RO, "rw": c.MOUNT_RW, "cow": c.MOUNT_COW}
_LIST_EXAMPLES = {
    "hide": ".env",
    "read_only": ".git",
    "volumes": "cache:/cache",
    "allow_imports": "json",
    "block_imports": "@system",
}
_STREAM_MODES = {
    "capture": c.IO_CAPTURE,
    "stream": c.IO_STREAM,
    "discard": c.IO_DISCARD,
    "merge": c.IO_MERGE,
}


def to_string(name: str, value: PathLike) -> bytes:
    """Encode a C string. Messages leave the value out, since it may be a secret."""
    try:
        encoded = os.fsencode(value)
    except TypeError:
        raise TypeError(
            f"{name} must be str, bytes or a path, not {type(value).__name__}"
        ) from None
    if b"\0" in encoded:
        raise PolicyError(f"{name} has an embedded NUL byte", name)
    return encoded


def to_optional(name: str, value: PathLike | None) -> bytes | None:
    """Encode a C string that may be NULL."""
    return None if value is None else to_string(name, value)


def to_image(image: PathLike) -> bytes:
    """Keep a path object a path. Path("./root") drops its dot, and would go to a registry."""
    encoded = to_string("image", image)
    return os.path.join(b".", encoded) if isinstance(image, os.PathLike) else encoded


def to_bytes(name: str, value: Data) -> bytes:
    """Give bytes that can't change or move while C borrows them."""
    if isinstance(value, bytes):
        return value
    if isinstance(value, str):
        return value.encode(errors="surrogateescape")
    try:
        return memoryview(value).tobytes()
    except TypeError:
        raise TypeError(f"{name} must be str or bytes-like, not {type(value).__name__}") from None


def to_integer(name: str, value: int | None, bits: int = 32) -> int:
    """Refuse what ctypes would wrap around, and zero, which C would take for the default."""
    if value is None:
        return 0
    if not 0 < abs(operator.index(value)) < 1 << (bits - 1):
        raise PolicyError(f"{name} can't be {value}", name)
    return value


def _to_text(name: str, value: Any) -> bytes:
    if isinstance(value, timedelta):
        value = value.total_seconds()
    if isinstance(value, float):
        # C reads no exponents.
        value = "unlimited" if value == math.inf else f"{value:.9f}".rstrip("0").rstrip(".")
    elif hasattr(value, "__index__"):
        value = str(value)
    elif not isinstance(value, str | bytes | os.PathLike):
        raise TypeError(f"{name} can't be a {type(value).__name__}")
    return to_string(name, value)


def _set(setter: Callable[..., int], struct: Structure, name: str, value: object) -> None:
    text = _to_text(name, value)
    call(setter, struct, to_string("an option's name", name), text)
    if name in _STRINGS:
        # C kept the pointer; assigning it again makes ctypes keep the bytes.
        setattr(struct, name, text)


def _parse_as(option: str, name: str, value: object) -> Any:
    """Requests and copies have no setter in C, so a command's option of the same type stands in."""
    if value is None:
        return 0
    command = c.sandbox_command(sizeof(c.sandbox_command))
    try:
        call(lib.sandbox_command_set, command, option.encode(), _to_text(name, value))
    except PolicyError as error:
        raise PolicyError(str(error).replace(option, name, 1), name) from None
    return getattr(command, option)


_parse_plain = functools.lru_cache(64, typed=True)(_parse_as)


def to_limit(name: str, value: object) -> Any:
    """Read a cell's limit. Asking C each time would be a tenth of a quick cell's cost."""
    parse = _parse_plain if type(value) in (int, float, str) else _parse_as
    return parse(name, name, value)


def to_wait(timeout: Duration) -> float:
    """Give the seconds of a wait. Unlike a limit, it may be zero, or already past."""
    if isinstance(timeout, timedelta):
        timeout = timeout.total_seconds()
    seconds = (
        timeout if isinstance(timeout, int | float) else _parse_as("timeout", "timeout", timeout)
    )
    return min(float(seconds), _LONGEST_WAIT)


def _own_python() -> str | None:
    """In a program that embeds Python, such as uWSGI, sys.executable is that program."""
    if os.path.basename(sys.executable or "").startswith(("python", "pypy")):
        return sys.executable
    found = os.path.join(sys.prefix, "bin", "python3")
    return found if os.path.exists(found) else None


def _choose(name: str, choices: Mapping[str, int], value: str) -> int:
    if value not in choices:
        raise PolicyError(f"{name}: {value!r} is not one of {', '.join(choices)}", name)
    return choices[value]


def to_array(strings: Sequence[bytes]) -> "Array[c_char_p]":
    """Make a list that ends with NULL."""
    return (c_char_p * (len(strings) + 1))(*strings)


def _to_variable(name: str, value: PathLike | None) -> bytes:
    encoded = to_string("a name in env", name)
    if b"=" in encoded:
        raise PolicyError("env: a name can't hold '='", "env")
    return encoded if value is None else encoded + b"=" + to_string(f"env[{name!r}]", value)


def _to_variables(env: Environment) -> list[bytes]:
    if not isinstance(env, Mapping):
        raise TypeError(f"env must map names to values, and not be a {type(env).__name__}")
    return [_to_variable(name, value) for name, value in env.items()]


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
        mode=_choose("mount", _MOUNT_MODES, mount.mode),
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


def _to_label(name: str, value: str) -> bytes:
    encoded = to_string("a name in labels", name)
    if b"=" in encoded:
        raise PolicyError("labels: a name can't hold '='", "labels")
    return encoded + b"=" + to_string(f"labels[{name!r}]", value)


def _to_labels(labels: Mapping[str, str]) -> list[bytes]:
    if not isinstance(labels, Mapping):
        raise TypeError(f"labels must map names to values, and not be a {type(labels).__name__}")
    return [_to_label(name, value) for name, value in labels.items()]


def _to_names(option: str, names: Iterable[PathLike], example: str = "json") -> list[bytes]:
    if isinstance(names, str | bytes) or not isinstance(names, Iterable):
        raise TypeError(
            f"{option} must be a list such as [{example!r}], not a {type(names).__name__}"
        )
    return [to_string(f"a name in {option}", name) for name in names]


def to_argv(argv: Argv) -> "Array[c_char_p]":
    """Encode a program and its arguments."""
    if isinstance(argv, str | bytes | os.PathLike):
        raise TypeError(
            "argv must be a list such as ['ls', '-l'], not one string; for a command line, use "
            "Sandbox.shell()"
        )
    return to_array([to_string(f"argv[{i}]", argument) for i, argument in enumerate(argv)])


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
                _set(lib.sandbox_options_set, self.options, name, "")  # C says what there is.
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
        if self._folder is None and self._has_relative_path():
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

    def _has_relative_path(self) -> bool:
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
            options.env = to_array(c.until_null(options.env) + _to_variables(value))
        elif name == "mounts":
            mounts = _elements(options.mounts, options.mount_count) + _to_mounts(value)
            options.mounts = (c.sandbox_mount * len(mounts))(*mounts)
            options.mount_count = len(mounts)
        elif name == "allow_hosts":
            hosts = _elements(options.allow_hosts, options.allow_host_count) + _to_hosts(value)
            options.allow_hosts = (c.sandbox_host * len(hosts))(*hosts)
            options.allow_host_count = len(hosts)
        elif name == "labels":
            options.labels = to_array(c.until_null(options.labels) + _to_labels(value))
        elif name in _LIST_EXAMPLES:
            added = _to_names(name, value, _LIST_EXAMPLES[name])
            setattr(options, name, to_array(c.until_null(getattr(options, name)) + added))
        elif name == "image":
            _set(lib.sandbox_options_set, options, name, to_image(value))
        elif name in ("changes", "data_folder"):
            _set(lib.sandbox_options_set, options, name, to_string(name, value))
        elif name in ("audit", "audit_fd"):
            options.audit = None  # the policy file's
            self._apply_audit(name, value)
        elif name == "python" and isinstance(value, bool):
            own = _own_python() if value else None
            options.python = os.fsencode(own) if own else None
        elif name == "require" and not isinstance(value, str):
            for layer in value:
                _set(lib.sandbox_options_set, options, name, layer)
        else:
            _set(lib.sandbox_options_set, options, name, value)

    def _apply_audit(self, name: str, value: Any) -> None:
        if name == "audit_fd" or isinstance(value, str | bytes | os.PathLike):
            _set(lib.sandbox_options_set, self.options, name, value)
        elif isinstance(value, int):
            _set(lib.sandbox_options_set, self.options, "audit_fd", value)
        elif hasattr(value, "fileno"):
            self._log = value  # Dropping it would close the descriptor before C has its copy.
            _set(lib.sandbox_options_set, self.options, "audit_fd", value.fileno())
        else:
            wanted = "audit must be a path, a descriptor, a file, a Logger or a callable"
            self._handler, self._context = to_handler(value, wanted), contextvars.copy_context()


def to_command(given: Mapping[str, Any]) -> c.sandbox_command:
    """Convert `CommandOptions`."""
    command = c.sandbox_command(sizeof(c.sandbox_command))
    for name, value in given.items():
        if name not in _COMMAND_NAMES:
            known = ", ".join(sorted(_COMMAND_NAMES))
            raise PolicyError(f"a command has no option {name!r}; it has {known}", name)
        if value is None:
            continue
        if name == "env":
            command.env = to_array(_to_variables(value))
        elif name == "input":
            command.input = data = to_bytes(name, value)
            command.input_length = len(data)
        elif name in ("stdin", "stdout", "stderr"):
            setattr(command, f"{name}_mode", _choose(name, _STREAM_MODES, value))
        elif name == "terminal":
            command.terminal = bool(value)
        elif name in ("rows", "columns"):
            setattr(command, name, to_integer(name, value))
        else:
            _set(lib.sandbox_command_set, command, name, value)
    return command


def to_pool_options(size: int | None, preload: Iterable[str] | None) -> c.sandbox_pool_options:
    """Convert a pool's own arguments."""
    options = c.sandbox_pool_options(sizeof(c.sandbox_pool_options), to_integer("size", size))
    if size is not None and size < 0:
        raise PolicyError(f"size can't be {size}", "size")
    if preload is not None:
        options.preload = to_array(_to_names("preload", preload))
    return options


def to_lease(labels: Mapping[str, str] | None, quick_destroy: bool) -> c.sandbox_lease:
    """Describe the taking of a sandbox from a pool."""
    array = None if labels is None else to_array(_to_labels(labels))
    return c.sandbox_lease(sizeof(c.sandbox_lease), array, quick_destroy)


def to_files(files: Files) -> list[c.sandbox_request]:
    """Describe the writing of each file."""
    if not isinstance(files, Mapping):
        raise TypeError(f"files must map paths to contents, and not be a {type(files).__name__}")
    return [
        to_request(c.ACTION_WRITE, path, data=to_bytes(f"files[{path!r}]", data))
        for path, data in files.items()
    ]


def to_request(
    action: int,
    path: PathLike = "",
    *,
    flags: int = 0,
    target: PathLike = "",
    data: bytes = b"",
    max_size: Amount = None,
    timeout: Duration = None,
    mtime_ns: int | None = None,
    mode: int | None = None,
    port: int | None = None,
) -> c.sandbox_request:
    """Describe a request on the guest's files or ports."""
    return c.sandbox_request(
        size=sizeof(c.sandbox_request),
        action=action,
        flags=flags,
        path=to_string("path", path),
        target=to_string("target", target),
        data=data,
        length=len(data),
        max_size=_parse_as("max_output", "max_size", max_size),
        timeout=_parse_as("timeout", "timeout", timeout),
        # To C zero means now, so the epoch itself is stamped a nanosecond late.
        mtime_ns=to_integer("mtime_ns", 1 if mtime_ns == 0 else mtime_ns, bits=64),
        mode=to_integer("mode", mode),
        port=to_integer("port", port),
    )


def to_selection(
    paths: Iterable[PathLike] | None, allow_risky: bool, force: bool
) -> c.sandbox_selection:
    """Choose among changes. Only None means all of them."""
    array = None if paths is None else to_array(_to_names("paths", paths, "src"))
    return c.sandbox_selection(sizeof(c.sandbox_selection), array, bool(allow_risky), bool(force))


def to_store(
    *,
    tenant: str | None = None,
    data_folder: PathLike | None = None,
    state_folder: PathLike | None = None,
) -> c.sandbox_store:
    """Say where tenants, volumes and images are kept, and whose they are."""
    return c.sandbox_store(
        size=sizeof(c.sandbox_store),
        data_folder=to_optional("data_folder", data_folder),
        state_folder=to_optional("state_folder", state_folder),
        tenant=to_optional("tenant", tenant),
    )


def to_import(**given: object) -> c.sandbox_image_options:
    """Describe the storing of an image."""
    how = c.sandbox_image_options(sizeof(c.sandbox_image_options))
    for name, value in given.items():
        if value is not None:
            _set(lib.sandbox_image_options_set, how, name, value)
    return how


def to_copy(max_size: Amount, max_files: Amount, timeout: Duration) -> c.sandbox_copy:
    """Describe the limits of a tree copy."""
    return c.sandbox_copy(
        size=sizeof(c.sandbox_copy),
        max_size=_parse_as("max_output", "max_size", max_size),
        max_files=_parse_as("max_output", "max_files", max_files),
        timeout=_parse_as("timeout", "timeout", timeout),
    )
