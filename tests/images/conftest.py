"""The image store, as root and as an ordinary user. Start it through ./run."""

import json
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest
import servers
from making import Layout, contents, file

NOBODY = 65534


@pytest.fixture(scope="session", autouse=True)
def stage():
    """A folder that any user may read, with the programs under test.

    It is in memory, since every import syncs, and some disks take a minute to free it all again.
    """
    assert os.environ.get("AGENTBOX_TEST_APART"), "these tests need tests/images/run"
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "a pull could get out"
    os.umask(0o022)
    build = Path(os.environ["AGENTBOX_BUILD"])
    with tempfile.TemporaryDirectory(dir="/var/tmp", prefix="agentbox-test-") as name:
        folder = Path(name)
        subprocess.run(["mount", "-t", "tmpfs", "-o", "mode=755", "stage", folder], check=True)
        for program in "bin/agentbox", "lib/libagentbox.so", "libexec/agentbox-unpacker":
            shutil.copy(build / program, folder)
        shutil.copy(Path(__file__).with_name("host.py"), folder)
        yield folder
        subprocess.run(["umount", "--lazy", folder], check=True)


class User:
    """One user's command line, with a home and so a store of its own."""

    def __init__(self, stage, uid, homes=None):
        self.stage, self.uid = stage, uid
        self.home = Path(tempfile.mkdtemp(dir=homes or stage))
        os.chown(self.home, uid, uid)
        self.store = self.home / ".local/share/agentbox/images-1"
        self.env = {"PATH": "/usr/bin:/bin", "HOME": self.home, "XDG_RUNTIME_DIR": self.home}
        self.made = 0

    def start(self, *words, program="agentbox", **more):
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        identity = {"user": self.uid, "group": self.uid, "extra_groups": []}
        settings = {"cwd": self.home, "env": self.env, "errors": "replace", **pipes, **identity}
        return subprocess.Popen([self.stage / program, *words], **{**settings, **more})

    def call(self, *words, **more):
        with self.start(*words, **more) as process:
            out, err = process.communicate()
        return subprocess.CompletedProcess(words, process.returncode, out, err)

    def succeed(self, *words, **more):
        done = self.call(*words, **more)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def fetch(self, verb, source, *flags, **more):
        printed = self.succeed("image", verb, source, "--json", *flags, **more)
        (image,) = json.loads(printed)["images"]
        return image

    def load(self, source, *flags):
        """Imports it, and returns its root."""
        return Path(self.fetch("import", source, *flags)["path"])

    def pull(self, reference, *flags, **more):
        return self.fetch("pull", reference, "--insecure", *flags, **more)

    def refused(self, *words, **more):
        """Returns the error, having seen that the store is as it was."""
        before = self.folders("images"), self.folders("names")
        quiet = ["--quiet"] * (words[0] != "remove")
        done = self.call("image", *quiet, *words, **more)
        assert done.returncode == 125, done
        assert (self.folders("images"), self.folders("names")) == before
        assert self.folders("staging") == []
        return done.stderr

    def names(self):
        listed = json.loads(self.succeed("image", "list", "--json"))["images"]
        return {image["name"]: image["id"] for image in listed}

    def folders(self, part):
        return sorted(path.name for path in self.store.glob(f"{part}/*"))

    def path(self):
        self.made += 1
        return self.home / f"source-{self.made}"

    def layout(self, *layers, **more):
        layout = Layout(self.path())
        return layout.offer(layout.image(*layers, **more))

    def archive(self, data):
        path = self.path()
        path.write_bytes(data)
        return path

    def flatten(self, *layers, **more):
        return contents(self.load(self.layout(*layers, **more)))

    def use_mirror(self):
        """Sends short names to our registry, as a user's own settings for skopeo would."""
        settings = self.home / ".config/containers/registries.conf"
        settings.parent.mkdir(parents=True)
        rule = f'prefix = "docker.io"\nlocation = "{servers.REGISTRY}"\ninsecure = true\n'
        settings.write_text("[[registry]]\n" + rule)


@pytest.fixture(params=[0, NOBODY], ids=["root", "user"])
def user(request, stage):
    return User(stage, request.param)


@pytest.fixture
def on_disk(user):
    """The same with a real filesystem, which root can idmap on any kernel."""
    with tempfile.TemporaryDirectory(dir="/var/tmp", prefix="agentbox-test-") as homes:
        os.chmod(homes, 0o755)
        yield User(user.stage, user.uid, homes)


@pytest.fixture
def nobody(stage):
    """For what is the same whoever asks."""
    return User(stage, NOBODY)


@pytest.fixture
def root(stage):
    return User(stage, 0)


@pytest.fixture(scope="session")
def push(stage):
    """Copies an image to Debian's registry, and returns its reference."""

    def push(source, name, *flags):
        reference = f"{servers.REGISTRY}/{name}"
        command = ["skopeo", "copy", "--quiet", "--dest-tls-verify=false", *flags]
        command += [f"oci:{os.fspath(source)}", f"docker://{reference}"]
        subprocess.run(command, env={"PATH": "/usr/bin", "HOME": stage}, check=True)
        return reference

    with servers.docker_registry(stage):
        yield push


@pytest.fixture
def puppet(stage):
    layout = Layout(tempfile.mkdtemp(dir=stage))
    layout.image([file("hello", "puppet")])
    with servers.Puppet(layout) as server:
        yield server


def umoci(*words):
    subprocess.run(["umoci", *words], check=True)


def start_with_umoci(path):
    umoci("init", "--layout", path)
    umoci("new", "--image", f"{path}:v1")
    return f"{path}:v1"


def open_to_all(path):
    subprocess.run(["chmod", "-R", "a+rX", path], check=True)
    return path


@pytest.fixture(scope="session")
def bare(stage):
    """A layout with one static program, and so no shell and no libc."""
    files = stage / "bare-files"
    (files / "opt").mkdir(parents=True)
    source = Path(__file__).with_name("lodger.c")
    subprocess.run(["cc", "-static", "-s", "-o", files / "opt/lodger", source], check=True)
    (files / "opt/note").write_text("from the image\n")
    image = start_with_umoci(stage / "bare")
    umoci("insert", "--image", image, files, "/")
    settings = ["--config.env=PATH=/opt", "--config.env=GREETING=a=b c", "--config.workingdir=/srv"]
    umoci("config", "--image", image, *settings)
    return open_to_all(stage / "bare")


@pytest.fixture(scope="session")
def debian(stage):
    """A layout of debootstrap's Debian, and a second layer that removes its documents."""
    image = start_with_umoci(stage / "debian")
    umoci("raw", "add-layer", "--image", image, os.environ["AGENTBOX_DEBIAN_ROOT"])
    umoci("insert", "--image", image, "--whiteout", "/usr/share/doc")
    return open_to_all(stage / "debian")
