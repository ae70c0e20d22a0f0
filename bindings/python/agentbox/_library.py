"""The functions of agentbox.h, loaded by ctypes. The tests compare them with the header."""

import ctypes
import os
from ctypes import (
    POINTER,
    c_char_p,
    c_double,
    c_int,
    c_size_t,
    c_ssize_t,
    c_uint32,
    c_uint64,
    c_void_p,
)
from typing import Any

from . import _structs as c

_BOX = _JOB = _CELL = _POOL = _POLICY = c_void_p
_OUT = POINTER(c_void_p)
_ERR = POINTER(c.sandbox_error)
_OPTIONS = POINTER(c.sandbox_options)
_COMMAND = POINTER(c.sandbox_command)
_RESULT = POINTER(c.sandbox_result)
_STORE = POINTER(c.sandbox_store)
_DIAGNOSIS = POINTER(c.sandbox_diagnosis)
_REPLY = POINTER(c.sandbox_reply)
_COPY = POINTER(c.sandbox_copy)
_CHANGES = POINTER(c.sandbox_changes)
_SELECTION = POINTER(c.sandbox_selection)
_CATALOG = POINTER(c.sandbox_catalog)
_IMPORT = POINTER(c.sandbox_image_options)

# The return type, then the arguments. Calls that only combine these and block are left out.
PROTOTYPES: dict[str, tuple[Any, ...]] = {
    "sandbox_version": (c_char_p,),
    "sandbox_status_name": (c_char_p, c_int),
    "sandbox_isolation_name": (c_char_p, c_uint64),
    "sandbox_layer_name": (c_char_p, c_uint64),
    "sandbox_reason_name": (c_char_p, c_uint32),
    "sandbox_limit_name": (c_char_p, c_uint64),
    "sandbox_options_set": (c_int, _OPTIONS, c_char_p, c_char_p, _ERR),
    "sandbox_command_set": (c_int, _COMMAND, c_char_p, c_char_p, _ERR),
    "sandbox_begin": (c_int, _OPTIONS, _OUT, _ERR),
    "sandbox_stop": (c_int, _BOX, _ERR),
    "sandbox_wait": (c_int, _BOX, c_double, _ERR),
    "sandbox_fd": (c_int, _BOX),
    "sandbox_destroy": (c_int, _BOX, _ERR),
    "sandbox_get_info": (c_int, _BOX, POINTER(c.sandbox_info), _ERR),
    "sandbox_guest_path": (c_int, _BOX, c_char_p, c_char_p, c_size_t, _ERR),
    "sandbox_get_usage": (c_int, _BOX, POINTER(c.sandbox_usage), _ERR),
    "sandbox_tenant_get_usage": (c_int, _STORE, POINTER(c.sandbox_tenant_usage), _ERR),
    "sandbox_tenant_reset": (c_int, _STORE, POINTER(c.sandbox_tenant_usage), _ERR),
    "sandbox_spawn": (c_int, _BOX, POINTER(c_char_p), _COMMAND, _OUT, _ERR),
    "sandbox_job_wait": (c_int, _JOB, c_double, POINTER(_RESULT), _ERR),
    "sandbox_job_read": (c_ssize_t, _JOB, c_int, c_void_p, c_size_t, c_double, _ERR),
    "sandbox_job_write": (c_ssize_t, _JOB, c_void_p, c_size_t, c_double, _ERR),
    "sandbox_job_close": (c_int, _JOB, c_int, _ERR),
    "sandbox_job_fd": (c_int, _JOB, _ERR),
    "sandbox_job_stream_fd": (c_int, _JOB, c_int, _ERR),
    "sandbox_job_signal": (c_int, _JOB, c_int, _ERR),
    "sandbox_job_resize": (c_int, _JOB, c_uint32, c_uint32, _ERR),
    "sandbox_job_cancel": (c_int, _JOB, _ERR),
    "sandbox_job_free": (None, _JOB),
    "sandbox_result_free": (None, _RESULT),
    "sandbox_summary": (c_size_t, _RESULT, c_char_p, c_size_t),
    "sandbox_policy_load": (c_int, c_char_p, _OPTIONS, _OUT, _ERR),
    "sandbox_policy_free": (None, _POLICY),
    "sandbox_doctor": (c_int, _OPTIONS, POINTER(_DIAGNOSIS), _ERR),
    "sandbox_diagnosis_free": (None, _DIAGNOSIS),
    "sandbox_cell_start": (c_int, _BOX, c_char_p, POINTER(c.sandbox_code_options), _OUT, _ERR),
    "sandbox_cell_next": (c_int, _CELL, c_double, POINTER(POINTER(c.sandbox_event)), _ERR),
    "sandbox_cell_fd": (c_int, _CELL, _ERR),
    "sandbox_cell_answer": (c_int, _CELL, c_char_p, c_char_p, _ERR),
    "sandbox_cell_cancel": (c_int, _CELL, _ERR),
    "sandbox_cell_free": (None, _CELL),
    "sandbox_pool_begin": (c_int, _OPTIONS, POINTER(c.sandbox_pool_options), _OUT, _ERR),
    "sandbox_pool_stop": (c_int, _POOL, _ERR),
    "sandbox_pool_wait": (c_int, _POOL, c_double, _ERR),
    "sandbox_pool_fd": (c_int, _POOL),
    "sandbox_pool_destroy": (c_int, _POOL, _ERR),
    "sandbox_pool_begin_acquire": (c_int, _POOL, POINTER(c.sandbox_lease), _OUT, _ERR),
    "sandbox_pool_get_info": (c_int, _POOL, POINTER(c.sandbox_pool_info), _ERR),
    "sandbox_submit": (c_int, _BOX, POINTER(c.sandbox_request), _OUT, _ERR),
    "sandbox_job_reply": (c_int, _JOB, c_double, POINTER(_REPLY), _ERR),
    "sandbox_reply_free": (None, _REPLY),
    "sandbox_copy_in": (c_int, _BOX, c_char_p, c_char_p, _COPY, _ERR),
    "sandbox_copy_out": (c_int, _BOX, c_char_p, c_char_p, _COPY, _ERR),
    "sandbox_change_kind_name": (c_char_p, c_uint32),
    "sandbox_change_state_name": (c_char_p, c_uint32),
    "sandbox_get_changes": (c_int, _BOX, POINTER(_CHANGES), _ERR),
    "sandbox_changes_open": (c_int, c_char_p, POINTER(_CHANGES), _ERR),
    "sandbox_changes_free": (None, _CHANGES),
    "sandbox_changes_diff": (c_int, _CHANGES, _SELECTION, POINTER(_REPLY), _ERR),
    "sandbox_changes_apply": (c_int, _CHANGES, _SELECTION, _ERR),
    "sandbox_changes_discard": (c_int, c_char_p, _ERR),
    "sandbox_catalog_free": (None, _CATALOG),
    "sandbox_volume_create": (c_int, _STORE, c_char_p, _ERR),
    "sandbox_volume_list": (c_int, _STORE, POINTER(_CATALOG), _ERR),
    "sandbox_volume_remove": (c_int, _STORE, c_char_p, _ERR),
    "sandbox_image_options_set": (c_int, _IMPORT, c_char_p, c_char_p, _ERR),
    "sandbox_image_pull": (c_int, _STORE, c_char_p, _IMPORT, POINTER(_CATALOG), _ERR),
    "sandbox_image_import": (c_int, _STORE, c_char_p, _IMPORT, POINTER(_CATALOG), _ERR),
    "sandbox_image_list": (c_int, _STORE, POINTER(_CATALOG), _ERR),
    "sandbox_image_remove": (c_int, _STORE, c_char_p, _ERR),
}


def _load() -> ctypes.CDLL:
    carried = os.path.join(os.path.dirname(__file__), "libagentbox.so")
    path = os.environ.get("AGENTBOX_LIBRARY") or carried
    try:
        library = ctypes.CDLL(path)
        for name, (returned, *arguments) in PROTOTYPES.items():
            function = getattr(library, name)
            function.restype, function.argtypes = returned, arguments
    except (OSError, AttributeError) as error:
        raise ImportError(
            f"agentbox can't load its C library: {error}. Install the package with pip, or set "
            "AGENTBOX_LIBRARY to the path of a libagentbox.so built from the same source"
        ) from error
    return library


lib = _load()
