#!/usr/bin/env python3
"""Compares the exports, layouts and constants that programs are compiled against with pins.txt.

They are read from the library and from the header's DWARF, so nothing new can be left out.
"""

import argparse
import re
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
REWRITE = "cmake --build build --target abi-pins"
PREAMBLE = f"# The ABI on x86-64 and arm64. After an addition, rewrite it with:\n#   {REWRITE}\n"

# The library makes these and hands them out by pointer, so they can grow without a `size`.
MADE_BY_LIBRARY = {
    f"sandbox_{name}"
    for name in (
        *("result", "refusal", "format", "display", "raised", "event", "reply", "entry"),
        *("finding", "diagnosis", "change", "changes", "stored", "catalog"),
    )
}


def output_of(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def read_dwarf(path):
    """Returns each entry by its offset, as a dict of attributes with `tag` and `children`."""
    entries, parents = {}, []
    for line in output_of("readelf", "--debug-dump=info", path).splitlines():
        if start := re.match(r" <(\d+)><(\w+)>: Abbrev Number: \d+ \(DW_TAG_(\w+)\)", line):
            entry = entries[int(start[2], 16)] = {"tag": start[3], "children": []}
            parents[int(start[1]) :] = [entry]
            if len(parents) > 1:
                parents[-2]["children"].append(entry)
        elif attribute := re.match(r" +<\w+> +DW_AT_(\w+) *: (?:\(.*\): )?(\S*)", line):
            parents[-1][attribute[1]] = attribute[2]
    for entry in entries.values():
        if "type" in entry:
            entry["type"] = entries[int(entry["type"].strip("<>"), 16)]
    return entries


def length_of(array):
    bounds = array["children"][0]
    return int(bounds["count"], 0) if "count" in bounds else int(bounds["upper_bound"], 0) + 1


def size_of(kind):
    if kind["tag"] == "pointer_type":
        return 8
    if kind["tag"] == "array_type":
        return length_of(kind) * size_of(kind["type"])
    return int(kind["byte_size"], 0) if "byte_size" in kind else size_of(kind["type"])


def spell(kind):
    """Leaves out `const`, which changes nothing for a program that is already compiled."""
    if kind is None:
        return "void"
    if "name" in kind:
        return kind["name"]
    inner = spell(kind.get("type"))
    if kind["tag"] == "subroutine_type":
        return f"{inner}({', '.join(spell(each.get('type')) for each in kind['children'])})"
    if kind["tag"] == "array_type":
        return f"{inner}[{length_of(kind)}]"
    if kind["tag"] in ("pointer_type", "const_type"):
        return inner + "*" * (kind["tag"] == "pointer_type")
    sys.exit(f"abi: the header has an unnamed {kind['tag']}, which can't be pinned")


def layout_of(struct):
    yield f"struct {struct['name']}", f"size {size_of(struct)}"
    for field in struct["children"]:
        if "bit_size" in field:
            sys.exit(f"abi: {struct['name']}.{field['name']} is a bit-field, which can't be pinned")
        offset = int(field.get("data_member_location", "0"), 0)
        yield (
            f"field {struct['name']}.{field['name']}",
            f"offset {offset}, size {size_of(field['type'])}, {spell(field['type'])}",
        )


def read_exports(library):
    lines = output_of("nm", "-D", "--defined-only", library).splitlines()
    symbols = [line.split()[2] for line in lines if line.split()[1] != "A"]
    return sorted(symbol.replace("@@", "@") for symbol in symbols)


def compile_header(cc, header, functions):
    """A pointer to each function brings its prototype into the DWARF."""
    with tempfile.TemporaryDirectory() as folder:
        source, made = Path(folder, "probe.c"), Path(folder, "probe.o")
        source.write_text("".join(f"__typeof__({name}) *to_{name};\n" for name in functions))
        debug = ["-gdwarf-4", "-fno-eliminate-unused-debug-types"]
        output_of(cc, *debug, "-include", header, "-c", source, "-o", made)
        return list(read_dwarf(made).values())


def read_macros(cc, header):
    text = output_of(cc, "-dM", "-E", "-x", "c", header)
    for name, value in sorted(re.findall(r"^#define (SANDBOX_\w+) ?(.*)", text, re.MULTILINE)):
        if name != "SANDBOX_VERSION":
            yield f"macro {name}", value


def read_abi(cc, header, library):
    exports = read_exports(library)
    declared = set(re.findall(r"\b(sandbox_\w+) *\(", output_of(cc, "-E", "-x", "c", header)))
    entries = compile_header(cc, header, sorted(declared))
    prototypes = {
        each["name"].removeprefix("to_"): spell(each["type"]["type"])
        for each in entries
        if each["tag"] == "variable"
    }
    abi = {f"function {name}": prototypes.get(name.split("@")[0], "undeclared") for name in exports}
    ours = [each for each in entries if each.get("name", "").lower().startswith("sandbox_")]
    for each in sorted(ours, key=lambda each: each["name"]):
        if each["tag"] in ("structure_type", "union_type") and each["children"]:
            abi.update(layout_of(each))
    for each in sorted(ours, key=lambda each: each["name"]):
        if each["tag"] == "enumerator":
            abi[f"constant {each['name']}"] = str(int(each["const_value"], 0))
    check_typedefs(ours)
    return abi | dict(read_macros(cc, header))


def check_typedefs(entries):
    for each in entries:
        is_struct = each["tag"] == "typedef" and each["type"]["tag"] == "structure_type"
        if is_struct and each["type"].get("name") != each["name"]:
            sys.exit(f"abi: the struct behind {each['name']} needs that name too, to be pinned")


def first_number(text):
    return int(re.search(r"\d+", text)[0])


def objection(key, old, new):
    """Why a program compiled against `old` would break on this difference, or None."""
    kind, name = key.split(" ")
    struct = name.split(".")[0]
    room = old.get(f"field {struct}.reserved")
    takes_room = kind == "field" and room and (key not in old or name.endswith(".reserved"))
    if takes_room and first_number(new.get(key, room)) >= first_number(room):
        return None
    if key not in new:
        return "is gone"
    if key in old and (kind != "struct" or first_number(new[key]) < first_number(old[key])):
        return f"was '{old[key]}' and is '{new[key]}'"
    if kind not in ("struct", "field") or f"struct {struct}" not in old:
        return None
    if struct in MADE_BY_LIBRARY:
        return None
    if not old.get(f"field {struct}.size", "").startswith("offset 0,"):
        return f"changes {struct}, whose size is fixed"
    if kind == "field" and first_number(new[key]) < first_number(old[f"struct {struct}"]):
        return "lies in what was padding, which an older program may not have cleared"
    return None


def compare(old, new):
    additions, breaks = [], []
    for key in old | new:
        if old.get(key) == new.get(key):
            continue
        if why := objection(key, old, new):
            breaks.append(f"abi: BREAK: {key} {why}")
        else:
            additions.append(f"abi: addition: {key}: {new.get(key, 'used up')}")
    return additions, breaks


def read_pins(path):
    lines = path.read_text().splitlines()
    return dict(line.split(": ", 1) for line in lines if not line.startswith("#"))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library")
    parser.add_argument("--cc", default="cc")
    parser.add_argument("--header", default=HERE.parents[1] / "include/agentbox.h")
    parser.add_argument("--pins", type=Path, default=HERE / "pins.txt")
    parser.add_argument("--write", action="store_true", help="take in additions, never a break")
    given = parser.parse_args()

    abi = read_abi(given.cc, given.header, given.library)
    additions, breaks = compare(read_pins(given.pins), abi)
    for line in additions + breaks:
        print(line, file=sys.stderr)
    if breaks:
        sys.exit(
            "abi: programs that are already compiled would break. Undo it; or, with a new "
            "SOVERSION, delete that function's, struct's or constant's lines from "
            f"{given.pins} and run: {REWRITE}"
        )
    if given.write:
        given.pins.write_text(PREAMBLE + "".join(f"{key}: {abi[key]}\n" for key in abi))
    elif additions:
        sys.exit(f"abi: these only add to the ABI. If they are meant, run: {REWRITE}")


if __name__ == "__main__":
    main()
