"""The first release's log is still read, and each of its fields is still written."""

import json
from collections.abc import Iterable
from typing import Any

import stores
from place import SAMPLES, Case, Place, Shapes, add_shapes, dial_twice

SAMPLE = SAMPLES / "audit-1.jsonl"
HOST = "--allow-host=127.0.0.1:1"  # which nothing dials


def shapes_of(records: Iterable[Any]) -> Shapes:
    shapes: Shapes = {}
    for record in records:
        add_shapes(shapes, record["event"] + "/" + record.get("alert", ""), record)
    return shapes


def write_every_event(place: Place, skipped_terms: int) -> list[Any]:
    run = ["run", "--audit=log", "--state-folder=state", "--tenant=acme"]
    run += ["--label=user=u1", "--label=session=s7"]
    terms = [f"--{name.replace('_', '-')}={value}" for _, name, value in stores.TERMS]
    stores.write_image(place)
    shown = ["--image=tiny:1", "--pull=never", "--mount=/usr"]
    for name in "ab":
        place.write(f"project/{name}", b"", 0o644)
    shown += [f"--mount=project:/srv/{i:040}" for i in range(16)]  # too many for one record
    shown += ["--hide=-a", "--read-only=-b", "--require=seccomp", "--tmp-size=1m", "--lifetime=1m"]
    place.succeed(*run, *terms[skipped_terms:], HOST, *shown, "true")
    with dial_twice() as dial:
        place.succeed(*run, "--hide=a", "--read-only=b", "--mount=project", *dial)
    place.succeed(*run, "--workspace-link=/w", "--upstream-proxy=http://127.0.0.1:1", HOST, "true")
    place.call(*run, "--max-output=1", "sh", "-c", "echo long; exit 1")
    place.call(*run, "--timeout=50ms", "sleep", "60")
    place.call(*run, "false")
    place.call(*run, "--tenant-exec-budget=1", "true")
    return place.records()


def broken(pinned: Shapes, written: Shapes) -> list[str]:
    return [
        f"{key} was {sorted(types)} and is {sorted(written.get(key, ['gone']))}"
        for key, types in pinned.items()
        if not written.get(key, {"gone"}) <= types
    ]


class Log(Case):
    def test_the_sample_is_read_whole(self) -> None:
        said = " ".join(self.place.succeed("audit", str(SAMPLE)).split())
        for words in [
            "Records 38 Period 2026-12-29T22:31:14.403352Z to 2026-12-29T22:31:15.086097Z",
            "Sandboxes 6 Execs 6, of which 3 failed CPU time 0.015s in execs; 0.024s in destroyed",
            "Wall time 0.368s in execs Peak memory 1016.0 KiB",
            "Network 100 B sent, 2.0 KiB received, 3 refused Alerts 6",
            "1 1 0.002s 0.052s 628.0 KiB timeout Limits hit execs limit 1 max_output",
            "3 6 s7 user=u1 tenant=acme",
            "192.0.2.1:53/udp not_listed 1 0 B 0 B b.example not_listed",
            "127.0.0.1:36761 unreachable",
            "3 refused_connection 1 max_output 1 repeated_failures 1 timeout",
            "2 budget: tenant acme has spent its budget",
        ]:
            assert words in said, said
        for words in "Skipped", "doesn't know", "(none)", "with no destroy":
            assert words not in said, said

    def test_every_field_is_still_written_with_its_type(self) -> None:
        pinned = shapes_of(map(json.loads, SAMPLE.read_text().splitlines()))
        skipped = 0 if self.place.has_cgroups() else stores.TERMS_OF_CGROUPS
        for _, name, _ in stores.TERMS[:skipped]:  # which this machine would refuse
            del pinned[f"create/.policy.{name}"]
        records = write_every_event(self.place, skipped)
        assert broken(pinned, shapes_of(records)) == [], broken(pinned, shapes_of(records))

        for record in records:  # the control
            if record["event"] == "destroy":
                record["wall_time"], record["execs"] = record.pop("age"), "1"
        assert broken(pinned, shapes_of(records)) == [
            "destroy/.age was ['number'] and is ['gone']",
            "destroy/.execs was ['integer'] and is ['string']",
        ]
