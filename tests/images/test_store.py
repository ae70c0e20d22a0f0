"""Names, removal, crowds and kills."""

import contextlib
import shutil
import subprocess

import pytest
from making import Layout, contents, file


@pytest.fixture(scope="module")
def slow(stage):
    """An image that takes seconds to unpack, and little room."""
    layout = Layout(stage / "slow")
    return layout.offer(layout.image([file("a")], *[bytes(16 << 20)] * 48, packing="zstd"))


def test_an_image_goes_with_its_last_name(user):
    layout = user.layout([file("a", "1")])
    assert user.names() == {}
    assert "there is no image one:latest" in user.refused("remove", "one")
    assert user.load(layout, "--name", "one") == (root := user.load(layout, "--name", "two"))
    user.succeed("image", "remove", "one")
    assert (user.names(), contents(root)) == ({"two:latest": layout.id}, {"a": "1"})
    assert "there is no image one:latest" in user.refused("remove", "one")
    user.succeed("image", "remove", "two")
    assert user.folders("images") == user.folders("names") == user.folders("staging") == []


@pytest.mark.parametrize("length", [19, 71])
def test_removal_by_id_takes_every_name(nobody, length):
    layout, other = nobody.layout([file("a")]), nobody.layout([file("b")])
    for source, name in (layout, "one"), (layout, "two"), (other, "other"):
        nobody.load(source, "--name", name)
    nobody.succeed("image", "remove", layout.id[:length])
    assert nobody.names() == {"other:latest": other.id}
    assert nobody.folders("images") == [other.id[7:]]


def test_removal_by_path(nobody):
    here, gone = nobody.layout([file("a")]), nobody.layout([file("b")])
    nobody.load(here)
    nobody.load(gone)
    shutil.rmtree(gone)
    nobody.succeed("image", "remove", f"./{here.path.name}")
    nobody.succeed("image", "remove", gone)
    assert nobody.folders("images") == []


def test_a_store_that_others_can_enter_is_refused(nobody):
    layout = nobody.layout()
    nobody.load(layout)
    nobody.store.chmod(0o755)
    assert "chmod 700" in nobody.refused("import", layout)


def test_a_crowd(user):
    """Imports of the same image and of others, against removals of both."""
    layouts = [user.layout([file(f"d/{n}", str(i)) for n in range(200)]) for i in range(3)]
    copies = [shutil.copytree(layouts[i % 3], user.path()) for i in range(6)]
    with contextlib.ExitStack() as stack:
        imports = []
        for i, source in enumerate(layouts + copies + layouts):
            words = ["image", "import", source, "--name", f"n{i}" if i % 2 else "contested"]
            imports.append(stack.enter_context(user.start(*words)))
            stack.enter_context(user.start("image", "remove", "contested"))
        while any(each.poll() is None for each in imports):
            removal = user.call("image", "remove", "contested")
            assert removal.returncode == 0 or "there is no image" in removal.stderr
        assert [each.stderr.read() for each in imports if each.returncode] == []
    user.call("image", "remove", "contested")
    assert user.names() == {f"n{i}:latest": layouts[i % 3].id for i in range(1, 12, 2)}
    assert (len(user.folders("images")), user.folders("staging")) == (3, [])
    for i, layout in enumerate(layouts):
        root = user.store / "images" / layout.id[7:] / "root"
        assert contents(root) == {f"d/{n}": str(i) for n in range(200)}


def test_a_pull_in_progress_is_left_alone(nobody, puppet):
    puppet.go_on.clear()
    words = ["image", "pull", puppet.reference, "--insecure"]
    with nobody.start(*words) as first:
        assert puppet.asked.wait(30)
        nobody.load(nobody.layout(), "--name", "meanwhile")
        impatient = nobody.call(*words, "--timeout", "0.1").stderr
        puppet.go_on.set()
        assert first.wait() == 0
    assert "while waiting for another pull" in impatient
    assert set(nobody.names()) == {"meanwhile:latest", puppet.reference}


def test_a_kill_while_downloading(user, puppet):
    puppet.go_on.clear()
    with user.start("image", "pull", puppet.reference, "--insecure") as victim:
        assert puppet.asked.wait(30)
        victim.kill()
    assert (user.names(), len(user.folders("staging"))) == ({}, 1)
    puppet.go_on.set()
    assert contents(user.pull(puppet.reference)["path"]) == {"hello": "puppet"}
    assert user.folders("staging") == []


def test_a_kill_while_unpacking(user, slow):
    old = user.layout([file("old")])
    user.load(old, "--name", "app")
    with user.start("image", "import", slow, "--name", "app") as victim:
        assert any("layer 2 of" in line for line in victim.stderr)
        victim.kill()
    assert (user.names(), len(user.folders("staging"))) == ({"app:latest": old.id}, 1)
    user.load(old, "--name", "app")
    assert (user.folders("images"), user.folders("staging")) == ([old.id[7:]], [])


def test_a_timeout_while_unpacking(nobody, slow):
    assert "while it was being unpacked" in nobody.refused("import", slow, "--timeout", "0.2")


def test_a_full_disk(root):
    root.store.parent.mkdir(parents=True)
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1m", "x", root.store.parent], check=True)
    try:
        assert "No space" in root.refused("import", root.layout([file("a", bytes(2 << 20))]))
        root.load(root.layout([file("a", bytes(900_000))]))
    finally:
        subprocess.run(["umount", "--lazy", root.store.parent], check=True)
