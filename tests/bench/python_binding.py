"""What the binding adds to a one-shot run: create, exec of /bin/true, destroy.

The C peer does the same with the same options. The two take turns in a shuffled order, with one
value of `python` at a time, since a process that alternates between kinds gets nothing made ahead.
"""

import argparse
import contextlib
import functools
import math
import random
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator

import agentbox

WARM_UP = 20
TARGET = 1.15
# Between two turns, so that what one side leaves to finish doesn't slow the other.
PAUSE = 0.01


def time_binding(python: bool) -> int:
    began = time.perf_counter_ns()
    result = agentbox.run(["/bin/true"], python=python)
    taken = time.perf_counter_ns() - began
    if not result.ok:
        sys.exit(f"/bin/true failed: {result.message}")
    return taken


@contextlib.contextmanager
def c_peer(path: str, python: bool) -> Iterator[Callable[[], int]]:
    argv = [path, sys.executable] if python else [path]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as peer:

        def time_peer() -> int:
            assert peer.stdin is not None
            assert peer.stdout is not None
            peer.stdin.write(b"\n")
            return int(peer.stdout.read(64) or sys.exit("the C peer failed"))

        yield time_peer


def measure(cases: list[Callable[[], int]], rounds: int) -> list[list[float]]:
    """Give each case's times, in milliseconds."""
    times: list[list[float]] = [[] for _ in cases]
    for _ in range(WARM_UP + rounds):
        for i in random.sample(range(len(cases)), len(cases)):
            times[i].append(cases[i]() / 1e6)
            time.sleep(PAUSE)
    return [series[WARM_UP:] for series in times]


def p99(times: list[float]) -> float:
    return sorted(times)[math.ceil(len(times) * 0.99) - 1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", help="the program built from c_peer.c")
    parser.add_argument("rounds", type=int, nargs="?", default=500)
    arguments = parser.parse_args()
    if arguments.rounds < 1:
        parser.error("rounds must be at least 1")

    times: list[list[float]] = []
    for python in False, True:
        with c_peer(arguments.peer, python) as peer:
            times += measure([peer, functools.partial(time_binding, python)], arguments.rounds)

    print(f"One-shot /bin/true, {arguments.rounds} rounds, in ms; target ratio: under {TARGET}")
    print(f"{'python option':<14}{'C median':>10}{'p99':>8}{'Python median':>15}{'p99':>8}  ratio")
    for name, in_c, in_python in zip(("off", "on"), times[::2], times[1::2], strict=True):
        base, ours = statistics.median(in_c), statistics.median(in_python)
        print(
            f"{name:<14}{base:>10.2f}{p99(in_c):>8.2f}{ours:>15.2f}{p99(in_python):>8.2f}"
            f"{ours / base:>7.3f}"
        )


if __name__ == "__main__":
    main()
