"""A folder of one's own in which to call the command, and the shapes of JSON."""

import json
import os
import socket
import subprocess
import tempfile
import unittest
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
SAMPLES = HERE / "samples"
TYPES = {
    bool: "boolean",
    int: "integer",
    float: "number",
    str: "string",
    list: "list",
    dict: "object",
    type(None): "null",
}

Shapes = dict[str, set[str]]


def add_shapes(shapes: Shapes, path: str, value: object) -> None:
    """Notes the type of `value` and of everything in it."""
    shapes.setdefault(path, set()).add(TYPES[type(value)])
    if isinstance(value, dict):
        for key, inner in value.items():
            add_shapes(shapes, f"{path}.{key}", inner)
    elif isinstance(value, list):
        for inner in value:
            add_shapes(shapes, f"{path}[]", inner)


class Place:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.data = path / "xdg/agentbox"

    def call(self, *words: str, stdin: str = "") -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            [os.environ["AGENTBOX"], *words],
            cwd=self.path,
            env={**os.environ, "XDG_DATA_HOME": str(self.data.parent)},
            input=stdin,
            capture_output=True,
            text=True,
            check=False,
        )

    def succeed(self, *words: str) -> str:
        done = self.call(*words)
        assert done.returncode == 0, done
        return done.stdout

    def ask(self, *words: str) -> Any:
        return json.loads(self.succeed(*words, "--json"))

    def write(self, name: str | Path, content: bytes, mode: int = 0o600) -> Path:
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        path.chmod(mode)
        return path

    def private(self, name: str | Path) -> Path:
        path = self.path / name
        path.mkdir(0o700, parents=True, exist_ok=True)
        return path

    def records(self, name: str = "log") -> list[Any]:
        return [json.loads(line) for line in (self.path / name).read_text().splitlines()]

    def has_cgroups(self) -> bool:
        wanted = "cgroup_memory,cgroup_cpu,cgroup_pids"
        return self.call("run", "--require", wanted, "true").returncode == 0


@contextmanager
def new_place() -> Iterator[Place]:
    with tempfile.TemporaryDirectory(prefix="agentbox-formats-", dir="/var/tmp") as folder:
        os.umask(0o022)
        yield Place(Path(folder).resolve())


@contextmanager
def dial_twice() -> Iterator[list[str]]:
    """The words of a run whose first connection is allowed, and whose second is refused."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        script = f"for i in 1 2; do (read -t 0.2 </dev/tcp/127.0.0.1/{port}); done; true"
        yield [f"--allow-host=127.0.0.1:{port}", "--max-connections=1", "bash", "-c", script]


class Case(unittest.TestCase):
    maxDiff = None

    def setUp(self) -> None:
        self.place = self.enterContext(new_place())

    def need_cgroups(self) -> None:
        if self.place.has_cgroups():
            return
        excused = os.geteuid() != 0 or "cgroup" in os.environ.get("AGENTBOX_TEST_ABSENT", "")
        assert excused or not os.environ.get("CI"), "CI has no cgroup"
        self.skipTest("no cgroup")
