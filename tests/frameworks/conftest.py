import re
from pathlib import Path

import pytest

MANUAL = Path(__file__).parents[2] / "docs/integrations.md"


@pytest.fixture
def snippet():
    """Gives the first block of code under a heading of the manual."""

    def find(heading, language="python"):
        section = MANUAL.read_text().split(f"\n## {heading}\n")[1].split("\n## ")[0]
        return re.search(rf"^```{language}\n(.*?)^```", section, re.DOTALL | re.MULTILINE)[1]

    return find
