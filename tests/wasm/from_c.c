/* The level from C: runs the module that its argument names, and then two cells. */
#include <agentbox.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static sandbox_error err;

static void check(int holds, const char *what)
{
    if (holds)
        return;
    (void)fprintf(stderr, "%s failed. %s\n", what, err.message);
    exit(1);
}

int main(int argc, char **argv)
{
    check(argc == 2, "reading the arguments");
    const char *command[] = {"/tool.wasm", "echo", "hello", NULL};
    sandbox_mount mount = {sizeof mount, argv[1], "/tool.wasm"};
    sandbox_options options = {sizeof options, .isolation = SANDBOX_ISOLATION_WASM,
                               .mounts = &mount, .mount_count = 1};
    sandbox *box = NULL;
    sandbox_result *result = NULL;
    check(sandbox_create(&options, &box, &err) == 0, "sandbox_create");
    check(sandbox_exec(box, command, NULL, &result, &err) == 0, "sandbox_exec");
    check(result->ok && strcmp(result->out.data, "[hello]\n") == 0, "the module");
    sandbox_result_free(result);
    check(sandbox_run_code(box, "x = 21", NULL, &result, &err) == 0 && result->ok, "a cell");
    sandbox_result_free(result);
    check(sandbox_run_code(box, "x * 2", NULL, &result, &err) == 0, "the next cell");
    check(result->text && strcmp(result->text, "42") == 0, "keeping the state");
    sandbox_result_free(result);
    check(sandbox_destroy(box, &err) == 0, "sandbox_destroy");
    return 0;
}
