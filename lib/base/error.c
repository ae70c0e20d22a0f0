#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"

#define ELLIPSIS "..."

static _Thread_local const struct abx_tag *current_tag;

const struct abx_tag *abx_swap_tag(const struct abx_tag *tag)
{
    const struct abx_tag *outer = current_tag;
    current_tag = tag;
    return outer;
}

void abx_restore_tag(const struct abx_tag **outer)
{
    current_tag = *outer;
}

const char *abx_errno_text(int errnum)
{
    if (errnum == ETOOMANYREFS)
        return "this user has more descriptors in flight than ulimit -Hn allows; raise that";
    return (errnum > 0 ? strerrordesc_np(errnum) : NULL) ?: "Unknown error";
}

/* A long path must not push out the cause, which comes last, so the cut is made in the middle. */
static void set_message(sandbox_error *err, const char *text)
{
    size_t length = strlen(text);
    size_t room = sizeof err->message;
    size_t taken = 0;
    abx_escape(err->message, room, text, length, ABX_ONE_LINE, &taken);
    if (taken == length)
        return;

    size_t used = abx_escape(err->message, room / 2, text, length, ABX_ONE_LINE, NULL);
    used += (size_t)snprintf(err->message + used, room - used, ELLIPSIS);
    size_t start = abx_escape_tail_start(text, length, room - used - 1, ABX_ONE_LINE);
    abx_escape(err->message + used, room - used, text + start, length - start, ABX_ONE_LINE, NULL);
}

__attribute__((format(printf, 6, 0))) static void fill(sandbox_error *err, int kind, int errnum,
                                                       const char *step, const char *cause,
                                                       const char *format, va_list arguments)
{
    char text[9000];
    if (!err)
        return;
    (void)vsnprintf(text, sizeof text - 100, format, arguments);
    if (cause)
        (void)snprintf(text + strlen(text), 100, ": %s", cause);

    *err = (sandbox_error){.kind = kind, .errnum = errnum};
    abx_escape(err->step, sizeof err->step, step, strlen(step), ABX_ONE_LINE, NULL);
    set_message(err, text);
    if (current_tag) {
        memcpy(err->sandbox_id, current_tag->id, sizeof err->sandbox_id);
        memcpy(err->labels, current_tag->labels, sizeof err->labels);
    }
}

void abx_describe(sandbox_error *err, int kind, int errnum, const char *step, const char *format,
                  ...)
{
    va_list arguments;
    va_start(arguments, format);
    fill(err, kind, errnum, step, NULL, format, arguments);
    va_end(arguments);
}

bool abx_is_shortage(int errnum)
{
    switch (errnum) {
    case EAGAIN:
    case EMFILE:
    case ENFILE:
    case ENOBUFS:
    case ENOMEM:
    case ENOSPC:
    case ETOOMANYREFS:
        return true;
    default:
        return false;
    }
}

int abx_describe_errno(sandbox_error *err, int kind, const char *step, const char *format, ...)
{
    int errnum = errno;
    va_list arguments;
    if (kind == 0)
        kind = abx_is_shortage(errnum) ? SANDBOX_ERR_CAPACITY : SANDBOX_ERR_UNAVAILABLE;
    va_start(arguments, format);
    fill(err, kind, errnum, step, abx_errno_text(errnum), format, arguments);
    va_end(arguments);
    return kind;
}

int abx_relay_error(sandbox_error *err, const sandbox_error *received)
{
    sandbox_error copy = *received;
    int kind = copy.kind < 0 && copy.kind > SANDBOX_ERR_AGAIN ? copy.kind : SANDBOX_ERR_LOST;
    copy.step[sizeof copy.step - 1] = '\0';
    copy.message[sizeof copy.message - 1] = '\0';
    return abx_fail(err, kind, copy.errnum, copy.step, "%s", copy.message);
}
