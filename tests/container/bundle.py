"""A runc container that is set up as Docker sets one up by default. Needs root."""

import json
import platform
import shutil
import subprocess
import tempfile
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
EXTRA = "For libagentbox"

CAPABILITIES = """AUDIT_WRITE CHOWN DAC_OVERRIDE FOWNER FSETID KILL MKNOD NET_BIND_SERVICE NET_RAW
    SETFCAP SETGID SETPCAP SETUID SYS_CHROOT"""
MASKED = "acpi asound kcore keys latency_stats sched_debug scsi timer_list timer_stats"
READ_ONLY = "bus fs irq sys sysrq-trigger"


def shipped_profile():
    return json.loads((CHECKOUT / "deploy/agentbox-seccomp.json").read_text())


def extra_calls():
    rules = shipped_profile()["syscalls"]
    return [name for rule in rules if rule["comment"].startswith(EXTRA) for name in rule["names"]]


def profile_without(calls):
    profile = shipped_profile()
    for rule in profile["syscalls"]:
        if rule["comment"].startswith(EXTRA):
            rule["names"] = [name for name in rule["names"] if name not in calls]
    profile["syscalls"] = [rule for rule in profile["syscalls"] if rule["names"]]
    return profile


def docker_like_profile():
    """Ours without what it adds. Like Docker's default, it refuses new namespaces and mounts."""
    profile = profile_without(extra_calls())
    if platform.machine() == "x86_64":
        profile["architectures"] = ["SCMP_ARCH_X86_64", "SCMP_ARCH_X86", "SCMP_ARCH_X32"]
    return profile


def mount(kind, place, options):
    return {"type": kind, "source": kind, "destination": place, "options": options.split()}


def overlay_options(bundle, lower):
    layers = Path(tempfile.mkdtemp(dir=bundle))
    for name in ("upper", "work"):
        (layers / name).mkdir()
    return f"lowerdir={lower} upperdir={layers}/upper workdir={layers}/work"


def make_image(folder, kit):
    """All but /usr and /etc, which are laid over this machine's."""
    shutil.copytree(kit, folder / "kit")
    shutil.copy(CHECKOUT / "tests/run-suite", folder)
    for name in ("bin", "sbin", "lib", "lib64"):
        (folder / name).symlink_to(f"usr/{name}")
    for name in ("run", "tmp", "var/tmp"):
        (folder / name).mkdir(parents=True)
        (folder / name).chmod(0o1777)


def describe_process(script, user, environment, restricted):
    capabilities = [f"CAP_{name}" for name in CAPABILITIES.split() if not restricted]
    held = capabilities if user == 0 else []
    return {
        # The first shell reaps orphans, as `docker run --init` would.
        "args": ["sh", "-c", 'sh -ec "$0" 2>&1; exit $?', script],
        "cwd": "/var/tmp",
        "user": {"uid": user, "gid": user},
        "env": ["PATH=/kit:/usr/local/bin:/usr/bin:/usr/sbin", *environment],
        "noNewPrivileges": restricted,
        "capabilities": {"bounding": capabilities, "permitted": held, "effective": held},
    }


def describe(bundle, process, profile, cgroup):
    return {
        "ociVersion": "1.0.2",
        "root": {"path": "root"},
        "hostname": "container",
        "process": process,
        "mounts": [
            mount("overlay", "/usr", overlay_options(bundle, "/usr")),
            mount("overlay", "/etc", overlay_options(bundle, "/etc")),
            mount("proc", "/proc", "nosuid nodev noexec"),
            mount("tmpfs", "/dev", "nosuid mode=755 size=64m"),
            mount("devpts", "/dev/pts", "nosuid noexec newinstance ptmxmode=666 mode=620 gid=5"),
            mount("tmpfs", "/dev/shm", "nosuid nodev noexec mode=1777 size=64m"),
            mount("mqueue", "/dev/mqueue", "nosuid nodev noexec"),
            mount("sysfs", "/sys", "nosuid nodev noexec ro"),
            mount("cgroup", "/sys/fs/cgroup", f"nosuid nodev noexec {cgroup}"),
        ],
        "linux": {
            "cgroupsPath": bundle.name,  # relative, and so placed by the caller's own
            "namespaces": [{"type": kind} for kind in ("mount", "pid", "network", "ipc", "uts")],
            "maskedPaths": [f"/proc/{name}" for name in MASKED.split()] + ["/sys/firmware"],
            "readonlyPaths": [f"/proc/{name}" for name in READ_ONLY.split()],
            "seccomp": profile,
        },
    }


def start(bundle):
    """The root is mounted in a namespace that ends with runc, so no mount can be left behind."""
    runc = ["runc", "--root", bundle / "state"]
    options = overlay_options(bundle, bundle / "image").replace(" ", ",")
    enter = ["unshare", "--mount", "sh", "-ec", 'mount -t overlay -o "$0" overlay root; exec "$@"']
    try:
        return subprocess.run(
            [*enter, options, *runc, "run", bundle.name],
            cwd=bundle,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            timeout=400,
            check=False,
        )
    finally:
        subprocess.run([*runc, "delete", "--force", bundle.name], capture_output=True, check=False)


def run(kit, script, *, user, profile, cgroup="ro", environment=(), restricted=False):
    """Runs a shell script in a new container, which has the kit's programs on its PATH."""
    with tempfile.TemporaryDirectory(prefix="agentbox-container-", dir="/var/tmp") as folder:
        bundle = Path(folder)
        (bundle / "root").mkdir()
        make_image(bundle / "image", kit)
        process = describe_process(script, user, environment, restricted)
        config = describe(bundle, process, profile, cgroup)
        (bundle / "config.json").write_text(json.dumps(config))
        return start(bundle)
