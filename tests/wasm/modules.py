"""Modules that are small enough to spell out."""

TOOL = "/tools/tool.wasm"
MAGIC = b"\0asm\1\0\0\0"


def sized(data):
    assert len(data) < 128
    return bytes([len(data)]) + data


def exiting(status, *, entry=b"_start", source=b"wasi_snapshot_preview1"):
    """Its `entry` calls the proc_exit of `source`."""
    assert status < 64
    sections = {
        1: b"\2\x60\1\x7f\0\x60\0\0",
        2: b"\1" + sized(source) + sized(b"proc_exit") + b"\0\0",
        3: b"\1\1",
        7: b"\1" + sized(entry) + b"\0\1",
        10: b"\1" + sized(bytes([0, 0x41, status, 0x10, 0, 0x0B])),
    }
    return MAGIC + b"".join(bytes([kind]) + sized(body) for kind, body in sections.items())


def run_module(box, module):
    box.write_file("m.wasm", module)
    return box.exec(["m.wasm"])
