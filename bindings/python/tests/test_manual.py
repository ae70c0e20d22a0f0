"""Every block of code in the two pages on Python is run, here or by a slower suite."""

import re
from collections import Counter

import pytest

from images import write_archive
from support import REPOSITORY, run_script

PYTHON = (REPOSITORY / "docs/python.md").read_text()
INTEGRATIONS = (REPOSITORY / "docs/integrations.md").read_text()
GO_TAKES = r"\n## Go\n.*?```sh\n"
SNIPPETS = re.findall(r"^```python\n(.*?)^```", PYTHON, flags=re.DOTALL | re.MULTILINE)


def blocks_of(page):
    """Count them by heading and by the line that opens them, indent included."""
    heading, blocks = "", Counter()
    pattern = r"^## ([^\n]*)|^( *(```|~~~)[^\n]*)\n.*?^ *\3"
    for title, opening, _ in re.findall(pattern, page, flags=re.DOTALL | re.MULTILINE):
        heading = title or heading
        blocks.update([(heading, opening)] if opening else [])
    return blocks


def unrun_in_python(page):
    """tests/packaging/python_install.sh runs the one under Install."""
    others = blocks_of(page) - Counter([("Install", "```sh")])
    return [block for block in others if block[1] != "```python"]


def unrun_in_integrations(page):
    """The fixture `snippet` gives a test the first block of a language under a heading."""
    tests = "".join(path.read_text() for path in REPOSITORY.glob("tests/frameworks/test_*.py"))
    taken = re.findall(r'\bsnippet\("([^"]+)"(?:, "(\w+)")?\)', tests)
    run = {(heading, f"```{language or 'python'}") for heading, language in taken}
    if GO_TAKES in (REPOSITORY / "examples/go/mcp/main_test.go").read_text():
        run.add(("Go", "```sh"))
    return list(blocks_of(page) - Counter(run))


@pytest.mark.parametrize(
    ("find", "page", "heading", "stray"),
    [
        (unrun_in_python, PYTHON, "Install", "```sh"),
        (unrun_in_python, PYTHON, "Pools", "  ```python"),
        (unrun_in_integrations, INTEGRATIONS, "Ray", "```python"),
        (unrun_in_integrations, INTEGRATIONS, "Go", "```"),
    ],
    ids=["a second command", "indented", "a second snippet", "no language"],
)
def test_no_block_is_left_unrun_and_one_would_be_noticed(find, page, heading, stray):
    assert find(page) == []
    title = f"\n## {heading}\n"
    assert find(page.replace(title, f"{title}{stray}\ncode\n```\n")) == [(heading, stray)]


@pytest.mark.parametrize("snippet", SNIPPETS, ids=range(len(SNIPPETS)))
def test_a_snippet_prints_what_its_comments_say(snippet, tmp_path, data_folder, monkeypatch):
    if "image" in snippet:
        monkeypatch.setenv("PATH", str(tmp_path / "nothing"))  # so no skopeo, and no registry
        write_archive(tmp_path / "tools.tar")
    (tmp_path / "data").mkdir()
    (tmp_path / "data/numbers.txt").write_text("20\n22\n")
    expected = re.findall(r"print\(.*\)  # (.*)", snippet)
    assert expected
    assert run_script(f"import agentbox\n{snippet}", cwd=tmp_path).splitlines() == expected
