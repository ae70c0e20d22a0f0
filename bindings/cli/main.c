#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli.h"

__attribute__((format(printf, 1, 0))) static void say_list(const char *format, va_list arguments)
{
    char text[4096];
    (void)vsnprintf(text, sizeof text, format, arguments);
    for (char *at = text; *at; at++)
        if ((unsigned char)*at < ' ')
            *at = '?';
    (void)fprintf(stderr, "agentbox: %s\n", text);
}

void say(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    say_list(format, arguments);
    va_end(arguments);
}

void fail(const char *format, ...)
{
    va_list arguments;
    leave_raw_mode();
    va_start(arguments, format);
    say_list(format, arguments);
    va_end(arguments);
    _exit(OWN_FAILURE);
}

void say_error(const sandbox_error *err)
{
    leave_raw_mode();
    if (err->labels[0] && strcmp(err->labels, "{}") != 0)
        say("%s (sandbox %s, labels %s)", err->message, err->sandbox_id, err->labels);
    else
        say("%s", err->message);
}

void fail_with(const sandbox_error *err)
{
    say_error(err);
    _exit(OWN_FAILURE);
}

void *allocate(size_t count, size_t size)
{
    void *memory = calloc(count, size);
    if (!memory)
        fail("out of memory");
    return memory;
}

void finish_output(const char *what)
{
    if (fflush(stdout) != 0 || ferror(stdout))
        fail("write %s: %s", what, strerror(errno));
}

void start_thread(void *(*work)(void *), void *argument)
{
    pthread_t thread;
    int errnum = pthread_create(&thread, NULL, work, argument);
    if (errnum != 0)
        fail("start a thread: %s", strerror(errnum));
    pthread_detach(thread);
}

bool write_all(int fd, const char *data, size_t length)
{
    while (length > 0) {
        ssize_t written = write(fd, data, length);
        if (written < 0 && errno == EAGAIN) /* someone else made it non-blocking */
            poll(&(struct pollfd){fd, POLLOUT, 0}, 1, -1);
        else if (written < 0 && errno != EINTR)
            return false;
        data += written > 0 ? written : 0;
        length -= written > 0 ? (size_t)written : 0;
    }
    return true;
}

/* Or the first descriptor opened would become a standard stream. */
static void fill_closed_streams(void)
{
    for (int fd = 0; fd < 3; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR | O_CLOEXEC) < 0)
            fail("open /dev/null: %s", strerror(errno));
}

static const struct {
    const char *name;
    int (*perform)(char **argv);
} verbs[] = {
    {"audit", audit}, {"tenant", tenant}, {"volume", volume},   {"image", image},
    {"diff", diff},   {"apply", apply},   {"discard", discard}, {"kernel", kernel},
};

int main(int argc, char **argv)
{
    static struct arguments arguments;
    const char *verb = argc > 1 ? argv[1] : "";
    fill_closed_streams();
    arguments.doctor = strcmp(verb, "doctor") == 0;
    arguments.mcp = strcmp(verb, "mcp") == 0;
    if (arguments.doctor || arguments.mcp || strcmp(verb, "run") == 0) {
        parse_arguments(&arguments, argc - 2, argv + 2);
        if (arguments.mcp)
            return mcp(&arguments);
        if (arguments.policy_path)
            apply_policy(&arguments, argc - 2, argv + 2);
        return arguments.doctor ? doctor(&arguments) : run(&arguments);
    }
    for (size_t i = 0; i < sizeof verbs / sizeof *verbs; i++)
        if (strcmp(verb, verbs[i].name) == 0)
            return verbs[i].perform(argv + 2);
    if (strcmp(verb, "--help") == 0 || strcmp(verb, "-h") == 0 || strcmp(verb, "help") == 0)
        print_help();
    else if (strcmp(verb, "--version") == 0)
        printf("agentbox %s\n", sandbox_version());
    else if (argc > 1)
        fail("there is no command '%s'; try: agentbox run -- %s, or agentbox --help", verb,
             verb[0] == '-' ? "ls" : verb);
    else
        fail("say what to run, as in: agentbox run -- python3 -c 'print(42)'. See agentbox --help");
    return 0;
}
