"""Cow mounts and their changes, hidden and read-only paths, and volumes."""

import asyncio
import errno
import fcntl
import os
import pickle
import stat
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import agentbox
from agentbox import Change, Changes, ConflictError, LostError, Mount, PolicyError
from support import PATIENCE, count_settled_descriptors, run_script

FILE = stat.S_IFREG
ORIGINAL = {"a": "a\n", "b": "b\n", "sub/c": "c\n"}


@pytest.fixture
def project(tmp_path):
    (tmp_path / "project/sub").mkdir(parents=True)
    for name, text in ORIGINAL.items():
        (tmp_path / "project" / name).write_text(text)
        (tmp_path / "project" / name).chmod(0o644)
    return tmp_path / "project"


def cow(project):
    return [Mount(project, "/workspace", "cow")]


def files(folder):
    paths = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_text() for path in paths}


def states(changes):
    return {change.path: change.state for change in changes}


@pytest.fixture
def changed(make, project):
    """Gives the changes that a script makes to the project, in a sandbox that is then closed."""

    def run(script):
        with make(mounts=cow(project)) as box:
            assert box.shell(script).ok
            return box.changes()

    return run


@pytest.fixture
def saved(project, tmp_path):
    """A folder in which a sandbox has left a change to each file."""
    argv = ["sh", "-c", "echo new | tee a b sub/c"]
    assert agentbox.run(argv, mounts=[f"{project}:/workspace:cow"], changes=tmp_path / "out").ok
    return tmp_path / "out"


def test_changes_are_listed_and_applied(changed, project):
    changes = changed("umask 22; echo more >>a; rm b; chmod 755 sub/c; mkdir new")
    assert changes.root == project
    assert [(c.path, c.kind, c.mode, c.old_mode, c.size) for c in changes] == [
        ("a", "modified", FILE | 0o644, FILE | 0o644, 7),
        ("b", "deleted", 0, FILE | 0o644, 0),
        ("new", "added", stat.S_IFDIR | 0o755, 0, 0),
        ("sub/c", "mode", FILE | 0o755, FILE | 0o644, 2),
    ]
    assert {(type(c), c.state, c.hazard) for c in changes} == {(Change, "pending", None)}
    assert [change.is_dir() for change in changes] == [False, False, True, False]
    assert (len(changes), changes[-1].path) == (4, "sub/c")
    assert files(project) == ORIGINAL
    changes.apply()
    assert files(project) == {"a": "a\nmore\n", "sub/c": "c\n"}
    assert set(states(changes).values()) == {"applied"}
    assert changes.diff() == b""


def test_git_takes_the_patch(changed, project):
    changes = changed(r"echo new >a; rm b; printf '\0\1' >binary")
    assert changes.diff(["a"]).endswith(b"-a\n+new\n")
    subprocess.run(["git", "apply"], input=changes.diff(), cwd=project, check=True)
    assert files(project) == {"a": "new\n", "binary": "\0\1", "sub/c": "c\n"}


def test_a_name_may_be_any_bytes(changed, project):
    changes = changed(r"""echo x >"$(printf 'caf\351\n.')"; echo new >a""")
    assert os.fsencode(changes[1].path) == b"caf\xe9\n."
    changes.apply([changes[1].path])
    assert files(project) == {**ORIGINAL, changes[1].path: "x\n"}


def test_paths_choose_and_no_paths_choose_nothing(changed, project):
    changes = changed("echo new | tee a b sub/c")
    for nothing in list, tuple, lambda: iter(()):
        assert changes.diff(nothing()) == b""
        changes.apply(nothing(), allow_risky=True, force=True)
    for one in "a", "", b"a", Path("a"):
        with pytest.raises(TypeError, match="must be a list"):
            changes.apply(one)
    for bad in "absent", "", "a\0":
        with pytest.raises(PolicyError):
            changes.apply(["b", bad])
    assert files(project) == ORIGINAL
    changes.apply([Path("sub"), project / "b"])
    assert states(changes) == {"a": "pending", "b": "applied", "sub/c": "applied"}


