"""Isolation levels, the paths that differ between them, and explained refusals."""

import os
import pickle
import textwrap
from pathlib import PurePosixPath

import pytest

import agentbox
from support import WITHOUT_NAMESPACES, run_script

CHROOT = ["python3", "-c", "import os; os.chroot('.')"]


def test_the_level_in_force_and_its_layers(make, level):
    box = make(isolation=level)
    assert box.isolation == box.info.isolation == level
    assert ("namespaces" in box.layers) == ("own_proc" in box.layers) == (level == "namespaces")
    box.close()
    assert box.isolation == level


def test_not_root_can_be_required(make, level):
    box = make(isolation=level, require=["not_root"], python=False)
    assert "not_root" in box.layers
    assert int(box.exec(["id", "-u"]).stdout) != 0


def test_auto_takes_the_strongest_level(make):
    assert make(isolation="auto").isolation == make().isolation == "namespaces"


def test_without_namespaces_only_auto_falls_back(landlock):
    source = """
        import agentbox
        try:
            agentbox.Sandbox()
        except agentbox.UnavailableError as error:
            print("auto" in str(error))
        with agentbox.Sandbox(isolation="auto") as box:
            print(box.isolation, box.exec(["pwd"]).stdout_text == f"{box.workspace}\\n")
    """
    assert run_script(WITHOUT_NAMESPACES + textwrap.dedent(source)) == "True\nlandlock True\n"


def test_each_sandbox_knows_its_workspace(make, level):
    for box in make(isolation=level), make(isolation=level):
        assert box.exec(["pwd"]).stdout_text == f"{box.workspace}\n"
        box.write_file(box.workspace / "sub/file", "x")
        assert box.read_file("sub/file") == box.exec(["cat", "file"], cwd="sub").stdout == b"x"


def test_files_and_streams_need_no_absolute_path(make, level, tmp_path):
    box = make(isolation=level)
    (tmp_path / "in").write_text("data")
    box.copy_in(tmp_path / "in", "tree/in")
    with box.open("tree/in", "ab") as file:
        file.write(b"!")
    with box.spawn(["tee", "tree/out"]) as tee, box.open("tree/in") as file:
        tee.stdin.write(file.read())
        tee.stdin.close()
        assert tee.stdout.read() == b"data!"
        assert tee.wait().ok
    assert box.copy_out("tree", tmp_path / "tree").bytes == 10


def test_guest_path_leads_to_the_hosts_file(make, level, tmp_path, monkeypatch):
    (shared := tmp_path / "shared").mkdir()
    box = make(isolation=level, mounts=[agentbox.Mount(shared, mode="rw")])
    name = os.fsdecode(b"new \xff")
    box.write_file(box.guest_path(shared / name), "x")
    assert (shared / name).read_text() == "x"

    monkeypatch.chdir(shared)
    assert box.guest_path(b"a/b") == box.guest_path(shared) / "a/b"
    with pytest.raises(FileNotFoundError, match="mounts") as caught:
        box.guest_path(tmp_path)
    assert caught.value.filename == str(tmp_path)
    for bad in "", "a\0":
        with pytest.raises(agentbox.PolicyError):
            box.guest_path(bad)
    box.close()
    with pytest.raises(agentbox.LostError):
        box.guest_path(shared)


def test_guest_path_follows_a_remapped_mount(make, tmp_path):
    box = make(mounts=[f"{tmp_path}:/data"])
    assert box.guest_path(tmp_path / "file") == PurePosixPath("/data/file")


def test_what_the_landlock_level_lacks_is_unavailable(make, landlock, tmp_path):
    with pytest.raises(agentbox.UnavailableError, match="guest_path"):
        make(isolation=landlock, mounts=[f"{tmp_path}:/data"])
    with pytest.raises(agentbox.UnavailableError, match="own_proc"):
        make(isolation=landlock, require="own_proc")
    box = make(isolation=landlock)
    with pytest.raises(agentbox.UnavailableError, match="isolation=namespaces"):
        box.connect(8000)
    assert box.exec(["true"]).ok


def test_explain_names_the_refused_calls(make, level):
    box = make(isolation=level, explain=True)
    result = box.exec(CHROOT)
    assert "chroot" in result.refused_calls
    assert "refused the system call" in result.summary()
    assert "refused_calls=" in repr(result)
    assert pickle.loads(pickle.dumps(result)) == result
    assert "chroot" in box.spawn(CHROOT, input="").wait().refused_calls
    assert box.exec(["true"]).refused_calls == ()


@pytest.mark.parametrize("off", [None, False, "no"])
def test_without_explain_a_refusal_is_not_named(off):
    result = agentbox.run(CHROOT, explain=off)
    assert (result.exit_code, result.refused_calls) == (1, ())
