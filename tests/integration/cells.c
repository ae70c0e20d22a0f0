/* The Python interpreter. */
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>

#include "support.h"

SUITE(cells);

/* It never returns to Python's loop, and so never sees a signal. */
#define STUBBORN "sum(range(10**11))"

static const sandbox_format *format_of(const sandbox_display *display, const char *type)
{
    for (const sandbox_format *const *each = display ? display->formats : NULL; each && *each;
         each++)
        if (strcmp((*each)->type, type) == 0)
            return *each;
    cr_assert_fail("there is no %s", type);
    abort();
}

static const sandbox_raised *raised(sandbox *box, const char *source, const char *name)
{
    const sandbox_result *result = run_code(box, source, NULL);
    ENDED(result, SANDBOX_REASON_EXITED, 1);
    cr_assert(!result->ok && !result->state_lost);
    SAME(result->raised->name, name);
    return result->raised;
}

static sandbox_cell *start(sandbox *box, const char *source, const sandbox_code_options *code)
{
    sandbox_cell *cell = NULL;
    OK(sandbox_cell_start(box, source, code, &cell, &err));
    return cell;
}

/* As an event loop would. */
static const sandbox_event *next_event(sandbox_cell *cell, uint32_t kind)
{
    const sandbox_event *event = NULL;
    struct pollfd watched = {sandbox_cell_fd(cell, &err), POLLIN, 0};
    int status = 0;
    while ((status = sandbox_cell_next(cell, 0, &event, &err)) == SANDBOX_ERR_AGAIN)
        cr_assert_eq(poll(&watched, 1, 100000), 1);
    OK(status);
    cr_assert_eq(event->kind, kind, "%s", event->data);
    return event;
}

static void ends(sandbox_cell *cell, uint32_t reason, const char *value)
{
    sandbox_result *result = next_event(cell, SANDBOX_EVENT_END)->result;
    cr_assert_eq(result->reason, reason, "%s", result->message);
    SAME(result->text ?: "", value);
    sandbox_result_free(result);
    sandbox_cell_free(cell);
}

Test(cells, state_lasts_and_the_last_expression_is_the_value)
{
    sandbox *box = new_box(NULL, NULL);
    cr_assert_null(run_code(box, "x = 21", NULL)->text);
    SAME(value_of(box, "x * 2"), "42");
    SAME(value_of(box, "y = _ + 1\nstr(y) + 'é'"), "'43é'");
    SAME(value_of(box, "'é', x; # quiet"), "");
    SAME(value_of(box, "x # shown;"), "21");
    SAME(value_of(box, ""), "");
    SAME(value_of(box, "\xef\xbb\xbfif x:\r\n    z = '''a\r\nb'''\r\n\r\nz\r\n"), "'a\\nb'");
    SAME(value_of(box, "import asyncio\nt = asyncio.create_task(asyncio.sleep(0, x))\nawait t"),
         "21");
    SAME(value_of(box, "async def f(): return await t\nawait f()"), "21");
    SAME(value_of(box, "import inspect, pickle\ndef g(): pass\npickle.loads(pickle.dumps(g)) is g, "
                       "inspect.getsource(g)"),
         "(True, 'def g(): pass\\n')");
    OK(sandbox_write_file(box, "mine.py", "n = 7", 5, &err));
    SAME(value_of(box, "import mine, os, sys; mine.n, __name__, sys.argv, [n for n in os.environ "
                       "if 'AGENT' in n]"),
         "(7, '__main__', [''], [])");
    raised(box, "input()", "EOFError");
    raised(box, "'\xff'", "UnicodeDecodeError");
}

Test(cells, a_handled_signal_costs_no_output)
{
    const char *source = "import signal\nsignal.signal(signal.SIGALRM, lambda *_: None)\n"
                         "signal.setitimer(0, 0.001, 0.001)\nprint('x' * 20_000_000)\n"
                         "_ = signal.setitimer(0, 0)";
    cr_assert_eq(run_code(new_box(NULL, NULL), source, CODE(.max_output = 9))->out.total, 20000001);
}

