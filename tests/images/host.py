#!/usr/bin/python3
"""An awkward host: it pulls from threads, ignores SIGCHLD, and would die of its progress pipe."""

import ctypes
import os
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

library = ctypes.CDLL(str(Path(__file__).with_name("libagentbox.so")))


class Import(ctypes.Structure):
    _fields_ = (
        ("size", ctypes.c_size_t),
        ("defaults", ctypes.c_uint64 * 4),
        ("progress_fd", ctypes.c_uint64),
        ("insecure", ctypes.c_uint64),
    )


def pull(reference):
    how = Import(ctypes.sizeof(Import), progress_fd=progress, insecure=1)
    status = library.sandbox_image_pull(None, reference.encode(), ctypes.byref(how), None, None)
    assert not signal.pthread_sigmask(signal.SIG_BLOCK, [])
    return status


signal.signal(signal.SIGPIPE, signal.SIG_DFL)
signal.signal(signal.SIGCHLD, signal.SIG_IGN)
unread, progress = os.pipe()
os.close(unread)
with ThreadPoolExecutor(len(sys.argv)) as threads:
    print(*threads.map(pull, sys.argv[1:]))
