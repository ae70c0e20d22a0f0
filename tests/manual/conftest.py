"""What the snippets take for granted: an installed library, hosts, images and a project."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import pytest
import world

REPOSITORY = Path(__file__).resolve().parents[2]
sys.path.append(str(REPOSITORY / "tests/images"))
from making import Layout, file, saved  # noqa: E402

PROJECT = {
    "Makefile": "all test:\n\t@echo made\nfix:\n\t@echo fixed | tee src/a docs/a\n",
    "fix.py": "open('src/a', 'w').write('fixed' + open('.env').read())\n",
    "hello.c": "#include <stdio.h>\nint main(int n, char **words) { puts(words[n - 1]); }\n",
    ".env": "KEY=canary",
    "src/a": "",
    "docs/a": "",
}


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())


def offer_python(stage):
    """This machine's interpreter stands in for the registry's image."""
    program = Path("/usr/bin/python3").resolve()
    library = Path("/usr/lib", program.name)
    linked = re.findall(r"/\S+", subprocess.check_output(["ldd", program], text=True))
    parts = [*map(Path, linked), library / "os.py", *library.glob("encodings/*.py")]
    entries = [file(str(part)[1:], part.read_bytes(), mode=0o755) for part in parts]
    entries.append(file("usr/bin/python3", program.read_bytes(), mode=0o755))
    layout = Layout(stage / "layout")
    manifest = layout.image(entries, packing="")
    served = stage / "site/v2/library/python"
    put(served / "manifests/3.12-slim", layout.file_of(manifest).read_bytes())
    for blob in layout.config, *layout.layers:
        put(served / "blobs" / blob["digest"], layout.file_of(blob).read_bytes())


def offer_requests(stage):
    name = "requests-1-py3-none-any.whl"
    link = f'<!DOCTYPE html><a href="https://files.pythonhosted.org/{name}">{name}</a>'
    put(stage / "site/simple/requests/index.html", link)
    with zipfile.ZipFile(stage / "site" / name, "w") as wheel:
        wheel.writestr("requests-1.dist-info/METADATA", "Name: requests\nVersion: 1\n")
        wheel.writestr("requests-1.dist-info/WHEEL", "Wheel-Version: 1.0\n")


def name_hosts(stage):
    put(stage / "hosts", f"127.0.0.1 localhost\n{world.ADDRESS} {' '.join(world.NAMES)}\n")
    (stage / "certs").mkdir()
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=ours"
    command += " -keyout key.pem -out certs/ca-certificates.crt -addext subjectAltName="
    command += ",".join(f"DNS:{name}" for name in world.NAMES)
    subprocess.run(command.split(), cwd=stage, check=True, capture_output=True)


@pytest.fixture(scope="session")
def stage():
    """It has copies of everything, since the world covers places where a checkout may lie."""
    os.umask(0o022)
    with tempfile.TemporaryDirectory(dir="/var/tmp", prefix="agentbox-test-") as name:
        stage = Path(name)
        stage.chmod(0o755)
        shutil.copytree(REPOSITORY / "build/stage", stage / "prefix", symlinks=True)
        shutil.copytree(REPOSITORY / "bindings/python/agentbox", stage / "python/agentbox")
        for part in "wasmtime", "node_modules":
            shutil.copytree(REPOSITORY / "build/wasm" / part, stage / "wasm" / part, symlinks=True)
        for prepare in offer_python, offer_requests, name_hosts:
            prepare(stage)
        yield stage


@pytest.fixture
def project(stage):
    home = Path(tempfile.mkdtemp(dir=stage))
    for name, content in PROJECT.items():
        put(home / "project" / name, content)
    put(home / "project/app.tar", saved([file("hello", "app")]))
    subprocess.run(["chown", "-R", "65534:65534", home / "project"], check=True)
    return home / "project"


@pytest.fixture
def shell(stage, project):
    """Runs a script in the project, and returns all that it printed."""
    environment = {
        "PATH": f"{stage}/prefix/bin:/usr/bin:/bin:/usr/local/bin",
        "HOME": project.parent,
        "XDG_RUNTIME_DIR": project.parent,
        "PYTHONPATH": stage / "python",
        "CPATH": stage / "prefix/include",
        "AGENTBOX_LIBRARY": stage / "prefix/lib/libagentbox.so",
        "AGENTBOX_WASMTIME": next(stage.glob("wasm/wasmtime/linux-*/_libwasmtime.so")),
        "AGENTBOX_PYODIDE": stage / "wasm/node_modules/pyodide",
    } | dict.fromkeys(["LIBRARY_PATH", "LD_LIBRARY_PATH"], stage / "prefix/lib")

    def shell(script):
        command = ["unshare", "--net", "--mount", "/usr/bin/python3", "-B", world.__file__, stage]
        streams = {
            "stdin": subprocess.DEVNULL,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.STDOUT,
        }
        done = subprocess.run(
            [*command, "bash", "-ec", script],
            cwd=project,
            env=environment,
            text=True,
            check=False,
            **streams,
        )
        assert done.returncode == 0, f"{script}\n{done.stdout}"
        return done.stdout

    return shell
