"""How each peer is started: as fast as it goes, with the folders that our guest gets."""

import json
import os
from pathlib import Path

LINKS = ["bin", "sbin", "lib", "lib64"]
SETTINGS = ["/etc/alternatives", "/etc/ld.so.cache", "/etc/ssl/certs", "/etc/fonts"]
SCRATCH = ["/tmp", "/var/tmp", "/home/agent", "/workspace"]
NAMESPACES = ["pid", "network", "ipc", "uts", "mount", "cgroup"]

# It is a Python library. The clock runs only around its own two calls.
SANDLOCK = """
import sys, time, sandlock
for request in sys.stdin:
    began = time.perf_counter()
    box = sandlock.Sandbox(fs_readable=["/usr", "/etc/ld.so.cache"])
    assert box.run(["/bin/true"]).success
    print((time.perf_counter() - began) * 1e3, 0, flush=True)
"""


def bubblewrap():
    words = ["/usr/bin/bwrap", "--unshare-all", "--die-with-parent", "--new-session"]
    words += ["--cap-drop", "ALL"]
    words += ["--ro-bind", "/usr", "/usr", "--proc", "/proc", "--dev", "/dev"]
    words += [word for link in LINKS for word in ("--symlink", f"usr/{link}", f"/{link}")]
    words += [word for path in SETTINGS for word in ("--ro-bind-try", path, path)]
    words += [word for path in SCRATCH for word in ("--tmpfs", path)]
    return [*words, "--remount-ro", "/", "--chdir", "/workspace", "/bin/true"]


def bare_bubblewrap():
    """The least that runs a program: no /proc, /dev, settings or scratch space."""
    words = ["/usr/bin/bwrap", "--unshare-all", "--ro-bind", "/usr", "/usr"]
    words += [word for link in LINKS for word in ("--symlink", f"usr/{link}", f"/{link}")]
    return [*words, "/bin/true"]


def make_bundle(folder: Path):
    """An OCI bundle with no seccomp profile and no limits, since either would only slow it."""
    for path in ["usr", "proc", "dev", "tmp"]:
        (folder / "root" / path).mkdir(parents=True)
    for link in LINKS:
        (folder / "root" / link).symlink_to(f"usr/{link}")
    linux = {"namespaces": [{"type": kind} for kind in NAMESPACES]}
    if os.geteuid() != 0:
        linux["namespaces"].append({"type": "user"})
        linux["uidMappings"] = [{"containerID": 0, "hostID": os.geteuid(), "size": 1}]
        linux["gidMappings"] = [{"containerID": 0, "hostID": os.getegid(), "size": 1}]
    config = {
        "ociVersion": "1.0.2",
        "process": {"args": ["/bin/true"], "cwd": "/", "user": {"uid": 0, "gid": 0}},
        "root": {"path": "root", "readonly": True},
        "mounts": [
            {"destination": "/proc", "type": "proc", "source": "proc"},
            {"destination": "/dev", "type": "tmpfs", "source": "tmpfs"},
            {"destination": "/tmp", "type": "tmpfs", "source": "tmpfs"},
            {"destination": "/usr", "type": "bind", "source": "/usr", "options": ["rbind", "ro"]},
        ],
        "linux": linux,
    }
    (folder / "config.json").write_text(json.dumps(config))


def runc(bundle: Path):
    return [
        "/usr/sbin/runc",
        f"--root={bundle}/state",
        "run",
        "--no-new-keyring",
        f"--bundle={bundle}",
        "@",
    ]


def runsc(bundle: Path):
    flags = ["/usr/bin/runsc", f"--root={bundle}/gvisor", "--ignore-cgroups", "--network=none"]
    if os.geteuid() != 0:
        return [*flags, "--rootless", "do", "/bin/true"]
    return [*flags, "run", f"--bundle={bundle}", "@"]
