#include "roles.h"

#include <stdio.h>
#include <string.h>

#include "machine.h"

const char *const role_names[ROLES] = {"host",    "spawner",  "keeper", "init",  "runner",  "mold",
                                       "steward", "template", "proxy",  "clerk", "unpacker"};

static bool is_named(pid_t pid, const char *name)
{
    char key[32];
    (void)snprintf(key, sizeof key, "Name:\t%s\n", name);
    return status_of(pid, key) >= 0;
}

static bool is_first_in_its_namespace(pid_t pid)
{
    char key[32];
    (void)snprintf(key, sizeof key, "NSpid:\t%d\t", (int)pid);
    return status_of(pid, key) == 1;
}

/* A command is its runner's work until it calls exec. */
struct part part_at_birth(pid_t pid, const struct part *parent)
{
    if (!parent)
        return (struct part){GUEST, true};
    if ((parent->role == SPAWNER || parent->role == STEWARD) && is_first_in_its_namespace(pid))
        return (struct part){MOLD};
    if (parent->role < RUNNER && parent->settled)
        return (struct part){parent->role + 1};
    return (struct part){parent->role, parent->role >= PROXY};
}

struct part part_by_name(pid_t pid, struct part before)
{
    static const struct {
        const char *name;
        enum role role;
    } names[] = {
        {"agentbox-pool", STEWARD}, {"agentbox-keep", KEEPER},    {"init", INIT},
        {"runner", RUNNER},         {"agentbox-templ", TEMPLATE}, {"agentbox-clerk", CLERK}};
    if (before.settled)
        return before;
    for (size_t i = 0; i < COUNT(names); i++)
        if (is_named(pid, names[i].name))
            return (struct part){names[i].role, true};
    /* A template's interpreter has no exec. */
    return (struct part){before.role == RUNNER ? GUEST : before.role, true};
}

struct part part_after_exec(pid_t pid, struct part before)
{
    if (is_named(pid, "runsc") || is_named(pid, "qemu-system-x86") || is_named(pid, "skopeo"))
        return (struct part){OUTSIDER, true};
    switch (before.role) {
    case RUNNER:
        return (struct part){is_named(pid, "agentbox-unpack") ? UNPACKER : GUEST, true};
    case INIT:
        return (struct part){PROXY, true};
    case STEWARD:
    case MOLD:
        return (struct part){PRELOADER};
    default:
        return before;
    }
}

bool is_a_command(pid_t pid)
{
    return is_named(pid, "witness") || is_named(pid, "sh") || is_named(pid, "bash");
}
