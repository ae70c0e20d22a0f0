"""Honest layers, flattened."""

import os
import stat
import tarfile

import pytest
from making import MTIME, contents, entry, file, folder, hard_link, sparse, symlink, tar

BASE = [file("a/b/old", "old"), file("a/top", "top"), file("keep", "keep")]
KEPT = {"keep": "keep"}
MERGED = [folder("usr/lib"), file("usr/lib/old", "old"), symlink("lib", "usr/lib")]

CASES = {
    "whiteout in a folder that became a link": (
        [
            [file("lib/old"), file("usr/lib/old", "old")],
            [symlink("lib", "usr/lib"), file("lib/.wh.old")],
        ],
        {"lib": "-> usr/lib", "usr/lib/old": "old"},
    ),
    "opaque in a link that becomes a folder": (
        [MERGED, [file("lib/.wh..wh..opq"), folder("lib")]],
        {"lib": None, "usr/lib/old": "old"},
    ),
    "whiteout of a file": ([BASE, [file("a/.wh.top")]], {"a/b/old": "old", **KEPT}),
    "whiteout of a folder": ([BASE, [file(".wh.a")]], KEPT),
    "whiteout of nothing": ([[file("keep", "keep")], [file("x/.wh.y"), file(".wh.z")]], KEPT),
    "whiteout in the first layer": ([[file("keep", "keep"), file(".wh.keep")]], KEPT),
    "whiteout spares its own layer": (
        [BASE, [file("a/b/new", "new"), file(".wh.a")]],
        {"a/b/new": "new", **KEPT},
    ),
    "whiteout two layers on": ([BASE, [file("a/new")], [file(".wh.a")]], KEPT),
    "opaque first": (
        [BASE, [file("a/.wh..wh..opq"), file("a/b/new", "new")]],
        {"a/b/new": "new", **KEPT},
    ),
    "opaque last": (
        [BASE, [file("a/b/new", "new"), file("a/.wh..wh..opq")]],
        {"a/b/new": "new", **KEPT},
    ),
    "opaque root": ([BASE, [file("new", "new"), file(".wh..wh..opq")]], {"new": "new"}),
    "bookkeeping of AUFS": ([[file("keep", "keep"), file(".wh..wh.plnk/1.2")]], KEPT),
    "file over folder": ([BASE, [file("a", "flat")]], {"a": "flat", **KEPT}),
    "folder over file": ([[file("a")], [folder("a"), file("a/b", "b")]], {"a/b": "b"}),
    "folder over folder": ([[file("a/b", "b")], [folder("a")]], {"a/b": "b"}),
    "file over link": (
        [[file("keep", "keep"), symlink("a", "keep")], [file("a", "a")]],
        {"a": "a", **KEPT},
    ),
    "through a link": (
        [MERGED, [file("lib/new", "new"), file("lib/.wh.old")]],
        {"lib": "-> usr/lib", "usr/lib/new": "new"},
    ),
    "opaque folder over link": (
        [MERGED, [folder("lib"), file("lib/.wh..wh..opq")]],
        {"lib": None, "usr/lib/old": "old"},
    ),
    "whiteout of a link": ([MERGED, [file(".wh.lib")]], {"usr/lib/old": "old"}),
    "absolute and upward links": (
        [[symlink("a/up", "../b"), symlink("b/far", "/c"), file("a/up/far/x", "x")]],
        {"a/up": "-> ../b", "b/far": "-> /c", "c/x": "x"},
    ),
    "one name of two replaced": (
        [[file("a", "old"), hard_link("b", "a")], [file("a", "new")]],
        {"a": "new", "b": "old"},
    ),
    "hard link to itself": ([[file("keep", "keep"), hard_link("keep", "./keep")]], KEPT),
    "closed folder": ([[folder("a", 0)], [file("a/b", "b")]], {"a/b": "b"}),
    "special files": (
        [
            [file("keep", "keep"), file("null")],
            [
                entry("null", tarfile.CHRTYPE, devmajor=1, devminor=3),
                entry("disk", tarfile.BLKTYPE, devmajor=240),
                entry("pipe", tarfile.FIFOTYPE),
                hard_link("again", "pipe"),
            ],
        ],
        KEPT,
    ),
    "empty layers": ([b"", [file("keep", "keep")], []], KEPT),
    "no layers": ([], {}),
    "no padding at the end": ([tar(file("keep", "keep"))[: 512 + 4]], KEPT),
}


