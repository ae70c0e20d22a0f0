/* The agentbox command's hosts, audit logs and tenants. */
#include <pthread.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "support.h"

SUITE(cli_records);

#define RECORD(second, event, sandbox, labels, rest)                                               \
    "{\"version\":1,\"time\":\"2026-01-02T03:04:" second ".000000Z\",\"event\":\"" event           \
    "\",\"sandbox_id\":\"" sandbox "\",\"labels\":{" labels "}" rest "}\n"
#define OF_A(second, event, rest)                                                                  \
    RECORD(second, event, "aaaaaaaaaaaaaaaa",                                                      \
           "\"tenant\":\"acme\",\"user\":\"u1\",\"session\":\"s7\"", "," rest)

/* Small enough to add up by eye. tests/formats has a log with every field. */
// clang-format off
static const char version_1[] =
    OF_A("01", "create", "\"isolation\":\"namespaces\",\"layers\":[\"seccomp\"],\"policy\":{\"memory\":536870912}")
    OF_A("02", "start", "\"exec\":1,\"argv_sha256\":\"00\",\"timeout\":30.000000")
    OF_A("03", "network", "\"protocol\":\"tcp\",\"verdict\":\"allowed\",\"name\":\"a.example\",\"port\":443,"
         "\"cause\":null,\"address\":\"192.0.2.1\",\"detail\":null,\"bytes_sent\":100,\"bytes_received\":2048")
    OF_A("04", "network", "\"protocol\":\"dns\",\"verdict\":\"refused\",\"name\":\"b.example\",\"port\":null,"
         "\"cause\":\"not_listed\",\"address\":null,\"detail\":null,\"bytes_sent\":0,\"bytes_received\":0")
    OF_A("04", "alert", "\"alert\":\"refused_connection\",\"name\":\"b.example\",\"port\":null,\"cause\":\"not_listed\"")
    OF_A("05", "exec", "\"exec\":1,\"reason\":\"exited\",\"exit_code\":0,\"signal\":null,\"wall_time\":3.000000,"
         "\"cpu_time\":1.500000,\"peak_memory\":3145728,\"limits_hit\":[]")
    OF_A("05", "start", "\"exec\":2,\"argv_sha256\":\"00\",\"timeout\":1.000000")
    OF_A("06", "exec", "\"exec\":2,\"reason\":\"timeout\",\"exit_code\":124,\"signal\":9,\"wall_time\":1.000000,"
         "\"cpu_time\":0.250000,\"peak_memory\":1048576,\"limits_hit\":[\"pids\"]")
    OF_A("09", "destroy", "\"confirmed\":true,\"message\":\"\",\"age\":8.000000,\"cpu_time\":2.000000,\"execs\":2,"
         "\"connections\":2,\"bytes_sent\":100,\"bytes_received\":2048")
    RECORD("00", "create", "bbbbbbbbbbbbbbbb", "", "")
    RECORD("07", "create", "cccccccccccccccc", "", "")
    RECORD("08", "destroy", "cccccccccccccccc", "", ",\"confirmed\":false")
    RECORD("08", "error", "dddddddddddddddd", "", ",\"exec\":null,\"kind\":\"budget\",\"step\":\"x\",\"message\":\"spent\"");
// clang-format on

/* In the test's folder, which has that log as `v1`. Runs of spaces are squeezed. */
static const char *shell(const char *script)
{
    host_file("v1", version_1);
    return on_host(text("cd %s && { %s\n} 2>&1 | tr -s ' '", host_path("."), script));
}

