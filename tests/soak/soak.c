#include "soak.h"

#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

_Thread_local sandbox_error err;

static const char *expected_words;

void expect_failure(const char *words)
{
    expected_words = words;
}

bool is_control(void)
{
    return expected_words;
}

void fail(const char *format, ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    bool expected = expected_words && strstr(text, expected_words);
    printf("%s: %s\n", expected ? "noticed" : "FAILED", text);
    _exit(!expected);
}

double seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

void limit_descriptors(size_t soft_limit)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = soft_limit;
    if (setrlimit(RLIMIT_NOFILE, &limit) < 0)
        give_up("set the limit on open files");
}

sandbox *new_box(sandbox_options options)
{
    sandbox *box = NULL;
    options.size = sizeof options;
    apply_settings(&options);
    OK(sandbox_create(&options, &box, &err));
    return box;
}

void expect_output(sandbox *box, const char *const *argv, const char *wanted)
{
    sandbox_result *result = NULL;
    OK(sandbox_exec(box, argv, NULL, &result, &err));
    if (!result->ok || strcmp(result->out.data, wanted) != 0)
        fail("%s %s, and wrote '%s%s' in place of '%s'", argv[0], result->message, result->out.data,
             result->err.data, wanted);
    sandbox_result_free(result);
}

void write_number(sandbox *box, size_t number)
{
    char text[32];
    int length = snprintf(text, sizeof text, "%zu", number);
    OK(sandbox_write_file(box, "number", text, (size_t)length, &err));
}

void expect_number(sandbox *box, size_t number)
{
    char text[32];
    (void)snprintf(text, sizeof text, "%zu", number);
    expect_output(box, ARGV("cat", "number"), text);
}

#ifdef __SANITIZE_THREAD__
/* A control ends the process from one of these threads, with the others unjoined. */
__attribute__((visibility("default"))) const char *__tsan_default_options(void);
const char *__tsan_default_options(void)
{
    return "report_thread_leaks=0";
}
#endif

struct queue {
    atomic_size_t next;
    size_t count;
    void (*work)(size_t number);
};

static void *take_work(void *context)
{
    struct queue *queue = context;
    for (size_t number; (number = queue->next++) < queue->count;)
        queue->work(number);
    return NULL;
}

void share_out(size_t count, void (*work)(size_t number))
{
    struct queue queue = {0, count, work};
    pthread_t threads[THREADS];
    for (size_t i = 0; i < THREADS; i++)
        if ((errno = pthread_create(&threads[i], NULL, take_work, &queue)) != 0)
            give_up("start a thread");
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}
