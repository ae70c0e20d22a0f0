#include <agentbox.h>
#include <stdio.h>

int main(void)
{
    const char *argv[] = {"python3", "-c", "print(6 * 7)", NULL};
    sandbox *box;
    sandbox_result *result;
    sandbox_error err;
    if (sandbox_create(NULL, &box, &err) < 0 || sandbox_exec(box, argv, NULL, &result, &err) < 0) {
        printf("%s\n", err.message);
        return 1;
    }
    printf("%s", result->out.data);
    sandbox_result_free(result);
    return sandbox_destroy(box, &err) < 0;
}
