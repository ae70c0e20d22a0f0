"""Let an agent's command work on a project, show its patch, and apply that if you agree.

Usage: review_changes.py PROJECT COMMAND [ARG...]
"""

import sys

import agentbox


def work_on(project: str, argv: list[str]) -> agentbox.Changes:
    """Run the command on what looks like the project. The real one stays as it is."""
    with agentbox.Sandbox(
        mounts=[agentbox.Mount(project, "/workspace", "cow")],
        hide=["-.env"],  # After a '-', a path need not exist.
        read_only=["-.git"],
    ) as box:
        print(box.exec(argv, timeout="10m").summary())
        return box.changes()


def printable(patch: bytes) -> str:
    """Escape what could steer the terminal, and so hide a line from the reviewer."""
    text = patch.decode(errors="backslashreplace")
    return "".join(c if c.isprintable() or c in "\n\t" else ascii(c)[1:-1] for c in text)


def review(changes: agentbox.Changes) -> int:
    """Show the changes, ask, and give the exit status."""
    print(printable(changes.diff()), end="")
    for change in changes:  # A patch leaves out some, such as empty folders.
        state = f"held back ({change.hazard})" if change.state == "held" else change.state
        print(f"{change.kind}, {state}: {change.path!r}")
    if not changes:
        return 0
    print(f"Apply to {changes.root}? [y/N] ", end="", flush=True)
    if sys.stdin.readline().strip().lower() != "y":
        return 0
    try:
        changes.apply()
    except agentbox.ConflictError as conflict:
        print(f"Applied all but what has changed here meanwhile: {list(conflict.paths)}")
        return 1
    print("Applied.")
    return 0


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    with work_on(sys.argv[1], sys.argv[2:]) as made:
        sys.exit(review(made))
