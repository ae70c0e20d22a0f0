/* Interpreters that are forks of a pool's template. */
#include <stdlib.h>
#include <sys/socket.h>

#include "support.h"

SUITE(templates);

/* All that the kernel says of a process's confinement, with nothing that differs by chance. */
static const char portrait[] =
    "import os, re, sys\nprint(sys.stdin.seekable(), sys.stdout.seekable(), "
    "sys.stderr.seekable())\n"
    "read = lambda name: open('/proc/' + name).read()\n"
    "print(re.findall('^(?:Uid|Gid|Groups|Cap|NoNew|Seccomp|Sig[BI]|Umask|Name).*', "
    "read('self/status'), re.M))\n"
    "print(re.sub('Max processes.*', '', read('self/limits')), read('self/cgroup'), "
    "sorted(os.environ.items()))\n"
    "print(sorted(os.listdir('/proc/self/fd')), len(os.sched_getaffinity(0)), os.getcwd())";

/* A pool whose one preloaded module has this source. */
static int try_preloading(const char *source, sandbox_pool **pool)
{
    sandbox_mount mount = {sizeof mount, host_file("module.py", source), "/lib9/module.py"};
    return try_pool(OPTIONS(.mounts = &mount, .mount_count = 1, .env = ARGV("PYTHONPATH=/lib9")),
                    POOLING(.pool_size = 1, .preload = ARGV("module")), pool);
}

/* init's number is 1, and the template, being outside, has none. */
static const char *grandparent_in(sandbox *box)
{
    return value_of(box, "import os; int(open(f'/proc/{os.getppid()}/stat').read().split()[3])");
}

static sandbox *fork_from(sandbox_pool *pool)
{
    sandbox *box = acquire(pool, NULL);
    SAME(grandparent_in(box), "0");
    return box;
}

static sandbox *new_fork(const sandbox_options *options)
{
    return fork_from(new_pool(options, POOLING(.pool_size = 1, .preload = ARGV("json"))));
}

Test(templates, a_fork_is_confined_exactly_like_a_plain_interpreter)
{
    sandbox *plain = new_box(NULL, NULL);
    sandbox *forked = new_fork(NULL);
    cr_assert_eq(layers_of(forked) | SANDBOX_LAYER_CLOSED_SOCKETS,
                 layers_of(plain) | SANDBOX_LAYER_CLOSED_SOCKETS);
    const char *expected = run_code(plain, portrait, NULL)->out.data;
    HAS(expected, "CapBnd:\\t0000000000000000");
    SAME(run_code(forked, portrait, NULL)->out.data, expected);
    const char *names = "cd /proc/self/ns; readlink cgroup ipc mnt net pid user uts";
    SAME(run_code(forked, text("os.system('%s');", names), NULL)->out.data, inside(forked, names));

    int port = 0;
    listen_on_loopback(SOCK_STREAM, &port);
    OK(sandbox_copy_in(forked, PROBE, "probe", NULL, &err));
    SAME(on_host(text("$probe dial %d", port)), "ok\n");
    const char *script =
        text("./probe dial %d; cat %s; touch /etc/passwd; unshare -U true; cat /proc/[12]/environ",
             port, host_file("secret", "canary"));
    const char *said = run_code(forked, text("os.system('(%s) 2>&1');", script), NULL)->out.data;
    HAS(said, "No such file");
    HAS(said, "Operation not permitted");
    HAS(said, "/proc/2/environ: Permission denied");
    SAME(said, inside(forked, script));

    /* Its Landlock domain is its own, and so it can't look into the sandbox's other commands. */
    const char *peek = "open(f'/proc/{int(open(\"pid\").read())}/environ')";
    inside(plain, "sleep 99 & echo $! >pid");
    inside(forked, "sleep 99 & echo $! >pid");
    value_of(plain, peek);
    if (layers_of(forked) & SANDBOX_LAYER_LANDLOCK)
        HAS(run_code(forked, peek, NULL)->message, "PermissionError");
}

