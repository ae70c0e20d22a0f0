import os
import shutil
from pathlib import Path

import pytest

import agentbox


@pytest.fixture(scope="session", autouse=True)
def data_home(tmp_path_factory):
    """So that no test touches the user's own cache."""
    os.environ["XDG_DATA_HOME"] = str(tmp_path_factory.mktemp("data"))


@pytest.fixture(scope="session")
def tools(tmp_path_factory):
    """The mount that has /tools/tool.wasm."""
    folder = tmp_path_factory.mktemp("tools")
    folder.chmod(0o755)
    shutil.copy(Path(os.environ["AGENTBOX_TEST_MODULE"]), folder / "tool.wasm")
    return f"{folder}:/tools"


@pytest.fixture
def make(tools):
    made = []

    def make(mounts=(), **options):
        options = {"isolation": "wasm", "mounts": [tools, *mounts]} | options
        made.append(agentbox.Sandbox(**options))
        return made[-1]

    yield make
    for box in made:
        box.close()


@pytest.fixture
def box(make):
    return make()


@pytest.fixture
def folder(tmp_path):
    """One of the host's, with a file that anyone may read."""
    path = tmp_path / "folder"
    path.mkdir()
    (path / "note").write_text("canary")
    path.chmod(0o755)
    (path / "note").chmod(0o644)
    return path
