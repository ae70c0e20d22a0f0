"""Caps and budgets that sandboxes share."""

import contextlib

import pytest

import agentbox
from support import PATIENCE, start_script


@pytest.fixture
def state(tmp_path):
    return tmp_path / "state"


def test_a_budget_is_spent_and_reset(make, state):
    box = make(tenant="acme", tenant_exec_budget=1, state_folder=state)
    assert box.exec(["true"]).ok
    with pytest.raises(agentbox.BudgetError) as caught:
        box.exec(["true"])
    assert caught.value.labels == {"tenant": "acme"}
    usage = agentbox.tenant_usage("acme", state_folder=state)
    assert (usage.sandboxes, usage.execs) == (1, 1)
    assert agentbox.reset_tenant("acme", state_folder=state).execs == 1
    assert agentbox.tenant_usage("acme", state_folder=state).execs == 0
    assert box.exec(["true"]).ok


def test_four_workers_share_an_exec_budget_exactly(state):
    source = """
        import agentbox, sys
        with agentbox.Sandbox(tenant="acme", tenant_exec_budget=101, state_folder=sys.argv[1]) as b:
            print("ready")
            input()
            try:
                while b.exec(["true"]).ok:
                    print("ran")
            except agentbox.BudgetError:
                print("spent")
    """
    with contextlib.ExitStack() as stack:
        workers = [stack.enter_context(start_script(source, state)) for _ in range(4)]
        assert [worker.stdout.readline() for worker in workers] == ["ready\n"] * 4
        assert agentbox.tenant_usage("acme", state_folder=state).sandboxes == 4
        for worker in workers:
            print(file=worker.stdin, flush=True)
        words = "".join(worker.communicate(timeout=PATIENCE)[0] for worker in workers).split()
    assert (words.count("ran"), words.count("spent")) == (101, 4)
    usage = agentbox.tenant_usage("acme", state_folder=state)
    assert (usage.sandboxes, usage.execs) == (0, 101)


def test_the_count_of_sandboxes_is_capacity(make, state):
    first = make(tenant="acme", tenant_sandboxes=1, state_folder=state)
    with pytest.raises(agentbox.CapacityError):
        make(tenant="acme", state_folder=state)
    first.close()
    assert make(tenant="acme", state_folder=state).exec(["true"]).ok


def test_a_cpu_budget_is_named_among_the_limits(make, state):
    box = make(tenant="acme", tenant_cpu_budget="100ms", state_folder=state)
    result = box.shell("while :; do :; done")
    assert (result.reason, result.limits_hit) == ("cpu_time", {"tenant_cpu_budget"})
    assert agentbox.tenant_usage("acme", state_folder=state).cpu_time >= 0.1


def test_caps_work_with_a_cgroup_and_are_refused_without(make, state):
    caps = {"tenant_memory": "32m", "tenant_cpus": 1.5, "tenant_pids": 64, "tenant_cpu_weight": 50}
    caps |= {"tenant_memory_reservation": "8m", "tenant": "acme", "state_folder": state}
    if "cgroup_memory" in make().layers:
        assert "tenant_memory" in make(**caps).exec(["python3", "-c", "b'x' * 2**27"]).limits_hit
    else:
        with pytest.raises(agentbox.UnavailableError, match="cgroup"):
            make(**caps)


@pytest.mark.parametrize("function", [agentbox.tenant_usage, agentbox.reset_tenant])
def test_an_unknown_or_bad_name_raises(function, state):
    with pytest.raises(FileNotFoundError):
        function("nobody", state_folder=state)
    with pytest.raises(agentbox.PolicyError, match="tenant"):
        function("a/b", state_folder=state)