Test(cells, output_belongs_to_its_cell_and_keeps_its_order)
{
    sandbox *box = new_box(NULL, NULL);
    const sandbox_result *result = run_code(
        box,
        "import os, sys\nprint(1); os.system('echo 2; echo e >/dev/stderr'); os.write(1, b'3\\n')\n"
        "print(4, end=''); print('f', end='', file=sys.stderr)",
        NULL);
    SAME(result->out.data, "1\n2\n3\n4");
    SAME(result->err.data, "e\nf");
    for (size_t i = 0; i < 200; i++)
        cr_assert_eq(
            run_code(box, text("print('x' * %zu)", i * i * 20), CODE(.max_output = 9))->out.total,
            i * i * 20 + 1);
    result =
        run_code(box, "print('a' + 'x' * 10**7 + 'z', end=''); 'v' * 20", CODE(.max_output = 8));
    SAME(result->out.data, "axxxxxxz");
    SAME(result->text, "'vvvvvvv");
    cr_assert(result->ok && result->truncated && result->limits_hit == SANDBOX_LIMIT_MAX_OUTPUT);
    SAME(run_code(box, "if pid := os.fork(): os.waitpid(pid, 0)\nprint(bool(pid))", NULL)->out.data,
         "False\nTrue\n");
}

Test(cells, the_interpreter_survives_what_ordinary_code_does)
{
    sandbox *box = new_box(OPTIONS(.open_files = 32), NULL);
    inside(box, "for name in __future__ select json; do echo 1/0 >$name.py; done");
    SAME(run_code(box, "import ctypes; ctypes.CDLL(None).puts(b'from C');", NULL)->out.data,
         "from C\n");
    HAS(raised(box, "files = []\nwhile True: files += [open('/dev/null')]", "OSError")->value,
        "Too many");
    value_of(box, "files.clear(); import os, signal\ndef late(*a): "
                  "os.mkdir(f'rang{len(os.listdir())}'); raise TimeoutError\n"
                  "signal.signal(signal.SIGALRM, late); signal.setitimer(0, 0.05)");
    inside(box, "until [ -d rang3 ]; do sleep 0.01; done");
    cr_assert_not(run_code(box, "files", NULL)->state_lost);

    sandbox_cell *cell =
        start(box, "signal.setitimer(0, 0.3)\ntry: f(1)\nexcept TimeoutError: pass\nf(2)",
              CODE(.tools = ARGV("f")));
    next_event(cell, SANDBOX_EVENT_CALL);
    inside(box, "until [ -d rang4 ]; do sleep 0.01; done");
    OK(sandbox_cell_answer(cell, "\"too late\"", NULL, &err));
    HAS(next_event(cell, SANDBOX_EVENT_CALL)->data, "[2]");
    OK(sandbox_cell_answer(cell, "2", NULL, &err));
    ends(cell, SANDBOX_REASON_EXITED, "2");
}

Test(cells, an_idle_interpreter_leaves_a_commands_cpu_time_exact)
{
    sandbox *box = new_box(NULL, NULL);
    need(layers_of(box) & SANDBOX_LAYER_CGROUP_CPU, "cgroup");
    value_of(box, "1");
    const char *unwaited = "import os, signal, time\nsignal.signal(signal.SIGCHLD, "
                           "signal.SIG_IGN)\nfor _ in range(60):\n"
                           "    if not os.fork():\n        while time.process_time() < 0.02: "
                           "pass\n        os._exit(0)\n    time.sleep(0.02)";
    ENDED(run(box, ARGV("python3", "-c", unwaited), COMMAND(.cpu_time = 0.3)),
          SANDBOX_REASON_CPU_TIME, 124);
    value_of(box, "import threading; threading.Thread(target=lambda: [0 for _ in range(10**9) if "
                  "0]).start()");
    cr_assert(run(box, ARGV("sleep", "0.6"), COMMAND(.cpu_time = 0.2))->ok);
}