def test_what_is_risky_is_held_back(changed, project):
    changes = changed("echo x >.envrc")
    assert (changes[0].hazard, changes.diff()) == ("runs_later", b"")
    assert b"+x\n" in changes.diff(allow_risky=True)
    changes.apply()
    assert (states(changes), files(project)) == ({".envrc": "held"}, ORIGINAL)
    changes.apply(allow_risky=True)
    assert (states(changes), files(project)[".envrc"]) == ({".envrc": "applied"}, "x\n")


def test_a_conflict_names_the_chosen_paths(changed, project):
    changes = changed("echo new | tee a b sub/c")
    for name in "a", "sub/c":
        (project / name).write_text("ours\n")
    for paths, left in (
        (["b", "./sub/"], ("sub/c",)),
        ([project / "a"], ("a",)),
        (["."], ("a", "sub/c")),
        (None, ("a", "sub/c")),
    ):
        with pytest.raises(ConflictError, match="force") as caught:
            changes.apply(paths)
        conflict = pickle.loads(pickle.dumps(caught.value))
        assert (conflict.errno, conflict.paths) == (errno.ESTALE, left)
        assert conflict.step
        assert conflict.labels == {}
    assert states(changes) == {"a": "conflict", "b": "applied", "sub/c": "conflict"}
    assert (changes.diff(), b"-ours" in changes.diff(force=True)) == (b"", True)
    changes.apply(["a"], force=True)
    assert files(project) == {"a": "new\n", "b": "new\n", "sub/c": "ours\n"}


def test_closing_frees_the_descriptors_even_under_a_kept_error(changed, project):
    changed("true").close()
    before = count_settled_descriptors()
    with changed("echo new >a") as changes:
        (project / "a").write_text("ours\n")
        with pytest.raises(ConflictError) as conflict:
            changes.apply()
        with pytest.raises(PolicyError) as refusal:
            changes.diff(["absent"])
        assert count_settled_descriptors() > before
    assert (count_settled_descriptors(), changes.closed) == (before, True)
    assert (conflict.value.paths, refusal.value.step) == (("a",), "changes")
    assert states(changes) == {"a": "conflict"}
    for use in changes.diff, changes.apply:
        with pytest.raises(LostError, match="closed"):
            use()
    changes.close()


def test_changes_need_a_live_sandbox_with_a_cow_mount(box):
    with pytest.raises(PolicyError, match="cow"):
        box.changes()
    box.close()
    with pytest.raises(LostError):
        box.changes()


def test_each_of_a_pools_sandboxes_has_its_own(make_pool, project, tmp_path):
    pool = make_pool(size=2, mounts=cow(project), hide=["b"])
    first, second = pool.acquire(), pool.acquire()
    first.write_file("a", "new\n")
    assert (states(first.changes()), states(second.changes())) == ({"a": "pending"}, {})
    assert second.read_file("b") == b""
    with pytest.raises(PolicyError, match="pool"):
        make_pool(mounts=cow(project), changes=tmp_path / "out")


def test_a_saved_folder_is_opened_and_discarded(saved, project):
    async def apply():
        async with await agentbox.AsyncChanges.open(saved) as changes:
            await changes.apply(["a"])

    asyncio.run(apply())
    before = count_settled_descriptors()
    assert states(Changes.open(saved)) == {"a": "applied", "b": "pending", "sub/c": "pending"}
    assert count_settled_descriptors() == before
    with pytest.raises(TypeError, match="pickled"):
        pickle.dumps(Changes.open(saved))
    with pytest.raises(TypeError, match=r"open\(folder\)"):
        Changes(saved)
    agentbox.discard_changes(saved)
    assert (saved.exists(), files(project)["b"]) == (False, "b\n")
    for use in Changes.open, agentbox.discard_changes:
        with pytest.raises(FileNotFoundError) as caught:
            use(saved)
        assert caught.value.filename == str(saved)


