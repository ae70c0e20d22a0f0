"""The `docker run` lines and the pod of docs/deploy.md, as containers for runc.

Their user, profile, privileges and command are taken. Their limits are read and not applied.
"""

import argparse
import json
import re
import shlex

import bundle
import yaml


def profile_named(name):
    return json.loads((bundle.CHECKOUT / "deploy" / name).read_text())


def from_docker(code):
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("--init", action="store_true")
    parser.add_argument("--security-opt", action="append", default=[])
    for name in "--user", "--memory", "--cpus", "--pids-limit", "image":
        parser.add_argument(name)
    parser.add_argument("command", nargs=argparse.REMAINDER)
    given = parser.parse_args(shlex.split(code.replace("\\\n", ""))[2:])
    name = dict(option.split("=") for option in given.security_opt).get("seccomp")
    profile = profile_named(name) if name else bundle.docker_like_profile()
    container = {"user": int(given.user), "profile": profile}
    return f"docker run with {name or 'the default profile'}", shlex.join(given.command), container


def from_pod(code):
    (given,) = yaml.safe_load(code)["spec"]["containers"]
    context = given["securityContext"]
    dropped = context["capabilities"] == {"drop": ["ALL"]}
    container = {
        "user": context["runAsUser"],
        "profile": profile_named(context["seccompProfile"]["localhostProfile"]),
        "restricted": dropped and not context["allowPrivilegeEscalation"],
    }
    return "the pod", shlex.join(given["command"]), container


def containers():
    page = (bundle.CHECKOUT / "docs/deploy.md").read_text()
    blocks = re.findall(r"^```\w+\n(.*?)^```$", page, re.DOTALL | re.MULTILINE)
    for words, translate in ("docker run", from_docker), ("kind: Pod", from_pod):
        found = [code for code in blocks if words in code]
        assert found, words
        yield from map(translate, found)
