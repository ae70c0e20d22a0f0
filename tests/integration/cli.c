/* The agentbox command, as a shell user meets it. */
#include <netinet/in.h>
#include <pty.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "support.h"

SUITE(cli);

struct session {
    pid_t pid;
    int fd;
};

/* On a terminal of the test's own, or else on a socket. */
static struct session start(const char *arguments, bool terminal)
{
    const char *line = text("exec %s run %s", kit("agentbox"), arguments);
    int pair[2] = {-1, -1};
    cr_assert(terminal || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) == 0);
    pid_t pid = terminal ? forkpty(&pair[0], NULL, NULL, &(struct winsize){30, 100}) : fork();
    if (pid == 0) {
        for (int fd = 0; fd < 3 && !terminal; fd++)
            dup2(pair[1], fd);
        (void)signal(SIGINT, SIG_DFL);
        execl("/bin/sh", "sh", "-c", line, NULL);
        _exit(1);
    }
    close(pair[1]);
    return (struct session){pid, pair[0]};
}

static const char *await(struct session session, const char *words)
{
    char *got = keep(calloc(65536, 1));
    for (size_t used = 0; !strstr(got, words); used++)
        if (used == 65535 || read(session.fd, got + used, 1) != 1)
            cr_assert_fail("waited for '%s' but got only '%s'", words, got);
    return got;
}

static void type(struct session session, const char *keys)
{
    cr_assert_eq(write(session.fd, keys, strlen(keys)), (ssize_t)strlen(keys));
}

static int status_of(struct session session)
{
    int status = -1;
    cr_assert_eq(waitpid(session.pid, &status, 0), session.pid);
    return status;
}

Test(cli, streams_and_status_pass_through)
{
    SAME(on_host("echo in | $agentbox run --env A=b --cwd=/tmp -- sh -c 'cat; echo $A >&2; pwd; "
                 "exit 3'; echo $?"),
         "in\nb\n/tmp\n3\n");
    SAME(on_host("$agentbox run -- sh -c 'echo out; echo err >&2' 2>/dev/null"), "out\n");
    SAME(on_host("$agentbox run -- yes | head -1"), "y\n");
    SAME(on_host("$agentbox run -- head -c 20000000 /dev/zero | wc -c"), "20000000\n");
    SAME(on_host("$agentbox run -- cat <&- ; echo $?"), "0\n");
}

Test(cli, limits_explain_themselves)
{
    SAME(on_host("$agentbox run --timeout 200ms -- sleep 60; echo $?"),
         "agentbox: timed out after 0.2s (raise timeout)\n124\n");
    SAME(on_host("$agentbox run -- nothing; echo $?"),
         "agentbox: nothing: no such program in the sandbox's PATH\n127\n");
    SAME(on_host("$agentbox run --max-output 4 -- printf abcdefgh 2>/dev/null"), "abgh");
}

