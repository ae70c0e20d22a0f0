"""Random edits for the property test of cow mounts, in the working folder.

edits.py edit SEED COUNT   prints how each edit went
edits.py show [git]        prints the tree, or what a patch can carry of it
"""

import hashlib
import os
import random
import shutil
import stat
import sys
from pathlib import Path

NAMES = ["a", "b", "c", "a b", "a.c", "é", 'q"\\', "new\nline", os.fsdecode(b"\xff"), "-x"]
LINES = [b"\n", b"one\n", b"two\n", b"three\r\n", b"-- a/x\n", b"\\ no\n", b"\xfe\n", b"}\n"]


def everything():
    return sorted(
        Path(top, name) for top, folders, files in os.walk(".") for name in folders + files
    )


def content(chance):
    kind = chance.random()
    if kind < 0.1:
        return chance.randbytes(chance.choice([1, 52, 65535, 65536, 140000])) + b"\0"
    text = b"".join(chance.choices(LINES, k=chance.choice([0, 1, 5, 60])))
    return text[:-1] if kind < 0.3 else text


def splice(chance, path):
    lines = path.read_bytes().splitlines(keepends=True)
    for _ in range(chance.randint(1, 4)):
        at = chance.randint(0, len(lines))
        lines[at : at + chance.randint(0, 3)] = chance.choices(LINES, k=chance.randint(0, 3))
    path.write_bytes(b"".join(lines))


def edit(chance):
    paths = everything()
    folders = [Path(), *(path for path in paths if path.is_dir() and not path.is_symlink())]
    files = [path for path in paths if path.is_file() and not path.is_symlink()] or [Path("no")]
    old, file = chance.choice(paths or files), chance.choice(files)
    folder = chance.choice(folders[1:] or files)
    new = chance.choice(folders) / chance.choice(NAMES)
    if new.is_symlink():
        new.unlink()
    actions = [
        (5, lambda: new.write_bytes(content(chance))),
        (4, new.mkdir),
        (4, lambda: splice(chance, file)),
        (1, lambda: file.write_bytes(file.read_bytes())),
        (1, lambda: os.truncate(file, chance.randint(0, 9000))),
        (1, old.unlink),
        (0.3, lambda: shutil.rmtree(folder)),
        (0.3, lambda: (shutil.rmtree(folder), folder.mkdir())),
        (0.3, lambda: (shutil.rmtree(folder), folder.write_bytes(content(chance)))),
        (0.5, lambda: (file.unlink(), file.mkdir())),
        (0.5, lambda: (file.unlink(), file.symlink_to("elsewhere"))),
        (2, lambda: old.rename(new)),
        (1, lambda: folder.rename(new)),
        (1, lambda: new.symlink_to(chance.choice([*NAMES, "/no/where", "../up"]))),
        (0.5, lambda: os.link(file, new)),
        (1, lambda: file.chmod(chance.choice([0o600, 0o644, 0o755, 0o750]))),
        (1, lambda: folder.chmod(chance.choice([0o700, 0o755, 0o775]))),
    ]
    chance.choices([action for _, action in actions], [weight for weight, _ in actions])[0]()


def show(for_git):
    for path in everything():
        mode = path.lstat().st_mode
        if stat.S_ISDIR(mode) and for_git:
            continue
        data = b"" if stat.S_ISDIR(mode) else path.read_bytes() if stat.S_ISREG(mode) else None
        what = os.readlink(path) if data is None else hashlib.sha256(data).hexdigest()[:16]
        print(ascii(str(path)), stat.filemode(mode & 0o170100 if for_git else mode), ascii(what))


if sys.argv[1] == "show":
    show(sys.argv[2:] == ["git"])
else:
    os.umask(0o022)
    generator = random.Random(sys.argv[2])
    for _ in range(int(sys.argv[3])):
        try:
            edit(generator)
            print(end=".")
        except OSError as error:
            print(end=f"[{error.errno}]")