Test(cells, an_error_shows_the_users_lines_alone)
{
    char summary[600];
    sandbox *box = new_box(NULL, NULL);
    OK(sandbox_write_file(box, "token.py", "1/0", 3, &err));
    value_of(box, "def parse(text):\n    import json\n    return json.loads(text)");
    const sandbox_raised *error =
        raised(box, "try:\n    parse('{')\nfinally:\n    {}['k']", "KeyError");
    SAME(error->value, "'k'");
    HAS(error->traceback, "\"<cell 1>\", line 3, in parse\n    return json.loads(text)");
    HAS(error->traceback, "JSONDecodeError");
    cr_assert(!strstr(error->traceback, "decoder.py") && !strstr(error->traceback, "agentbox"));
    HAS(raised(box, "1 +", "SyntaxError")->traceback, "\"<cell 3>\", line 1\n    1 +");
    SAME(raised(box, "import sys; sys.exit(0)", "SystemExit")->value, "0");
    raised(box, "class E(Exception):\n    def __str__(self): 1/0\nraise E", "E");
    cr_assert_lt(strlen(raised(box, "raise OSError('\\0\\ud800' * 10**6)", "OSError")->value),
                 21000);
    sandbox_summary(run_code(box, "print('\\x1b'); display(1); 1/0", NULL), summary,
                    sizeof summary);
    HAS(summary, "\\x1b\n[error]\nTraceback");
    HAS(summary, "division by zero\n[raised ZeroDivisionError]");
    sandbox_summary(run_code(box, "6 * 7", NULL), summary, sizeof summary);
    SAME(summary, "[value]\n42\n[finished]");
}

Test(cells, rich_results_come_in_order)
{
    sandbox *box = new_box(NULL, NULL);
    const sandbox_result *result =
        run_code(box,
                 "class A:\n    def _repr_markdown_(self): return '*a*'\n    def _repr_png_(self): "
                 "return 'AAE=', {}\n"
                 "    def _repr_html_(self): 1/0\n    def _repr_json_(self): return {'k': 1}\n"
                 "    def _repr_mimebundle_(self, **kw): return {'a/b': b'c', 'no type': ''}\n"
                 "display(A(), A)\n5",
                 NULL);
    const sandbox_display *const *shown = result->results;
    SAME(format_of(shown[0], "text/markdown")->data, "*a*");
    SAME(format_of(shown[0], "application/json")->data, "{\"k\": 1}");
    SAME(format_of(shown[0], "a/b")->data, "c");
    cr_assert_eq(memcmp(format_of(shown[0], "image/png")->data, "\0\1", 3), 0);
    HAS(result->err.data, "_repr_html_ raised ZeroDivisionError");
    cr_assert(!shown[1]->formats[1] && !shown[1]->is_value && shown[2]->is_value && !shown[3]);
    result = run_code(box, "for i in range(999): display(i)\n'last'", NULL);
    cr_assert(result->ok && result->truncated && result->results[255]->is_value);
}

Test(cells, figures_and_tables)
{
    sandbox *box = new_box(OPTIONS(.python = "/usr/bin/python3"), NULL);
    const sandbox_result *result = run_code(
        box,
        "import matplotlib.pyplot as plt, pandas\nplt.plot([1, 2]); plt.show()\nplt.bar([1], [2])\n"
        "pandas.DataFrame({'col': [7]})",
        NULL);
    cr_assert(result->ok, "%s", result->raised ? result->raised->traceback : result->message);
    cr_assert_eq(memcmp(format_of(result->results[0], "image/png")->data, "\x89PNG", 4), 0);
    HAS(format_of(result->results[1], "text/html")->data, "<td>7</td>");
    SAME(result->text, "   col\n0    7");
    cr_assert(format_of(result->results[2], "image/png")->length > 1000 && !result->results[3]);
    result = run_code(box, "plt.figure()", NULL);
    cr_assert(format_of(result->results[0], "image/png") && !result->results[1]);
    cr_assert_null(run_code(box, "pass", NULL)->results[0]);
}

/* On a busy machine the time may run out before the cell has begun, so it is given more. */
static const sandbox_result *time_out_after_output(sandbox *box, const char *source)
{
    const sandbox_result *result = run_code(box, source, CODE(.timeout = patience() / 30));
    return result->out.data[0] ? result : run_code(box, source, CODE(.timeout = patience() / 2));
}

