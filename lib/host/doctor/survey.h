/* The facts about this machine and process that decide how a gap is best closed. */
#pragma once

#include <agentbox.h>
#include <stdbool.h>

#define ABX_CGROUP_ROOT "/sys/fs/cgroup"

struct abx_survey {
    unsigned uid;
    bool may_change_user; /* has CAP_SETUID and CAP_SETGID */
    bool all_ids;         /* isn't in a user namespace that maps only some */
    bool filtered;        /* by seccomp */
    bool container, systemd, user_manager, swap;
    int landlock_errno;      /* 0 if the kernel offers it */
    char modules[128];       /* the security modules that are on, or empty if that is hidden */
    unsigned cgroup_version; /* of what is mounted at ABX_CGROUP_ROOT, or 0 */
    bool cgroup_read_only;
    uint64_t controllers; /* the cgroup layers whose controllers are mounted there */
    char service[128];    /* the systemd service that this process is in, or empty */
    bool user_service;    /* it belongs to a user's manager */
};

/* What can't be read counts as absent. */
void abx_survey(struct abx_survey *survey);

/* Fills in `service` from the text of /proc/self/cgroup, which it changes. */
void abx_find_service(struct abx_survey *survey, char *membership);

/* "memory" and so on, or NULL if `layer` isn't a controller's own. */
const char *abx_controller_of(uint64_t layer);
