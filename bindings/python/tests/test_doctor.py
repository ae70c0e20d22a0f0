"""The diagnosis."""

import pickle
import textwrap

import pytest

import agentbox
from support import WITHOUT_NAMESPACES, count_descriptors, run_script


def test_it_agrees_with_a_real_sandbox(level):
    diagnosis = agentbox.doctor(isolation=level)
    with agentbox.Sandbox(isolation=level) as box:
        info = box.info
    assert (diagnosis.ok, diagnosis.isolation) == (True, level)
    assert list(diagnosis.levels)[:5] == ["namespaces", "landlock", "gvisor", "microvm", "emulated"]
    assert diagnosis.levels[level] == agentbox.Finding(name=level, in_force=True, fix=None)
    assert {name for name, layer in diagnosis.layers.items() if layer.in_force} == info.layers
    assert diagnosis.landlock_abi == info.landlock_abi
    assert diagnosis.cgroup_version == info.cgroup_version
    assert pickle.loads(pickle.dumps(diagnosis)) == diagnosis


def test_a_gap_is_a_finding_with_a_fix(tmp_path):
    (path := tmp_path / "agent.policy").write_text("require = watchdog, cgroup_memory")
    diagnosis = agentbox.doctor(policy=path)
    assert not diagnosis.ok
    gaps = [diagnosis.layers[name] for name in ("watchdog", "cgroup_memory")]
    assert sorted((gap.in_force, bool(gap.fix)) for gap in gaps) == [(False, True), (True, False)]


def test_a_missing_kernel_is_named_and_spoils_no_verdict(tmp_path):
    diagnosis = agentbox.doctor(data_folder=tmp_path)
    assert diagnosis.ok
    assert diagnosis.layers["own_kernel"] == agentbox.Finding(
        name="own_kernel", in_force=False, fix=None
    )
    with pytest.raises(agentbox.UnavailableError, match="agentbox kernel") as raised:
        agentbox.Sandbox(isolation="emulated", data_folder=tmp_path)
    assert diagnosis.levels["emulated"].fix in str(raised.value)


def test_without_namespaces_it_names_the_level_that_works(landlock, tmp_path):
    source = """
        import agentbox, sys
        for options in {}, {"isolation": "auto"}, {"mounts": [f"{sys.argv[1]}:/data"]}:
            found = agentbox.doctor(**options)
            print(found.ok, found.isolation, bool(found.levels["namespaces"].fix))
    """
    lines = run_script(WITHOUT_NAMESPACES + textwrap.dedent(source), tmp_path).splitlines()
    assert lines == ["False landlock True", "True landlock True", "False None True"]


@pytest.mark.parametrize("options", [{"memory": 512}, {"memroy": 1}, {"mounts": ["/no/such"]}])
def test_bad_options_raise(options):
    with pytest.raises(agentbox.PolicyError):
        agentbox.doctor(**options)


def test_it_leaves_no_descriptor_behind():
    agentbox.doctor()
    before = count_descriptors()
    agentbox.doctor()
    assert count_descriptors() == before
