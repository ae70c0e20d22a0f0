"""Layouts and archives: which image is taken from one, and under what name."""

import gzip
import os
import subprocess

import pytest
from making import FOREIGN, OURS, Layout, built_for, contents, file, named, saved, tar


@pytest.mark.parametrize("kind", ["docker-archive", "oci-archive"])
def test_skopeo_s_archives(on_disk, bare, kind):
    user = on_disk
    path = user.path()
    command = ["skopeo", "copy", "--quiet", f"oci:{bare}", f"{kind}:{path}:team/bare:7"]
    subprocess.run(command, env={"PATH": "/usr/bin", "HOME": user.stage}, check=True)
    os.chown(path, user.uid, user.uid)
    path.chmod(0o600)
    image = user.fetch("import", path)
    assert image["name"] == "team/bare:7"
    assert sorted(os.listdir(image["path"] + "/opt")) == ["lodger", "note"]
    packed = user.archive(gzip.compress(path.read_bytes(), 1))
    assert user.fetch("import", packed)["id"] == image["id"] == user.fetch("import", bare)["id"]


def test_names(nobody):
    layout = nobody.layout([file("a")])
    layout.offer(named(layout.manifest, "latest"))
    assert nobody.fetch("import", layout.path.name)["name"] == str(layout.path)
    archive = nobody.archive(saved([file("b")], tags=["carried:1"]))
    assert nobody.fetch("import", archive, "--name", "given")["name"] == "given:latest"
    assert set(nobody.names()) == {str(layout.path), "given:latest"}


def test_one_image_among_several(nobody):
    layout = Layout(nobody.home / "with:colon")
    layout.offer(*(named(layout.image([file("is", tag)]), tag) for tag in ["one", "app:two"]))
    assert "PATH:NAME for one of one, app:two" in nobody.refused("import", layout)
    assert "only one, app:two" in nobody.refused("import", f"{layout.path}:three")
    for wanted, found in ("one", "one"), ("app:two", "app:two"), ("two", "app:two"):
        assert contents(nobody.load(f"{layout.path}:{wanted}")) == {"is": found}


def test_this_machine_s_image_is_chosen(nobody):
    layout = Layout(nobody.path())
    foreign = built_for(layout.image([file("is", "foreign")], architecture=FOREIGN), FOREIGN)
    fancy = built_for(layout.image([file("is", "fancy")]), OURS, variant="v9")
    ours = built_for(layout.image([file("is", "ours")]), OURS)
    other = {**layout.blob(b"?", "x"), "mediaType": "application/x-other"}
    layout.offer(layout.index(other, foreign, fancy, ours))
    assert contents(nobody.load(layout)) == {"is": "ours"}
    error = f"is for linux/{FOREIGN}, and this machine needs one for linux/{OURS}"
    assert error in nobody.refused("import", layout.offer(layout.index(foreign)))
    assert error in nobody.refused("import", nobody.layout(architecture=FOREIGN))
    assert "is for windows/" in nobody.refused("import", nobody.layout(os="windows"))


def test_what_is_no_image(nobody):
    os.mkfifo(nobody.home / "pipe")
    (nobody.home / "plain").mkdir()
    for source, error in [
        ("absent", "No such file"),
        ("pipe", "neither a folder nor a regular file"),
        ("plain", "needs no import"),
        (nobody.archive(tar(file("bin/sh"))), "needs no import"),
        (nobody.archive(b"text\n" * 999), "is no tar"),
        (nobody.layout(rootfs={}), "no container image"),
    ]:
        assert error in nobody.refused("import", source)


def test_progress(nobody):
    layout = nobody.layout([], [])
    lines = nobody.call("image", "import", layout).stderr.splitlines()
    assert lines == ["Unpacking layer 1 of 2", "Unpacking layer 2 of 2"]
    assert nobody.call("image", "import", layout, "--quiet").stderr == ""


def test_an_attestation_is_no_second_image_but_an_unnamed_image_is(nobody):
    layout = Layout(nobody.path())
    first, second = layout.image([file("a", "first")]), layout.image([file("a", "second")])
    about = {**second, "annotations": {"io.containerd.manifest.subject": first["digest"]}}
    layout.offer(named(first, "docker.io/library/app:1"), about)
    assert contents(nobody.load(layout)) == {"a": "first"}
    assert nobody.fetch("import", f"{layout.path}:app:1")["name"] == "app:1"
    assert "several images" in nobody.refused("import", layout.offer(first, second))


def test_an_archive_whose_index_is_null_is_read_by_its_manifest(nobody):
    data = saved([file("a", "x")], extra=[file("index.json", '{"manifests": null}')])
    assert contents(nobody.load(nobody.archive(data))) == {"a": "x"}
