"""Every snippet of the README and docs/ runs as written. A fence with no language is a figure."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).resolve().parents[2]

# These pages have a test of their own that runs every block.
OWN_TESTS = {"python.md", "go.md", "integrations.md"}

# A block that needs more than this world has, by its page and some words in it: what runs it.
ELSEWHERE = {
    ("README.md", "./dev demo"): ".ci/run",
    ("README.md", "package main"): "tests/packaging/go_install.sh",
    ("deploy.md", "[Service]"): "tests/guest/systemd",
    ("deploy.md", "docker run"): "tests/container/snippets.py",
    ("deploy.md", "kind: Pod"): "tests/container/snippets.py",
    ("limits.md", "mkdir /sys/fs/cgroup"): "tests/guest/systemd",
}

# What the others must print, beyond ending well.
PRINTS = {
    ("README.md", "box.write_file"): "b'42\\n'",
    ("README.md", "sandbox_write_file"): "42",
    ("README.md", "agentbox.Pool"): "b'3\\n'",
    ("README.md", "agentbox diff"): "+fixed\n",
    ("README.md", "curl -I"): "200 OK",
    ("images.md", "image pull"): "Python 3.",
    ("interpreter.md", "x * 2"): "42",
    ("interpreter.md", "sandbox_cell_answer"): '"limit": 3',
    ("isolation.md", "uname -r"): "4.4.0",
    ("network.md", "pip download"): "Successfully downloaded requests",
    ("wasm.md", "clang"): "two",
    ("wasm.md", "box.copy_in"): "b'one\\n'\n42",
    ("wasm.md", "import numpy"): "2.0",
    ("workspaces.md", "--volume"): "hello",
}

C_FRAME = """#include <agentbox.h>
#include <stdio.h>
static const char *search(const char *call) { puts(call); return "[]"; }
int main(void) {
    sandbox *box;
    sandbox_error err = {0};
    sandbox_create(NULL, &box, &err);
    {
%s
    }
    return err.kind != 0 && puts(err.message);
}
"""


def blocks_of(path):
    return re.findall(r"^```(\w*)\n(.*?)^```$", path.read_text(), re.DOTALL | re.MULTILINE)


PAGES = [REPOSITORY / "README.md", *sorted(REPOSITORY.glob("docs/*.md"))]
BLOCKS = [
    (page.name, language, code)
    for page in PAGES
    for language, code in blocks_of(page)
    if language and page.name not in OWN_TESTS
]


def block(page, words):
    (found,) = [code for name, _, code in BLOCKS if name == page and words in code]
    return found


def look_up(table, page, code):
    return next(
        (what for (name, words), what in table.items() if name == page and words in code), ""
    )


def run_console(shell, _project, code):
    lines = [line[2:] for line in code.splitlines() if line.startswith("$ ")]
    printed = shell("set +e\n" + "\n".join(lines) + "\ntrue")
    assert printed == re.sub(r"^\$ .*\n", "", code, flags=re.MULTILINE)
    return printed


def run_c(shell, project, code):
    (project / "data").mkdir()
    (project / "snippet.c").write_text(code if "int main" in code else C_FRAME % code)
    return shell("cc -Werror snippet.c -lagentbox -o snippet; ./snippet")


def run_python(shell, project, code):
    if "hello.wasm" in code:
        shell(block("wasm.md", "clang"))
    if "packages:" in code:  # from the real index, as ./dev gets its own packages
        line = block("wasm.md", "pip install").split()
        subprocess.run([sys.executable, "-m", *line, "--quiet"], cwd=project, check=True)
    (project / "snippet.py").write_text(
        ("" if "import agentbox" in code else "import agentbox\n") + code
    )
    return shell("python3 snippet.py")


def run_json(shell, _project, code):
    log = shell("agentbox run --audit log --label user=u1 -- true; cat log").splitlines()
    shapes = [
        {key: type(value) for key, value in json.loads(line).items()} for line in [code, *log]
    ]
    assert shapes[0] in shapes[1:]
    return ""


RUNNERS = {
    "sh": lambda shell, _project, code: shell(code),
    "ini": lambda shell, _project, _code: shell("agentbox run --policy agentbox.conf -- true"),
    "console": run_console,
    "c": run_c,
    "python": run_python,
    "json": run_json,
}

HERE = [
    pytest.param(page, language, code, id=f"{page}: {code.splitlines()[0][:50]}")
    for page, language, code in BLOCKS
    if not look_up(ELSEWHERE, page, code) and "pip install --target" not in code
]


@pytest.mark.parametrize(("page", "language", "code"), HERE)
def test_snippet(shell, project, page, language, code):
    (project / "agentbox.conf").write_text(block("policy.md", "# agentbox.conf"))
    if "--require cgroup" in code and "cgroup_cpu" not in shell("agentbox doctor | grep force"):
        pytest.skip("needs a cgroup")
    assert look_up(PRINTS, page, code) in RUNNERS[language](shell, project, code)


def test_the_tables_name_blocks_that_exist():
    for page, words in PRINTS:
        assert block(page, words)
    for (page, words), runner in ELSEWHERE.items():
        assert any(name == page and words in code for name, _, code in BLOCKS)
        assert (words if runner == ".ci/run" else page) in (REPOSITORY / runner).read_text()


def test_a_wrong_snippet_is_noticed(shell, project):
    for language, code in [
        ("sh", "agentbox run --memroy 1g -- true\ntrue"),
        ("console", "$ agentbox run -- echo 1\n2\n"),
        ("c", 'sandbox_write_file(box, "/usr/f", "", 0, &err);'),
        ("json", '{"version": 1}'),
    ]:
        with pytest.raises(AssertionError):
            RUNNERS[language](shell, project, code)


def anchors_of(path):
    headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"^```.*?^```$", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        path = page.parent / target if target else page
        assert path.exists(), target
        assert not anchor or anchor in anchors_of(path), f"{target}#{anchor}"
    assert page.name == "README.md" or f"docs/{page.name}" in PAGES[0].read_text()


def test_troubleshooting_quotes_real_errors():
    page = (REPOSITORY / "docs/troubleshooting.md").read_text()
    quoted = re.findall(r"^\| `(.*?)`", page.split("## No sandbox starts")[1], re.MULTILINE)
    library = (REPOSITORY / "build/stage/lib/libagentbox.so").read_bytes()
    assert len(quoted) > 5
    assert [words for words in quoted if words.encode() not in library] == []