Test(cells, a_timeout_interrupts_and_keeps_the_state)
{
    const char *const slow[] = {
        "print('so far')\nwhile True: pass", "print('so far'); time.sleep(99)",
        "print('so far'); await asyncio.sleep(99)", "print('so far'); os.system('sleep 99')",
        "print('so far')\ntry: time.sleep(99)\nexcept BaseException: pass"};
    sandbox *box = new_box(NULL, NULL);
    value_of(box, "import asyncio, os, time; kept = 1");
    for (size_t i = 0; i < COUNT(slow); i++) {
        const sandbox_result *result = time_out_after_output(box, slow[i]);
        ENDED(result, SANDBOX_REASON_TIMEOUT, 124);
        cr_assert(!result->ok && !result->state_lost, "%s", slow[i]);
        SAME(result->out.data, "so far\n");
        SAME(value_of(box, "kept"), "1");
    }
    /* No interrupt is left over for the next cell. */
    for (int i = 1; i < 60; i++) {
        run_code(box, "time.sleep(0.001)", CODE(.timeout = i * 30e-6));
        SAME(value_of(box, "time.sleep(0.001); kept"), "1");
    }
}

Test(cells, an_interpreter_that_dies_is_replaced_and_the_result_says_so)
{
    const struct {
        const char *source;
        sandbox_code_options code;
        uint32_t reason;
        int exit_code;
    } deaths[] = {
        {STUBBORN, *CODE(.timeout = patience() / 10), SANDBOX_REASON_TIMEOUT, 124},
        {STUBBORN, *CODE(.cpu_time = 0.1), SANDBOX_REASON_CPU_TIME, 124},
        {"os._exit(0)", *CODE(), SANDBOX_REASON_EXITED, 0},
        {"os.abort()", *CODE(), SANDBOX_REASON_SIGNALED, 128 + SIGABRT},
        {"x = [b'x' * 2**20 for _ in range(400)]; time.sleep(20)", *CODE(), SANDBOX_REASON_MEMORY,
         137},
    };
    sandbox *box = new_box(OPTIONS(.memory = 96 * MIB), NULL);
    for (size_t i = 0; i < COUNT(deaths); i++) {
        SAME(value_of(box, "'os' in dir()"), "False");
        value_of(box, "import os, time; os.system('sleep 99 &'); open('file', 'a').write('x')");
        const sandbox_result *result =
            run_code(box, text("print('last words'); %s", deaths[i].source), &deaths[i].code);
        ENDED(result, deaths[i].reason, deaths[i].exit_code);
        cr_assert(result->state_lost && !result->ok);
        SAME(result->out.data, "last words\n");
        HAS(result->message, "all variables and imports are lost");
    }
    sandbox_usage usage = {sizeof usage};
    OK(sandbox_get_usage(box, &usage, &err));
    cr_assert_eq(usage.pids, 0);
    SAME(value_of(box, "open('file').read()"), "'xxxxx'");
}

Test(cells, a_loss_between_cells_is_told_once)
{
    sandbox *box = new_box(NULL, NULL);
    sandbox_cell *cell =
        start(box, "x = 1; print(); import time; time.sleep(99)", CODE(.streamed = 1));
    next_event(cell, SANDBOX_EVENT_STDOUT);
    sandbox_cell_free(cell);
    const sandbox_result *result = run_code(box, "'x' in dir()", NULL);
    cr_assert(result->ok && result->state_lost);
    SAME(result->text, "False");
    HAS(result->message, "had been restarted");
    cr_assert_not(run_code(box, "1", NULL)->state_lost);
}

