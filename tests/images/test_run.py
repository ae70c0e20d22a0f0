"""Commands, with an image for their root."""

import contextlib
import json
import os
import shutil
import subprocess

import pytest
from making import Layout, contents, file, symlink
from servers import REGISTRY

FIRST_LINE = "/srv a=b c\n"


def in_image(image, *command):
    return ["run", "--image", image, "--", *command]


def ask(guest, path):
    print(path, file=guest.stdin, flush=True)
    return guest.stdout.readline()


def with_note(user, note, *more, path=None, **config):
    """A layout with the static program and a note of its own."""
    program = (user.stage / "bare-files/opt/lodger").read_bytes()
    layout = Layout(path or user.path())
    layer = [file("bin/lodger", program, mode=0o700), file("note", note + "\n", mode=0o600)]
    return layout.offer(layout.image([*layer, *more], packing=None, config=config))


def note_in(user, image):
    with user.start(*in_image(image, "/bin/lodger")) as guest:
        out, err = guest.communicate("/note\n")
    assert guest.returncode == 0, err
    return out.splitlines()[1]


def test_an_image_with_no_shell_and_no_libc(on_disk, bare, push):
    user = on_disk
    reference = push(bare, "bare:1")
    user.pull(reference)
    with user.start(*in_image(reference, "lodger")) as guest:
        assert guest.stdout.readline() == FIRST_LINE
        assert ask(guest, "/opt/note") == "from the image\n"
        assert ask(guest, "/bin/sh") == ask(guest, "/usr/bin/env") == "missing\n"
    assert guest.returncode == 0


def test_debian(user, debian, push):
    reference = push(debian, "debian:minbase")
    user.pull(reference, "--data-folder", "data")
    script = """
        dpkg-query -W -f '${Status}\\n' dpkg
        perl -e 'print 6 * 7, "\\n"'
        test "$(id -u)" != 0
        test -d /usr/share -a ! -e /usr/share/doc -a ! -e /usr/bin/python3
        test -x /usr/bin/passwd -a -z "$(find /usr -perm /6000)"
        cat /etc/shadow >/tmp/copy
        touch /usr/new 2>&1 | grep -o Read-only
    """
    out = user.succeed("run", "--data-folder", "data", "--image", reference, "sh", "-ec", script)
    assert out == "install ok installed\n42\nRead-only\n"


def test_a_missing_image_is_pulled_once(user, bare, push):
    push(bare, "library/wanted:latest")
    user.use_mirror()
    (user.home / "skopeo").write_text('#!/bin/sh\necho >>pulls\nexec /usr/bin/skopeo "$@"')
    (user.home / "skopeo").chmod(0o755)
    user.env["PATH"] = str(user.home)
    with contextlib.ExitStack() as stack:
        crowd = [stack.enter_context(user.start(*in_image("wanted", "lodger"))) for _ in range(4)]
        assert [guest.communicate() for guest in crowd] == [(FIRST_LINE, "")] * 4
    assert user.succeed(*in_image("docker.io/library/wanted", "lodger")) == FIRST_LINE
    assert (user.home / "pulls").read_text() == "\n"


def test_by_id(nobody, bare):
    layout = with_note(nobody, "mine")
    assert "there is no image" in nobody.call(*in_image(layout.id, "true")).stderr
    nobody.load(layout)
    assert note_in(nobody, layout.id) == note_in(nobody, layout.id[:19]) == "mine"


def test_what_cannot_be_had_is_explained(nobody, push):
    for image, error in (f"{REGISTRY}/absent", "skopeo"), ("./absent", "No such"), ("A", "lower"):
        done = nobody.call(*in_image(image, "true"))
        assert (done.returncode, error in done.stderr) == (125, True), done.stderr


def test_a_layout_is_imported_once_and_again_when_it_changes(user, bare):
    layout = with_note(user, "old")
    assert note_in(user, layout) == "old"
    layout.file_of(layout.layers[0]).unlink()
    assert note_in(user, f"./{layout.path.name}") == "old"
    changed = with_note(user, "new", path=layout.path)
    assert note_in(user, layout) == "new"
    assert user.names() == {str(layout.path): changed.id}
    assert user.folders("images") == [changed.id[7:]]


