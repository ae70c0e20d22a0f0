/* Ordinary programs, at the default options unless a test says otherwise. */
#include "support.h"

SUITE(programs);

static void prints(sandbox *box, const char *interpreter, const char *source, const char *wanted)
{
    const sandbox_result *result =
        run(box, ARGV(interpreter, "-c", source), COMMAND(.timeout = 200));
    cr_assert(result->ok && strcmp(result->out.data, wanted) == 0 && result->err.length == 0,
              "%s\n%s\n%s%s", source, result->message, result->out.data, result->err.data);
}

static sandbox *box_with(const char *program, const sandbox_options *options)
{
    sandbox *box = new_box(options, NULL);
    need(sh(box, text("command -v %s", program))->ok, program);
    return box;
}

Test(programs, shell_habits)
{
    static const char *const cases[][2] = {
        {"echo a > /dev/stdout; echo b | cat /dev/stdin; cat <(echo c); echo d 2>&1 >/dev/stderr | "
         "cat",
         "a\nb\nc\nd\n"},
        {"echo x y | awk '{ print $2 }'; which cc >/dev/null && echo found", "y\nfound\n"},
        {"mkdir -p a/b c; touch a/b/f; ln a/b/f c/g; mv a/b c; mv c ~; ls ~/c", "b\ng\n"},
        {"mkdir t; echo x > t/f; tar czf t.tgz t; rm -r t; tar xpf t.tgz; cp -a t u; cat u/f",
         "x\n"},
        {"head -c 100M /dev/urandom > big; stat -c %s big; rm big", "104857600\n"},
        {"sleep 30 & kill $!; wait $! 2>/dev/null; echo $?", "143\n"},
        {"timeout 0.1 sleep 30; echo $?; nice -n 5 true; flock l true; stat -f . >/dev/null",
         "124\n"},
        {"echo é | wc -m; TZ=Asia/Tokyo date -d @0 +%H", "2\n09\n"},
        {"f=$(mktemp); echo 'echo run' > $f; chmod +x $f; $f; ulimit -s unlimited", "run\n"},
    };
    sandbox *box = new_box(NULL, NULL);
    for (size_t i = 0; i < COUNT(cases); i++)
        prints(box, "bash", cases[i][0], cases[i][1]);
}

Test(programs, the_guest_has_a_name_and_can_make_terminals)
{
    differs_in_place("user");
    differs_in_place("terminals");
    static const char *const cases[][2] = {
        {"whoami; id -gn; hostname; getent hosts sandbox | wc -l; echo ~",
         "agent\nagent\nsandbox\n1\n/home/agent\n"},
        {"script -qec 'test -t 0 && echo tty' /dev/null </dev/null", "tty\r\n"},
    };
    sandbox *box = new_box(NULL, NULL);
    for (size_t i = 0; i < COUNT(cases); i++)
        prints(box, "bash", cases[i][0], cases[i][1]);
}

Test(programs, python_standard_library)
{
    static const char *const cases[] = {
        "import multiprocessing as m\nfor way in 'fork', 'spawn', 'forkserver':\n"
        " with m.get_context(way).Pool(3) as p: assert p.map(len, ['ab']) == [2]",
        "from multiprocessing import Manager, shared_memory as s\n"
        "with Manager() as m: m.dict()\nb = s.SharedMemory(create=True, size=9); b.close(); "
        "b.unlink()",
        "import asyncio\nasync def f():\n await asyncio.to_thread(int)\n"
        " assert await (await asyncio.create_subprocess_exec('true')).wait() == "
        "0\nasyncio.run(f())",
        "import concurrent.futures as c, time\nlist(c.ThreadPoolExecutor(100).map(time.sleep, [.1] "
        "* 100))",
        "import getpass, os, pwd\nassert pwd.getpwnam(getpass.getuser()).pw_dir == "
        "os.environ['HOME']",
        "import http.server as h, socket, threading, urllib.request as u\n"
        "class Quiet(h.SimpleHTTPRequestHandler): log_message = lambda *a: None\n"
        "s = h.HTTPServer(('', 80), Quiet); threading.Thread(target=s.handle_request).start()\n"
        "assert u.urlopen('http://' + socket.gethostname()).status == 200",
        "import socket as s\nfor a in 'path', '\\0abstract':\n"
        " l = s.socket(s.AF_UNIX); l.bind(a); l.listen(); s.socket(s.AF_UNIX).connect(a)\n"
        "assert (1, 'lo') in s.if_nameindex() and s.getservbyname('http') == 80",
        "import mmap, os, ssl, uuid, zoneinfo\nmmap.mmap(-1, 8 << 30, mmap.MAP_PRIVATE, 0); "
        "os.memfd_create('m')\n"
        "os.openpty(); uuid.uuid4(); zoneinfo.ZoneInfo('Europe/Paris')\n"
        "assert ssl.create_default_context().get_ca_certs() and os.cpu_count() == 1",
    };
    const size_t at_any_level = 4;
    sandbox *box = new_box(NULL, in_place() ? ARGV("/dev/shm:rw") : NULL);
    for (size_t i = 0; i < COUNT(cases); i++) {
        if (i == at_any_level)
            differs_in_place("network");
        prints(box, "python3", cases[i], "");
    }
}

