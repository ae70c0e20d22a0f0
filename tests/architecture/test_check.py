"""Shows that check.py can fail, on a small tree that starts out in order."""

import tempfile
import unittest
from pathlib import Path

from check import complaints

PAGE = """
| `lib/low` | all | yes | |
| `lib/high` | host | yes | low |
| the default path | 3 |
| all of `lib/` | 4 |

`high/main.c`
"""
FILES = {
    "low/low.h": "int low;\n",
    "high/main.c": '#include "low/low.h"\nint high;\n',
    "high/optional/extra.c": "int extra;\n",
}
# What is said, the files that change, and a replacement in the page.
FAULTS = [
    ("against the table", {"low/low.h": '#include "high/high.h"\n'}, ()),
    ("isn't above it", {"low/low.h": '#include "high/high.h"\n'}, ("yes | |", "yes | high |")),
    ("no longer includes", {"high/main.c": "\n\n"}, ("| 3 |", "| 2 |")),
    ("only one of the table and the tree", {"new/new.c": ""}, ()),
    ("the default path is stale", {"high/more.c": "\n"}, ("| 4 |", "| 5 |")),
    ("all of `lib/` is stale", {"high/optional/more.c": "\n"}, ()),
    ("no such file", {}, ("high/main.c", "high/gone.c")),
]


def judge(files, page):
    with tempfile.TemporaryDirectory() as folder:
        lib = Path(folder, "lib")
        for name, text in files.items():
            (lib / name).parent.mkdir(parents=True, exist_ok=True)
            (lib / name).write_text(text)
        return complaints(lib, page)


class Check(unittest.TestCase):
    def test_a_tree_in_order_passes(self):
        assert judge(FILES, PAGE) == []

    def test_each_fault_is_named_alone(self):
        for sign, files, edit in FAULTS:
            with self.subTest(sign):
                found = judge(FILES | files, PAGE.replace(*edit) if edit else PAGE)
                assert [sign in each for each in found] == [True], found