Test(cli_records, a_version_1_log_is_summarised)
{
    static const char *const wanted[] = {
        "Records 13\nPeriod 2026-01-02T03:04:00.000000Z to 2026-01-02T03:04:09.000000Z\n",
        "Sandboxes 3\n 1 with no destroy: bbbbbbbbbbbbbbbb\n",
        " 1 with an unconfirmed destroy: cccccccccccccccc\n",
        "Execs 2, of which 1 failed\nCPU time 1.750s in execs; 2.000s in",
        "Wall time 4.000s in execs\nPeak memory 3.0 MiB\n",
        " 1 0 1.500s 3.000s 3.0 MiB exited\n 1 1 0.250s 1.000s 1.0 MiB timeout\n",
        " 1 pids\n",
        " 1 2 1 1.750s 4.000s 3.0 MiB 1 1 acme\n",
        " 1 2 1 1.750s 4.000s 3.0 MiB 1 1 s7 user=u1 tenant=acme\n",
        "Hosts allowed\n count sent received host\n 1 100 B 2.0 KiB a.example:443\n",
        "Hosts refused\n count sent received host and cause\n 1 0 B 0 B b.example not_listed\n",
        " 1 refused_connection\n",
        " 1 budget: spent\n0\n",
    };
    const char *output = shell("$agentbox audit v1; echo $?");
    for (size_t i = 0; i < COUNT(wanted); i++)
        HAS(output, wanted[i]);
}

Test(cli_records, a_rewritten_log_reads_the_same)
{
    static const char *const rewrites[] = {
        "cat v1",        "sed 's/$/\\r/' v1",
        "sed G v1",      "printf '\\357\\273\\277'; cat v1",
        "head -c -1 v1", "sed 's/}$/,\"new\":[{\"a\":99999999999999999999}]}/' v1",
    };
    const char *wanted = shell("$agentbox audit v1");
    HAS(wanted, "Records 13");
    for (size_t i = 0; i < COUNT(rewrites); i++)
        SAME(shell(text("(%s) | $agentbox audit -", rewrites[i])), wanted);
}