Test(programs, numpy_pandas_and_matplotlib)
{
    sandbox *box = new_box(NULL, NULL);
    prints(box, "/usr/bin/python3",
           "import os, numpy, pandas, matplotlib.pyplot as plot\n"
           "total = (numpy.eye(400) @ numpy.eye(400)).sum()\n"
           "pandas.DataFrame({'y': [1, total]}).plot(); plot.savefig('p.png')\n"
           "print(total, open('p.png', 'rb').read(4)[1:], os.stat('/proc/self/task').st_nlink - 2)",
           "400.0 b'PNG' 1\n");
}

Test(programs, venv_and_pip_from_a_local_wheel)
{
    prints(new_box(NULL, NULL), "bash",
           "set -e; mkdir m-1.dist-info; echo 'print(42)' > m.py; cd m-1.dist-info; touch RECORD\n"
           "printf 'Metadata-Version: 2.1\\nName: m\\nVersion: 1\\n' > METADATA\n"
           "printf 'Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n' > WHEEL; cd "
           "..\n"
           "python3 -m zipfile -c m-1-py3-none-any.whl m.py m-1.dist-info; rm m.py\n"
           "/usr/bin/python3 -m venv v; v/bin/pip install -q --no-index ./*.whl; v/bin/python -m m",
           "42\n");
}

Test(programs, git_in_scratch_and_in_a_mounted_folder)
{
    const char *repo = host_folder("repo");
    prints(new_box(OPTIONS(.env = ARGV(text("repo=%s", repo))), ARGV(text("%s:rw", repo))), "bash",
           "set -e; git init -q -b main $repo; cd $repo\n"
           "echo x > f; git add f; git commit -qm first; git gc -q; git clone -q . ~/c\n"
           "git -C ~/c log --format=%s",
           "first\n");
}

Test(programs, gcc_and_make)
{
    prints(new_box(NULL, NULL), "bash",
           "echo 'int puts(const char *); int main(void) { return puts(\"built\") < 0; }' > t.c\n"
           "make -s -j4 t && ./t",
           "built\n");
}

Test(programs, sqlite)
{
    prints(box_with("sqlite3", NULL), "bash",
           "sqlite3 d 'pragma journal_mode=wal; create table t(x); insert into t values(42); "
           "select * from t'",
           "wal\n42\n");
}

Test(programs, node_in_little_memory)
{
    prints(box_with("node", OPTIONS(.memory = 256 * MIB)), "bash",
           "node -e \"new WebAssembly.Memory({initial: 2}); const {Worker} = "
           "require('worker_threads');"
           "new Worker('require(\\`child_process\\`).execSync(\\`true\\`)', {eval: true})"
           ".on('exit', code => console.log(code, os.availableParallelism()))\"",
           "0 1\n");
}

Test(programs, node_collects_its_garbage_before_memory_runs_out)
{
    differs_in_place("/proc");
    prints(box_with("node", NULL), "bash",
           "node -e 'const live = []; for (let i = 0; i < 20000; i++) "
           "live[i % 1200] = new Array(10000).fill(i); console.log(os.totalmem() >> 20)'",
           "512\n");
}

Test(programs, a_jvm)
{
    prints(box_with("javac", NULL), "bash",
           "echo 'class A { public static void main(String[] a) { System.out.println("
           "Runtime.getRuntime().availableProcessors() + System.getProperty(\"user.home\")); } }' "
           "> A.java\n"
           "javac A.java && java A",
           in_place() ? "1?\n" : "1/home/agent\n");
}

#define GO_TEST                                                                                    \
    "printf 'module m\\n' > go.mod; printf 'package m\\nimport (\"net/http\"; "                    \
    "\"net/http/httptest\"; \"runtime\"; \"testing\")\\nfunc TestGet(t *testing.T) { "             \
    "_, e := http.Get(httptest.NewServer(nil).URL); if e != nil || runtime.NumCPU() != 1 "         \
    "{ t.Fatal(e) } }\\n' > m_test.go; go test"

/* A suite of their own, since each compiles much of Go's library on one CPU. */
SUITE(golang);

Test(golang, a_cold_test_works_with_more_memory_and_time)
{
    const sandbox_result *result = sh(box_with("go", OPTIONS(.memory = 2048 * MIB)), GO_TEST);
    ENDED(result, SANDBOX_REASON_EXITED, 0);
    HAS(result->out.data, "PASS");
}

Test(golang, at_the_defaults_its_failure_names_the_limit)
{
    const sandbox_result *result = run(box_with("go", NULL), ARGV("sh", "-c", GO_TEST), NULL);
    cr_assert(result->ok || strstr(result->message, "raise memory") ||
                  strstr(result->message, "raise timeout"),
              "%s\n%s", result->message, result->err.data);
}
