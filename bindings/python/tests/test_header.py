"""The ctypes declarations agree with agentbox.h."""

import ctypes
import re
import subprocess

import agentbox
from agentbox import _library, _structs
from support import REPOSITORY, start_script

SOURCE = (REPOSITORY / "include/agentbox.h").read_text()
HEADER = re.sub(r"/\*.*?\*/", "", SOURCE, flags=re.DOTALL)
BODIES = dict(re.findall(r"typedef struct (\w+) \{(.*?)\}", HEADER, flags=re.DOTALL))
FUNCTIONS = {
    name: (returned, arguments)
    for returned, name, arguments in re.findall(
        r"^(\w[\w ]*[ *])(sandbox_\w+)\((.*?)\);", HEADER, flags=re.DOTALL | re.MULTILINE
    )
}

# They block where no signal can reach them, so the binding uses the halves that they combine.
COMBINED = {"create", "exec", "call", "read_file", "write_file", "stat", "list", "mkdir"}
COMBINED |= {"remove", "rename", "connect", "run_code", "pool_create", "pool_acquire"}

SCALARS = {
    "void": None,
    "int": ctypes.c_int,
    "int32_t": ctypes.c_int32,
    "int64_t": ctypes.c_int64,
    "uint32_t": ctypes.c_uint32,
    "uint64_t": ctypes.c_uint64,
    "size_t": ctypes.c_size_t,
    "ptrdiff_t": ctypes.c_ssize_t,
    "double": ctypes.c_double,
    "char": ctypes.c_char,
}


def spellings(declared):
    """The ctypes types that can stand for a C type."""
    base, stars = re.sub(r"\bconst\b|[*\s]", "", declared), declared.count("*")
    if base in ("sandbox", "sandbox_job", "sandbox_cell", "sandbox_pool", "sandbox_policy"):
        return [ctypes.c_void_p if stars == 1 else ctypes.POINTER(ctypes.c_void_p)]
    if base in ("char", "void") and stars == 1:
        return [ctypes.c_char_p, ctypes.c_void_p, ctypes.POINTER(ctypes.c_char)]
    if base == "char" and stars == 2:
        return [ctypes.POINTER(ctypes.c_char_p)]
    kind = SCALARS[base] if base in SCALARS else getattr(_structs, base)
    for _ in range(stars):
        kind = ctypes.POINTER(kind)
    return [kind]


def members(body):
    for declaration in filter(str.strip, body.split(";")):
        kind, names = re.fullmatch(r"\s*(.*?[ *])((?:\w+, )*\w+)(?:\[\d+])?", declaration).groups()
        yield from ((name, kind) for name in names.split(", "))


def test_every_function_is_declared_with_its_types():
    assert set(FUNCTIONS) == set(_library.PROTOTYPES) | {f"sandbox_{name}" for name in COMBINED}
    for name, ours in _library.PROTOTYPES.items():
        returned, arguments = FUNCTIONS[name]
        theirs = [re.sub(r"\w+$", "", part) for part in arguments.split(",") if part != "void"]
        for kind, declared in zip(ours, [returned, *theirs], strict=True):
            assert kind in spellings(declared), name


def test_every_struct_has_its_fields_and_their_types():
    assert "sandbox_options" in BODIES
    for struct, body in BODIES.items():
        ours = getattr(_structs, struct)._fields_
        for (name, kind), (their_name, declared) in zip(ours, members(body), strict=True):
            element = kind._type_ if issubclass(kind, ctypes.Array) else kind
            assert name == their_name, struct
            assert element in spellings(declared), f"{struct}.{name}"


def test_layouts_and_constants_are_the_compilers(tmp_path):
    ours = {
        f"SANDBOX_{name}": value
        for name, value in vars(_structs).items()
        if re.fullmatch("[A-Z][A-Z_]*", name) and isinstance(value, int)
    }
    for name in BODIES:
        struct = getattr(_structs, name)
        ours[f"sizeof({name})"] = ctypes.sizeof(struct)
        for field, _ in struct._fields_:
            ours[f"offsetof({name}, {field})"] = getattr(struct, field).offset
            ours[f"sizeof((({name} *)0)->{field})"] = getattr(struct, field).size
    prints = "".join(f'printf("%.0f\\n", (double){expression});\n' for expression in ours)
    source, probe = tmp_path / "probe.c", tmp_path / "probe"
    source.write_text(f"#include <agentbox.h>\n#include <stdio.h>\nint main(void) {{\n{prints}}}\n")
    subprocess.run(["cc", "-I", REPOSITORY / "include", source, "-o", probe], check=True)
    theirs = map(int, subprocess.check_output([probe]).split())
    assert dict(zip(ours, theirs, strict=True)) == ours


def test_every_option_is_a_keyword():
    in_c = {name for name, _ in members(BODIES["sandbox_options"])} - {"size"}
    in_c -= {"mount_count", "allow_host_count"}
    assert set(agentbox.SandboxOptions.__annotations__) == in_c | {"policy"}
    in_c = {name.removesuffix("_mode") for name, _ in members(BODIES["sandbox_command"])}
    assert set(agentbox.CommandOptions.__annotations__) == in_c - {"size", "input_length"}
    in_c = {name for name, _ in members(BODIES["sandbox_code_options"])} - {"size", "streamed"}
    assert set(agentbox.CodeOptions.__annotations__) == in_c | {"on_stdout", "on_stderr"}


def test_the_version():
    assert f'#define SANDBOX_VERSION "{agentbox.__version__}"' in SOURCE


def test_a_missing_library_says_what_to_do(tmp_path, monkeypatch):
    monkeypatch.setenv("AGENTBOX_LIBRARY", str(tmp_path / "absent.so"))
    with start_script("import agentbox") as script:
        assert re.search("ImportError: .*absent.so.*AGENTBOX_LIBRARY", script.stderr.read())
