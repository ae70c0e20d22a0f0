"""`./dev bench`: the library beside its peers. docs/performance.md has the method.

Usage: race.py KIT SOURCE ROUNDS [PART...]

KIT has the programs and sandlock's packages; the chart is left there. SOURCE is C to compile.
"""

import contextlib
import ctypes
import json
import os
import random
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import chart
import peers
import samples

KIT, SOURCE, ROUNDS = Path(sys.argv[1]), sys.argv[2], int(sys.argv[3])
ENVIRONMENT = {"PATH": "/usr/bin:/bin", "LANG": "C.UTF-8", "HOME": "/nonexistent"}
CROWD = 1000
# Between two turns, so that what one contestant leaves to finish doesn't slow the next.
PAUSE = 0.01
PR_SET_CHILD_SUBREAPER = 36


class Worker:
    def __init__(self, *words, program=None, **variables):
        command = program or [KIT / "worker", *words]
        self.process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=ENVIRONMENT | variables,
            text=True,
        )

    def ask(self, threads=1, rounds=1):
        """The times of each whole round, and of each create."""
        print(threads, rounds, file=self.process.stdin, flush=True)
        times = [float(word) for word in self.process.stdout.readline().split()]
        if not times:
            sys.exit(f"{self.process.args} failed")
        return times[::2], times[1::2]

    def time(self):
        return self.ask()[0][0]

    def close(self):
        self.process.communicate()


class Creator(Worker):
    def time(self):
        return self.ask()[1][0]


class Newcomer:
    """A new process for each turn."""

    def time(self):
        worker = Worker("cycle", "namespaces")
        time.sleep(PAUSE)
        taken = worker.time()
        worker.close()
        return taken

    def close(self):
        pass


def await_helpers():
    """This process is their subreaper."""
    with contextlib.suppress(ChildProcessError):
        while True:
            os.wait()


def p99(times):
    return sorted(times)[len(times) * 99 // 100]


def race(title, contestants, rounds, pause=PAUSE):
    """Each contestant has a name, a worker and a note. The first is the baseline."""
    times = {name: [] for name, _, _ in contestants}
    for _ in range(rounds):
        for name, worker, _ in random.sample(contestants, len(contestants)):
            times[name].append(worker.time())
            time.sleep(pause)
    for _, worker, _ in contestants:
        worker.close()
    await_helpers()
    rows = [(name, statistics.median(own), p99(own)) for name, own in times.items()]
    print(f"\n{title:<44} {'median ms':>10} {'p99 ms':>9} {'ratio':>7}")
    for (name, median, slow), (_, _, note) in zip(rows, contestants, strict=True):
        pairs = zip(times[name], times[rows[0][0]], strict=True)
        ratio = statistics.median(own / base for own, base in pairs)
        print(f"  {name:<42} {median:10.3f} {slow:9.3f} {ratio:7.4f}  {note}")
    return rows


def layers_at(level):
    command = [KIT / "agentbox", "run", f"--isolation={level}", "--data-folder=data"]
    command += ["--result=/dev/stdout", "true"]
    report = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True).stdout
    return " ".join(json.loads(report).get("layers", []))


def bubblewrap():
    return (
        "bubblewrap",
        Worker("spawn", *peers.bubblewrap()),
        "namespaces read_only_root no_capabilities no_new_privs",
    )


def life_cycle():
    sandlock = Worker(
        program=[sys.executable, "-c", peers.SANDLOCK], PYTHONPATH=str(KIT / "sandlock")
    )
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        bundle = Path(folder)
        peers.make_bundle(bundle)
        cgroups = " cgroups" * (os.geteuid() == 0)
        contestants = [
            bubblewrap(),
            ("libagentbox", Worker("cycle", "namespaces"), layers_at("namespaces")),
            (
                "libagentbox, with a mount",
                Worker("cycle", "namespaces", BENCH_MOUNT=SOURCE),
                "the same",
            ),
            ("bubblewrap, /usr alone", Worker("spawn", *peers.bare_bubblewrap()), "namespaces"),
            ("posix_spawn, no sandbox", Worker("spawn", "/bin/true"), ""),
            ("runc", Worker("spawn", *peers.runc(bundle)), "namespaces read_only_root" + cgroups),
            (
                "runsc",
                Worker("spawn", *peers.runsc(bundle)),
                "its own kernel, in namespaces and seccomp",
            ),
        ]
        if layers := layers_at("landlock"):
            contestants.append(("libagentbox, landlock level", Worker("cycle", "landlock"), layers))
            contestants.append(("sandlock", sandlock, "no_new_privs seccomp landlock"))
        else:
            sandlock.close()
        rows = race("create + exec /bin/true + destroy", contestants, ROUNDS)
    title = "Make a sandbox, run /bin/true, destroy it: median, with a line to the 99th percentile"
    (KIT / f"life-cycle-{os.geteuid()}.svg").write_text(
        chart.draw(title, sorted(rows, key=lambda row: row[1]))
    )


