"""Hostile images. Each is aimed at a canary of the test's own, or stands beside an honest twin."""

import json
import os
import subprocess

import pytest
from making import (
    Layout,
    contents,
    digest,
    file,
    hard_link,
    saved,
    sparse,
    symlink,
    tar,
)

UP = "../" * 12

# The layers, and either the error or where beneath the root the write must land.
ATTACKS = {
    "dots": lambda c: ([[file(f"{UP}{c}/secret", "x")]], "by '..'"),
    "dots within": lambda c: ([[file(f"a/{UP}{c}/secret", "x")]], "by '..'"),
    "absolute": lambda c: ([[file(f"{c}/secret", "x")]], {f"{c}/secret": "x"}),
    "absolute link, then write": lambda c: (
        [[symlink("out", c), file("out/secret", "x")]],
        {"/out": f"-> {c}", f"{c}/secret": "x"},
    ),
    "upward link, then write": lambda c: (
        [[symlink("out", f"{UP}{c}")], [file("out/secret", "x")]],
        {"/out": f"-> {UP}{c}", f"{c}/secret": "x"},
    ),
    "link, then write over it": lambda c: (
        [[symlink("out", c / "secret"), file("out", "x", mode=0o777)]],
        {"/out": "x"},
    ),
    "hard link": lambda c: ([[hard_link("out", c / "secret")]], "no file of the image's"),
    "hard link by dots": lambda c: ([[hard_link("out", f"{UP}{c}/secret")]], "by '..'"),
    "hard link through a link": lambda c: (
        [[symlink("out", c), hard_link("in", "out/secret")]],
        "no file of the image's",
    ),
    "hard link to a link": lambda c: (
        [[symlink("out", c / "secret"), hard_link("in", "out")]],
        {"/out": f"-> {c}/secret", "/in": f"-> {c}/secret"},
    ),
    "whiteout through a link": lambda c: (
        [[symlink("out", c)], [file("out/.wh.secret"), file("out/.wh..wh..opq")]],
        {"/out": f"-> {c}"},
    ),
    "whiteout of the parent": lambda c: ([[file("a")], [file(".wh...")]], "whiteout of no file"),
    "whiteout of the root": lambda c: ([[file("a")], [file(".wh..")]], "whiteout of no file"),
    "link for a root": lambda c: ([[symlink(".", c), file("secret", "x")]], "replace the root"),
}


@pytest.fixture
def canary(user):
    path = user.home / "canary"
    path.mkdir()
    (path / "secret").write_text("secret")
    for each in path, path / "secret":
        os.chown(each, user.uid, user.uid)
    before = [(s.st_ctime_ns, s.st_nlink) for s in map(os.stat, [path, path / "secret"])]
    yield path
    assert contents(path) == {"secret": "secret"}
    assert [(s.st_ctime_ns, s.st_nlink) for s in map(os.stat, [path, path / "secret"])] == before


def from_root(path):
    return {f"/{name}": what for name, what in contents(path).items()}


@pytest.mark.parametrize("attack", ATTACKS)
def test_layers_stay_in_the_root(user, canary, attack):
    layers, expected = ATTACKS[attack](canary)
    if isinstance(expected, str):
        assert expected in user.refused("import", user.layout(*layers))
        assert user.flatten([file("a..b/..c", "x")]) == {"a..b/..c": "x"}
    else:
        assert from_root(user.load(user.layout(*layers))) == expected


@pytest.mark.parametrize("user", [65534], indirect=True)
@pytest.mark.parametrize("attack", ATTACKS)
def test_the_unpacker_holds_without_its_sandbox(user, canary, attack):
    """Inside one the canary is out of reach, so that alone couldn't show a fault in the walk."""
    layers, expected = ATTACKS[attack](canary)
    root = canary.with_name("root")
    root.mkdir()
    os.chown(root, user.uid, user.uid)
    words = [user.layout(*layers), "", root, "unused", "9999", "9999", "99"]
    done = user.call(*words, program="agentbox-unpacker")
    if isinstance(expected, str):
        assert (done.returncode, expected in done.stdout) == (1, True)
    else:
        assert (done.returncode, from_root(root)) == (0, expected)


