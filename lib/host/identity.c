#include "host/identity.h"

#include <sys/prctl.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/kernel.h"

static void identify_groups(struct abx_identity *identity)
{
    int count = getgroups(0, NULL);
    ABX_AUTO_FREE gid_t *groups = count > 0 ? calloc((size_t)count, sizeof *groups) : NULL;
    identity->group_count = (uint32_t)count;
    count = groups ? getgroups(count, groups) : 0;
    for (int i = 0; i < count; i++)
        identity->group_digest = identity->group_digest * 0x100000001b3 + groups[i] + 1;
}

void abx_identify(struct abx_identity *identity)
{
    static const char *const places[] = {"/", "/proc/thread-self/ns/user",
                                         "/proc/thread-self/ns/mnt", "/proc/thread-self/ns/net"};
    *identity = (struct abx_identity){
        .pid = (uint32_t)getpid(),
        .no_new_privs = (uint32_t)prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0),
        .seccomp = (uint32_t)prctl(PR_GET_SECCOMP, 0, 0, 0, 0),
        .capabilities = abx_capabilities(),
    };
    getresuid(&identity->uid[0], &identity->uid[1], &identity->uid[2]);
    getresgid(&identity->gid[0], &identity->gid[1], &identity->gid[2]);
    identify_groups(identity);
    for (size_t i = 0; i < ABX_COUNT(places); i++) {
        struct stat status;
        if (stat(places[i], &status) == 0) {
            identity->places[i][0] = status.st_dev;
            identity->places[i][1] = status.st_ino;
        }
    }
}
