/* Runs each test that matches --filter in a process of its own. Other options are ignored. */
#include <fnmatch.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "criterion.h"

static struct stand_in_test *tests;
static const struct stand_in_test *running;

void stand_in_add(struct stand_in_test *test)
{
    test->next = tests;
    tests = test;
}

static const struct stand_in_test *suite_of(const struct stand_in_test *test)
{
    for (const struct stand_in_test *suite = tests; suite; suite = suite->next)
        if (!suite->name && strcmp(suite->suite, test->suite) == 0)
            return suite;
    return test;
}

static _Noreturn void finish(int status)
{
    void (*fini)(void) = running ? suite_of(running)->fini : NULL;
    running = NULL; /* it may assert too */
    if (fini)
        fini();
    exit(status);
}

void stand_in_end(int status, const char *file, int line, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    (void)fprintf(stderr, "%s:%d:", file, line);
    (void)vfprintf(stderr, format, arguments);
    (void)fputc('\n', stderr);
    va_end(arguments);
    finish(status);
}

static int run(const struct stand_in_test *test)
{
    int status = 0;
    pid_t child = fork();
    if (child == 0) {
        running = test;
        alarm(test->timeout ?: suite_of(test)->timeout);
        if (suite_of(test)->init)
            suite_of(test)->init();
        test->body();
        finish(0);
    }
    if (child < 0 || waitpid(child, &status, 0) < 0 || !WIFEXITED(status))
        return STAND_IN_FAILED;
    return WEXITSTATUS(status);
}

int main(int argc, char **argv)
{
    const char *filter = "*";
    unsigned tested = 0;
    unsigned failed = 0;
    for (int i = 1; i + 1 < argc; i++)
        filter = strcmp(argv[i], "--filter") == 0 ? argv[i + 1] : filter;
    for (const struct stand_in_test *test = tests; test; test = test->next) {
        char name[256];
        (void)snprintf(name, sizeof name, "%s/%s", test->suite, test->name ?: "");
        if (!test->name || fnmatch(filter, name, FNM_EXTMATCH) != 0)
            continue;
        int status = run(test);
        tested += status != STAND_IN_SKIPPED;
        failed += status != STAND_IN_SKIPPED && status != 0;
        if (status != 0)
            (void)fprintf(stderr, "%s %s\n", status == STAND_IN_SKIPPED ? "skipped" : "FAILED",
                          name);
    }
    (void)fprintf(stderr, "Tested: %u | Failing: %u\n", tested, failed);
    return failed > 0;
}