Test(cells, tools_and_streams)
{
    sandbox *box = new_box(NULL, NULL);
    const sandbox_code_options *code = CODE(.tools = ARGV("add", "fail"), .streamed = 1);
    sandbox_cell *cell = start(box,
                               "import os; os.write(2, b'first'); n = add(1, b=['é'])\n"
                               "try: fail()\nexcept ToolError as error: n += [str(error)]\nn",
                               code);
    SAME(next_event(cell, SANDBOX_EVENT_STDERR)->data, "first");
    const sandbox_event *call = next_event(cell, SANDBOX_EVENT_CALL);
    SAME(call->tool, "add");
    SAME(call->data, "{\"args\": [1], \"kwargs\": {\"b\": [\"\\u00e9\"]}}");
    OK(sandbox_cell_answer(cell, "[3]", NULL, &err));
    SAME(next_event(cell, SANDBOX_EVENT_CALL)->tool, "fail");
    OK(sandbox_cell_answer(cell, NULL, "no luck", &err));
    ends(cell, SANDBOX_REASON_EXITED, "[3, 'no luck']");
    HAS(raised(box, "add()", "ToolError")->value, "isn't offered");

    cell = start(box, "len(add('x' * 5_000_000))", code);
    cr_assert_gt(next_event(cell, SANDBOX_EVENT_CALL)->length, 5000000);
    OK(sandbox_cell_answer(cell, text("\"%5000000s\"", ""), NULL, &err));
    ends(cell, SANDBOX_REASON_EXITED, "5000000");

    cell = start(box, "add()", code);
    next_event(cell, SANDBOX_EVENT_CALL);
    OK(sandbox_cell_cancel(cell, &err));
    ends(cell, SANDBOX_REASON_CANCELLED, "");
    SAME(value_of(box, "n"), "[3, 'no luck']");
}

static void *count_up(void *box)
{
    for (int i = 0; i < 25; i++)
        SAME(run_code(box, text("n += 1; print(%d)", i), NULL)->out.data, text("%d\n", i));
    return NULL;
}

Test(cells, they_take_turns)
{
    pthread_t threads[4];
    sandbox *box = new_box(NULL, NULL);
    value_of(box, "n = 0");
    for (size_t i = 0; i < COUNT(threads); i++)
        cr_assert_eq(pthread_create(&threads[i], NULL, count_up, box), 0);
    for (size_t i = 0; i < COUNT(threads); i++)
        pthread_join(threads[i], NULL);

    sandbox_cell *first = start(box, "n + wait()", CODE(.tools = ARGV("wait")));
    next_event(first, SANDBOX_EVENT_CALL);
    sandbox_cell *second = start(box, "n", NULL);
    ENDED(run_code(box, "n = 0", CODE(.timeout = 0.01)), SANDBOX_REASON_TIMEOUT, 124);
    OK(sandbox_cell_answer(first, "1", NULL, &err));
    ends(first, SANDBOX_REASON_EXITED, "101");
    ends(second, SANDBOX_REASON_EXITED, "100");

    first = start(box, "wait()", CODE(.tools = ARGV("wait")));
    next_event(first, SANDBOX_EVENT_CALL);
    OK(destroy(box));
    ends(first, SANDBOX_REASON_CANCELLED, "");
}

Test(cells, guidance_holds_for_cells_and_not_for_libraries)
{
    sandbox *box =
        new_box(OPTIONS(.block_imports = ARGV("@System", "xml.dom"), .restrict_builtins = 1), NULL);
    HAS(raised(box, "import os.path", "ImportError")->value,
        "'os.path' isn't allowed here. These modules are blocked: os, subprocess");
    raised(box, "def f():\n    from socket import socket\nf()", "ImportError");
    HAS(raised(box, "from xml import dom", "ImportError")->value, "'xml.dom'");
    for (const char *const *name = ARGV("eval", "exec", "compile", "__import__"); *name; name++)
        HAS(raised(box, text("%s('math')", *name), "PermissionError")->value,
            text("%s() isn't allowed", *name));
    SAME(
        value_of(box, "import tempfile, xml.sax, collections; collections.namedtuple('P', 'x')(1)"),
        "P(x=1)");
    SAME(value_of(box, "import builtins; builtins.input = lambda: 5; input()"), "5");

    box = new_box(OPTIONS(.allow_imports = ARGV("time", "json")), NULL);
    SAME(value_of(box, "import time, json.decoder; eval('time.strptime(\"7\", \"%d\").tm_mday')"),
         "7");
    HAS(raised(box, "__import__('os')", "ImportError")->value,
        "Only these modules are allowed: time, json");
    raised(new_box(OPTIONS(.allow_imports = (const char *[]){NULL}), NULL), "import time",
           "ImportError");
    FAILS(try_box(OPTIONS(.block_imports = ARGV("scikit-learn")), NULL, &box), SANDBOX_ERR_POLICY,
          "'scikit-learn' is not a module's name");
}

