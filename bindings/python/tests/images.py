"""A tiny image, and a skopeo that reaches no registry."""

import hashlib
import io
import json
import os
import platform
import select
import tarfile

from support import PATIENCE

GREETING = b"hello\n" * 1000


def tar(files):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w") as archive:
        for name, data in files.items():
            info = tarfile.TarInfo(name)
            info.size = len(data)
            archive.addfile(info, io.BytesIO(data))
    return out.getvalue()


def layout():
    """The files of an OCI layout, whose image has /greeting and /other."""
    files = {"oci-layout": b'{"imageLayoutVersion": "1.0.0"}'}

    def blob(kind, content):
        data = content if isinstance(content, bytes) else json.dumps(content).encode()
        digest = hashlib.sha256(data).hexdigest()
        files[f"blobs/sha256/{digest}"] = data
        kind = f"application/vnd.oci.image.{kind}"
        return {"mediaType": kind, "digest": f"sha256:{digest}", "size": len(data)}

    layer = blob("layer.v1.tar", tar({"greeting": GREETING, "other": b""}))
    machine = "arm64" if platform.machine() == "aarch64" else "amd64"
    root = {"type": "layers", "diff_ids": [layer["digest"]]}
    config = blob("config.v1+json", {"os": "linux", "architecture": machine, "rootfs": root})
    manifest = blob("manifest.v1+json", {"schemaVersion": 2, "config": config, "layers": [layer]})
    files["index.json"] = json.dumps({"schemaVersion": 2, "manifests": [manifest]}).encode()
    return files


def write_archive(path):
    path.write_bytes(tar(layout()))
    return path


class Skopeo:
    """A script in `folder` that gives the tiny image. A reference with "slow" in it waits."""

    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()
        write_archive(folder / "image.tar")
        for name in "started", "release":
            os.mkfifo(folder / name)
        self._started = os.open(folder / "started", os.O_RDWR)
        self._release = os.open(folder / "release", os.O_RDWR)
        (folder / "skopeo").write_text(
            f"""#!/bin/sh
            cd '{folder}' && echo "$@" >>calls && echo Copying blob
            case "$*" in *slow*) {{ echo >started; read -r line; }} <release;; esac
            exec /bin/tar -xf image.tar -C /proc/self/fd/3
            """
        )
        (folder / "skopeo").chmod(0o755)

    @property
    def calls(self):
        path = self.folder / "calls"
        return path.read_text().splitlines() if path.exists() else []

    def await_start(self):
        assert select.select([self._started], [], [], PATIENCE)[0], "skopeo never started"
        os.read(self._started, 1)

    def release(self):
        os.write(self._release, b"\n")

    def close(self):
        os.close(self._started)
        os.close(self._release)
