/* The agentbox command's cells, copies and result file. */
#include "support.h"

SUITE(cli_runs);

/* In the test's folder. `show` prints Python expressions about r, the object in the file "r". */
static const char *shell(const char *script)
{
    return on_host(text("cd %s\nshow() { /usr/bin/python3 -IS -c \"import base64, json; "
                        "r = json.load(open('r')); print($1)\"; }\n%s",
                        host_path(""), script));
}

Test(cli_runs, a_cell_prints_its_output_and_value)
{
    host_file("a.py", "\xef\xbb\xbfprint('out', end='')\r\ndisplay('shown')\r\n6 * 7\r\n");
    SAME(shell("$agentbox run-code a.py; echo $?"), "out\n'shown'\n42\n0\n");
    SAME(shell("echo 'import os; os.getcwd()' | $agentbox run-code - --cwd /tmp"), "'/tmp'\n");
    SAME(shell("$agentbox run-code </dev/null; echo $?"), "0\n");
    HAS(shell("printf '\\351' | $agentbox run-code"), "'utf-8' codec can't decode byte 0xe9");
    HAS(shell("echo 1/0 | $agentbox run-code 2>&1 >/dev/null; echo $?"),
        "ZeroDivisionError: division by zero\n1\n");
    HAS(shell("echo 'import time; time.sleep(60)' | $agentbox run-code --timeout 200ms; echo $?"),
        "(raise timeout)\n124\n");
}

Test(cli_runs, a_cells_result_has_every_format)
{
    host_file("a.py", "class P:\n"
                      "    def __init__(self, n): self.n = n\n"
                      "    def __repr__(self): return 'P'\n"
                      "    def _repr_png_(self): return b'\\xff\\0\\xfe\\1'[:self.n]\n"
                      "display(P(2), P(3))\nP(4)\n");
    SAME(shell("$agentbox run-code --result r a.py; show \"r['text'], r['raised'], "
               "[(d['is_value'], base64.b64decode(f['base64'], validate=True).hex()) "
               "for d in r['results'] for f in d['formats'] if f['type'] == 'image/png']\""),
         "P\nP\nP\nP None [(False, 'ff00'), (False, 'ff00fe'), (True, 'ff00fe01')]\n");
    SAME(shell("echo 1/0 | $agentbox run-code --result r 2>&-; "
               "show \"r['error'], r['raised']['name'], r['text']\""),
         "None ZeroDivisionError None\n");
}

Test(cli_runs, import_flags_take_commas_and_add_up)
{
    static const char *const cases[][2] = {
        {"", "0"},
        {"--allow-imports re --allow-imports 'math, json'", "0"},
        {"--allow-imports re,math", "1"},
        {"--allow-imports=", "1"},
        {"--block-imports math,json --block-imports csv", "1"},
        {"--policy allows", "0"},
        {"--policy allows --allow-imports re", "1"},
        {"--policy blocks --block-imports csv", "1"},
        {"--allow-imports a-b", "125"},
    };
    host_file("allows", "allow-imports = re, json\n");
    host_file("blocks", "block-imports = json\n");
    for (size_t i = 0; i < COUNT(cases); i++)
        cr_assert_str_eq(shell(text("echo 'import re, json' | $agentbox run-code %s 2>/dev/null; "
                                    "printf $?",
                                    cases[i][0])),
                         cases[i][1], "%s", cases[i][0]);
}

Test(cli_runs, a_signal_cancels_a_cell)
{
    host_file("a.py", "import time\nopen('/m/ready', 'w').close()\ntime.sleep(60)\n");
    HAS(shell("mkdir m; $agentbox run-code --mount m:/m:rw --result r a.py & "
              "until [ -e m/ready ] || ! kill -0 $!; do sleep 0.01; done; "
              "kill $!; wait $!; echo $?; show \"r['reason']\""),
        "143\ncancelled\n");
}

Test(cli_runs, copies_go_in_before_and_come_out_after)
{
    SAME(shell("mkdir -p a/src; echo 1 >a/src/f; echo 2 >g; "
               "$agentbox run --copy-in a/src/ --copy-in g:/tmp/h --copy-out src --copy-out "
               "/tmp/h:back -- sh -c 'cat /tmp/h >>src/f; ln -s /etc src/link'; "
               "cat src/f back a/src/f; ls src"),
         "agentbox: --copy-out src: left out 1 special files or links that lead out\n"
         "1\n2\n2\n1\nf\n");
    SAME(shell("cd a; echo \"open('n', 'w').write(open('src/f').read())\" | "
               "$agentbox run-code --copy-in . --copy-out n; cat n"),
         "2\n1\n");
}