Test(templates, a_fork_has_limits_of_its_own)
{
    sandbox *box = new_fork(OPTIONS(.memory = 64 * MIB, .pids = 8));
    const sandbox_result *result = run_code(
        box, "import subprocess\nkids = [subprocess.Popen(['sleep', '99']) for _ in range(20)]",
        NULL);
    SAME(result->raised->name, "BlockingIOError");
    const char *hog = "import time; x = [b'x' * 2**20 for _ in range(300)]; time.sleep(20)";
    ENDED(run_code(box, hog, NULL), SANDBOX_REASON_MEMORY, 137);
    /* An orphan stays beneath the runner, and is counted. */
    result = run_code(box,
                      text("import os\nr, w = os.pipe()\nif not os.fork():\n    if not os.fork(): "
                           "%s\n    os._exit(0)\n"
                           "os.close(w); os.read(r, 1)",
                           hog),
                      NULL);
    cr_assert(result->limits_hit & SANDBOX_LIMIT_MEMORY, "%s", result->message);
}

Test(templates, a_template_larger_than_the_limit_costs_the_state_and_not_the_sandbox)
{
    sandbox_pool *pool = NULL;
    sandbox_mount mount = {sizeof mount, host_file("module.py", "ballast = b'x' * 2**27"),
                           "/lib9/module.py"};
    need(layers_of(new_box(NULL, NULL)) & SANDBOX_LAYER_CGROUP_MEMORY, "cgroup");
    OK(try_pool(OPTIONS(.mounts = &mount, .mount_count = 1, .env = ARGV("PYTHONPATH=/lib9"),
                        .memory = 32 * MIB),
                POOLING(.pool_size = 1, .preload = ARGV("module")), &pool));
    sandbox *box = acquire(pool, NULL);
    value_of(box, "open('kept', 'w').close()");
    ENDED(sh(box, "exec dd if=/dev/zero of=/dev/null bs=64M count=1"), SANDBOX_REASON_MEMORY, 137);
    SAME(inside(box, "ls"), "kept\n");
}

Test(templates, its_runner_is_left_alone_and_its_death_ends_the_sandbox)
{
    sandbox_result *result = NULL;
    sandbox *box = new_fork(NULL);
    value_of(box, "x = 1");
    ENDED(sh(box, "sleep 99 & kill -9 $PPID; wait"), SANDBOX_REASON_SIGNALED, 137);
    SAME(value_of(box, "x"), "1");
    FAILS(sandbox_run_code(box, "os.kill(os.getppid(), 9); import time; time.sleep(99)", NULL,
                           &result, &err),
          SANDBOX_ERR_LOST, "the interpreter's parent was killed");
}

Test(templates, numpy_is_reseeded_and_modules_are_imported_once)
{
    sandbox_pool *pool = new_pool(OPTIONS(.python = "/usr/bin/python3"),
                                  POOLING(.pool_size = 2, .preload = ARGV("numpy.random")));
    sandbox *one = fork_from(pool);
    sandbox *other = fork_from(pool);
    for (const char *const *draw =
             ARGV("numpy.random.rand()", "numpy.random.default_rng().random()", "random.random()");
         *draw; draw++) {
        const char *source = text("import numpy, random; %s", *draw);
        cr_assert_str_neq(value_of(one, source), value_of(other, source));
    }
    SAME(value_of(one, "id(numpy), hash('a')"), value_of(other, "id(numpy), hash('a')"));
}

Test(templates, the_template_has_a_guests_tree_and_one_capability)
{
    sandbox_pool *pool = NULL;
    OK(try_preloading(
        text("import os, socket\nseen = os.path.exists('%s'), socket.if_nameindex(), os.getuid(), "
             "[l.split()[1] for l in open('/proc/self/status') if l.startswith('CapEff')]\n"
             "open('/tmp/left', 'w').close()",
             host_file("secret", "")),
        &pool));
    SAME(value_of(fork_from(pool), "import module; module.seen, os.listdir('/tmp')"),
         "((False, [(1, 'lo')], 1000, ['0000000000200000']), [])");
}

