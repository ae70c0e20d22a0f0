"""Which interpreter the guest gets."""

import os
import subprocess
import sys

import pytest

import agentbox


def test_the_default_is_the_callers_interpreter_with_its_packages(box):
    source = "import sys, pytest; print(sys.version, sys.prefix, pytest.__version__)"
    result = box.exec(["python3", "-c", source])
    assert result.stdout_text == f"{sys.version} {sys.prefix} {pytest.__version__}\n"


def test_another_environment_is_shown_read_only_and_without_its_settings(tmp_path, monkeypatch):
    base = os.path.realpath(sys.executable)
    subprocess.run([base, "-m", "venv", "--without-pip", tmp_path], check=True)
    (module := next(tmp_path.glob("lib/*/site-packages")) / "canary.py").write_text("print(1)")
    (tmp_path / "pip.conf").touch()
    with agentbox.Sandbox(python=tmp_path) as box:
        assert box.exec(["python3", "-m", "canary"]).stdout == b"1\n"
        with pytest.raises(FileNotFoundError):
            box.stat(tmp_path / "pip.conf")
        with pytest.raises(OSError, match="Read-only"):
            box.write_file(module, "")

    monkeypatch.setattr(sys, "executable", str(tmp_path / "bin/python"))
    for python, shown in (None, True), (True, True), (False, False):
        assert agentbox.run(["test", "-e", module], python=python).ok == shown
