#include "host/link.h"

#include <pthread.h>
#include <string.h>
#include <sys/stat.h>

#include "base/error.h"
#include "host/helper.h"
#include "host/identity.h"
#include "host/post.h"
#include "wire/messages.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int link_fd = -1;
static struct stat link_status;
static struct abx_identity link_identity;

/* A host that turns into a daemon may close every descriptor, and then reuse the number. */
static int forget_link_if_lost(void)
{
    struct stat status = {0};
    if (link_fd >= 0 && fstat(link_fd, &status) < 0 && abx_is_shortage(errno))
        return -1;
    if (status.st_dev != link_status.st_dev || status.st_ino != link_status.st_ino)
        link_fd = -1;
    return 0;
}

void abx_drop_link(void)
{
    if (forget_link_if_lost() == 0)
        abx_close(&link_fd);
    link_fd = -1;
}

static int renew_link(const struct abx_identity *identity, sandbox_error *err)
{
    abx_close(&link_fd);
    ABX_AUTO_FD fd = abx_start_spawner(err);
    ABX_TRY(fd);
    if (fstat(fd, &link_status) < 0)
        return abx_fail_errno(err, "spawner", "examine the link to the spawner");
    link_identity = *identity;
    link_fd = abx_take_fd(&fd);
    return 0;
}

/* The spawner wants the host's own credentials, which a courier lacks: see post.h. */
static int post_request(int control, struct abx_create request)
{
    struct ucred host = {.pid = getpid(), .uid = geteuid(), .gid = getegid()};
    if (abx_post(link_fd, &request, sizeof request, &(struct abx_fds){1, {control}, host}) == 0)
        return 0;
    if (errno != ETOOMANYREFS || !(request.announced = abx_socket_cookie(control)))
        return -1;
    ABX_TRY(abx_post(link_fd, &request, sizeof request, &(struct abx_fds){.sender = host}));
    return abx_post(link_fd, &request, sizeof request, &(struct abx_fds){1, {control}});
}

static int send_request(int control, const struct abx_create *request,
                        const struct abx_identity *identity, sandbox_error *err)
{
    if (forget_link_if_lost() < 0)
        return abx_fail_errno(err, "spawner", "examine the link to the spawner");
    if (link_fd >= 0 && memcmp(identity, &link_identity, sizeof *identity) == 0) {
        if (post_request(control, *request) == 0)
            return 0;
        if (errno != EPIPE)
            return abx_fail_errno(err, "spawner", "ask the spawner for a sandbox");
    }
    ABX_TRY(renew_link(identity, err));
    if (post_request(control, *request) < 0)
        return abx_fail_errno(err, "spawner", "ask the spawner for a sandbox");
    return 0;
}

static struct abx_hint make_hint(const struct abx_policy *policy, const struct abx_fds *sources)
{
    struct stat first;
    size_t index = policy->image != 0;
    if (index == policy->mount_count || geteuid() != 0 || fstat(sources->fd[index], &first) < 0)
        return (struct abx_hint){0};
    return (struct abx_hint){true, first.st_uid, first.st_gid};
}

static struct abx_create describe(const struct abx_policy *policy)
{
    struct abx_create request = {ABX_CREATE, .pool = policy->pool_size > 0};
    const char *parent = policy->text + policy->cgroup_parent;
    if (policy->isolation == SANDBOX_ISOLATION_LANDLOCK || abx_is_nested(policy->isolation) ||
        policy->tenant || strlen(parent) >= sizeof request.cgroup_parent)
        return request;
    request.ahead = true;
    request.bare = policy->image != 0;
    request.plain = policy->mount_count == 0 && policy->shield_count == 0 && !policy->python &&
                    !policy->hidden_folder && !policy->workspace_link;
    memcpy(request.cgroup_parent, parent, strlen(parent));
    return request;
}

int abx_request_keeper(int control, const struct abx_policy *policy, const struct abx_fds *sources,
                       sandbox_error *err)
{
    struct abx_create request = describe(policy);
    struct abx_identity identity;
    abx_identify(&identity);
    request.hint = make_hint(policy, sources);

    pthread_mutex_lock(&lock);
    int status = send_request(control, &request, &identity, err);
    pthread_mutex_unlock(&lock);
    return status;
}