Test(cells, they_are_logged_and_charged_as_commands)
{
    sandbox_result *result = NULL;
    sandbox *box = new_box(OPTIONS(.audit = host_path("log"), .tenant = "a",
                                   .tenant_exec_budget = 3, .state_folder = host_path("state")),
                           NULL);
    value_of(box, "print(1)");
    raised(box, "1/0", "ZeroDivisionError");
    run_code(box, "print(22); import os; os._exit(5)", NULL);
    FAILS(sandbox_run_code(box, "1", NULL, &result, &err), SANDBOX_ERR_BUDGET,
          "tenant_exec_budget");
    sandbox_usage usage = {sizeof usage};
    OK(sandbox_get_usage(box, &usage, &err));
    cr_assert_eq(usage.pids, 0); /* no interpreter was started for it */
    OK(destroy(box));
    SAME(in_log("of('exec', 'exec', 'exit_code', 'stdout_total', 'input_bytes'), len(of('start')), "
                "of('error', 'kind')"),
         "['1 0 2 8', '2 1 0 3', '3 5 3 33'] 3 ['budget']");
    SAME(in_log("of('exec', 'input_sha256')[0]"),
         on_host("printf 'print(1)' | sha256sum | head -c 64"));
}

Test(cells, one_that_is_cancelled_before_it_is_admitted_never_runs)
{
    sandbox *box = new_box(OPTIONS(.cpu_time = 100), NULL);
    value_of(box, "x = 1");
    sandbox_cell *cell = start(box, "x = 2", NULL);
    OK(sandbox_cell_cancel(cell, &err));
    ends(cell, SANDBOX_REASON_CANCELLED, "");
    SAME(value_of(box, "x"), "1");
}

Test(cells, a_refused_host_is_in_the_result_of_its_cell)
{
    differs_in_place("network");
    sandbox_host host = {sizeof host, "127.0.0.1:9"};
    sandbox *box = new_box(OPTIONS(.allow_hosts = &host, .allow_host_count = 1), NULL);
    const sandbox_result *result = run_code(
        box, "import socket\ntry: socket.gethostbyname('a.test')\nexcept OSError: pass", NULL);
    HAS(result->message, "finished; a lookup of a.test was refused");
    cr_assert_null(run_code(box, "1", NULL)->refused_hosts[0]);
}

Test(cells, bad_calls_are_refused_by_name)
{
    sandbox_result *result = NULL;
    sandbox_cell *cell = NULL;
    sandbox *box = new_box(OPTIONS(.env = ARGV("PATH=/nowhere")), NULL);
    const sandbox_result *missing = run_code(box, "1", NULL);
    ENDED(missing, SANDBOX_REASON_EXEC_FAILED, 127);
    HAS(missing->message, "python3: no such program");
    cr_assert_not(missing->state_lost);
    FAILS(sandbox_run_code(box, NULL, NULL, &result, &err), SANDBOX_ERR_POLICY, "the code is NULL");
    FAILS(sandbox_run_code(box, text("%17000000s", ""), NULL, &result, &err), SANDBOX_ERR_POLICY,
          "16 MiB");
    FAILS(sandbox_run_code(box, "", CODE(.timeout = -1), &result, &err), SANDBOX_ERR_POLICY,
          "negative");
    FAILS(sandbox_run_code(box, "", CODE(.streamed = 1), &result, &err), SANDBOX_ERR_POLICY,
          "sandbox_cell_start");
    for (const char *const *name = ARGV("a b", "class", "1a", ""); *name; name++)
        FAILS(sandbox_cell_start(box, "", CODE(.tools = ARGV(*name)), &cell, &err),
              SANDBOX_ERR_POLICY, "can't be the name");
}
