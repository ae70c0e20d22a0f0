"""Files, trees and ports."""

import errno
import hashlib
import os
import pickle
import stat
from pathlib import Path

import pytest

import agentbox


def test_write_then_read(box):
    box.write_file(Path("a/b/file"), "é\0", mode=0o600, mtime_ns=10**18)
    entry = box.stat(box.workspace / "a/b/file")
    assert entry == agentbox.Entry(
        name="file", size=3, mode=stat.S_IFREG | 0o600, mtime_ns=10**18, target=None
    )
    box.write_file("a/b/file", b"\xff", append=True)
    assert box.read_file(b"a/b/file") == b"\xc3\xa9\0\xff"
    box.write_file("a/b/file", "")
    assert box.read_file("a/b/file") == b""


def test_folders_and_links(box):
    assert box.list() == []
    box.mkdir("a/b", parents=True)
    box.mkdir("a/b", parents=True)
    box.write_file(b"\xff", "")
    box.symlink("link", "a")
    kinds = [(e.name, e.is_dir(), e.is_file(), e.is_symlink(), e.target) for e in box.list()]
    assert kinds == [
        ("a", True, False, False, None),
        ("link", False, False, True, "a"),
        ("\udcff", False, True, False, None),
    ]
    assert box.stat("link").is_dir()
    assert box.stat("link", follow_symlinks=False).is_symlink()
    box.rename("\udcff", "renamed")
    box.remove("link")
    box.remove("a", recursive=True)
    assert [entry.name for entry in box.list()] == ["renamed"]


def test_errors_are_the_built_in_ones(box):
    box.write_file("folder/file", "12345")
    box.write_file("locked", "", mode=0o200)
    assert box.read_file("folder/file", max_size=5) == b"12345"
    for method, path, options, kind, number in [
        (box.read_file, "absent", {}, FileNotFoundError, errno.ENOENT),
        (box.read_file, "folder", {}, IsADirectoryError, errno.EISDIR),
        (box.read_file, "locked", {}, PermissionError, errno.EACCES),
        (box.read_file, "folder/file", {"max_size": 4}, OSError, errno.EFBIG),
        (box.list, "folder/file", {}, NotADirectoryError, errno.ENOTDIR),
        (box.mkdir, "folder", {}, FileExistsError, errno.EEXIST),
        (box.remove, "folder", {}, OSError, errno.ENOTEMPTY),
        (box.open, "absent", {}, FileNotFoundError, errno.ENOENT),
        (box.open, "folder", {"mode": "wb"}, IsADirectoryError, errno.EISDIR),
    ]:
        with pytest.raises(kind) as caught:
            method(path, **options)
        error = pickle.loads(pickle.dumps(caught.value))
        assert (type(error), error.errno, error.filename) == (kind, number, path)


def test_bad_arguments_are_refused(box):
    for attempt, message in [
        (lambda: box.read_file("a\0b"), "path has an embedded NUL"),
        (lambda: box.read_file("a", max_size=0), "max_size can't be zero"),
        (lambda: box.read_file("a", timeout="soon"), "timeout: 'soon' is not"),
        (lambda: box.write_file("a", "", mode=0o4755), "more than permissions"),
        (lambda: box.open("a", "w"), "not one of rb, wb, ab"),
        (lambda: box.connect(2**32 + 80), "port can't be"),
        (lambda: box.connect(70000), "not a port"),
    ]:
        with pytest.raises(agentbox.PolicyError, match=message):
            attempt()


def test_a_file_past_the_usual_limit_streams_both_ways(box):
    block, written, read = os.urandom(1 << 20), hashlib.sha1(), hashlib.sha1()
    with box.open("big", "wb") as file:
        for _ in range(101):
            file.write(block)
            written.update(block)
    with pytest.raises(OSError, match="raise max_size"):
        box.read_file("big")
    with box.open("big") as file:
        while chunk := file.read(1 << 20):
            read.update(chunk)
    assert read.digest() == written.digest()


def test_streams_truncate_append_and_may_be_left_early(box):
    box.write_file("file", "old content")
    for mode, data in ("wb", b"one\n"), ("ab", b"two\n"):
        with box.open("file", mode, permissions=0o640) as file:
            file.write(data)
    assert stat.S_IMODE(box.stat("file").mode) == 0o640
    with box.open("file") as file:
        assert file.read() == b"one\ntwo\n"
    box.write_file("long", bytes(4 << 20))
    with box.open("long") as file:
        assert file.read(1) == b"\0"
    box.open("long", "wb").close()
    with box.open("long") as file:
        assert file.read() == b""


def test_a_streamed_write_reports_a_full_disk(make):
    box = make(scratch_size="1m")

    def write(size):
        with box.open("file", "wb") as file:
            file.write(bytes(size))

    write(1000)
    for size in (1 << 20) + 1, 8 << 20:
        with pytest.raises(OSError, match="No space left"):
            write(size)


def test_a_streamed_read_that_is_cut_short_raises(box):
    box.write_file("long", bytes(8 << 20))
    with box.open("long") as file:
        box.close()
        with pytest.raises(OSError, match=rf"Errno {errno.ECANCELED}\b"):
            file.read()


def test_a_dropped_file_is_finished():
    with agentbox.Sandbox() as box:
        box.open("file", "wb").write(bytes(4 << 20))
        assert box.stat("file").size == 4 << 20


def test_trees_are_copied_in_and_out(box, tmp_path):
    (tmp_path / "in/sub").mkdir(parents=True)
    (tmp_path / "in/sub/file").write_text("12345")
    assert box.copy_in(tmp_path / "in", "tree") == agentbox.Copied(files=3, bytes=5, skipped=0)
    assert box.shell("mkfifo tree/pipe").ok
    assert box.copy_out("tree", tmp_path / "out") == agentbox.Copied(files=3, bytes=5, skipped=1)
    assert (tmp_path / "out/sub/file").read_text() == "12345"
    for limit in {"max_size": 4}, {"max_files": 2}:
        with pytest.raises(OSError, match=f"raise {next(iter(limit))}"):
            box.copy_out("tree", tmp_path / "refused", **limit)
    with pytest.raises(FileNotFoundError):
        box.copy_in(tmp_path / "absent", "tree")
    assert not box.closed


def test_connect_reaches_a_server_in_the_guest(box):
    with pytest.raises(ConnectionRefusedError):
        box.connect(8000)
    source = (
        "import socket; s = socket.create_server(('127.0.0.1', 8000)); print(flush=True)\n"
        "c, _ = s.accept(); c.sendall(c.recv(1).upper())"
    )
    with box.spawn(["python3", "-c", source]) as server:
        assert server.stdout.readline() == b"\n"
        with box.connect(8000) as connection:
            connection.sendall(b"x")
            assert connection.recv(1) == b"X"
