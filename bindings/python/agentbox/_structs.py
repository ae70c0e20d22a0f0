"""The structs and constants of agentbox.h. The tests compare them with the header."""

import itertools
from ctypes import (
    POINTER,
    Structure,
    c_char,
    c_char_p,
    c_double,
    c_int,
    c_int32,
    c_int64,
    c_size_t,
    c_uint32,
    c_uint64,
)
from typing import Any

FOREVER = 1 << 63
ERR_AGAIN = -7
MOUNT_RO, MOUNT_RW, MOUNT_COW = 0, 1, 2
IO_CAPTURE, IO_STREAM, IO_DISCARD, IO_MERGE = 1, 2, 3, 4
STDIN, STDOUT, STDERR = 0, 1, 2
ACTION_READ, ACTION_WRITE, ACTION_STAT, ACTION_LIST, ACTION_MKDIR = 1, 2, 3, 4, 5
ACTION_REMOVE, ACTION_RENAME, ACTION_SYMLINK, ACTION_CONNECT = 6, 7, 8, 9
REQUEST_RECURSIVE, REQUEST_NOFOLLOW, REQUEST_APPEND, REQUEST_STREAMED = 1, 2, 4, 8
EVENT_STDOUT, EVENT_STDERR, EVENT_CALL, EVENT_END = 1, 2, 3, 4


class sandbox_error(Structure):
    _fields_ = (
        ("kind", c_int32),
        ("errnum", c_int32),
        ("step", c_char * 32),
        ("message", c_char * 472),
        ("sandbox_id", c_char * 24),
        ("labels", c_char * 488),
        ("reserved", c_char * 256),
    )


class sandbox_mount(Structure):
    _fields_ = (
        ("size", c_size_t),
        ("host", c_char_p),
        ("guest", c_char_p),
        ("mode", c_uint64),
        ("spec", c_char_p),
    )


class sandbox_host(Structure):
    _fields_ = (
        ("size", c_size_t),
        ("name", c_char_p),
        ("port", c_uint64),
    )


class sandbox_options(Structure):
    _fields_ = (
        ("size", c_size_t),
        ("memory", c_uint64),
        ("cpus", c_double),
        ("pids", c_uint64),
        ("open_files", c_uint64),
        ("scratch_size", c_uint64),
        ("tmp_size", c_uint64),
        ("lifetime", c_double),
        ("exec_timeout", c_double),
        ("spawn_timeout", c_double),
        ("cpu_time", c_double),
        ("max_output", c_uint64),
        ("cwd", c_char_p),
        ("env", POINTER(c_char_p)),
        ("mounts", POINTER(sandbox_mount)),
        ("mount_count", c_size_t),
        ("isolation", c_uint64),
        ("require", c_uint64),
        ("cgroup_parent", c_char_p),
        ("python", c_char_p),
        ("explain", c_uint64),
        ("allow_hosts", POINTER(sandbox_host)),
        ("allow_host_count", c_size_t),
        ("max_connections", c_uint64),
        ("max_traffic", c_uint64),
        ("upstream_proxy", c_char_p),
        ("upstream_resolves", c_uint64),
        ("trace_network", c_uint64),
        ("audit", c_char_p),
        ("audit_fd", c_uint64),
        ("labels", POINTER(c_char_p)),
        ("tenant", c_char_p),
        ("tenant_memory", c_uint64),
        ("tenant_cpus", c_double),
        ("tenant_pids", c_uint64),
        ("tenant_sandboxes", c_uint64),
        ("tenant_cpu_weight", c_uint64),
        ("tenant_memory_reservation", c_uint64),
        ("tenant_cpu_budget", c_double),
        ("tenant_exec_budget", c_uint64),
        ("state_folder", c_char_p),
        ("allow_imports", POINTER(c_char_p)),
        ("block_imports", POINTER(c_char_p)),
        ("restrict_builtins", c_uint64),
        ("hide", POINTER(c_char_p)),
        ("read_only", POINTER(c_char_p)),
        ("volumes", POINTER(c_char_p)),
        ("changes", c_char_p),
        ("image", c_char_p),
        ("data_folder", c_char_p),
        ("pull", c_uint64),
        ("workspace_link", c_char_p),
    )


