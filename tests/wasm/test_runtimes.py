"""Finding the runtimes, and saying what is missing."""

import os
import shutil
from pathlib import Path

import pytest
from modules import TOOL

import agentbox


def without(monkeypatch, *names):
    for name in names:
        monkeypatch.setenv(f"AGENTBOX_{name}", "/absent")


def test_create_and_doctor_name_both_when_both_are_missing(make, monkeypatch):
    without(monkeypatch, "WASMTIME", "PYODIDE")
    with pytest.raises(agentbox.UnavailableError, match=r"pip install .*npm install") as raised:
        make()
    diagnosis = agentbox.doctor()
    assert diagnosis.ok
    assert not diagnosis.levels["wasm"].in_force
    assert diagnosis.levels["wasm"].fix in str(raised.value)
    assert not agentbox.doctor(isolation="wasm").ok


@pytest.mark.parametrize(("name", "words"), [("PYODIDE", "npm install"), ("NODE", "Node.js")])
def test_modules_need_only_wasmtime(make, tools, monkeypatch, name, words):
    without(monkeypatch, name)
    box = make()
    assert box.exec([TOOL]).ok
    with pytest.raises(agentbox.UnavailableError, match=words):
        box.run_code("1")
    with pytest.raises(agentbox.UnavailableError, match=words):
        agentbox.Pool(1, isolation="wasm", preload=[])
    with agentbox.Pool(1, isolation="wasm", mounts=[tools]) as pool:
        assert pool.run([TOOL]).ok
    finding = agentbox.doctor().levels["wasm"]
    assert finding.in_force
    assert words in finding.fix


def test_cells_need_only_pyodide(make, monkeypatch):
    without(monkeypatch, "WASMTIME")
    with pytest.raises(agentbox.UnavailableError, match="pip install"):
        make().exec([TOOL])
    diagnosis = agentbox.doctor(isolation="wasm")
    assert (diagnosis.ok, diagnosis.isolation) == (True, "wasm")
    assert "pip install" in diagnosis.levels["wasm"].fix


def test_doctor_finds_no_gap_and_stores_nothing(tmp_path):
    finding = agentbox.doctor(data_folder=tmp_path).levels["wasm"]
    assert (finding.in_force, finding.fix) == (True, None)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("name", "given", "words"),
    [("WASMTIME", "note", "Wasmtime fails"), ("PYODIDE", ".", "Pyodide can't start")],
)
def test_doctor_reports_a_broken_runtime(monkeypatch, folder, name, given, words):
    shutil.copy(folder / "note", folder / "pyodide.mjs")
    monkeypatch.setenv(f"AGENTBOX_{name}", str(folder / given))
    diagnosis = agentbox.doctor(isolation="wasm")
    assert not diagnosis.ok
    assert words in diagnosis.levels["wasm"].fix


@pytest.mark.parametrize("place", ["data/wasm", "venv/lib/python3.99/site-packages"])
def test_wasmtime_is_found_where_pip_puts_it(make, monkeypatch, tmp_path, place):
    library = Path(os.environ["AGENTBOX_WASMTIME"])
    copy = tmp_path / place / library.relative_to(library.parents[2])
    copy.parent.mkdir(parents=True)
    copy.write_text("this one")
    monkeypatch.delenv("AGENTBOX_WASMTIME")
    monkeypatch.setenv("PATH", f"{tmp_path}/venv/bin")
    assert make(data_folder=tmp_path / "data").read_file("/.wasm/libwasmtime.so") == b"this one"


def test_no_mount_lets_a_guest_rewrite_a_runtime(make, monkeypatch, folder):
    monkeypatch.setenv("AGENTBOX_WASMTIME", str(folder / "note"))
    assert make([f"{folder}:/data"]).isolation == "wasm"
    with pytest.raises(agentbox.PolicyError, match="the guest could"):
        make([f"{folder}:/data:rw"])


@pytest.mark.parametrize("prefix", ["project", "outside"])
def test_no_link_that_a_guest_can_leave_is_taken_for_a_runtime(make, monkeypatch, folder, prefix):
    project = folder / "project"
    for name, target in ("project", folder / "note"), ("outside", "../../project/bin/node"):
        (folder / name / "bin").mkdir(parents=True)
        (folder / name / "bin/node").symlink_to(target)
    monkeypatch.delenv("AGENTBOX_NODE", raising=False)
    monkeypatch.setenv("PATH", f"{folder}/{prefix}/bin")
    assert make([f"{project}:/data"]).read_file("/.wasm/node") == b"canary"
    with pytest.raises(agentbox.PolicyError, match="the guest could"):
        make([f"{project}:/data:rw"])
