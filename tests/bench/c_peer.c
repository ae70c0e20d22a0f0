/*
 * The baseline for the bindings' benchmarks. For each line on stdin it does create + exec of
 * /bin/true + destroy in C, and prints the nanoseconds taken. An argument sets the `python` option.
 */
#include <agentbox.h>
#include <stdio.h>
#include <time.h>

static long long now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

int main(int argc, char **argv)
{
    const char *command[] = {"/bin/true", NULL};
    sandbox_options options = {.size = sizeof options, .python = argc > 1 ? argv[1] : NULL};
    for (char line[64]; fgets(line, sizeof line, stdin);) {
        sandbox *box = NULL;
        sandbox_result *result = NULL;
        sandbox_error err = {.message = "/bin/true failed"};
        long long began = now();
        if (sandbox_create(&options, &box, &err) < 0 ||
            sandbox_exec(box, command, NULL, &result, &err) < 0 || !result->ok ||
            sandbox_destroy(box, &err) < 0) {
            (void)fprintf(stderr, "c_peer: %s\n", err.message);
            return 1;
        }
        sandbox_result_free(result);
        printf("%lld\n", now() - began);
        (void)fflush(stdout);
    }
    return 0;
}
