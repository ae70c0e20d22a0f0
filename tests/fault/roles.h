/* Telling which of the library's processes a traced one is. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* The keeper's share includes the spawner's other children, and init's the keeper's. The proxy's
 * includes the BPF tracer. */
enum role {
    HOST,
    SPAWNER,
    KEEPER,
    INIT,
    RUNNER,
    MOLD,
    STEWARD,
    TEMPLATE,
    PROXY,
    CLERK,
    UNPACKER,
    ROLES,
    GUEST = ROLES,
    PRELOADER, /* Python, until it becomes the template */
    OUTSIDER   /* a runtime or skopeo, which isn't followed */
};

#define ROLE(role) (1U << (role))

extern const char *const role_names[ROLES];

/* A role is a guess from the parent's, until the process names itself or calls exec. */
struct part {
    enum role role;
    bool settled;
};

struct part part_at_birth(pid_t pid, const struct part *parent);
struct part part_by_name(pid_t pid, struct part before);
struct part part_after_exec(pid_t pid, struct part before);

/* Whether it runs a program that the scenarios give as a command, and for nothing else. */
bool is_a_command(pid_t pid);
