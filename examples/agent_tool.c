/*
 * A "run Python" tool for an agent: it takes the model's code on stdin, and prints the text to give
 * back to the model. A failure of the sandbox isn't the model's, so that goes to stderr.
 */
#include <agentbox.h>
#include <stdio.h>

static int run_python(const char *code, size_t length, char *answer, size_t size,
                      sandbox_error *err)
{
    const char *argv[] = {"python3", "-u", "main.py", NULL};
    sandbox_options options = {.size = sizeof options, .memory = 256 << 20, .exec_timeout = 10};
    sandbox *box = NULL;
    sandbox_result *result = NULL;
    int status = sandbox_create(&options, &box, err);
    if (status == 0)
        status = sandbox_write_file(box, "main.py", code, length, err);
    if (status == 0)
        status = sandbox_exec(box, argv, NULL, &result, err);
    if (status == 0)
        sandbox_summary(result, answer, size);
    sandbox_result_free(result);
    int ending = sandbox_destroy(box, status == 0 ? err : NULL);
    return status < 0 ? status : ending;
}

int main(void)
{
    static char code[1 << 20];
    char answer[16385];
    sandbox_error err = {.message = "the code is longer than 1 MiB"};
    size_t length = fread(code, 1, sizeof code, stdin);
    if (length == sizeof code || run_python(code, length, answer, sizeof answer, &err) < 0) {
        (void)fprintf(stderr, "agent_tool: %s\n", err.message);
        return 1;
    }
    puts(answer);
    return 0;
}
