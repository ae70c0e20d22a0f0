"""Pulls, through skopeo, from registries on loopback."""

import os
import subprocess

import pytest
from making import FOREIGN, OURS, Layout, built_for, contents, file
from servers import REGISTRY

DIGEST = "sha256:" + "ab" * 32


@pytest.mark.parametrize("form", ["oci", "v2s2"])
def test_pull(user, push, form):
    layout = user.layout([file("a", "1"), file("b")], [file(".wh.b")])
    reference = push(layout, f"team/{form}:1", "--format", form)
    image = user.pull(reference)
    assert contents(image["path"]) == {"a": "1"}
    assert user.names() == {reference: image["id"]}
    assert user.folders("staging") == []


def test_a_pull_prints_what_a_listing_does(nobody, push):
    """tests/formats pins the listing's form, and has no registry to pull from."""
    reference = push(nobody.layout([file("a")]), "printed:1")
    pulled = nobody.succeed("image", "pull", reference, "--insecure", "--json")
    assert pulled == nobody.succeed("image", "list", "--json")


def test_by_digest_from_a_list_of_platforms(nobody, push):
    layout = Layout(nobody.path())
    images = [
        built_for(layout.image([file("is", each)], architecture=each), each)
        for each in [FOREIGN, OURS]
    ]
    index = layout.index(*images)
    reference = push(layout.offer(index), "multi:1", "--all", "--preserve-digests")
    image = nobody.pull(f"{reference}@{index['digest']}")
    assert image["name"] == f"{REGISTRY}/multi@{index['digest']}"
    assert contents(image["path"]) == {"is": OURS}


def test_short_names_follow_the_user_s_mirror(user, push):
    push(user.layout([file("a", "short")]), "library/short:latest")
    user.use_mirror()
    done = user.call("image", "pull", "short")
    assert done.returncode == 0, done.stderr
    assert "Copying blob" in done.stderr
    assert list(user.names()) == ["short:latest"]


def test_a_moved_tag_frees_the_old_image(user, push):
    for text in "old", "new":
        image = user.pull(push(user.layout([file("a", text)]), "moving:1"))
        assert contents(image["path"]) == {"a": text}
        assert user.folders("images") == [image["id"][7:]]


def test_skopeo_s_complaint_is_passed_on(nobody, push):
    reference = push(nobody.layout([file("a")]), "plain:1")
    assert "manifest unknown" in nobody.refused("pull", "--insecure", f"{REGISTRY}/plain:2")
    assert "HTTPS" in nobody.refused("pull", reference)
    nobody.pull(reference)


def stand_in(user, script):
    """Puts a script in skopeo's place."""
    (user.home / "skopeo").write_text("#!/bin/sh\n" + script)
    (user.home / "skopeo").chmod(0o755)
    user.env["PATH"] = f"{user.home}:/usr/bin"


def test_missing_skopeo(nobody, puppet):
    stand_in(nobody, 'exec /usr/bin/skopeo "$@"')
    error = nobody.refused("pull", puppet.reference, env={**nobody.env, "PATH": ".::/nonexistent"})
    assert "install the skopeo package" in error
    nobody.pull(puppet.reference)


def test_skopeo_s_output_is_escaped_and_bounded(nobody):
    stand_in(nobody, r"printf 'a\033[2Jb\n'; seq 99999 >&2; printf 'end\033\n' >&2; exit 1")
    progress, error = nobody.call("image", "pull", f"{REGISTRY}/a").stderr.splitlines()
    assert progress == r"a\x1b[2Jb"
    assert error.endswith(r"99999\x0aend\x1b")


def test_skopeo_gets_none_of_the_host_s_descriptors(nobody):
    stand_in(nobody, "ls -l /proc/self/fd/ | grep -o '[a-z]*$'; exit 1")
    with open(nobody.home / "private", "w") as private:
        seen = nobody.call("image", "pull", f"{REGISTRY}/a", pass_fds=[private.fileno()]).stderr
    assert ("layout" in seen.split(), "private" in seen.split()) == (True, False)


@pytest.mark.parametrize(
    ("given", "name"),
    [
        ("app", "app:latest"),
        ("library/app:1", "app:1"),
        ("docker.io/app", "app:latest"),
        ("index.docker.io/library/app", "app:latest"),
        ("docker.io/library/a/b", "library/a/b:latest"),
        ("docker.io/a.test/b", "docker.io/a.test/b:latest"),
        ("localhost/a__b--c.d", "localhost/a__b--c.d:latest"),
        ("[::1]:5000/a:V_1", "[::1]:5000/a:V_1"),
        (f"app:1@{DIGEST}", f"app@{DIGEST}"),
        ("docker-daemon:app", "docker-daemon:app"),
    ],
)
def test_references_are_normalised(nobody, given, name):
    stand_in(nobody, 'printf "%s\n" "$@"; exit 1')
    assert f"docker://{name}" in nobody.call("image", "pull", given).stderr.splitlines()


def test_a_reference_is_never_a_flag_or_a_transport(nobody):
    stand_in(nobody, "touch ran")
    for given in [
        *["--help", "-a.test/b", "oci:/a", "dir:./a", "docker://app", "/a", "", "App", "a b"],
        *["a\n", "a:", "a:-b", "a//b", "a/../b", "a@sha256:12", "a" * 256, "a:" + "1" * 129],
        *[DIGEST, DIGEST[7:], f"library/{DIGEST}"],
    ]:
        assert "image '" in nobody.refused("pull", "--", given), given
    assert not (nobody.home / "ran").exists()
    nobody.refused("pull", "--", f"{REGISTRY}/a")
    assert (nobody.home / "ran").exists()


def test_a_stalled_registry(nobody, puppet):
    puppet.go_on.clear()
    error = nobody.refused("pull", puppet.reference, "--insecure", "--timeout", "0.5")
    assert "the timeout came while skopeo" in error
    puppet.go_on.set()
    nobody.pull(puppet.reference)


def test_a_download_is_stopped_at_its_bound(nobody):
    stand_in(nobody, "head -c 17M /dev/zero >/proc/self/fd/3/blob; exec sleep 600")
    words = ["pull", f"{REGISTRY}/a", "--max-size"]
    assert "download goes past max_size" in nobody.refused(*words, "4k")
    assert "timeout" in nobody.refused(*words, "2m", "--timeout", "0.5")


def test_a_lying_registry(nobody, puppet):
    puppet.alter = lambda data: data[:-1] + bytes([data[-1] ^ 1])
    assert "igest did not match" in nobody.refused("pull", puppet.reference, "--insecure")
    puppet.alter = lambda data: data
    nobody.pull(puppet.reference)


def test_an_awkward_host(user, push):
    one, other = (push(user.layout([file("a", name)]), name) for name in ["one:1", "other:1"])
    statuses = user.succeed(one, other, one, f"{REGISTRY}/absent", other, program="host.py")
    assert statuses.split() == ["0", "0", "0", "-6", "0"]
    assert set(user.names()) == {one, other}


def test_root_s_store_where_mounts_cannot_be_idmapped(root, puppet):
    folder = root.home / "odd:name"
    folder.mkdir()
    subprocess.run(["mount", "-t", "ramfs", "ramfs", folder], check=True)
    try:
        image = root.pull(puppet.reference, "--data-folder", folder, umask=0o077)
        assert contents(image["path"]) == {"hello": "puppet"}
        assert os.stat(image["path"] + "/hello").st_uid == 65534
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)
