"""The cache of compiled modules."""

import os

import pytest
from modules import TOOL, exiting, run_module

import agentbox


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "data/wasm-cache-1"


@pytest.fixture
def box(make, cache):
    return make(data_folder=cache.parent)


def entry_of(box, cache, module):
    before = set(cache.glob("*"))
    run_module(box, module)
    (entry,) = set(cache.glob("*")) - before
    return entry


def code_of(box, cache, module):
    stored = entry_of(box, cache, module).read_bytes()
    assert stored.startswith(module)
    return stored[len(module) :]


def test_a_later_sandbox_runs_the_cached_code(make, box, cache):
    """Which is why no guest may write there."""
    entry_of(box, cache, exiting(1)).write_bytes(exiting(1) + code_of(box, cache, exiting(2)))
    assert run_module(make(data_folder=cache.parent), exiting(1)).exit_code == 2


def test_another_module_under_the_same_key_is_a_miss(box, cache):
    entry = entry_of(box, cache, exiting(1))
    entry.write_bytes(exiting(2) + code_of(box, cache, exiting(2)))
    assert run_module(box, exiting(1)).exit_code == 1
    assert entry.read_bytes().startswith(exiting(1))


def test_code_that_wasmtime_turns_down_is_compiled_afresh(box, cache):
    entry_of(box, cache, exiting(1)).write_bytes(exiting(1) + b"nonsense")
    assert run_module(box, exiting(1)).exit_code == 1


def test_a_guests_own_compiled_code_is_never_run(box, cache):
    assert run_module(box, code_of(box, cache, exiting(1))).reason == "exec_failed"


def test_an_invalid_module_leaves_nothing(box, cache):
    assert run_module(box, exiting(1)[:-1]).exit_code == 126
    assert list(cache.iterdir()) == []


def test_no_mount_lets_a_guest_write_there(make, box, cache):
    assert box.exec([TOOL]).ok
    for folder in cache, cache.parent, cache.parent.parent:
        with pytest.raises(agentbox.PolicyError, match="the guest could"):
            make([f"{folder}:/data:rw"], data_folder=cache.parent)
    assert make([f"{cache}:/data"], data_folder=cache.parent).exec([TOOL]).ok


def test_a_cache_that_others_can_write_to_is_ignored(box, cache):
    entry_of(box, cache, exiting(1)).write_bytes(exiting(1) + code_of(box, cache, exiting(2)))
    assert run_module(box, exiting(1)).exit_code == 2
    cache.chmod(0o777)
    assert run_module(box, exiting(1)).exit_code == 1


def test_tenants_share_no_entry(make, cache, tmp_path):
    for tenant in "one", "one", "two":
        box = make(data_folder=cache.parent, tenant=tenant, state_folder=tmp_path / "state")
        assert run_module(box, exiting(1)).exit_code == 1
    assert len(list(cache.iterdir())) == 2


@pytest.mark.parametrize(("count", "size", "left"), [(1100, 1, 1024), (6, 200 << 20, 7)])
def test_it_is_bounded_and_keeps_what_was_used_last(box, cache, count, size, left):
    used = entry_of(box, cache, exiting(1))
    os.utime(used, (0, 0))
    for age in range(1, count + 1):
        with open(cache / str(age), "wb") as sparse:
            sparse.truncate(size)
        os.utime(cache / str(age), (age, age))
    run_module(box, exiting(1))
    entry_of(box, cache, exiting(2))
    assert len(list(cache.iterdir())) == left
    assert used.exists()
    assert not (cache / "1").exists()


def test_a_module_runs_where_nothing_can_be_cached(make):
    assert run_module(make(data_folder="/proc/absent"), exiting(1)).exit_code == 1