class sandbox_info(Structure):
    _fields_ = (
        ("size", c_size_t),
        ("layers", c_uint64),
        ("landlock_abi", c_uint32),
        ("cgroup_version", c_uint32),
        ("workspace", c_char_p),
        ("isolation", c_uint64),
        ("id", c_char_p),
        ("exec_timeout", c_double),
        ("spawn_timeout", c_double),
        ("cpu_time", c_double),
        ("max_output", c_uint64),
    )


class sandbox_usage(Structure):
    _fields_ = (
        ("size", c_size_t),
        ("age", c_double),
        ("cpu_time", c_double),
        ("memory", c_uint64),
        ("peak_memory", c_uint64),
        ("scratch", c_uint64),
        ("pids", c_uint64),
    )


class sandbox_store(Structure):
    _fields_ = (
        ("size", c_size_t),
        ("data_folder", c_char_p),
        ("state_folder", c_char_p),
        ("tenant", c_char_p),
    )


class sandbox_tenant_usage(Structure):
    _fields_ = (
        ("size", c_size_t),
        ("sandboxes", c_uint64),
        ("execs", c_uint64),
        ("cpu_time", c_double),
    )


class sandbox_command(Structure):
    _fields_ = (
        ("size", c_size_t),
        ("env", POINTER(c_char_p)),
        ("cwd", c_char_p),
        ("input", c_char_p),
        ("input_length", c_size_t),
        ("timeout", c_double),
        ("cpu_time", c_double),
        ("max_output", c_uint64),
        ("stdin_mode", c_uint32),
        ("stdout_mode", c_uint32),
        ("stderr_mode", c_uint32),
        ("terminal", c_uint32),
        ("rows", c_uint32),
        ("columns", c_uint32),
    )


class sandbox_output(Structure):
    _fields_ = (
        ("data", POINTER(c_char)),
        ("length", c_size_t),
        ("total", c_uint64),
        ("cut", c_size_t),
        ("reserved", c_uint64 * 2),
    )


class sandbox_refusal(Structure):
    _fields_ = (
        ("name", c_char_p),
        ("cause", c_char_p),
        ("port", c_uint32),
    )


class sandbox_format(Structure):
    _fields_ = (
        ("type", c_char_p),
        ("data", POINTER(c_char)),
        ("length", c_size_t),
    )


class sandbox_display(Structure):
    _fields_ = (
        ("formats", POINTER(POINTER(sandbox_format))),
        ("is_value", c_uint32),
    )


class sandbox_raised(Structure):
    _fields_ = (
        ("name", c_char_p),
        ("value", c_char_p),
        ("traceback", c_char_p),
    )


class sandbox_result(Structure):
    _fields_ = (
        ("size", c_size_t),
        ("sandbox_id", c_char_p),
        ("reason", c_uint32),
        ("exit_code", c_int32),
        ("signal", c_int32),
        ("ok", c_uint32),
        ("truncated", c_uint32),
        ("peak_memory_exact", c_uint32),
        ("peak_memory", c_uint64),
        ("limits_hit", c_uint64),
        ("wall_time", c_double),
        ("cpu_time", c_double),
        ("out", sandbox_output),
        ("err", sandbox_output),
        ("message", c_char_p),
        ("refused_calls", POINTER(c_char_p)),
        ("refused_hosts", POINTER(POINTER(sandbox_refusal))),
        ("text", c_char_p),
        ("results", POINTER(POINTER(sandbox_display))),
        ("raised", POINTER(sandbox_raised)),
        ("state_lost", c_uint32),
    )


class sandbox_finding(Structure):
    _fields_ = (
        ("name", c_char_p),
        ("fix", c_char_p),
        ("in_force", c_uint32),
    )