def test_threads_take_turns(saved):
    with Changes.open(saved) as changes, ThreadPoolExecutor(3) as threads:
        choices = [[name] for name in ORIGINAL]
        patches = [changes.diff(paths) for paths in choices]
        assert list(threads.map(changes.diff, choices * 100)) == patches * 100


def test_a_cancelled_apply_ends_first_and_blocks_no_loop(saved, project):
    async def main(lock):
        changes = await agentbox.AsyncChanges.open(saved)
        fcntl.flock(lock, fcntl.LOCK_EX)  # as another process's apply would
        task = asyncio.ensure_future(changes.apply())
        await asyncio.sleep(0)
        task.cancel()
        for _ in range(5):
            await asyncio.sleep(0)
        assert not task.done()
        lock.close()
        await asyncio.wait([task], timeout=PATIENCE)
        assert (task.cancelled(), files(project)["a"]) == (True, "new\n")

    (path,) = saved.iterdir()
    with path.open() as lock:
        asyncio.run(main(lock))


def test_a_forked_child_can_only_read_and_close(saved):
    source = """
        import agentbox, os, sys, warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        changes = agentbox.Changes.open(sys.argv[1])
        if os.fork() == 0:
            try:
                changes.apply()
            except agentbox.LostError:
                print(len(changes))
            changes.close()
            sys.exit()
        os.wait()
        print(changes.diff().count(b"+new"))
    """
    assert run_script(source, saved).split() == ["3", "3"]


def test_the_lists_add_to_a_policy_files(make, project, tmp_path, data_folder):
    lines = ["mount = project:/workspace:cow", "hide = a", "read-only = sub", "volume = v:/v"]
    lines += ["changes = out", "data-folder = store"]
    (policy := tmp_path / "policy").write_text("\n".join(lines))
    script = "cat a b; for f in sub/c b /v/f /w/f new; do true >>$f && echo $f; done"
    with make(policy=policy, read_only=[Path("b"), "-absent"], volumes=["w:/w"]) as box:
        assert box.shell(script).stdout_text.split() == ["b", "/v/f", "/w/f", "new"]
    assert states(Changes.open(tmp_path / "out")) == {"new": "pending"}
    assert [volume.name for volume in agentbox.list_volumes(data_folder=data_folder)] == ["v", "w"]
    box = make(policy=policy, hide=iter(["b"]), changes=tmp_path / "other")
    assert box.shell("cat a b sub/c").stdout == b"c\n"


@pytest.mark.parametrize("name", ["hide", "read_only", "volumes"])
def test_one_string_is_no_list(name):
    with pytest.raises(TypeError, match=f"{name} must be a list"):
        agentbox.Sandbox(**{name: ".env"})


def test_volumes(make, data_folder, tmp_path):
    place = {"tenant": "acme", "data_folder": data_folder}
    for _ in range(2):
        agentbox.create_volume("notes", **place)
    (volume,) = agentbox.list_volumes(**place)
    assert volume.name == "notes"
    assert abs(volume.stored_ns / 1e9 - time.time()) < PATIENCE
    assert agentbox.list_volumes(data_folder=data_folder) == []
    with make(volumes=["notes"], state_folder=tmp_path / "state", **place) as box:
        box.write_file("kept", "text")
        with pytest.raises(OSError, match="notes") as caught:
            agentbox.remove_volume("notes", **place)
        assert caught.value.errno == errno.EBUSY
    assert (volume.path / "kept").read_text() == "text"
    agentbox.remove_volume("notes", **place)
    with pytest.raises(FileNotFoundError):
        agentbox.remove_volume("notes", **place)
    with pytest.raises(PolicyError):
        agentbox.create_volume("../notes", **place)
