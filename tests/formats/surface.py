"""What a script can rely on in the command, found by calling it."""

import hashlib
import json
import platform
import re
import tarfile

import stores
from place import Place, Shapes, add_shapes, dial_twice

FLAG = re.compile(r"^  (--[a-z-]+)(?: ([^ +]\S*))?( \+)?", re.MULTILINE)


def read_verbs(place: Place) -> dict[str, str]:
    """Each with its operands."""
    usage = place.succeed("--help").split("\n\n")[0].replace(" [OPTION...]", "")
    return dict(re.findall(r"agentbox ([a-z][a-z-]*(?: [a-z]+)?) ?(.*)", usage))


def read_flags(place: Place, verb: str = "") -> list[tuple[str, str, str]]:
    """Each with its value's form, and a + if it can be repeated."""
    return FLAG.findall(place.succeed(*verb.split(), "--help"))


def add_words(shapes: Shapes, place: Place) -> None:
    for verb, operands in read_verbs(place).items():
        shapes[f"verb {verb}"] = {operands or "no operands"}
        flags = read_flags(place, verb)
        for name, value, repeated in flags:
            shapes[f"flag {verb} {name}"] = {(value or "switch") + repeated}
        place.succeed(*verb.split(), *(f"{name}=yes" for name, _, _ in flags), "--help")


class Calls:
    def __init__(self, shapes: Shapes, place: Place) -> None:
        self.shapes, self.place = shapes, place

    def note(self, verb: str, case: str, *words: str, stdin: str = "") -> None:
        done = self.place.call(*verb.split(), *words, stdin=stdin)
        self.shapes[f"status {verb}, {case}"] = {str(done.returncode)}
        if "--json" in words:
            assert done.stdout, done
            add_shapes(self.shapes, f"json {verb} ", json.loads(done.stdout))
        if "--result=result" in words:
            result = json.loads((self.place.path / "result").read_text())
            add_shapes(self.shapes, f"json {verb}{' failure' * bool(result['error'])} ", result)

    def run(self, case: str, *words: str) -> None:
        self.note("run", case, "--result=result", *words)

    def cell(self, case: str, source: str, *words: str) -> None:
        self.note("run-code", case, "--result=result", *words, stdin=source)


def add_runs(calls: Calls) -> None:
    with dial_twice() as dial:
        calls.run("refused a host", *dial)
    calls.run("exit 3", "--max-output=1", "sh", "-c", "echo long; exit 3")
    calls.run("SIGTERM", "sh", "-c", "kill $$")
    calls.run("refused a call", "--explain", "sh", "-c", "unshare -U true; true")
    calls.run("timeout", "--timeout=50ms", "sleep", "60")
    calls.run("not a program", "/dev/null")
    calls.run("no such program", "absent")
    calls.run("bad flag", "--memory=lots", "true")
    calls.run("nothing to copy", "--copy-out=absent", "true")
    calls.cell("ran", "6 * 7")
    calls.cell("raised", "1 / 0")
    calls.cell("timeout", "import time; time.sleep(60)", "--timeout=200ms")
    calls.note("mcp", "bad flag", "--memory=lots")
    calls.note("doctor", "works", "--json")
    calls.note("doctor", "doesn't work", "--json", "--isolation=emulated")
    calls.note("doctor", "bad flag", "--memory=lots")


def add_changes(calls: Calls) -> None:
    stores.write_changes(calls.place)
    calls.note("diff", "something is held", "saved")
    calls.note("diff", "listed", "saved", "--json")
    calls.place.write("project/c", b"the host's own\n")
    calls.note("diff", "conflict", "saved")
    calls.note("apply", "conflict", "saved", "--json")
    calls.note("apply", "something is held", "saved", "--json", "--force")
    calls.note("discard", "done", "saved")
    for verb in "diff", "apply", "discard":
        calls.note(verb, "no changes", "saved")


def write_archive(place: Place) -> None:
    """An image of one empty layer, as docker save has it."""
    layer = bytes(1024)
    ids = ["sha256:" + hashlib.sha256(layer).hexdigest()]
    machine = {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()]
    layers = {"type": "layers", "diff_ids": ids}
    config = json.dumps({"os": "linux", "architecture": machine, "rootfs": layers}).encode()
    name = hashlib.sha256(config).hexdigest() + ".json"
    manifest = json.dumps([{"Config": name, "RepoTags": ["empty:1"], "Layers": ["layer.tar"]}])
    members = {"layer.tar": layer, name: config, "manifest.json": manifest.encode()}
    with tarfile.open(place.path / "image.tar", "w") as archive:
        for member, content in members.items():
            archive.add(place.write(member, content), member)


def add_stores(calls: Calls) -> None:
    calls.note("volume create", "done", "v")
    calls.note("volume create", "already there", "v")
    calls.note("volume list", "done", "--json")
    calls.note("volume remove", "done", "v")
    calls.note("volume remove", "missing", "v")
    write_archive(calls.place)
    calls.note("image import", "done", "./image.tar", "--json")
    calls.note("image import", "missing", "./absent")
    calls.note("image pull", "bad reference", "no reference")
    calls.note("image list", "done", "--json")
    calls.note("image remove", "done", "empty:1")
    calls.note("image remove", "missing", "empty:1")
    calls.note("kernel prepare", "missing", "absent")
    calls.place.write(calls.place.private("state") / "tenant-a", stores.ledger([]))
    for verb in "tenant usage", "tenant reset":
        calls.note(verb, "done", "a", "--state-folder=state", "--json")
        calls.note(verb, "missing", "b", "--state-folder=state")
    record = '{"version":1,"event":"create"}\n'
    calls.note("audit", "damaged line", "-", stdin=record + "damage\n")
    calls.note("audit", "later version", "-", stdin=record.replace("1", "2"))
    calls.note("audit", "no log", "-", stdin="words\n")


def read_surface(place: Place) -> Shapes:
    shapes: Shapes = {}
    add_words(shapes, place)
    for add in add_runs, add_changes, add_stores:
        add(Calls(shapes, place))
    return {key.strip(): shapes[key] for key in shapes}
