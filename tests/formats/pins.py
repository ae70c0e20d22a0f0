"""Compares the command with command.txt. As a program it takes in additions, and never a break."""

import sys

from place import HERE, Shapes, new_place
from surface import read_surface

PINS = HERE / "command.txt"
REWRITE = "cmake --build build --target command-pins"


def read_pins() -> Shapes:
    lines = [line for line in PINS.read_text().splitlines() if not line.startswith("#")]
    return {key: set(forms.split(" or ")) for key, forms in (x.split(": ", 1) for x in lines)}


def spell(forms: set[str]) -> str:
    return " or ".join(sorted(forms))


def compare(pinned: Shapes, found: Shapes) -> tuple[list[str], list[str]]:
    """Gives the additions and the breaks. One machine needn't show every type that a key has."""
    additions = [f"{key}: {spell(found[key])}" for key in found if key not in pinned]
    breaks = [
        f"{key} was {spell(forms)} and is {spell(found.get(key, {'gone'}))}"
        for key, forms in pinned.items()
        if key not in found or not found[key] <= forms
    ]
    return additions, breaks


def verdict(pinned: Shapes, found: Shapes) -> str:
    additions, breaks = compare(pinned, found)
    if breaks:
        return "\n".join(["BREAK: scripts would fail. Undo it:", *breaks])
    if additions:
        return "\n".join([f"These only add. If they are meant, run: {REWRITE}", *additions])
    return ""


def main() -> None:
    with new_place() as place:
        found = read_surface(place)
    additions, breaks = compare(read_pins(), found)
    if breaks:
        sys.exit(verdict(read_pins(), found))
    with PINS.open("a") as pins:
        pins.writelines(f"{line}\n" for line in additions)


if __name__ == "__main__":
    main()