def test_an_archive_reaches_nothing_outside(user, canary):
    layer = [file("a", "x")]
    outside = user.archive(tar(*layer))
    assert "by '..'" in user.refused(
        "import", user.archive(saved(layer, extra=[file(f"{UP}{canary}/secret")]))
    )
    for path in str(outside), f"{UP}{outside}":
        assert "no path inside" in user.refused("import", user.archive(saved(layer, paths=[path])))

    def linked_to(target):
        return user.archive(saved(layer, paths=["l/layer"], extra=[symlink("l/layer", target)]))

    assert "No such file" in user.refused("import", linked_to(outside))
    assert contents(user.load(linked_to("../0/layer.tar"))) == {"a": "x"}


def chain(count):
    return [*(symlink(f"l{i}", f"l{i + 1}") for i in range(count)), file("l0/x")]


SMALL = ["--max-size", "1m", "--max-files", "200"]

# What makes layers of a given amount, an amount that passes, one that doesn't, and the error.
BOUNDS = {
    "one file": (lambda n: [[file("a", bytes(n))]], 1 << 20, (1 << 20) + 1, "max_size"),
    "many layers' files": (lambda n: [[file("a", bytes(400_000))]] * n, 2, 3, "max_size"),
    "sparse file": (lambda n: [[sparse("a", n, 0, b"x")]], 1 << 20, 1 << 50, "max_size"),
    "sparse map": (lambda n: [[sparse("a", 4096, n, b"x")]], 4095, 1 << 40, "outside it"),
    "zeros after the end": (lambda n: [tar(file("a")) + bytes(n)], 9999, 8 << 20, "max_size"),
    "data of a whiteout": (lambda n: [[file(".wh.a", bytes(n))]], 9999, 8 << 20, "max_size"),
    "files": (lambda n: [[file(str(i)) for i in range(n)]], 200, 201, "max_files"),
    "implied folders": (lambda n: [[file(f"{i}/a/b/c") for i in range(n)]], 50, 51, "max_files"),
    "depth": (lambda n: [[file("d/" * n + "x")]], 128, 129, "too deep"),
    "depth by a link": (
        lambda n: [[symlink("l", "d/" * 100), file("l/" + "d/" * n + "x")]],
        28,
        29,
        "too deep",
    ),
    "name": (lambda n: [[file("n" * n)]], 255, 256, "too long"),
    "path": (lambda n: [[file(("n" * 200 + "/") * n + "x")]], 10, 21, "too long"),
    "links": (lambda n: [chain(n)], 40, 41, "loop of links"),
    "layers": (lambda n: [b""] * n, 256, 257, "257 layers"),
}


@pytest.mark.parametrize("bound", BOUNDS)
def test_bounds(nobody, bound):
    make, enough, too_much, error = BOUNDS[bound]
    assert error in nobody.refused("import", nobody.layout(*make(too_much)), *SMALL)
    nobody.load(nobody.layout(*make(enough)), *SMALL)


def test_an_archive_is_bounded_too(nobody):
    bomb = nobody.archive(saved([file("a")], extra=[sparse("filler", 20 << 20, 0, b"x")]))
    assert "the archive goes past max_size" in nobody.refused("import", bomb, *SMALL)
    nobody.load(bomb)


@pytest.mark.parametrize("part", ["manifest", "config", "layer"])
@pytest.mark.parametrize("harm", ["altered", "cut", "missing", "fifo"])
def test_every_blob_is_checked(nobody, part, harm):
    layout = nobody.layout([file("a", "honest")], packing=None, author="honest")
    path = layout.file_of(layout.layers[0] if part == "layer" else getattr(layout, part))
    honest = path.read_bytes()
    path.unlink()
    if harm == "fifo":
        os.mkfifo(path)
    elif harm != "missing":
        altered = honest.replace(b"honest", b"forged").replace(b": 2,", b": 3,")
        path.write_bytes(altered if harm == "altered" else honest[:-1])
    errors = {
        "altered": "its digest",
        "cut": "should have",
        "missing": "No such",
        "fifo": "regular",
    }
    assert errors[harm] in nobody.refused("import", layout)
    path.unlink(missing_ok=True)
    path.write_bytes(honest)
    assert contents(nobody.load(layout)) == {"a": "honest"}