@pytest.mark.parametrize("case", CASES)
def test_flattening(user, case):
    layers, expected = CASES[case]
    assert user.flatten(*layers) == expected


@pytest.mark.parametrize("packing", ["gzip", "zstd", None])
def test_compression(nobody, packing):
    text = os.urandom(200_000).hex()
    assert nobody.flatten([file("a", text)], b"", packing=packing) == {"a": text}


def test_names_keep_their_bytes(nobody):
    names = ["caf\u00e9", "cafe\u0301", "raw\udcff", "line\nbreak\x1b[2J", "._fork", "n" * 255]
    assert nobody.flatten([file(name, "x") for name in names]) == dict.fromkeys(names, "x")


def test_modes_are_kept_but_made_readable_and_harmless(user):
    files = {0o600: 0o644, 0o700: 0o755, 0: 0o444, 0o664: 0o664, 0o4755: 0o755, 0o2711: 0o755}
    folders = {0o700: 0o755, 0o1777: 0o1777, 0o2775: 0o775}
    layer = [file(f"f{mode}", mode=mode) for mode in files]
    layer += [folder(f"d{mode}", mode) for mode in folders]
    layer += [folder(".", 0o700), file("implied/x", pax_headers={"SCHILY.xattr.user.a": "b"})]
    root = user.fetch("import", user.layout(layer), umask=0o077)["path"]

    def mode_of(name):
        return stat.S_IMODE(os.stat(f"{root}/{name}").st_mode)

    assert {mode: mode_of(f"f{mode}") for mode in files} == files
    assert {mode: mode_of(f"d{mode}") for mode in folders} == folders
    assert mode_of(".") == mode_of("implied") == 0o755
    assert "user.a" not in os.listxattr(f"{root}/implied/x")
    assert os.stat(f"{root}/implied/x").st_uid != 0
    assert stat.S_IMODE(user.store.stat().st_mode) == 0o700


def test_times_survive_later_layers(user):
    first = [folder("a", mtime=5), folder("a/b", mtime=6), file("a/b/old"), symlink("link", "a")]
    second = [file("a/b/new", mtime=7.5), file("a/implied/x"), file("a/.wh..wh..opq")]
    root = user.load(user.layout(first, second))
    times = {name: (root / name).lstat().st_mtime for name in ["a", "a/b", "a/b/new", "link"]}
    assert times == {"a": 5, "a/b": 6, "a/b/new": 7.5, "link": MTIME}


def test_hard_links_share_a_file_and_count_once(user):
    first = [file("a", "12345"), hard_link("b", "a"), file("gone", "123")]
    image = user.fetch("import", user.layout(first, [hard_link("d/c", "/a"), file(".wh.gone")]))
    assert os.stat(f"{image['path']}/d/c").st_nlink == 3
    assert image["size"] == 5


def test_holes_stay_holes(nobody):
    root = nobody.load(nobody.layout([sparse("a", 1 << 20, 8192, b"x" * 512)]))
    assert (root / "a").read_bytes() == (bytes(8192) + b"x" * 512).ljust(1 << 20, b"\0")
    assert (root / "a").stat().st_blocks < 100


def test_a_missing_working_folder_is_made(nobody):
    layout = nobody.layout([symlink("srv", "var")], config={"WorkingDir": "srv/app"})
    assert contents(nobody.load(layout)) == {"srv": "-> var", "var/app": None}
