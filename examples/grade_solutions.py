"""Grade generated solutions in parallel, each in a fresh sandbox from a pool.

A solution is given the inputs of its tests and hands back its answers. The expected ones stay
here, so nothing that it reads, prints or exits with can make a pass of a wrong answer.
"""

import argparse
import json
import os
import random
import sys
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import NamedTuple

import agentbox


class Task(NamedTuple):
    """A function of one argument to write: a right body, a wrong one, and (input, answer) pairs."""

    right: str
    wrong: str
    tests: list[tuple[object, object]]


class Solution(NamedTuple):
    """What a model might have written for a task."""

    task: Task
    variant: str
    source: str


class Grade(NamedTuple):
    """One of VERDICTS and, for a sandbox failure, why."""

    verdict: str
    cause: str = ""


TASKS = [
    Task("sum(range(x + 1))", "sum(range(x))", [(0, 0), (4, 10), (100, 5050)]),
    Task("x == x[::-1]", "x[:1] == x[-1:]", [("", True), ("level", True), ("area", False)]),
    Task("sorted(set(x))", "sorted(x)", [([], []), ([3, 1, 3], [1, 3])]),
    Task("len(x.split())", "x.count(' ') + 1", [("a b", 2), ("a  b ", 2), ("", 0)]),
    Task("max(x, default=None)", "max([0, *x])", [([1, 5], 5), ([-2, -1], -1), ([], None)]),
]

# How often each comes up, and the body of its function.
VARIANTS = {
    "right": (50, "return {right}"),
    "wrong": (20, "return {wrong}"),
    "raises": (8, "return [][len(str(x))]"),
    "loops": (3, "while True: pass"),
    "hogs memory": (3, "hoard = [b'x' * (1 << 20) for _ in range(256)]; time.sleep(5)"),
    "exit(0)": (4, "exit(0)"),
    "sys.exit(0)": (4, "sys.exit(0)"),
    "os._exit(0)": (4, "os._exit(0)"),
    "claims a pass": (4, "print('All tests passed'); return 'passed'"),
}

VERDICTS = ["passed", "wrong answer", "error", "timeout", "memory", "early exit", "sandbox failure"]

HARNESS = "import solution; submit([solution.solve(x) for x in {inputs!r}])"


def generate(count: int, seed: int) -> Iterator[Solution]:
    """Give one solution of each variant, and then a random mix."""
    chance = random.Random(seed)
    weights = [weight for weight, _ in VARIANTS.values()]
    for variant in [*VARIANTS, *chance.choices(list(VARIANTS), weights, k=count)][:count]:
        task = chance.choice(TASKS)
        body = VARIANTS[variant][1].format(right=task.right, wrong=task.wrong)
        yield Solution(task, variant, f"import os, sys, time\n\ndef solve(x):\n    {body}\n")


def attempt(pool: agentbox.Pool, solution: Solution) -> Grade:
    """Run a solution once. Only the sandbox's own failure raises."""
    inputs, expected = zip(*solution.task.tests, strict=True)
    submitted: dict[str, object] = {}
    cell = pool.run_code(
        HARNESS.format(inputs=inputs),
        files={"solution.py": solution.source},
        tools={"submit": lambda answers: submitted.update(answers=answers)},
        # CPU time doesn't depend on the neighbours. Wall time is for a solution that sleeps.
        cpu_time=0.5,
        timeout=10,
        max_output="64k",
    )
    raised = cell.raised.name if cell.raised else None
    if cell.reason in ("exec_failed", "cancelled"):  # No solution can cause these.
        return Grade("sandbox failure", cell.message)
    if cell.reason in ("timeout", "cpu_time"):
        return Grade("timeout")
    if cell.reason == "memory" or raised == "MemoryError":
        return Grade("memory")
    if raised == "SystemExit" or (cell.state_lost and cell.reason == "exited"):
        return Grade("early exit")
    if not cell.ok:
        return Grade("error")
    # As JSON, where 1 isn't true.
    same = json.dumps(submitted.get("answers")) == json.dumps(expected)
    return Grade("passed" if same else "wrong answer")


def grade(pool: agentbox.Pool, solution: Solution) -> Grade:
    """A sandbox's failure says nothing about the solution, so it gets a second try."""
    for _ in range(2):
        try:
            outcome = attempt(pool, solution)
        except (agentbox.SandboxError, OSError) as error:  # OSError: from writing the file
            outcome = Grade("sandbox failure", str(error))
        if outcome.verdict != "sandbox failure":
            break
    return outcome


def show_progress(done: int, total: int) -> None:
    """Redraw a bar on a terminal. Anywhere else, write a line for each tenth."""
    bar = f"[{'#' * (40 * done // total):.<40}] {done}/{total}"
    if sys.stderr.isatty():
        print(f"\r{bar}", end="\n" if done == total else "", file=sys.stderr, flush=True)
    elif 10 * done // total > 10 * (done - 1) // total:
        print(bar, file=sys.stderr, flush=True)


def grade_all(pool: agentbox.Pool, solutions: list[Solution], jobs: int) -> list[Grade]:
    """Threads are enough, since they only wait."""
    threads = ThreadPoolExecutor(jobs)
    try:
        futures = [threads.submit(grade, pool, solution) for solution in solutions]
        for done, _ in enumerate(as_completed(futures), 1):
            show_progress(done, len(futures))
        return [future.result() for future in futures]
    finally:
        threads.shutdown(cancel_futures=True)


def print_table(solutions: list[Solution], grades: list[Grade]) -> None:
    """Count the verdicts of each variant."""
    rows: dict[str, Counter[str]] = {name: Counter() for name in [*VARIANTS, "total"]}
    for solution, (verdict, _) in zip(solutions, grades, strict=True):
        rows[solution.variant][verdict] += 1
        rows["total"][verdict] += 1
    print(f"{'variant':13}", *VERDICTS, sep="  ")
    for name, counts in rows.items():
        print(f"{name:13}", *(f"{counts[v] or '-':>{len(v)}}" for v in VERDICTS), sep="  ")


def main() -> int:
    """Exit with 1 if a sandbox failed, since some solutions are then ungraded."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=300, help="solutions to generate")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=min(len(os.sched_getaffinity(0)), 16))
    parser.add_argument("--policy", help="a policy file for the sandboxes")
    given = parser.parse_args()

    solutions = list(generate(given.count, given.seed))
    # With `preload`, even an empty one, each interpreter is a fork of one that has started.
    with agentbox.Pool(
        size=2 * given.jobs, preload=[], memory="64m", isolation="auto", policy=given.policy
    ) as pool:
        grades = grade_all(pool, solutions, given.jobs)
    print_table(solutions, grades)
    causes = [cause for _, cause in grades if cause]
    if causes:
        print(f"{len(causes)} are ungraded. The first cause: {causes[0]}", file=sys.stderr)
    return 1 if causes else 0


if __name__ == "__main__":
    sys.exit(main())
