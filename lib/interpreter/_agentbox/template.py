"""A pool's template: it checks what the preloads left, then lib/template forks it for each run."""

from __future__ import annotations

import gc
import os
import stat
import sys

ORDERS, LIBRARY = 3, 4  # descriptors, as in lib/init/optional/template.c
CANNOT_FORK = 3  # an exit status, as in lib/steward/template.c


def refuse(what: str) -> None:
    sys.exit(f"the modules left {what}; leave out the module that does")


def check_threads() -> None:
    threading = sys.modules.get("threading")
    for thread in threading.enumerate() if threading else ():
        if threading and thread is not threading.main_thread():
            refuse(f"the thread {thread.name} running, which no fork would have")
    try:
        os.waitpid(-1, os.WNOHANG)
    except ChildProcessError:
        return
    refuse("a child process, which no fork would have")


def check_mappings() -> None:
    """The flag is on every shared mapping that is writable, or could be made so."""
    name = ""
    with open("/proc/self/smaps", errors="replace") as mappings:
        for line in mappings:
            fields = line.split()
            if not fields[0].endswith(":"):
                name = " ".join(fields[5:])
            elif fields[0] == "VmFlags:" and "sh" in fields:
                refuse(f"a writable shared mapping ({name}), through which runs could meet")


def list_open_files() -> list[tuple[int, str, int, int]]:
    """Those that a fork can open afresh. Any other would be shared between runs, or lost."""
    import fcntl

    files = []
    for number in map(int, os.listdir("/proc/self/fd")):
        if number <= LIBRARY or not os.path.lexists(f"/proc/self/fd/{number}"):
            continue
        path = os.readlink(f"/proc/self/fd/{number}")
        access = fcntl.fcntl(number, fcntl.F_GETFL) & os.O_ACCMODE
        if path in ("/dev/null", "/dev/zero", "/dev/random", "/dev/urandom"):
            files.append((number, path, access, 0))
        elif stat.S_ISREG(os.fstat(number).st_mode) and os.fstatvfs(number).f_flag & os.ST_RDONLY:
            files.append((number, path, access, os.lseek(number, 0, os.SEEK_CUR)))
        else:
            refuse(f"{path} open, which runs mustn't share")
    return files


def reopen(number: int, path: str, access: int, offset: int) -> None:
    opened = os.open(path, access)
    os.lseek(opened, offset, os.SEEK_SET)
    if opened != number:
        os.dup2(opened, number, inheritable=False)
        os.close(opened)


def serve_forks() -> None:
    """Returns only in a fork, which by then is inside a sandbox, with its own streams."""
    for name in "failures", "formats", "tools":
        __import__(f"_agentbox.{name}")
    try:
        import ctypes

        library = ctypes.PyDLL(f"/proc/self/fd/{LIBRARY}")
        before, after = ctypes.pythonapi.PyOS_BeforeFork, ctypes.pythonapi.PyOS_AfterFork_Child
    except (ImportError, OSError, AttributeError) as error:
        print(f"this Python can't load the forking code: {error}", file=sys.stderr)
        sys.exit(CANNOT_FORK)
    check_threads()
    check_mappings()
    files = list_open_files()
    gc.collect()
    gc.freeze()  # or a fork's first collection would copy every page

    before()
    library.abx_template_serve(ORDERS)
    after()  # which reseeds `random`
    for file in files:
        reopen(*file)
    if "numpy.random" in sys.modules:
        sys.modules["numpy.random"].seed()