class sandbox_diagnosis(Structure):
    _fields_ = (
        ("levels", POINTER(POINTER(sandbox_finding))),
        ("layers", POINTER(POINTER(sandbox_finding))),
        ("isolation", c_uint64),
        ("ok", c_uint32),
        ("landlock_abi", c_uint32),
        ("cgroup_version", c_uint32),
    )


class sandbox_code_options(Structure):
    _fields_ = (
        ("size", c_size_t),
        ("timeout", c_double),
        ("cpu_time", c_double),
        ("max_output", c_uint64),
        ("tools", POINTER(c_char_p)),
        ("streamed", c_uint64),
    )


class sandbox_event(Structure):
    _fields_ = (
        ("kind", c_uint32),
        ("tool", c_char_p),
        ("data", POINTER(c_char)),
        ("length", c_size_t),
        ("result", POINTER(sandbox_result)),
    )


class sandbox_pool_options(Structure):
    _fields_ = (
        ("size", c_size_t),
        ("pool_size", c_uint64),
        ("preload", POINTER(c_char_p)),
    )


class sandbox_lease(Structure):
    _fields_ = (
        ("size", c_size_t),
        ("labels", POINTER(c_char_p)),
        ("quick_destroy", c_uint64),
    )


class sandbox_pool_info(Structure):
    _fields_ = (
        ("size", c_size_t),
        ("ready", c_uint64),
        ("template_problem", c_char_p),
    )


class sandbox_request(Structure):
    _fields_ = (
        ("size", c_size_t),
        ("action", c_uint32),
        ("flags", c_uint32),
        ("path", c_char_p),
        ("target", c_char_p),
        ("data", c_char_p),
        ("length", c_size_t),
        ("max_size", c_uint64),
        ("timeout", c_double),
        ("mtime_ns", c_int64),
        ("mode", c_uint32),
        ("port", c_uint32),
    )


class sandbox_entry(Structure):
    _fields_ = (
        ("name", c_char_p),
        ("target", c_char_p),
        ("size", c_uint64),
        ("mtime_ns", c_int64),
        ("mode", c_uint32),
    )


class sandbox_reply(Structure):
    _fields_ = (
        ("data", POINTER(c_char)),
        ("length", c_size_t),
        ("entries", POINTER(POINTER(sandbox_entry))),
        ("count", c_size_t),
        ("fd", c_int),
    )


class sandbox_copy(Structure):
    _fields_ = (
        ("size", c_size_t),
        ("max_size", c_uint64),
        ("max_files", c_uint64),
        ("timeout", c_double),
        ("files", c_uint64),
        ("bytes", c_uint64),
        ("skipped", c_uint64),
    )


class sandbox_change(Structure):
    _fields_ = (
        ("path", c_char_p),
        ("hazard", c_char_p),
        ("size", c_uint64),
        ("kind", c_uint32),
        ("state", c_uint32),
        ("mode", c_uint32),
        ("old_mode", c_uint32),
    )


class sandbox_changes(Structure):
    _fields_ = (
        ("root", c_char_p),
        ("list", POINTER(POINTER(sandbox_change))),
        ("count", c_size_t),
    )


class sandbox_selection(Structure):
    _fields_ = (
        ("size", c_size_t),
        ("paths", POINTER(c_char_p)),
        ("allow_risky", c_uint64),
        ("force", c_uint64),
    )


class sandbox_stored(Structure):
    _fields_ = (
        ("name", c_char_p),
        ("id", c_char_p),
        ("path", c_char_p),
        ("size", c_uint64),
        ("stored_ns", c_int64),
    )


class sandbox_catalog(Structure):
    _fields_ = (
        ("list", POINTER(POINTER(sandbox_stored))),
        ("count", c_size_t),
    )


class sandbox_image_options(Structure):
    _fields_ = (
        ("size", c_size_t),
        ("name", c_char_p),
        ("max_size", c_uint64),
        ("max_files", c_uint64),
        ("timeout", c_double),
        ("progress_fd", c_uint64),
        ("insecure", c_uint64),
    )


def until_null(pointers: Any) -> list[Any]:
    """Give the elements of a C list that ends with NULL, or is NULL."""
    return list(itertools.takewhile(bool, pointers or ()))
