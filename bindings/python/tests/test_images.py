"""Images as the root, and the store. No test here can reach a registry."""

import asyncio
import contextlib
import errno
import io
import os
import pickle
import queue
import signal
import threading
import time
from pathlib import Path

import pytest

import agentbox
from agentbox import LostError, PolicyError
from images import GREETING, Skopeo, write_archive
from support import PATIENCE, count_settled_descriptors, run_script, start_script

QUICK, SLOW = "registry.invalid/quick:1", "registry.invalid/slow:1"


@pytest.fixture(autouse=True)
def skopeo(tmp_path, monkeypatch):
    """The only program on PATH."""
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    with contextlib.closing(Skopeo(tmp_path / "bin")) as fake:
        yield fake


@pytest.fixture
def archive(tmp_path):
    return write_archive(tmp_path / "image.tar")


@pytest.fixture
def root(tmp_path):
    (tmp_path / "root").mkdir()
    (tmp_path / "root/greeting").write_bytes(GREETING)
    return tmp_path / "root"


def test_import_list_use_and_remove(make, archive, data_folder):
    assert agentbox.list_images(data_folder=data_folder) == []
    image = agentbox.import_image(archive, name="tiny.invalid/a:1", data_folder=data_folder)
    assert (image.name, image.id[:7], image.size) == ("tiny.invalid/a:1", "sha256:", len(GREETING))
    assert abs(image.stored_ns / 1e9 - time.time()) < PATIENCE
    assert (image.path / "greeting").read_bytes() == GREETING
    assert agentbox.list_images(data_folder=data_folder) == [pickle.loads(pickle.dumps(image))]

    box = make(image=image.name, data_folder=data_folder)
    agentbox.remove_image(image.id, data_folder=data_folder)
    assert agentbox.list_images(data_folder=data_folder) == []
    assert box.read_file("/greeting") == GREETING
    with pytest.raises(FileNotFoundError):
        agentbox.remove_image(image.name, data_folder=data_folder)


def test_the_default_python_steps_aside(make, root, tmp_path):
    (policy := tmp_path / "policy").write_text("image = ./root")
    for options in {"image": root}, {"image": root, "python": False}, {"policy": policy}:
        assert make(**options).read_file("/greeting") == GREETING
    for options in {"image": root}, {"policy": policy}:
        with pytest.raises(PolicyError, match="image or python"):
            make(python=True, **options)
    policy.write_text("python = /usr/bin/python3")
    with pytest.raises(PolicyError, match="image or python"):
        make(image=root, policy=policy)


def test_a_path_object_is_never_a_reference(root, skopeo, data_folder, monkeypatch):
    monkeypatch.chdir(root.parent)
    agentbox.Sandbox(image=Path("./root"), data_folder=data_folder).close()
    assert skopeo.calls == []
    agentbox.Sandbox(image="root", data_folder=data_folder).close()
    assert len(skopeo.calls) == 1
    with pytest.raises(FileNotFoundError):
        agentbox.remove_image(Path("root"), data_folder=data_folder)
    agentbox.remove_image("root", data_folder=data_folder)


def test_a_pool_pulls_its_image_once(make_pool, skopeo, data_folder):
    records = []
    pool = make_pool(size=1, image=QUICK, data_folder=data_folder, audit=records.append)
    for _ in range(2):
        with pool.acquire() as box:
            assert box.read_file("/greeting") == GREETING
    assert len(skopeo.calls) == 1
    assert [record["event"] for record in records].count("destroy") == 2


def test_a_forked_child_refuses_a_relative_image_that_has_moved(root):
    source = """
        import agentbox, os, warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        pool = agentbox.Pool(1, image="./root")
        for folder in ".", "/":
            if os.fork() == 0:
                os.chdir(folder)
                try:
                    print(pool.acquire().stat("/greeting").size)
                except agentbox.PolicyError as error:
                    print(error.step)
                os._exit(0)
            os.wait()
    """
    assert run_script(source, cwd=root.parent).split() == [str(len(GREETING)), "pool"]


def test_pull_takes_its_options(skopeo, data_folder):
    progress = io.StringIO()
    assert agentbox.pull_image(QUICK, data_folder=data_folder, progress=progress).name == QUICK
    assert "Copying blob" in progress.getvalue().splitlines()
    image = agentbox.pull_image(QUICK, name="a.invalid/b:2", data_folder=data_folder, insecure=True)
    assert image.name == "a.invalid/b:2"
    assert ["tls-verify=false" in call for call in skopeo.calls] == [False, True]


def test_progress_comes_while_the_pull_runs(skopeo, data_folder):
    class Releasing:
        def write(self, text):
            if "Copying blob" in text:
                skopeo.release()

    agentbox.pull_image(SLOW, data_folder=data_folder, progress=Releasing(), timeout=PATIENCE)


