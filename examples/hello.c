#include <agentbox.h>
#include <stdio.h>

int main(void)
{
    const char *argv[] = {"python3", "main.py", NULL};
    sandbox *box;
    sandbox_result *result;
    sandbox_error err;
    if (sandbox_create(NULL, &box, &err) < 0 ||
        sandbox_write_file(box, "main.py", "print(6 * 7)", 12, &err) < 0 ||
        sandbox_exec(box, argv, NULL, &result, &err) < 0) {
        puts(err.message);
        return 1;
    }
    printf("%s", result->out.data);
    sandbox_result_free(result);
    return sandbox_destroy(box, &err) < 0;
}