def test_an_archive_that_is_only_used_takes_no_name(nobody, bare):
    path = nobody.path()
    for note in "old", "new":
        layout = with_note(nobody, note)
        index = json.loads((layout.path / "index.json").read_text())
        index["manifests"][0]["annotations"] = {"io.containerd.image.name": "trusted:1"}
        (layout.path / "index.json").write_text(json.dumps(index))
        subprocess.run(["tar", "-C", layout, "-cf", path, "."], check=True)
        os.utime(path, (1, 1))
        assert note_in(nobody, path) == note
    assert list(nobody.names()) == [str(path)]
    assert nobody.fetch("import", path)["name"] == "trusted:1"


def test_a_plain_folder_is_used_in_place(user, bare):
    plain = shutil.copytree(user.stage / "bare-files", user.path())
    assert user.succeed(*in_image(plain, "/opt/lodger")) == "/workspace \n"
    assert not user.store.exists()


def test_removal_of_an_image_in_use(user, bare):
    layout = with_note(user, "still here")
    user.load(layout, "--name", "app")
    with user.start(*in_image("app", "/bin/lodger")) as guest:
        assert guest.stdout.readline()
        user.succeed("image", "remove", "app")
        assert user.names() == {}
        assert "there is no image" in user.call(*in_image(layout.id, "true")).stderr
        assert ask(guest, "/note") == "still here\n"
    other = user.layout()
    user.load(other)
    assert (user.folders("images"), user.folders("staging")) == ([other.id[7:]], [])


def test_a_name_that_moves_while_in_use(user, bare):
    user.load(with_note(user, "old"), "--name", "app")
    with user.start(*in_image("app", "/bin/lodger")) as guest:
        assert guest.stdout.readline()
        user.load(with_note(user, "new"), "--name", "app")
        assert (note_in(user, "app"), ask(guest, "/note")) == ("new", "old\n")


def test_a_damaged_record_is_reported_and_can_be_mended(nobody, bare):
    layout = with_note(nobody, "whole")
    record = nobody.load(layout, "--name", "app").with_name("record")
    record.write_bytes(b"1\0/\0no end")
    assert "is damaged" in nobody.call(*in_image("app", "/bin/lodger")).stderr
    nobody.succeed("image", "remove", nobody.names()["app:latest"])
    nobody.load(layout, "--name", "app")
    assert note_in(nobody, "app") == "whole"


def test_the_largest_environment_arrives(nobody, bare):
    greeting = "x" * 3000
    settings = [f"N{i}=" + "y" * 50 for i in range(1050)]
    layout = with_note(nobody, "", Env=[*settings, "unset", "=x", f"GREETING={greeting}"])
    assert nobody.succeed(*in_image(layout, "/bin/lodger")) == f"/workspace {greeting}\n"


@pytest.mark.parametrize(
    "name", ["etc", "etc/passwd", "dev", "proc", "tmp", "var", "home", "workspace"]
)
def test_links_where_the_sandbox_puts_its_own_things(user, bare, name):
    canary = user.home / "canary"
    canary.mkdir()
    os.chown(canary, user.uid, user.uid)
    (canary / "secret").write_text("secret\n")
    layout = with_note(user, "control", symlink(name, canary))
    with user.start(*in_image(layout, "/bin/lodger")) as guest:
        out, err = guest.communicate(f"/note\n/{name}/secret\n{canary}/secret\n")
    assert out.splitlines()[1:] == ["control", "missing", "missing"], err
    assert contents(canary) == {"secret": "secret\n"}


def test_a_working_folder_in_the_scratch_space_is_made(nobody):
    layout = with_note(nobody, "there", WorkingDir="/workspace/app")
    assert note_in(nobody, layout) == "there"


def test_no_pull_takes_only_what_is_stored(nobody, bare, push):
    reference = push(bare, "bare:unpulled")
    done = nobody.call("run", "--pull=never", "--image", reference, "--", "lodger")
    assert done.returncode == 125
    assert "there is no image" in done.stderr
    nobody.pull(reference)
    with nobody.start("run", "--pull=never", "--image", reference, "--", "lodger") as guest:
        assert guest.stdout.readline() == FIRST_LINE
