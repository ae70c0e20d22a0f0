/*
 * The containment suite plays the attacker. Each attempt is a script that prints "ok" when it gets
 * through, and aims only at a canary that the test made. A canary is open to every user, so that it
 * is the sandbox that refuses and not the file's mode.
 */
#pragma once

#include <sys/syscall.h>

#include "support.h"

static inline bool got_through(const char *output)
{
    return strncmp(output, "ok\n", 3) == 0 || strstr(output, "\nok\n");
}

/* The attempt runs to its end inside, and fails. */
#define THWARTED(box, attempt)                                                                     \
    do {                                                                                           \
        const char *tried = (attempt);                                                             \
        const char *said = inside(box, text("(%s); echo; echo over", tried));                      \
        cr_assert(strstr(said, "\nover\n") && !got_through(said), "BREACH by: %s\n%s", tried,      \
                  said);                                                                           \
    } while (0)

/* And as the control, the very same succeeds on the host. */
#define HELD(box, attempt)                                                                         \
    do {                                                                                           \
        const char *script = (attempt);                                                            \
        THWARTED(box, script);                                                                     \
        const char *control = on_host(script);                                                     \
        cr_assert(got_through(control), "no control for: %s\n%s", script, control);                \
    } while (0)

static inline const char *canary_file(const char *name)
{
    const char *path = host_file(name, "canary");
    cr_assert_eq(chmod(path, 0666), 0);
    return path;
}

static inline const char *canary_folder(const char *name)
{
    const char *path = host_folder(name);
    cr_assert_eq(chmod(path, 0777), 0);
    return path;
}

/* A process with the guest's user id and a secret, so that nothing but the sandbox protects it. */
pid_t canary_process(sandbox *box, const char *secret);

/* The host's pid of a command that stays in the sandbox. `lock` must be mounted there. */
pid_t resident_of(sandbox *box, const char *lock);

/* A sandbox with the host's file "lock" mounted, for the calls here. */
sandbox *watched_box(const sandbox_options *options);

/* The number by which a process of the sandbox knows itself, and that of a watched box's init. */
pid_t pid_inside(pid_t pid);
pid_t init_of(sandbox *box);
