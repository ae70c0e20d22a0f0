"""Layers, layouts and archives, honest and otherwise, made byte by byte."""

import functools
import gzip
import hashlib
import io
import json
import os
import platform
import subprocess
import tarfile
from pathlib import Path

OURS, FOREIGN = ("arm64", "amd64") if platform.machine() == "aarch64" else ("amd64", "arm64")
OCI = "application/vnd.oci.image."
MTIME = 1_000_000_000


def entry(name, kind, data=b"", **fields):
    info = tarfile.TarInfo(name)
    info.type, info.size, info.mtime = kind, len(data), MTIME
    for field, value in fields.items():
        setattr(info, field, value)
    return info, data


def file(name, data="", **fields):
    return entry(name, tarfile.REGTYPE, data.encode() if isinstance(data, str) else data, **fields)


def folder(name, mode=0o755, **fields):
    return entry(name, tarfile.DIRTYPE, mode=mode, **fields)


def symlink(name, target):
    return entry(name, tarfile.SYMTYPE, linkname=str(target))


def hard_link(name, target):
    return entry(name, tarfile.LNKTYPE, linkname=str(target))


def sparse(name, size, at, data):
    """A file of `size` bytes, all holes but for `data`."""
    layout = {"size": str(size), "numblocks": "1", "map": f"{at},{len(data)}"}
    return file(name, data, pax_headers={f"GNU.sparse.{k}": v for k, v in layout.items()})


def tar(*entries):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w", format=tarfile.PAX_FORMAT) as archive:
        for info, data in entries:
            archive.addfile(info, io.BytesIO(data))
    return out.getvalue()


def digest(data):
    return "sha256:" + hashlib.sha256(data).hexdigest()


@functools.lru_cache(maxsize=1)
def compress(data, how):
    if how == "zstd":
        return subprocess.run(["zstd", "-c"], input=data, capture_output=True, check=True).stdout
    return gzip.compress(data, 1, mtime=0) if how == "gzip" else data


def config_for(tars, **fields):
    root = {"type": "layers", "diff_ids": [digest(each) for each in tars]}
    return {"os": "linux", "architecture": OURS, "rootfs": root, **fields}


class Layout:
    def __init__(self, path):
        self.path = Path(path)
        (self.path / "blobs/sha256").mkdir(parents=True, exist_ok=True)
        (self.path / "oci-layout").write_text('{"imageLayoutVersion": "1.0.0"}')

    def __fspath__(self):
        return str(self.path)

    def file_of(self, descriptor):
        return self.path / "blobs" / descriptor["digest"].replace(":", "/")

    def blob(self, data, kind):
        if not isinstance(data, bytes):
            data = json.dumps(data).encode()
        descriptor = {"mediaType": OCI + kind, "digest": digest(data), "size": len(data)}
        self.file_of(descriptor).write_bytes(data)
        return descriptor

    def image(self, *layers, packing="gzip", **config):
        """Each layer is a tar, or a list of entries. Returns the manifest's descriptor."""
        tars = [each if isinstance(each, bytes) else tar(*each) for each in layers]
        kind = "layer.v1.tar" + (f"+{packing}" if packing else "")
        self.layers = [self.blob(compress(each, packing), kind) for each in tars]
        self.config = self.blob(config_for(tars, **config), "config.v1+json")
        self.id = self.config["digest"]
        manifest = {"schemaVersion": 2, "config": self.config, "layers": self.layers}
        self.manifest = self.blob(manifest, "manifest.v1+json")
        return self.manifest

    def index(self, *descriptors):
        return self.blob({"schemaVersion": 2, "manifests": descriptors}, "index.v1+json")

    def offer(self, *descriptors):
        index = {"schemaVersion": 2, "manifests": descriptors}
        (self.path / "index.json").write_text(json.dumps(index))
        return self


def named(descriptor, name):
    return {**descriptor, "annotations": {"org.opencontainers.image.ref.name": name}}


def built_for(descriptor, architecture, **more):
    return {**descriptor, "platform": {"os": "linux", "architecture": architecture, **more}}


def saved(*layers, tags=(), paths=None, extra=()):
    """An archive as the older `docker save` writes it, with its manifest last."""
    tars = [tar(*each) for each in layers]
    config = json.dumps(config_for(tars)).encode()
    config_name = digest(config)[7:] + ".json"
    names = [f"{i}/layer.tar" for i in range(len(tars))]
    manifest = [{"Config": config_name, "RepoTags": tags, "Layers": paths or names}]
    members = [*map(file, names, tars), file(config_name, config), *extra]
    return tar(*members, file("manifest.json", json.dumps(manifest)))


def contents(root):
    """Each file's text and each link's target, and None for each empty folder."""
    found = {}
    for path in Path(root).iterdir():
        if path.is_symlink():
            found[path.name] = f"-> {os.readlink(path)}"
        elif path.is_dir():
            within = {f"{path.name}/{name}": what for name, what in contents(path).items()}
            found.update(within or {path.name: None})
        else:
            assert path.is_file(), path
            found[path.name] = path.read_text()
    return found