Test(cli, mistakes_exit_125_and_say_what_to_do)
{
    static const char *const cases[][2] = {
        {"", "agentbox run --"},
        {"run", "say what to run"},
        {"rum", "no command 'rum'"},
        {"run --memory 512 -- true", "did you mean 512m"},
        {"run --memory lots -- true", "such as 512m"},
        {"run --timeout 0 -- true", "unlimited"},
        {"run --memory", "needs a value"},
        {"run --memry 1g -- true", "no option --memry; the nearest is --memory."},
        {"run --tmp_size 1g -- true", "the nearest is --tmp-size."},
        {"run -mem 1g -- true", "the nearest is --memory."},
        {"run --isolation landlok -- true", "the nearest is landlock"},
        {"run --json -- true", "--result"},
        {"run --policy /no/such -- true", "policy /no/such: No such file"},
        {"run --policy a --policy b -- true", "twice"},
        {"run --result /dev/fd/9 -- true", "isn't open for writing"},
        {"doctor ls", "leave out 'ls'"},
        {"doctor --publish 80", "belongs to agentbox run and run-code"},
        {"run --explain=perhaps -- true", "neither yes nor no"},
        {"run --terminal sure -- true", "yes, no or auto"},
        {"run --block-imports os -- true", "belongs to agentbox run-code and mcp"},
        {"volume", "volume create, volume list or volume remove"},
        {"volume lsit", "'lsit' is no command here"},
        {"volume --json create a", "--json belongs to"},
        {"volume create", "write: agentbox volume create NAME"},
        {"image list --data_folder x", "the nearest is --data-folder."},
        {"--help >/dev/full", "No space"},
        {"doctor --mount /no/such", "/no/such"},
        {"run --env HOME -- true", "NAME=VALUE"},
        {"run --mount /no/such -- true", "/no/such"},
        {"run --publish 99999 -- true", "65535"},
        {"run --result /no/such -- true", "--result /no/such"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        const char *output = on_host(text("$agentbox %s; echo $?", cases[i][0]));
        HAS(output, cases[i][1]);
        HAS(output, "\n125\n");
    }
    HAS(on_host("$agentbox run --help && echo fine"), "--mount HOST[:GUEST][:ro|rw|cow]");
}

Test(cli, the_result_is_json)
{
    const char *path = host_file("result.json", "an older and much longer result");
    on_host(text("$agentbox run --result %s -- 'a\"b\\c'", path));
    SAME(on_host(
             text("/usr/bin/python3 -c 'import json; r = json.load(open(\"%s\")); "
                  "print(r[\"reason\"], r[\"exit_code\"], r[\"message\"][:5], r[\"layers\"][0])'",
                  path)),
         "exec_failed 127 a\"b\\c namespaces\n");
}

Test(cli, the_result_has_the_level_and_the_refused_calls)
{
    const char *output = on_host("$agentbox run --explain --result /dev/stdout -- unshare -U true");
    HAS(output, "\"refused_calls\": [\"unshare\"], \"isolation\": \"namespaces\"");
    HAS(on_host("$agentbox run --result /dev/stdout -- true"), "\"refused_calls\": []");
}

Test(cli, a_result_on_stdout_keeps_its_place_in_a_file)
{
    const char *path = host_path("log");
    on_host(
        text("{ echo before; $agentbox run --result /dev/stdout -- echo during; echo after; } >%s",
             path));
    HAS(read_host(path), "before\nduring\n{\"version\": 1, ");
    HAS(read_host(path), "}\nafter\n");
}

Test(cli, flags_override_a_policy_wherever_it_stands)
{
    const char *path = host_file("policy", "open-files = 100\ncwd = /tmp\nenv = A=file\n"
                                           "env = B=file\nunset-env = LANG\n");
    const char *script = "-- sh -c 'echo $(ulimit -n) $PWD $A $B $LANG'";
    const char *flags = "--open-files 200 --env A=flag";
    SAME(on_host(text("$agentbox run --policy %s %s", path, script)), "100 /tmp file file\n");
    SAME(on_host(text("$agentbox run --policy %s %s %s", path, flags, script)),
         "200 /tmp flag file\n");
    SAME(on_host(text("$agentbox run %s --policy %s %s", flags, path, script)),
         "200 /tmp flag file\n");
    SAME(on_host(text("echo exec_timeout=200ms | $agentbox run --policy /dev/stdin -- sleep 60")),
         "agentbox: timed out after 0.2s (raise timeout)\n");
}

Test(cli, a_policys_timeout_holds_on_a_terminal_and_yields_to_any_flag)
{
    const char *brief = host_file("brief", "timeout = 200ms\nmax-output = 4\n");
    const char *endless = host_file("endless", "timeout = unlimited\n");
    static const char *const flags[] = {"timeout", "spawn-timeout", "exec-timeout"};
    await(start(text("--policy %s -- sleep 60", brief), true), "timed out after 0.2s");
    SAME(on_host(text("$agentbox run --policy %s --timeout 1m printf abcdefgh 2>&-", brief)),
         "abgh");
    for (size_t i = 0; i < COUNT(flags); i++)
        HAS(on_host(text("$agentbox run --%s 50ms --policy %s sleep 60", flags[i], endless)),
            "timed out after 0.05s");
}

Test(cli, the_private_terminal_can_be_asked_for_or_declined)
{
    const char *script = "-- sh -c 'test -t 1; echo $?.'";
    SAME(await(start(script, true), "."), "0.");
    SAME(await(start(text("--terminal no %s", script), true), "."), "1.");
    SAME(await(start(text("--terminal auto %s", script), false), "."), "1.");
    SAME(await(start(text("--terminal yes %s", script), false), "."), "0.");
    SAME(on_host("echo in | $agentbox run --terminal=yes -- wc -c"), "in\r\n3\r\n");
    /* The terminal's answer would be typed at the shell. */
    SAME(await(start("--terminal yes -- printf 'a\\033[6n.' </dev/null", true), "."), "a.");
}

Test(cli, a_flag_replaces_the_policys_mount_at_the_same_place)
{
    const char *path = host_file("policy", "mount = one:/a\nmount = one:/b\nmount = one\n");
    const char *one = host_file("one", "1");
    const char *two = host_file("two", "2");
    SAME(on_host(text("$agentbox run --policy %s -- cat /a /b %s", path, one)), "111");
    SAME(on_host(text("cd %s && $agentbox run --mount two:/x/..//a --mount ./one:rw --mount %s:/c "
                      "--policy policy -- sh -c 'cat /a /b /c; printf 3 >>%s'; cat one",
                      host_path(""), two, one)),
         "21213");
}

static void need_the_landlock_level(void)
{
    need(syscall(SYS_landlock_create_ruleset, NULL, 0, 1) >= 6, "scopes");
}

Test(cli, auto_says_that_it_fell_back_only_on_a_terminal)
{
    const char *arguments = "--isolation auto -- echo done";
    need_the_landlock_level();
    SAME(await(start(arguments, true), "done"), "done");
    take_away(SYS_clone3, ENOSYS);
    take_away_with(SYS_clone, CLONE_NEWUSER, EPERM);
    SAME(await(start(arguments, false), "done"), "done");
    SAME(await(start(arguments, true), "done"),
         "agentbox: running at the landlock level; agentbox doctor says why\r\ndone");
}

Test(cli, publish_is_refused_at_the_landlock_level)
{
    need_the_landlock_level();
    SAME(on_host("$agentbox run --isolation landlock --publish 0:80 -- echo ran; echo $?"),
         "agentbox: --publish needs the namespaces level: at the landlock level the guest has no "
         "network, not even loopback\n125\n");
}

Test(cli, the_guest_cannot_forge_or_redirect_the_result)
{
    const char *secret = host_file("secret", "canary");
    const char *folder = host_folder("out");
    HAS(on_host(text("$agentbox run --mount %s:/out:rw --result %s/r -- ln -sf %s /out/r; echo $?",
                     folder, folder, secret)),
        "replaced during the run; keep it outside writable mounts\n125\n");
    HAS(on_host(text("$agentbox run --result %s/r -- true", folder)), "symbolic link");
    SAME(read_host(secret), "canary");
}

Test(cli, an_earlier_guest_cannot_redirect_the_result_by_way_of_a_folder)
{
    const char *aim = host_folder("aim");
    const char *secret = host_file("aim/r", "canary");
    const char *folder = host_folder("out");
    on_host(text("$agentbox run --mount %s:/out:rw -- ln -s %s /out/results", folder, aim));
    HAS(on_host(text("$agentbox run --result %s/results/r -- true", folder)), "symbolic link");
    SAME(read_host(secret), "canary");
}

Test(cli, a_slow_reader_loses_nothing_and_keeps_no_guest_alive)
{
    const char *lock = host_file("lock", "");
    struct session session =
        start(text("--mount %s:/lock --mount %s:/probe -- sh -c '/probe lock /lock & read x; "
                   "exec /probe fill 1000'",
                   lock, kit("probe")),
              false);
    await(session, "ok\n");
    type(session, "\n");
    await_unlocked(lock);
    char chunk[4096];
    size_t total = 0;
    for (ssize_t length; (length = read(session.fd, chunk, sizeof chunk)) > 0;)
        total += (size_t)length;
    cr_assert(status_of(session) == 0 && total > 131072, "%zu", total);
}

Test(cli, ctrl_c_kills_the_guest_and_still_writes_the_result)
{
    const char *lock = host_file("lock", "");
    const char *result = host_path("result.json");
    struct session session = start(text("--result %s --mount %s --mount %s -- %s lock %s", result,
                                        lock, kit("probe"), kit("probe"), lock),
                                   false);
    await(session, "ok\n");
    kill(session.pid, SIGINT);
    int status = status_of(session);
    cr_assert(WIFSIGNALED(status) && WTERMSIG(status) == SIGINT && !is_locked(lock));
    HAS(read_host(result), "\"cancelled\"");
}

Test(cli, a_terminal_gives_a_shell_with_job_control)
{
    struct termios after;
    struct session session = start("--env PS1=ready: -- bash --norc --noediting", true);
    await(session, "ready:");
    type(session, "stty size; stat -Lc %d /dev/stdin; sh -c 'echo $((6*7)); exec sleep 60'\n");
    const char *facts = await(session, "42\r\n");
    struct stat ours;
    cr_assert_eq(stat(ptsname(session.fd), &ours), 0);
    HAS(facts, "30 100\r\n");
    cr_assert_null(strstr(facts, text("100\r\n%lu\r\n", (unsigned long)ours.st_dev)),
                   "the host's terminal");

    type(session, "\x1a");
    await(session, "Stopped");
    type(session,
         "kill -9 %1; sh -c 'trap \"stty size; exit\" WINCH; echo $((7*7)); sleep 60 & wait'\n");
    await(session, "49\r\n");
    ioctl(session.fd, TIOCSWINSZ, &(struct winsize){40, 120});
    await(session, "40 120\r\n");
    type(session, "exit 9\n");
    cr_assert_eq(status_of(session), 9 << 8);
    cr_assert(tcgetattr(session.fd, &after) == 0 && (after.c_lflag & ICANON) &&
              (after.c_lflag & ECHO));
}

Test(cli, a_terminal_gets_colour_but_no_commands)
{
    const char *arguments = "-- printf 'a\\033]52;c;eA==\\007\\033[31mb\\033[21t.'";
    SAME(await(start(arguments, false), "."), "a\033]52;c;eA==\007\033[31mb\033[21t.");
    SAME(await(start(arguments, true), "."), "a\033[31mb.");
}

Test(cli, publish_reaches_a_guests_server)
{
    struct session session =
        start(text("--publish 0:8080 --mount %s:/probe -- /probe serve 8080", kit("probe")), false);
    const char *said = await(session, "ok\n");
    long port = strtol(strrchr(said, ':') + 1, NULL, 10);
    struct sockaddr_in address = {AF_INET, htons((uint16_t)port), {htonl(INADDR_LOOPBACK)}};
    for (int twice = 0; twice < 2; twice++) {
        struct session client = {0, socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)};
        cr_assert_eq(connect(client.fd, (void *)&address, sizeof address), 0);
        type(client, "ping");
        shutdown(client.fd, SHUT_WR);
        await(client, "ping");
        close(client.fd);
    }
    kill(session.pid, SIGTERM);
    status_of(session);
}
