"""Each stored format, byte for byte as the first release wrote it. Never change these."""

import hashlib
import os
import stat
import struct
import time
from pathlib import Path

from place import Place

IMAGE_ID = "sha256:" + "ab" * 32
SECOND = 10**9
FILE, FOLDER, LINK = stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK
ROOT, CONTENT, MODE, OVERSIZED = 1, 2, 3, 4

# In the ledger's order, with each one's name and value in the audit log.
TERMS = [
    (1 << 30, "tenant_memory", 1 << 30),
    (1500, "tenant_cpus", 1.5),
    (300, "tenant_pids", 300),
    (50, "tenant_cpu_weight", 50),
    (8 << 20, "tenant_memory_reservation", 8 << 20),
    (4, "tenant_sandboxes", 4),
    (600 * SECOND, "tenant_cpu_budget", 600.0),
    (99, "tenant_exec_budget", 99),
]
TERMS_OF_CGROUPS = 5


def digest_of(*strings: str) -> bytes:
    return hashlib.sha256(b"".join(text.encode() + b"\0" for text in strings)).digest()


def ledger(terms: list[int], spent: int = 0, execs: int = 0) -> bytes:
    figures = struct.pack(f"<2Q{len(terms)}Q", spent, execs, *terms)
    return (b"agentbox tenant1" + figures).ljust(4096, b"\0")


def write_streak(place: Place, owner: tuple[str, str, str], length: int) -> None:
    """`owner` is the tenant, the user and the session."""
    (session,) = struct.unpack_from("<Q", digest_of(*owner))
    entry = struct.pack("<QII", session, length, int(time.time()))
    place.write(place.private("state") / "sessions-1", bytes(session % 65536 * 16) + entry)


def change(kind: int, path: bytes, mode: int, data: bytes, old: Path | None = None) -> bytes:
    was = old.lstat() if old else None
    past = (was.st_mtime_ns, was.st_ctime_ns, was.st_nlink) if was else (0, 0, 0)
    modes = (mode, was.st_mode if was else 0)
    lengths = (len(data), was.st_size if was else 0)
    return (
        struct.pack("<4I2Q3qQ", kind, len(path), *modes, *lengths, 5 * SECOND, *past) + path + data
    )


def write_changes(place: Place, magic: bytes = b"agentbox-changes 1\n") -> None:
    """Leaves "project", and in "saved" a change of each kind to it."""
    old = {name: place.write(f"project/{name}", b"old\n", 0o644) for name in "cde"}
    changes = [
        change(CONTENT, b"a", FOLDER | 0o755, b""),
        change(CONTENT, b"a/new", FILE | 0o640, b"hi\n"),
        change(CONTENT, b"b", LINK | 0o777, b"a/new"),
        change(CONTENT, b"c", FILE | 0o644, b"new\n", old["c"]),
        change(CONTENT, b"d", 0, b"", old["d"]),
        change(MODE, b"e", FILE | 0o755, b"old\n", old["e"]),
        change(OVERSIZED, b"f", FILE | 0o644, b""),
    ]
    since = max(path.stat().st_ctime_ns for path in old.values()) + 1
    root = change(ROOT, os.fsencode(place.path / "project"), 0, b"")
    header = struct.pack("<24sqQ", magic, since, len(changes))
    place.write("saved/agentbox-changes", header + root + b"".join(changes))


def write_volumes(place: Place) -> Path:
    store = place.private(place.data / "volumes-1")
    place.write(store / "-/shared/files/f", b"of no tenant\n", 0o644)
    place.write(store / "+acme/own/files/f", b"of acme\n", 0o644)
    return store


def write_image(place: Place) -> Path:
    """One called tiny:1, which has programs once the host's /usr is mounted. Returns its root."""
    store = place.private(place.data / "images-1")
    folder = store / "images" / IMAGE_ID.removeprefix("sha256:")
    record = place.write(folder / "record", b"3\0/srv\0PATH=/usr/bin\0GREETING=a=b\0")
    os.utime(record, ns=(7 * SECOND, 7 * SECOND))
    place.write(folder / "root/srv/f", b"hi\n", 0o644)
    (folder / "root/usr").mkdir()
    for name in "bin", "lib", "lib64":
        (folder / "root" / name).symlink_to(f"usr/{name}")
    (store / "names").mkdir()
    (store / "staging").mkdir()
    for name in "tiny:1", IMAGE_ID:
        (store / "names" / digest_of(name).hex()).symlink_to(f"{IMAGE_ID} {0:016x} {name}")
    return folder / "root"


def write_kernel(place: Place) -> Path:
    store = place.private(place.data / "kernel-1")
    place.write(store / "6.1.a1b2c3/kernel", b"\x7fELF", 0o644)
    place.write(store / "6.1.a1b2c3/modules/10-virtio_mmio.ko", b"\x7fELF", 0o644)
    (store / "current").symlink_to("6.1.a1b2c3")
    return store / "6.1.a1b2c3"