def sustain(words, threads, rounds=ROUNDS, **variables):
    """Cycles a second, until the last helper has gone, and the time of each create."""
    worker = Worker(*words, **variables)
    worker.ask(threads, min(20, rounds // 5))
    began = time.perf_counter()
    _, creates = worker.ask(threads, rounds)
    worker.close()
    await_helpers()
    rate = rounds / (time.perf_counter() - began)
    time.sleep(0.2)
    return rate, creates


def sustained():
    print("\nsustained, a second   bubblewrap libagentbox ratio  with a mount ratio", end="")
    print("   create's median ms, p99 ms, ratio")
    for threads in (1, os.cpu_count(), 2 * os.cpu_count(), 8 * os.cpu_count()):
        trials = [
            (
                sustain(["spawn", *peers.bubblewrap()], threads),
                sustain(["cycle", "namespaces"], threads),
                sustain(["cycle", "namespaces"], threads, BENCH_MOUNT=SOURCE),
            )
            for _ in range(5)
        ]
        theirs, ours, mounted = (statistics.median(t[side][0] for t in trials) for side in range(3))
        creates = [create for trial in trials for create in trial[1][1]]
        median, slow = statistics.median(creates), p99(creates)
        print(
            f"  {threads:>2} at a time {theirs:17.0f} {ours:11.0f} {ours / theirs:5.2f}"
            f" {mounted:13.0f} {mounted / theirs:5.2f}"
            f"   {median:.3f} {slow:.3f} {slow / median:.2f}"
        )


def live():
    contestants = [
        ("posix_spawn, no sandbox", Worker("spawn", "/bin/true"), ""),
        ("sandbox_exec", Worker("inside", "/bin/true"), ""),
    ]
    race("exec /bin/true in a live sandbox", contestants, ROUNDS * 4, pause=0)


def snippets():
    python = ["spawn", "/usr/bin/python3", "-c"]
    table = "print(pandas.DataFrame({'a': [1, 2, 3], 'b': [4, 5, 6]}).sum().sum())"
    pandas = f"import pandas; {table}"
    true = {"posix_spawn, no sandbox": ["spawn", "/bin/true"], "a pool": ["pool"]}
    one = {"python3 -c": [*python, "print(1)"], "a pool": ["pool", "print(1)"]}
    frames = {"python3 -c": [*python, pandas], "a pool": ["pool", pandas, "pandas"]}
    cells = {
        "python3 -c 'print(1)'": one["python3 -c"],
        "1 + 1": ["cell", "1 + 1"],
        "print(1)": ["cell", "print(1)"],
    }
    for title, sides, rounds, pause in [
        ("/bin/true, spaced", true, ROUNDS, PAUSE * 2),
        ("print(1), spaced", one, ROUNDS, PAUSE * 2),
        ("a pandas snippet, spaced", frames, ROUNDS // 10, PAUSE * 5),
        ("a cell in a live interpreter, spaced", cells, ROUNDS, PAUSE),
    ]:
        contestants = [(name, Worker(*words), "") for name, words in sides.items()]
        for _, worker, _ in contestants:
            worker.time()
        time.sleep(0.2)
        race(title, contestants, rounds, pause)

    print(f"\n{'back to back, ms each':<44} {'baseline':>10} {'ours':>9} {'ratio':>7}")
    for title, theirs, their_rounds, ours in [
        ("/bin/true from a pool, to cold runs", ["cycle", "namespaces"], ROUNDS, ["pool"]),
        ("print(1) from a pool, to python3 -c", one["python3 -c"], ROUNDS // 5, one["a pool"]),
        ("the pandas snippet, likewise", frames["python3 -c"], 5, frames["a pool"]),
        ("1 + 1 in a live interpreter, likewise", one["python3 -c"], ROUNDS // 5, cells["1 + 1"]),
    ]:
        rounds = ROUNDS * (20 if ours[0] == "cell" else 1)
        trials = [
            (sustain(theirs, 1, their_rounds)[0], sustain(ours, 1, rounds)[0]) for _ in range(3)
        ]
        base, own = (1000 / statistics.median(side) for side in zip(*trials, strict=True))
        print(f"  {title:<42} {base:10.3f} {own:9.3f} {own / base:7.4f}")


def first():
    command = Worker("spawn", KIT / "agentbox", "run", "--", "/bin/true")
    contestants = [
        bubblewrap(),
        ("a process's first sandbox", Newcomer(), ""),
        ("agentbox run", command, ""),
    ]
    race("with nothing made ahead", contestants, ROUNDS)


def service():
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder, contextlib.chdir(folder):
        options = {"audit": "log", "host": "example.com", "tenant": "bench"}
        contestants = [("no option", Worker("cycle", "namespaces"), "")] + [
            (name, Worker("cycle", "namespaces", **{f"BENCH_{name.upper()}": value}), "")
            for name, value in options.items()
        ]
        race("the life cycle with one more option", contestants, ROUNDS * 2)
        run = ["spawn", KIT / "agentbox", "run"]
        contestants = [
            ("no option", Worker(*run, "/bin/true"), ""),
            ("--audit", Worker(*run, "--audit=log", "/bin/true"), ""),
        ]
        race("agentbox run", contestants, ROUNDS * 2)
    print(flush=True)
    subprocess.run([KIT / "proxy"], check=True)


def projects():
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder, contextlib.chdir(folder):
        trees = {
            "50,000": samples.make_project("large", 500),
            "1,000": samples.make_project("small", 10),
        }
        subprocess.run(
            [
                KIT / "agentbox",
                "image",
                "import",
                samples.make_layout(),
                "--name=bench",
                "--data-folder=data",
                "--quiet",
            ],
            stdout=subprocess.DEVNULL,
            check=True,
        )
        os.sync()
        choices = {
            "no option": {},
            "a stored image": {"BENCH_IMAGE": "bench"},
            "a cow mount of 50,000 files": {"BENCH_MOUNT": trees["50,000"]},
        }
        for title, kind in [("create", Creator), ("create + exec /bin/true + destroy", Worker)]:
            race(
                title,
                [(name, kind("cycle", "namespaces", **own), "") for name, own in choices.items()],
                ROUNDS,
            )
        contestants = [
            (
                f"{count} changes among {files} files",
                Worker(
                    "changes",
                    "sh",
                    "-c",
                    f"ls -d [0-9]/* | head -n {count} | xargs truncate -s 9",
                    BENCH_MOUNT=trees[files],
                ),
                "",
            )
            for count, files in [(10, "1,000"), (10, "50,000"), (1000, "1,000"), (1000, "50,000")]
        ]
        race("listing changes", contestants, ROUNDS // 3)


def gvisor():
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        peers.make_bundle(Path(folder))
        contestants = [
            ("runsc", Worker("spawn", *peers.runsc(Path(folder))), ""),
            ("libagentbox, gvisor level", Worker("cycle", "gvisor"), "to be within 1.2"),
        ]
        race("create + exec /bin/true + destroy", contestants, ROUNDS // 5 + 1, PAUSE * 5)

    # Each turn makes a pool start another runsc, which the next contestant mustn't pay for.
    for title, words in [("/bin/true", []), ("print(1)", ["print(1)"])]:
        pool = Worker("pool", *words, BENCH_LEVEL="gvisor")
        pool.time()
        time.sleep(5)
        contestants = [
            ("python3 -c pass", Worker("spawn", "/usr/bin/python3", "-c", "pass"), ""),
            ("a pool at the gvisor level", pool, "to be under 1"),
        ]
        race(f"{title}, spaced", contestants, ROUNDS // 10 + 1, 0.5)


def machines():
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder, contextlib.chdir(folder):
        shutil.copytree(KIT / "kernel-1", "data/kernel-1", symlinks=True)
        Path("data/kernel-1").chmod(0o700)
        working = [level for level in ("microvm", "emulated") if layers_at(level)]
        if "microvm" not in working:
            print("\nThe microvm level doesn't start here; agentbox doctor says why.")
        levels = ["namespaces", *filter(layers_at, ("landlock", "gvisor")), *working]
        contestants = [(level, Worker("cycle", level), "") for level in levels]
        race("create + exec /bin/true + destroy", contestants, ROUNDS // 30 + 1, PAUSE * 10)


def wasm():
    def worker(*words):
        return Worker(*words, BENCH_LEVEL="wasm", BENCH_MOUNT=f"{KIT}/wasm:/m")

    def bare():
        return ("python3 -c pass", Worker("spawn", "/usr/bin/python3", "-c", "pass"), "")

    def warmed(contestants):
        for _, contestant, _ in contestants:
            contestant.time()
        return contestants

    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder, contextlib.chdir(folder):
        Path("data").mkdir()
        Path("data/wasm").symlink_to(KIT / "wasm")
        modules = [bare()]
        for name, path in ("C", "/m/tool.wasm"), ("Go", "/m/hello.wasm"):
            size = f"{(KIT / 'wasm' / Path(path).name).stat().st_size // 1000} kB"
            modules.append(
                (f"{name}: create + exec + destroy", worker("cycle", "wasm", path), size)
            )
            modules.append((f"{name}: in a live sandbox", worker("inside", path), ""))
        race("a cached WASI module", warmed(modules), ROUNDS)
        # The pause lets the pool replace the interpreter that was used.
        pooled = [bare(), ("acquire + cell + destroy", worker("pool", "print(1)"), "")]
        race("print(1) in a pool's Pyodide", warmed(pooled), ROUNDS // 15 + 1, pause=2.5)
        cold = [bare(), ("create + cell + destroy", worker("fresh", "print(1)"), "")]
        race("print(1) in a fresh Pyodide", cold, ROUNDS // 60 + 1)


def memory_in_use():
    """In KiB: all of the machine's, but for the cache of files on disk."""
    facts = {
        line.split(":")[0]: int(line.split()[1])
        for line in Path("/proc/meminfo").read_text().splitlines()
    }
    return (
        facts["MemTotal"] - facts["MemFree"] - facts["Buffers"] - facts["Cached"] + facts["Shmem"]
    )


def cpu_used_beneath(pid):
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return sum(
        int(Path(f"/proc/{child}/schedstat").read_text().split()[0]) + cpu_used_beneath(child)
        for child in children
    )


def median_creates(worker):
    """Spaced, when a spare is waiting, and back to back, when none is ready."""
    spaced = []
    for _ in range(ROUNDS):
        spaced += worker.ask()[1]
        time.sleep(PAUSE)
    return statistics.median(spaced), statistics.median(worker.ask(1, ROUNDS)[1])


def crowd():
    worker = Worker("cycle", "namespaces")
    alone = median_creates(worker)
    time.sleep(6)
    before = memory_in_use()
    worker.ask(0, CROWD)
    time.sleep(6)
    each = (memory_in_use() - before) / CROWD
    began = cpu_used_beneath(os.getpid())
    time.sleep(5)
    idle = (cpu_used_beneath(os.getpid()) - began) / 1e6
    beside = median_creates(worker)
    worker.close()
    await_helpers()
    print(f"\n{CROWD} idle sandboxes: {each:.0f} KiB each, and {idle:.3f} ms of CPU in all in 5 s")
    for pace, many, none in zip(("spaced", "back to back"), beside, alone, strict=True):
        print(f"  create, {pace}: {many:.3f} ms beside them, {none:.3f} alone; {many / none:.2f}")
    time.sleep(10)


def real_work():
    """Outside, too, it has one CPU, and writes to memory."""
    scripts = {
        "a C build": f"cc -O2 -D_GNU_SOURCE -I{SOURCE}/include -I{SOURCE}/lib "
        f"-c {SOURCE}/lib/base/[b-f]*.c && ar rc a.a *.o",
        "a Python test run": "/usr/bin/python3 -m unittest -q test.test_csv 2>&1",
    }
    for title, script in scripts.items():
        whole = f"d=$(mktemp -dp /dev/shm) && cd $d && export TMPDIR=$d && {script} && rm -r $d"
        contestants = [
            ("outside", Worker("spawn", "/usr/bin/taskset", "1", "/bin/sh", "-c", whole), ""),
            (
                "inside",
                Worker(
                    "inside", "/usr/bin/taskset", "1", "/bin/sh", "-c", whole, BENCH_MOUNT=SOURCE
                ),
                "",
            ),
        ]
        race(title, contestants, ROUNDS // 5 + 1)


def main(*chosen):
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    resource.setrlimit(
        resource.RLIMIT_NOFILE, (4096, resource.getrlimit(resource.RLIMIT_NOFILE)[1])
    )
    print(f"\n== As user {os.geteuid()}")
    parts = [life_cycle, sustained, live, first, snippets, service, projects]
    parts += [gvisor, machines, wasm]
    for part in (*parts, crowd, real_work):
        if not chosen or part.__name__ in chosen:
            part()
            sys.stdout.flush()


if __name__ == "__main__":
    main(*sys.argv[4:])