def test_other_layers_cannot_claim_an_image_s_id(nobody):
    honest = tar(file("a", "honest"))
    claim = {"type": "layers", "diff_ids": [digest(honest)]}
    forged = nobody.layout([file("a", "forged")], rootfs=claim)
    assert "diff_id" in nobody.refused("import", forged)
    assert "2 layers, and its config 1" in nobody.refused(
        "import", nobody.layout(honest, [file("b")], rootfs=claim)
    )
    assert nobody.fetch("import", nobody.layout(honest))["id"] == forged.id


def test_a_saved_config_must_match_its_name(nobody):
    honest = saved([file("a")])
    forged = honest.replace(b'"os": "linux"', b'"os":"linux" ')
    assert "its digest" in nobody.refused("import", nobody.archive(forged))
    nobody.load(nobody.archive(honest))


@pytest.mark.parametrize("packing", ["gzip", "zstd", None])
def test_a_cut_layer_with_true_digests_is_refused(nobody, packing):
    whole = tar(file("a", os.urandom(300_000)))
    layout = nobody.layout(whole, packing=packing)
    nobody.load(layout)
    cut = layout.blob(layout.file_of(layout.layers[0]).read_bytes()[:200_000], "layer.v1.tar")
    layout.offer(layout.blob({"config": layout.config, "layers": [cut]}, "manifest.v1+json"))
    assert "is damaged" in nobody.refused("import", layout)


CONFIGS = {
    "huge": (lambda n: {"author": "x" * n}, 3 << 20, 4 << 20, "over 4 MiB"),
    "Env": (lambda n: {"config": {"Env": ["A=" + "x" * n]}}, 65000, 66000, "Env is over"),
    "WorkingDir": (lambda n: {"config": {"WorkingDir": "/d" * n}}, 100, 3000, "too long"),
}


@pytest.mark.parametrize("case", CONFIGS)
def test_configs_are_bounded(nobody, case):
    make, enough, too_much, error = CONFIGS[case]
    assert error in nobody.refused("import", nobody.layout(**make(too_much)))
    nobody.load(nobody.layout(**make(enough)))


def test_senseless_indexes(nobody):
    layout = nobody.layout([file("a")])
    nobody.load(layout)
    good = layout.manifest
    deep = layout.index(layout.index(layout.index(layout.index(good))))
    for text, error in [
        ("[" * 100_000, "no JSON"),
        ("[]", "lists no image"),
        (json.dumps({"manifests": [7]}), "no SHA-256"),
        (json.dumps({"manifests": [{**good, "digest": "sha256:../../oci-layout"}]}), "no SHA-256"),
        (json.dumps({"manifests": [{**good, "digest": good["digest"] + "\0"}]}), "no SHA-256"),
        (json.dumps({"manifests": [{**good, "size": -1}]}), "no size"),
        (json.dumps({"manifests": [deep]}), "nested"),
    ]:
        (layout.path / "index.json").write_text(text)
        assert error in nobody.refused("import", layout)


def test_control_characters_never_reach_the_terminal(nobody):
    evil = "\x1b[2J\nforged"
    error = nobody.refused("import", nobody.layout([file(f"../{evil}")]))
    assert r"\x1b[2J\x0aforged" in error
    archive = nobody.archive(saved([file("a")], tags=[f"app:{evil}"]))
    assert nobody.fetch("import", archive)["name"] == str(archive)
    layout = Layout(nobody.home / evil)
    nobody.load(layout.offer(layout.image()))
    listing = nobody.succeed("image", "list")
    assert (listing.count("\n"), "\x1b" in listing) == (2, False)


def test_a_missing_libarchive_is_named(root):
    libraries = subprocess.run(["ldconfig", "-p"], capture_output=True, text=True).stdout
    path = next(word for word in libraries.split() if word.endswith("/libarchive.so.13"))
    layout = root.layout([file("a")])
    subprocess.run(["mount", "--bind", root.archive(b""), path], check=True)
    try:
        assert "install libarchive13" in root.refused("import", layout)
    finally:
        subprocess.run(["umount", os.path.realpath(path)], check=True)
    root.load(layout)
