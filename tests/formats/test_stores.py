"""Today's code opens what the first release stored, and loses nothing of it."""

import json
import platform
import unittest

import stores
from place import Case

ACME = ("--tenant=acme", "--state-folder=state")
COW = ("--mount=project:/workspace:cow", "--changes=saved")


class Changes(Case):
    def test_every_kind_is_listed_and_applied(self) -> None:
        stores.write_changes(self.place)
        listed = self.place.ask("diff", "saved")["changes"]
        assert [(c["path"], c["kind"], c["state"], c["hazard"]) for c in listed] == [
            ("a", "added", "pending", None),
            ("a/new", "added", "pending", None),
            ("b", "added", "pending", None),
            ("c", "modified", "pending", None),
            ("d", "deleted", "pending", None),
            ("e", "mode", "pending", None),
            ("f", "added", "held", "oversized"),
        ], listed
        assert "-old\n+new\n" in self.place.succeed("diff", "saved")

        applied = self.place.ask("apply", "saved")["changes"]
        assert [c["state"] for c in applied] == ["applied"] * 6 + ["held"]
        project = self.place.path / "project"
        assert sorted(path.name for path in project.iterdir()) == ["a", "b", "c", "e"]
        assert [(project / name).read_text() for name in "bce"] == ["hi\n", "new\n", "old\n"]
        assert str((project / "b").readlink()) == "a/new"
        new = (project / "a/new").stat()
        assert (new.st_mode & 0o777, new.st_mtime) == (0o640, 5)
        assert (project / "e").stat().st_mode & 0o777 == 0o755

    def test_the_mark_lets_another_run_take_the_folder(self) -> None:
        stores.write_changes(self.place)
        assert "haven't been applied" in self.place.call("run", *COW, "true").stderr
        self.place.write("saved/agentbox-changes.applied", b"")
        self.place.succeed("run", *COW, "true")

    def test_an_unknown_magic_counts_as_pending(self) -> None:
        """A later release may keep its count elsewhere, so a zero there proves nothing."""
        self.place.private("project")
        for magic in b"agentbox-changes 2\n", b"something else":
            saved = self.place.write("saved/agentbox-changes", magic.ljust(40, b"\0"))
            done = self.place.call("run", *COW, "true")
            assert (done.returncode, saved.read_bytes()) == (125, magic.ljust(40, b"\0"))
            assert "haven't been applied" in done.stderr
        self.place.write("saved/agentbox-changes", b"agentbox-changes 1\n".ljust(40, b"\0"))
        self.place.succeed("run", *COW, "true")


class Tenants(Case):
    def check_ledger(self, skipped: int) -> None:
        terms = [0] * skipped + [stored for stored, _, _ in stores.TERMS[skipped:]]
        content = stores.ledger(terms, spent=1_500_000_000, execs=7)
        self.place.write(self.place.private("state") / "tenant-acme", content)
        usage = self.place.ask("tenant", "usage", "acme", "--state-folder=state")
        assert (usage["cpu_time"], usage["execs"], usage["sandboxes"]) == (1.5, 7, 0)
        self.place.succeed("run", *ACME, "--audit=log", "true")
        policy = self.place.records()[0]["policy"]
        in_force = {name: policy[name] for name in policy if name.startswith("tenant_")}
        assert in_force == {name: value for _, name, value in stores.TERMS[skipped:]}, in_force

    def test_a_ledgers_spending_and_budgets_hold(self) -> None:
        self.check_ledger(stores.TERMS_OF_CGROUPS)

    def test_a_ledgers_caps_hold(self) -> None:
        self.need_cgroups()
        self.check_ledger(0)

    def test_a_sessions_streak_goes_on(self) -> None:
        stores.write_streak(self.place, ("acme", "u1", "s7"), 41)
        self.place.call(
            "run", *ACME, "--audit=log", "--label=user=u1", "--label=session=s7", "false"
        )
        assert [r["count"] for r in self.place.records() if r["event"] == "alert"] == [42]


class Data(Case):
    def test_volumes_are_listed_and_mounted(self) -> None:
        store = stores.write_volumes(self.place)
        (shared,) = self.place.ask("volume", "list")["volumes"]
        (own,) = self.place.ask("volume", "list", "--tenant=acme")["volumes"]
        assert (shared["name"], shared["path"]) == ("shared", f"{store}/-/shared/files")
        assert (own["name"], own["path"]) == ("own", f"{store}/+acme/own/files")
        assert self.place.succeed("run", "--volume=shared", "cat", "f") == "of no tenant\n"
        assert self.place.succeed("run", *ACME, "--volume=own", "cat", "f") == "of acme\n"

    def test_an_image_is_listed_run_and_removed(self) -> None:
        root = stores.write_image(self.place)
        (image,) = self.place.ask("image", "list")["images"]
        wanted = {"name": "tiny:1", "id": stores.IMAGE_ID, "size": 3, "path": str(root)}
        assert image.items() >= {**wanted, "stored_ns": 7 * stores.SECOND}.items(), image
        for name in "tiny:1", stores.IMAGE_ID[:19]:
            run = ("run", "--pull=never", f"--image={name}", "--mount=/usr")
            said = self.place.succeed(*run, "sh", "-c", "echo $PWD $GREETING; cat f")
            assert said == "/srv a=b\nhi\n"
        self.place.succeed("image", "remove", "tiny:1")
        assert not root.exists()

    @unittest.skipUnless(platform.machine() == "x86_64", "x86-64")
    def test_a_kernel_is_found(self) -> None:
        """It can't boot. A mount that would let the guest change it shows which one was taken."""
        run = ("run", "--isolation=emulated", "--mount=.:/m:rw", "--result=result", "true")
        assert "no guest kernel" in self.place.call(*run).stderr
        folder = stores.write_kernel(self.place)
        self.place.call(*run)
        error = json.loads((self.place.path / "result").read_text())["error"]
        assert error["step"] == "data_folder", error
        assert str(folder) in error["message"], error
