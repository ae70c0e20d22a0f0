"""The command is as pinned, and its man page and the policy's sample keep up with it."""

import re

from pins import read_pins, verdict
from place import HERE, SAMPLES, Case, Shapes, new_place
from surface import read_flags, read_surface, read_verbs

MAN_PAGE = re.sub(r"\\f[BIR]|\\(?=-)", "", (HERE.parents[1] / "docs/agentbox.1").read_text())
FLAGS_ONLY = {"result", "publish", "policy", "audit-fd", "copy-in", "copy-out", "terminal"}
FLAGS_ONLY |= {"copy-max-size", "copy-max-files", "copy-timeout"}


def section(title: str) -> str:
    return MAN_PAGE.split(f"\n.SH {title}\n")[1].split("\n.SH ")[0]


class Pins(Case):
    found: Shapes

    @classmethod
    def setUpClass(cls) -> None:
        with new_place() as place:
            cls.found = read_surface(place)

    def test_the_command_is_as_pinned(self) -> None:
        assert not verdict(read_pins(), self.found), verdict(read_pins(), self.found)

    def test_a_break_is_caught(self) -> None:
        for key, forms in [
            ("verb discard", None),
            ("flag run --memory", None),
            ("flag run --explain", {"N"}),
            ("flag run --env", {"NAME=VALUE"}),
            ("status run, timeout", {"137"}),
            ("json run .summary", None),
            ("json run .exit_code", {"integer", "null"}),
        ]:
            changed = {k: v for k, v in {**self.found, key: forms}.items() if v}
            said = verdict(read_pins(), changed)
            assert said.startswith("BREAK"), key
            assert f"\n{key} was" in said, said

    def test_an_addition_is_told_from_a_break(self) -> None:
        said = verdict(read_pins(), {**self.found, "flag run --new": {"switch"}})
        assert said.startswith("These only add"), said
        assert said.endswith("\nflag run --new: switch"), said


class Docs(Case):
    def test_the_man_page_has_the_usage_of_help(self) -> None:
        usage = self.place.succeed("--help").split("\n\n")[0]
        wanted = re.findall(r"agentbox .*?(?=  |$)", usage, re.MULTILINE)
        self.assertEqual(section("SYNOPSIS").splitlines()[1:-1], wanted)  # noqa: PT009

    def test_the_man_page_has_the_flags_of_help_in_its_order(self) -> None:
        entry = r'\.TP\n\.BI? (--[a-z-]+)(?: " (.*)")?\n((?s:.*?))(?=\.TP\n|\Z)'
        listed = [
            (name, value, " +" * ("Can be repeated" in text))
            for name, value, text in re.findall(entry, section("OPTIONS"))
        ]
        assert len(listed) > 60
        self.assertEqual(listed, read_flags(self.place))  # noqa: PT009

    def test_each_flag_is_in_some_verbs_help(self) -> None:
        of_verbs = {f for verb in read_verbs(self.place) for f in read_flags(self.place, verb)}
        assert of_verbs == set(read_flags(self.place))

    def test_the_man_page_names_every_key(self) -> None:
        keys = {k.rpartition(".")[2].strip("[]") for k in read_pins() if re.match(r"json.*\.", k)}
        unnamed = keys - set(re.findall(r"\w+", section("JSON")))
        assert keys, "no key is pinned"
        assert not unnamed, unnamed

    def test_a_policy_sample_has_every_name(self) -> None:
        text = "".join(path.read_text() for path in SAMPLES.glob("policy-*.conf"))
        sampled = set(re.findall(r"^([a-z-]+) ?=", text.lower().replace("_", "-"), re.MULTILINE))
        flags = read_flags(self.place, "run") + read_flags(self.place, "run-code")
        differing = sampled ^ {name[2:] for name, _, _ in flags} - FLAGS_ONLY
        assert not differing, differing