def test_limits(archive, data_folder):
    for name, value in ("max_size", "4k"), ("max_files", 1):
        with pytest.raises(OSError, match=name):
            agentbox.import_image(archive, data_folder=data_folder, **{name: value})
        with pytest.raises(OSError, match=name):
            agentbox.pull_image(QUICK, data_folder=data_folder, **{name: value})
        with pytest.raises(PolicyError, match=name):
            agentbox.import_image(archive, data_folder=data_folder, **{name: 0})
    with pytest.raises(TimeoutError):
        agentbox.pull_image(SLOW, data_folder=data_folder, timeout="50ms")
    assert agentbox.list_images(data_folder=data_folder) == []


def test_bad_progress_starts_no_pull(skopeo, data_folder):
    for progress in io.BytesIO(), True:
        with pytest.raises(TypeError):
            agentbox.pull_image(QUICK, data_folder=data_folder, progress=progress)
    assert skopeo.calls == []


def test_failures_are_raised_and_hold_no_descriptor(make, make_pool, skopeo, root, data_folder):
    make(image=root).close()
    before, kept = count_settled_descriptors(), []
    (skopeo.folder / "skopeo").unlink()
    for start in make, make_pool:
        with pytest.raises(agentbox.UnavailableError, match="skopeo") as caught:
            start(image=QUICK, data_folder=data_folder)
        kept.append(caught)
        with pytest.raises(FileNotFoundError) as caught:
            start(image=root / "absent")
        kept.append(caught)
    with pytest.raises(agentbox.UnavailableError, match="skopeo") as caught:
        agentbox.pull_image(QUICK, data_folder=data_folder, progress=io.StringIO())
    assert count_settled_descriptors() <= before


def test_a_bad_log_is_refused_before_the_pull(skopeo, data_folder):
    with pytest.raises(PolicyError, match="audit_fd") as caught:
        agentbox.Sandbox(image=QUICK, data_folder=data_folder, audit_fd=999)
    assert (caught.value.errno, skopeo.calls) == (errno.EBADF, [])


@pytest.fixture(params=[agentbox.AsyncSandbox, agentbox.AsyncPool])
def kind(request):
    return request.param


def test_the_loop_runs_during_a_pull(kind, skopeo, data_folder):
    async def main():
        made = kind(image=SLOW, data_folder=data_folder)
        starts = [asyncio.ensure_future(made) for _ in range(2)]
        await asyncio.to_thread(skopeo.await_start)
        assert not any(start.done() for start in starts)
        skopeo.release()
        assert await asyncio.gather(*starts) == [made, made]
        async with made, made if kind is agentbox.AsyncSandbox else made.acquire() as box:
            return await box.read_file("/greeting")

    assert asyncio.run(main()) == GREETING


@pytest.mark.parametrize("how", ["cancel", "close"])
def test_giving_up_waits_for_no_pull(kind, how, skopeo, data_folder):
    async def main():
        made = kind(image=SLOW, data_folder=data_folder, audit=lambda record: None)
        start = asyncio.ensure_future(made)
        await asyncio.to_thread(skopeo.await_start)
        if how == "cancel":
            start.cancel()
        else:
            await asyncio.wait_for(made.close(), PATIENCE)
        await asyncio.wait([start], timeout=PATIENCE)
        assert start.cancelled() or isinstance(start.exception(), LostError)
        assert made.closed

    others = set(threading.enumerate())
    asyncio.run(main())
    assert agentbox.list_images(data_folder=data_folder) == []
    skopeo.release()
    for thread in set(threading.enumerate()) - others:
        thread.join(PATIENCE)
    assert [image.name for image in agentbox.list_images(data_folder=data_folder)] == [SLOW]


def test_an_abandoned_sandbox_is_ended(skopeo, data_folder):
    events = queue.SimpleQueue()

    async def main():
        box = agentbox.AsyncSandbox(image=SLOW, data_folder=data_folder, audit=events.put)
        starts = [asyncio.ensure_future(box) for _ in range(2)]
        await asyncio.to_thread(skopeo.await_start)
        await box.close()
        return await asyncio.gather(*starts, return_exceptions=True)

    kept = asyncio.run(main())
    assert [type(failure) for failure in kept] == [LostError] * 2
    skopeo.release()
    while events.get(timeout=PATIENCE)["event"] not in ("error", "destroy"):  # ready or not
        pass


@pytest.mark.parametrize("call", ["Sandbox(image=", "pull_image("])
def test_ctrl_c_interrupts_a_pull(call, skopeo, data_folder):
    source = f"""
        import agentbox, signal, sys
        signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            agentbox.{call}sys.argv[1], data_folder=sys.argv[2])
        except KeyboardInterrupt:
            print("interrupted")
    """
    with start_script(source, SLOW, data_folder) as script:
        skopeo.await_start()
        os.kill(script.pid, signal.SIGINT)
        assert script.communicate(timeout=PATIENCE) == ("interrupted\n", "")