Test(cli_runs, copies_keep_to_their_limits)
{
    const char *run = "run() { $agentbox run --copy-out d \"$@\" -- "
                      "sh -c 'mkdir d; touch d/a; head -c 5000 /dev/zero >d/b'; echo $?; }; run";
    HAS(shell(text("%s --copy-max-size 4k", run)), "(raise --copy-max-size)\n125\n");
    HAS(shell(text("%s --copy-max-files 2", run)), "(raise --copy-max-files)\n125\n");
    SAME(shell(text("%s --copy-max-size 5k --copy-max-files 3 --copy-timeout unlimited", run)),
         "0\n");
    HAS(shell("$agentbox run --copy-in d --copy-max-files 2 true"), "(raise --copy-max-files)");
    HAS(shell("truncate -s 200m big; $agentbox run --copy-in big --copy-timeout 1ms true"),
        "(raise --copy-timeout)");
}

Test(cli_runs, a_missing_copy_fails_only_a_run_that_succeeded)
{
    HAS(shell("$agentbox run --copy-out no --copy-out f --result r -- touch f; echo $? $(ls); "
              "show \"r['error']['kind'], r['error']['errnum']\""),
        "No such file or directory\n125 f r\nfile 2\n");
    HAS(shell("$agentbox run --label 'a=\"' --copy-out no --result r -- true; "
              "show \"r['error']['labels']\""),
        "{'a': '\"'}\n");
    HAS(shell("$agentbox run --copy-out no -- sh -c 'exit 3'; echo $?"),
        "No such file or directory\n3\n");
}

Test(cli_runs, the_summary_has_the_head_and_the_tail)
{
    SAME(shell("$agentbox run --result r -- sh -c 'echo a; echo b >&2' >/dev/null 2>&1; "
               "show \"r['summary']\""),
         "a\n[stderr]\nb\n[exited with status 0]\n");
    HAS(shell("$agentbox run --result r --max-output 5 -- printf abcdefgh; show \"r['summary']\""),
        "abc\n[... 3 bytes left out ...]\ngh\n");
    const char *summary = shell("$agentbox run --result r -- seq 300000 >all; "
                                "show \"r['summary']\"");
    cr_assert(strncmp(summary, "1\n2\n3\n", 6) == 0 && strlen(summary) <= 16385);
    HAS(summary, "\n299999\n300000\n[exited with status 0]\n");
    SAME(
        shell("show \"open('all').read().endswith(r['summary'].split(']')[1][1:].split('[')[0])\""),
        "True\n");
}

Test(cli_runs, a_failure_replaces_an_older_result)
{
    static const char *const cases[][2] = {
        {"run --result r --memory lots true", "policy memory False"},
        {"run --result r --memroy 1g true", "policy usage False"},
        {"run --result r --policy absent true", "policy policy False"},
        {"run --result r --copy-in absent true", "file copy_in True"},
        {"run --result r echo >/dev/full", "file streams True"},
        {"run-code --result r absent", "file source False"},
    };
    for (size_t i = 0; i < COUNT(cases); i++)
        SAME(shell(text("seq 999 >r; $agentbox %s 2>/dev/null; echo $?; show \"r['error']['kind'], "
                        "r['error']['step'], bool(r['sandbox_id'])\"",
                        cases[i][0])),
             text("125\n%s\n", cases[i][1]));
}

Test(cli_runs, a_failure_never_erases_the_log)
{
    HAS(shell("$agentbox run --audit r true; cp r before; "
              "$agentbox run --result r --memory lots --audit r true; cmp r before && echo same"),
        "would erase the audit log; give each a file of its own\nsame\n");
}

Test(cli_runs, mistakes_exit_125_and_say_what_to_do)
{
    static const char *const cases[][2] = {
        {"run --copy-in :a true", "write HOST[:GUEST]"},
        {"run --copy-out a:b:c true", "no colon"},
        {"run --copy-max-size lots true", "--copy-max-size: "},
        {"run --copy-in .. true", "say where the copy goes"},
        {"run --copy-out ./ true", "say where the copy goes"},
        {"run-code a b", "leave out 'b'"},
        {"run-code .", "Is a directory"},
        {"run-code /dev/zero", "NUL byte"},
        {"run-code large", "16 MiB"},
        {"run-code --terminal yes", "belongs to agentbox run\n"},
    };
    shell("yes | head -c 16777217 >large");
    for (size_t i = 0; i < COUNT(cases); i++) {
        const char *output = shell(text("$agentbox %s; echo $?", cases[i][0]));
        HAS(output, cases[i][1]);
        HAS(output, "\n125\n");
    }
}
