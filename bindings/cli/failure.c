/* The command's own messages, and the one way in which it fails. */
#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <string.h>
#include <unistd.h>

#include "cli.h"

enum {
    LONGEST_MESSAGE = 4096
};

static pthread_mutex_t exiting = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static sandbox *_Atomic live;

void say(const char *format, ...)
{
    char text[LONGEST_MESSAGE];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    for (char *at = text; *at; at++)
        if ((unsigned char)*at < ' ')
            *at = '?';
    (void)fprintf(stderr, "agentbox: %s%s\n", text, is_raw() && isatty(STDERR_FILENO) ? "\r" : "");
}

void say_error(const sandbox_error *err)
{
    if (err->labels[0] && strcmp(err->labels, "{}") != 0)
        say("%s (sandbox %s, labels %s)", err->message, err->sandbox_id, err->labels);
    else
        say("%s", err->message);
}

void end_on_failure(sandbox *box)
{
    live = box;
}

void claim_exit(void)
{
    pthread_mutex_lock(&exiting);
}

/* The guest goes first, or it could write to the result after this program has. */
__attribute__((noreturn)) static void leave(sandbox_error why)
{
    sandbox_error err;
    sandbox_info info = {.size = sizeof info};
    sandbox *box = live;
    live = NULL;
    if (box && !why.sandbox_id[0] && sandbox_get_info(box, &info, NULL) >= 0)
        (void)snprintf(why.sandbox_id, sizeof why.sandbox_id, "%s", info.id);
    if (box && (sandbox_stop(box, &err) < 0 || sandbox_wait(box, SANDBOX_FOREVER, &err) < 0) &&
        strcmp(why.message, err.message) != 0)
        say_error(&err);
    leave_raw_mode();
    report_failure(&why);
    _exit(OWN_FAILURE);
}

void fail_with(const sandbox_error *err)
{
    claim_exit();
    say_error(err);
    leave(*err);
}

__attribute__((noreturn)) static void fail_as(int kind, int errnum, const char *step,
                                              const char *message)
{
    sandbox_error err = {.kind = kind, .errnum = errnum};
    memccpy(err.step, step, '\0', sizeof err.step - 1);
    memccpy(err.message, message, '\0', sizeof err.message - 1);
    claim_exit();
    say("%s", message);
    leave(err);
}

void fail(const char *format, ...)
{
    char text[LONGEST_MESSAGE];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    fail_as(SANDBOX_ERR_POLICY, EINVAL, "usage", text);
}

void fail_errno(const char *step, const char *format, ...)
{
    int errnum = errno;
    char text[LONGEST_MESSAGE];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    size_t used = strlen(text);
    (void)snprintf(text + used, sizeof text - used, ": %s", strerror(errnum));
    bool shortage = errnum == ENOMEM || errnum == EAGAIN || errnum == EMFILE || errnum == ENFILE;
    fail_as(shortage ? SANDBOX_ERR_CAPACITY : SANDBOX_ERR_FILE, errnum, step, text);
}