Test(cli_records, damage_is_named_and_the_rest_is_read)
{
    static const char *const cases[][3] = {
        {"head -c -9 v1", "Records 12", "last line, 13, which is cut short\n0\n"},
        {"head -c 30 v1", "Records 0", "last line, 1, which is cut short\n0\n"},
        {"sed '2s/.....$//; 5s/.*/[]/' v1", "Records 11", "2 damaged lines: lines 2, 5\n0\n"},
        {"sed '6s/1.500000/\"1.5\"/' v1", "Records 12", "1 damaged line: line 6\n0\n"},
        {"head -c 50000000 /dev/zero; echo; cat v1", "Records 13", "line: line 1\n0\n"},
        {"cat v1; seq 99", "Records 13", "99 damaged lines: lines 14, 15, 16, 17, 18, ...\n0\n"},
        {"sed '2s/start/novel/' v1", "Records 13", "1 of events that this release doesn't know"},
        {"sed '3s/\"version\":1/\"version\":2/' v1", "Records 12",
         "stdin:3: this record has version 2"},
        {"sed 's/\"version\":1/\"version\":2/' v1", "upgrade it", "left out: 13\n125\n"},
        {"tr '\\n' '\\r' <v1", "on each line", "\n125\n"},
        {"printf hello", "stdin isn't an audit log", "\n125\n"},
        {"echo '{\"version\":3}'", "stdin isn't an audit log", "\n125\n"},
        {"yes 2>&-", "stdin isn't an audit log", "\n125\n"},
        {"true", "Records 0", "\n0\n"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        const char *output = shell(text("(%s) | $agentbox audit -; echo $?", cases[i][0]));
        HAS(output, cases[i][1]);
        HAS(output, cases[i][2]);
    }
}

Test(cli_records, no_text_of_a_log_can_drive_the_terminal)
{
#define NASTY "\\u001b[2J\\n\\u0000\\u007f\\u009b\\u202e\\u00e9"
    host_file(
        "log",
        RECORD(NASTY, "alert", "\\u001b", "\"tenant\":\"" NASTY "\",\"session\":\"" NASTY "\"",
               ",\"alert\":\"" NASTY "\"")
            RECORD("00", "network", "a", "", ",\"name\":\"" NASTY "\",\"cause\":\"" NASTY "\"")
                RECORD("00", "exec", "a", "",
                       ",\"reason\":\"" NASTY "\",\"limits_hit\":[\"" NASTY "\"]")
                    RECORD("00", "error", "a", "",
                           ",\"kind\":\"" NASTY "\",\"message\":\"" NASTY "\""));
    const char *output = shell("$agentbox audit log");
    HAS(output, "Records 4");
    HAS(output, " 1 \\x1b[2J\\x0a\\x00\\x7f\\u{9b}\\u{202e}\u00e9\n");
    cr_assert_null(strpbrk(output, "\033\177\x9b\xe2"), "%s", output);
}

Test(cli_records, many_names_give_a_short_summary_with_right_sums)
{
    const char *output =
        shell("{ sed -n '4{p;p;p}' v1; seq 20000 | sed 's/.*/{\"version\":1,\"event\":\"network\","
              "\"verdict\":\"refused\",\"name\":\"&.example\"}/'; } | $agentbox audit -");
    HAS(output, "20003 refused");
    HAS(output, "host and cause\n 3 0 B 0 B b.example");
    HAS(output, " 19991 0 B 0 B (too many more to track");
    cr_assert_lt(strlen(output), 2000);
}

static void *greet(void *listener)
{
    for (int client; (client = accept4(*(int *)listener, NULL, NULL, SOCK_CLOEXEC)) >= 0;
         close(client))
        (void)send(client, "hello\n", 6, MSG_NOSIGNAL);
    return NULL;
}

/* Returns the port. It serves until the test's process ends. */
static int start_server(int *listener)
{
    int port = 0;
    pthread_t thread;
    *listener = listen_on_loopback(SOCK_STREAM, &port);
    cr_assert(pthread_create(&thread, NULL, greet, listener) == 0 && pthread_detach(thread) == 0);
    return port;
}

Test(cli_records, hosts_and_labels_add_to_a_policy_and_refusals_show)
{
    static int listeners[2];
    int first = start_server(&listeners[0]);
    int second = start_server(&listeners[1]);
    host_file(
        "policy",
        text("allow-host = 127.0.0.1:%d\nlabel = a=file\nlabel = b=file\naudit = log\n", first));
    const char *run =
        text("$agentbox run --allow-host 127.0.0.1:%d --label a=flag --policy policy", second);
    const char *dial = text(
        "-- bash -c 'cat </dev/tcp/127.0.0.1/%d; cat </dev/tcp/127.0.0.1/%d; true'", first, second);
    SAME(shell(text("%s %s", run, dial)), "hello\nhello\n");
    HAS(read_host(host_path("log")), "\"labels\":{\"b\":\"file\",\"a\":\"flag\"}");
    HAS(shell("$agentbox audit log"), text(" 1 0 B 6 B 127.0.0.1:%d\n", second));

    const char *output = shell(text("%s --max-connections 1 --result result %s", run, dial));
    HAS(output, "agentbox: exited with status 0; ");
    HAS(output, "max_connections");
    HAS(read_host(host_path("result")), text("\"refused_hosts\": [{\"name\": \"127.0.0.1\", "
                                             "\"port\": %d, \"cause\": \"max_connections\"}]",
                                             second));
}

Test(cli_records, the_log_has_the_inputs_hash_and_the_results_id)
{
    const char *sum = shell("seq 500000 | $agentbox run --audit log --result result -- sha256sum");
    SAME(shell("seq 500000 | sha256sum"), sum);
    HAS(read_host(host_path("log")), text("\"input_sha256\":\"%.64s\"", sum));
    HAS(read_host(host_path("log")),
        text("\"sandbox_id\":\"%.16s\"", shell("sed 's/.*\"sandbox_id\": \"//' result")));
    HAS(shell("$agentbox run --audit log --result ./log -- true"), "would erase the audit log");
    HAS(shell("$agentbox audit log"), "Sandboxes 1\nExecs 1, of which 0 failed");
}

Test(cli_records, a_descriptor_replaces_a_policys_log)
{
    host_file("policy", "audit = log\n");
    HAS(shell("$agentbox run --audit-fd 3 --policy policy -- true 3>other; $agentbox audit other"),
        "Execs 1,");
    cr_assert_eq(access(host_path("log"), F_OK), -1);
}

Test(cli_records, lost_records_fail_the_run_but_keep_its_output)
{
    const char *output = shell("mkfifo in log; { grep -m1 start log >/dev/null; echo out; } >in & "
                               "$agentbox run --label a=b --audit-fd 3 -- cat <in 3>log; echo $?");
    HAS(output, "out\nagentbox: the guest is gone, but some of its records are lost");
    HAS(output, ", labels {\"a\":\"b\"})\n125\n");
}

#define ACME "acme --state-folder state"

Test(cli_records, a_budget_is_spent_shown_and_reset)
{
    SAME(shell("$agentbox run --tenant " ACME " --tenant-exec-budget 1 -- echo one"), "one\n");
    const char *output = shell("$agentbox run --tenant " ACME " -- echo two; echo $?");
    HAS(output, "spent its budget");
    HAS(output, ", labels {\"tenant\":\"acme\"})\n125\n");
    HAS(shell("$agentbox tenant usage " ACME), "Sandboxes 0 alive\nCommands 1\n");
    HAS(shell("$agentbox tenant reset --json " ACME),
        "{\"version\": 1, \"tenant\": \"acme\", \"sandboxes\": 0, \"execs\": 1, \"cpu_time\": ");
    HAS(shell("$agentbox tenant usage acme --state-folder=state"), "Commands 0\n");
    SAME(shell("$agentbox run --tenant " ACME " -- echo three"), "three\n");
}

Test(cli_records, doctor_leaves_the_log_and_the_tenant_alone)
{
    SAME(shell("$agentbox run --tenant " ACME " -- true; mkdir tmp"), "");
    HAS(shell("TMPDIR=tmp $agentbox doctor --tenant " ACME " --tenant-exec-budget 1 --audit log"),
        "A sandbox with these options works");
    SAME(shell("ls . tmp | grep -e log -e doctor"), "");
    HAS(shell("$agentbox tenant usage " ACME), "Commands 1\n");
    SAME(shell("$agentbox run --tenant " ACME " -- echo unlimited"), "unlimited\n");
}

Test(cli_records, mistakes_exit_125_and_say_what_to_do)
{
    static const char *const cases[][2] = {
        {"run --allow-host https://a.example/ -- true", "not a URL"},
        {"run --max-traffic lots -- true", "max_traffic: 'lots'"},
        {"run --upstream-resolves -- true", "needs upstream_proxy"},
        {"run --label user -- true", "NAME=VALUE"},
        {"run --audit-fd 3 --result result -- true 3>&-", "--audit-fd 3 isn't open"},
        {"run --audit log --audit-fd 3 -- true 3>other", "not both"},
        {"run --audit /dev/stdout -- true", "could forge"},
        {"run --audit-fd 2 -- true", "could forge"},
        {"run --audit no/such -- true", "No such file or directory\n"},
        {"run --tenant-cpus 1 -- true", "give tenant"},
        {"run --tenant-memory-reservation lots -- true", "tenant_memory_reservation: 'lots'"},
        {"run --tenant a/b -- true", "a name is 1 to 64"},
        {"audit", "write: agentbox audit FILE|-"},
        {"audit v1 v1", "leave out 'v1'"},
        {"audit --json v1", "--json belongs to"},
        {"audit absent", "No such file"},
        {"audit .", "Is a directory"},
        {"audit v1 >/dev/full", "No space"},
        {"tenant", "tenant usage or tenant reset"},
        {"tenant usage a b", "leave out 'b'"},
        {"tenant usage a --rest", "no option --rest"},
        {"tenant usage a --state-folder", "needs a value"},
        {"tenant reset " ACME, "has had no sandbox"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        const char *output = shell(text("$agentbox %s; echo $?", cases[i][0]));
        HAS(output, cases[i][1]);
        HAS(output, "\n125\n");
    }
}
