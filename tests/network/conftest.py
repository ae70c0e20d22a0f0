"""Guests with allow_hosts, against servers of our own. Start it through ./run."""

import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest
import servers

LEVEL = os.environ.get("AGENTBOX_TEST_ISOLATION", "namespaces")


@pytest.fixture(scope="session")
def stage():
    """A folder that any user may read, and that each guest has at /stage."""
    assert os.environ.get("AGENTBOX_TEST_APART"), "these tests need tests/network/run"
    with tempfile.TemporaryDirectory(dir="/var/tmp", prefix="agentbox-test-") as name:
        folder = Path(name)
        folder.chmod(0o755)
        shutil.copy(os.environ["AGENTBOX"], folder)
        (folder / "site").mkdir()
        (folder / "site/hello").write_text("hello\n")
        (folder / "site/large").write_bytes(os.urandom(20 << 20))
        servers.start(folder)
        yield folder


@pytest.fixture(params=[0, 65534], ids=["root", "user"])
def run(request, stage):
    """Runs a shell script. Other words are further lines of the policy."""
    folder = Path(tempfile.mkdtemp(dir=stage))
    os.chown(folder, request.param, request.param)
    for seen in servers.lookups, servers.requests, servers.tunnels:
        seen.clear()

    def run(script, hosts, *lines, env=None, input=""):
        lines = [*lines, *(f"allow-host = {host}" for host in hosts.split())]
        lines += [f"mount = {stage}:/stage", "audit = log", "timeout = 100"]
        lines += [f"isolation = {LEVEL}"]
        if LEVEL in ("microvm", "emulated"):
            lines += [f"data-folder = {os.environ['AGENTBOX_TEST_DATA_FOLDER']}"]
        (folder / "policy").write_text("\n".join(lines))
        (folder / "log").unlink(missing_ok=True)
        done = subprocess.run(
            [stage / "agentbox", "run", "--policy=policy", "--result=result", "sh", "-ec", script],
            cwd=folder,
            env=env or {},
            user=request.param,
            group=request.param,
            extra_groups=[],
            input=input,
            capture_output=True,
            text=True,
        )
        assert done.returncode != 125, done.stderr
        log = (folder / "log").read_text()
        attempts = [r for r in map(json.loads, log.splitlines()) if r["event"] == "network"]
        return SimpleNamespace(
            out=done.stdout,
            err=done.stderr,
            message=json.loads((folder / "result").read_text())["message"],
            log=log,
            attempts=attempts,
            refused=[(r["name"], r["port"], r["cause"]) for r in attempts if r["cause"]],
        )

    run.nested = LEVEL != "namespaces"
    run.root = request.param == 0
    return run


@pytest.fixture
def python(run):
    """The same for a Python program."""
    return lambda code, *rest, **more: run("python3 -", *rest, input=code, **more)