Test(templates, what_runs_would_share_is_refused_or_opened_afresh)
{
    const char *const refused[][2] = {
        {"import mmap; m = mmap.mmap(-1, 4096)", "a writable shared mapping"},
        {"import mmap; m = mmap.mmap(-1, 4096, prot=mmap.PROT_READ)", "a writable shared mapping"},
        {"f = open('/tmp/log', 'w')", "/tmp/log open"},
        {"import os; p = os.pipe()", "pipe:"},
        {"import threading as t; t.Thread(target=t.Event().wait, daemon=True, name='n').start()",
         "the thread n"},
        {"raise OSError('no\\x1b')", "importing module raised OSError: no\\x1b"},
    };
    sandbox_pool *pool = NULL;
    for (size_t i = 0; i < COUNT(refused); i++)
        FAILS(try_preloading(refused[i][0], &pool), SANDBOX_ERR_POLICY, refused[i][1]);
    OK(try_preloading("f = open(__file__, 'rb', 0); f.read(4)", &pool));
    for (int i = 0; i < 2; i++)
        SAME(value_of(fork_from(pool), "import module; module.f.read(4)"), "b'open'");
}

Test(templates, a_writable_mount_rules_one_out)
{
    sandbox_pool_info info = {sizeof info};
    sandbox_mount mount = {sizeof mount, host_folder("out"), "/out", SANDBOX_MOUNT_RW};
    cr_assert(geteuid() != 0 || chown(mount.host, 65534, 65534) == 0);
    sandbox_pool *pool = new_pool(OPTIONS(.mounts = &mount, .mount_count = 1),
                                  POOLING(.pool_size = 1, .preload = ARGV("json")));
    OK(sandbox_pool_get_info(pool, &info, &err));
    HAS(info.template_problem, "writable mount");
    sandbox *box = acquire(pool, NULL);
    SAME(grandparent_in(box), "1");
    SAME(value_of(box, "import sys; 'json' in sys.modules"), "True");
}

static pid_t parent_of(pid_t pid)
{
    return (pid_t)strtol(strstr(read_host(text("/proc/%d/status", pid)), "PPid:") + 5, NULL, 10);
}

Test(templates, one_that_dies_is_replaced_and_a_dead_steward_is_an_error)
{
    sandbox *box = NULL;
    const char *lock = host_file("lock", "");
    sandbox_mount mount = {sizeof mount, lock, "/lock"};
    sandbox_pool *pool = new_pool(OPTIONS(.mounts = &mount, .mount_count = 1),
                                  POOLING(.pool_size = 1, .preload = ARGV("fcntl")));
    sandbox *first = fork_from(pool);
    value_of(first, "import fcntl; f = open('/lock'); fcntl.lockf(f, fcntl.LOCK_SH)");
    pid_t template = parent_of(parent_of(holder_of(lock)));
    pid_t steward = parent_of(template);
    SAME(read_host(text("/proc/%d/comm", template)), "agentbox-templ\n");
    SAME(read_host(text("/proc/%d/comm", steward)), "agentbox-pool\n");
    const char *identity = value_of(first, "id(fcntl), hash('a')");
    cr_assert_eq(kill(template, SIGKILL), 0);
    for (int i = 0; i < 3; i++)
        SAME(value_of(acquire(pool, NULL), "import sys; 'fcntl' in sys.modules"), "True");
    cr_assert_str_neq(value_of(fork_from(pool), "import fcntl; id(fcntl), hash('a')"), identity);
    SAME(value_of(first, "f.name"), "'/lock'");
    OK(destroy(first));
    cr_assert_not(is_locked(lock));

    cr_assert_eq(kill(steward, SIGKILL), 0);
    int status = 0;
    for (int i = 0; i < 3 && (status = sandbox_pool_acquire(pool, NULL, &box, &err)) == 0; i++)
        sandbox_destroy(box, NULL);
    cr_assert_eq(status, SANDBOX_ERR_LOST);
}
