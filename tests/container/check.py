#!/usr/bin/python3 -B
"""The library inside runc containers. Needs root.

tests/container/check.py KIT [WORD]     runs the checks, or those with WORD in their title
"""

import fnmatch
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import bundle
import snippets

ROOT, USER = 0, 1000

# Tests whose set-up or control needs what the container withholds from the test itself.
CANNOT_RUN = {
    "mounts/a_project_under_usr_*": "mounts",
    "hosts/that_drops_root_*": "asks for the namespaces level",
    "hosts/without_landlock_*": "asks for the namespaces level",
    "kernel/a_tracer_cannot_change_*": "the container's filter refuses the control",
    "explain/names_each_refused_call_*": "the container's filter answers first",
}
CANNOT_RUN_AS_ROOT = {
    "processes/an_outsider_cannot_be_traced_*": "CAP_SYS_PTRACE",
    "secrets/proc_shows_nothing_*": "CAP_SYS_PTRACE",
    "secrets/the_helpers_memory_*": "CAP_SYS_PTRACE",
}
SUITES = [
    ("containment", "!(destructive)"),
    ("integration", "@(layers|limits|mounts|exec|explain)"),
    ("integration", "@(jobs|files|hosts|bulk)"),
    ("integration", "programs"),
]

LAYERS = "agentbox run --result /dev/stdout"

# Each script's whole output must match its glob.
UNDER_DOCKERS_DEFAULT = {
    "the default fails, naming the ways out": (
        "agentbox run -- true || echo status $?",
        "*seccomp filter*agentbox-seccomp.json*isolation=auto*status 125",
    ),
    "auto picks landlock": (
        f"{LAYERS} --isolation auto -- echo ran",
        'ran\n*"layers": ?"no_capabilities"*"landlock", "watchdog"*"not_root"*',
    ),
}
UNDER_OUR_PROFILE = {
    "the namespaces level runs, with no /proc of its own": (
        f"""{LAYERS} -- uname -n
        agentbox run --require own_proc -- true || true""",
        'sandbox\n*"namespaces", "read_only_root"*"landlock"*own_proc is absent*',
    ),
    "the container's processes can't be read": (
        """SECRET=canary sleep 77 &
        until grep -q 77 /proc/$!/cmdline && grep -q ^sleep /proc/$!/comm; do :; done
        look="for f in environ cmdline status maps fd/0 root/run-suite; do
                head -c 1 /proc/$!/\\$f >/dev/null 2>&1 && echo \\$f
            done
            readlink /proc/$!/cwd; kill -0 $! 2>/dev/null && echo found; echo over"
        sh -c "$look" | xargs
        agentbox run -- sh -c "$look" """,
        "environ cmdline status maps fd/0 root/run-suite /var/tmp found over\nover",
    ),
    "a timeout kills the whole tree": (
        """agentbox run --timeout 2s -- sh -c 'setsid sleep 77 & sleep 77' 2>said &
        timeout 10 sh -c 'until [ $(pgrep -cx sleep) = 2 ]; do :; done'
        wait $! || echo status $?
        pgrep -cx sleep || cat said""",
        "status 124\n0\n*timed out*",
    ),
    "folders on overlayfs are mounted": (
        """mkdir in out; echo given >in/f; stat -fc %T out
        [ $(id -u) != 0 ] || chown 4321:4321 out
        agentbox run --mount in:/in --mount out:/out:rw -- sh -c 'cp /in/f /out; ! touch /in/g'
        cat out/f; [ $(stat -c %u out/f) = $(stat -c %u out) ]""",
        "overlayfs\n*Read-only file system\ngiven",
    ),
}
ROOTS_FOLDER = (
    "mkdir out; agentbox run --mount out:/out:rw -- true || echo status $?",
    "*the guest is never root*any other user*status 125",
)


def expect(kit, script, pattern, **container):
    """Returns what went wrong, if anything did."""
    result = bundle.run(kit, script, **container)
    if result.returncode == 0 and fnmatch.fnmatchcase(result.stdout.strip(), pattern):
        return None
    return f"wanted {pattern!r}, got status {result.returncode} and:\n{result.stdout}"


def suite_passes(kit, program, suites, user):
    left_out = [*CANNOT_RUN, *(CANNOT_RUN_AS_ROOT if user == ROOT else [])]
    names = "|".join(test.split("/")[1] for test in left_out)
    script = f"/run-suite /kit caller {program} --filter '{suites}/!({names})'"
    environment = [
        "AGENTBOX_TEST_ISOLATION=landlock",
        "AGENTBOX_TEST_ABSENT=cgroup",
        f"CI={os.environ.get('CI', '')}",
    ]
    profile = bundle.docker_like_profile()
    return expect(
        kit, script, "*Tested: [1-9]*", user=user, profile=profile, environment=environment
    )


def call_is_needed(kit, call):
    """With a writable cgroup, which takes one call more. That is usable only on v1."""
    run = partial(bundle.run, kit, f"{LAYERS} --mount /kit -- true", user=ROOT, cgroup="rw")
    control = run(profile=bundle.shipped_profile())
    if control.returncode != 0:
        return f"it fails with every call allowed:\n{control.stdout}"
    if call == "unshare" and "cgroup_memory" not in control.stdout:
        return None
    result = run(profile=bundle.profile_without([call]))
    return None if result.returncode == 125 else f"it runs without {call}:\n{result.stdout}"


def list_checks(kit):
    ours, dockers = bundle.shipped_profile(), bundle.docker_like_profile()
    for user in (ROOT, USER):
        for program, suites in SUITES:
            title = f"user {user}: {program} {suites} at the landlock level"
            yield title, partial(suite_passes, kit, program, suites, user)
    for user in (ROOT, USER):
        for table, profile in ((UNDER_DOCKERS_DEFAULT, dockers), (UNDER_OUR_PROFILE, ours)):
            for title, case in table.items():
                check = partial(expect, kit, *case, user=user, profile=profile)
                yield f"user {user}: {title}", check
    check = partial(expect, kit, *ROOTS_FOLDER, user=ROOT, profile=ours)
    yield "user 0: a writable folder of root's is refused by name", check
    for title, script, container in snippets.containers():
        yield f"deploy.md: {title}", partial(expect, kit, script, "42", **container)
    for call in bundle.extra_calls():
        yield f"the profile needs {call}", partial(call_is_needed, kit, call)


def perform(title, check):
    started = time.monotonic()
    fault = check()
    line = f"{'FAIL' if fault else 'ok  '} {time.monotonic() - started:4.1f}s {title}"
    print(f"{line}\n{fault}" if fault else line, flush=True)
    return not fault


def main(kit, word=""):
    checks = [(title, check) for title, check in list_checks(kit) if word in title]
    with ThreadPoolExecutor(2) as pool:
        passed = list(pool.map(lambda pair: perform(*pair), checks))
    return 0 if passed and all(passed) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
