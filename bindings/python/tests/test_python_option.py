"""Which interpreter the guest gets."""

import os
import subprocess
import sys
import textwrap

import pytest

import agentbox
from support import WITHOUT_NAMESPACES, run_script


def test_the_default_is_the_callers_interpreter_with_its_packages(make, level):
    source = "import sys, pytest; print(sys.version, sys.prefix, pytest.__version__)"
    result = make(isolation=level).exec(["python3", "-c", source])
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


@pytest.fixture
def private_python(tmp_path):
    """An environment, with a module `canary`, in a home that only its owner can enter."""
    (home := tmp_path / "home").mkdir(mode=0o700)
    (home / "secret").write_text("secret")
    base = os.path.realpath(sys.executable)
    subprocess.run([base, "-m", "venv", "--without-pip", "--copies", home / "venv"], check=True)
    (next(home.glob("venv/lib/*/site-packages")) / "canary.py").write_text("print(1)")
    return home / "venv/bin/python"


def test_the_default_works_under_a_private_home(level, private_python, monkeypatch):
    monkeypatch.setattr(sys, "executable", str(private_python))
    with agentbox.Sandbox(isolation=level) as box:
        assert box.exec(["python3", "-m", "canary"]).stdout == b"1\n"
        assert not box.exec(["cat", private_python.parents[2] / "secret"]).ok


def test_the_default_works_when_auto_falls_back(landlock, private_python):
    source = """
        import agentbox, sys
        sys.executable = sys.argv[1]
        with agentbox.Sandbox(isolation="auto") as box:
            print(box.isolation, box.exec(["python3", "-m", "canary"]).stdout_text, end="")
    """
    assert (
        run_script(WITHOUT_NAMESPACES + textwrap.dedent(source), private_python) == "landlock 1\n"
    )
