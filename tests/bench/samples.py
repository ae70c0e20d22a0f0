"""A project and an image for the benchmark, made in the working folder."""

import hashlib
import io
import json
import platform
import re
import subprocess
import tarfile
from pathlib import Path

OCI = "application/vnd.oci.image."


def make_project(name, folders):
    """Each folder has 100 files. Returns its cow mount."""
    for number in range(folders):
        folder = Path(name, str(number))
        folder.mkdir(parents=True)
        for file in range(100):
            (folder / f"{file}.c").write_text("int x;\n")
    return f"{name}:/workspace:cow"


def add_blob(kind, data):
    digest = hashlib.sha256(data).hexdigest()
    Path("layout/blobs/sha256").mkdir(parents=True, exist_ok=True)
    Path("layout/blobs/sha256", digest).write_bytes(data)
    return {"mediaType": OCI + kind, "digest": f"sha256:{digest}", "size": len(data)}


def make_layout():
    """It has the host's /bin/true and Python's standard library."""
    libraries = re.findall(r"/\S+", subprocess.check_output(["ldd", "/bin/true"], text=True))
    layer = io.BytesIO()
    with tarfile.open(fileobj=layer, mode="w", dereference=True) as archive:
        for path in ["/bin/true", *libraries, *Path(tarfile.__file__).parent.glob("*.py")]:
            archive.add(path)
    blob = add_blob("layer.v1.tar", layer.getvalue())
    config = {
        "architecture": {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()],
        "os": "linux",
        "rootfs": {"type": "layers", "diff_ids": [blob["digest"]]},
    }
    manifest = {
        "schemaVersion": 2,
        "config": add_blob("config.v1+json", json.dumps(config).encode()),
        "layers": [blob],
    }
    entry = add_blob("manifest.v1+json", json.dumps(manifest).encode())
    Path("layout/index.json").write_text(json.dumps({"schemaVersion": 2, "manifests": [entry]}))
    Path("layout/oci-layout").write_text('{"imageLayoutVersion": "1.0.0"}')
    return "./layout"
