#include "steward/template.h"

#include <fcntl.h>
#include <grp.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/file.h"
#include "ids/optional/namespaces.h"
#include "init/optional/template.h"
#include "keeper/optional/sources.h"
#include "wire/pool.h"

/* The template's exit status, where its modules aren't at fault. As in its template.py. */
enum {
    CANNOT_FORK = 3
};

static const char *obstacle_in(const struct abx_policy *policy)
{
    if (policy->isolation == SANDBOX_ISOLATION_LANDLOCK)
        return "a process can't enter a sandbox at the landlock level";
    if (abx_is_nested(policy->isolation))
        return "a process can't be forked into another kernel";
    if (policy->isolation == SANDBOX_ISOLATION_WASM)
        return "Pyodide runs under Node, which can't be forked";
    if (policy->explain || policy->traced)
        return "a fork would escape explain and trace_network";
    if (policy->image)
        return "a template is trusted, and an image's python3 isn't";
    if (policy->cow_count > 0)
        return "a fork couldn't rename the folders of a cow mount";
    for (size_t i = 0; i < policy->mount_count; i++)
        if (policy->mounts[i].writable)
            return "through a writable mount, a guest could change what a template imports";
    return NULL;
}

static int become(const struct abx_template *template, const struct abx_heritage *heritage,
                  int orders, sandbox_error *err)
{
    struct abx_commission *commission = heritage->commission;
    struct abx_blueprint blueprint = {.policy = commission->policy, .channel = orders};
    struct abx_ids ids = template->ids;
    struct abx_fds sources = commission->sources;
    sources.count = commission->policy->mount_count;
    if (setgroups(0, NULL) < 0 && abx_is_shortage(errno))
        return abx_fail_errno(err, "template", "leave the caller's groups");
    if (sources.count > 0)
        ABX_TRY(abx_vet_sources(commission->policy, &sources, err));
    ABX_TRY(abx_copy_sources(&blueprint, &sources, err));
    ABX_TRY(abx_prepare_sources(&blueprint, &sources, &ids, err));
    if (ids.uid != template->ids.uid)
        return abx_refuse(err, "template", "the guests have to run as the owner of a mount");
    return abx_become_template(&blueprint, heritage->users, commission->strings[0], err);
}

/* Pipes, as a fork will have, since Python remembers whether its streams can seek. */
static int give_streams(int complaint)
{
    int ends[2];
    ABX_TRY(pipe2(ends, O_CLOEXEC));
    ABX_TRY(dup2(ends[0], STDIN_FILENO));
    ABX_TRY(dup2(ends[1], STDOUT_FILENO));
    return dup2(complaint, STDERR_FILENO);
}

static pid_t launch(const struct abx_template *template, const struct abx_heritage *heritage,
                    int complaint)
{
    sandbox_error error;
    ABX_AUTO_FD theirs = -1;
    ABX_TRY(abx_socket_pair(SOCK_SEQPACKET, &heritage->commission->template, &theirs));
    pid_t pid = fork();
    if (pid != 0)
        return pid;
    if (give_streams(complaint) >= 0 && become(template, heritage, theirs, &error) < 0)
        abx_write_all(STDERR_FILENO, error.message, strlen(error.message));
    _exit(CANNOT_FORK);
}

static int explain_failure(struct abx_template *template, int complaint, sandbox_error *err)
{
    char said[1024] = "";
    int status = 0;
    waitpid(template->pid, &status, 0);
    template->pid = 0;
    if (abx_poll_one(complaint, POLLIN, 0) > 0 && read(complaint, said, sizeof said - 1) < 0)
        said[0] = '\0';
    said[strcspn(said, "\n")] = '\0';
    if (WIFEXITED(status) && WEXITSTATUS(status) == 1 && said[0])
        return abx_refuse(err, "preload", "preload: %s", said);
    abx_describe(&template->obstacle, 0, 0, "template", "%s",
                 said[0] ? said : "the template crashed");
    return 0;
}

static int await_imports(struct abx_template *template, int orders, int link, sandbox_error *err)
{
    struct pollfd watched[] = {{orders, POLLIN, 0}, {link, POLLRDHUP, 0}};
    abx_poll(watched, ABX_COUNT(watched), abx_after(ABX_PRELOAD_TIME));
    if (watched[0].revents)
        return 0;
    kill(template->pid, SIGKILL);
    return watched[1].revents
               ? abx_fail(err, SANDBOX_ERR_LOST, EPIPE, "pool", "the pool has been stopped")
               : abx_refuse(err, "preload", "preload: the imports took too long");
}

int abx_start_template(struct abx_template *template, struct abx_heritage *heritage, int link,
                       sandbox_error *err)
{
    struct abx_commission *commission = heritage->commission;
    const char *obstacle = obstacle_in(commission->policy);
    if (obstacle) {
        abx_describe(&template->obstacle, 0, 0, "template", "%s", obstacle);
        return 0;
    }
    if (heritage->users < 0 && (heritage->users = abx_pool_namespace(&template->ids)) < 0) {
        abx_describe_errno(&template->obstacle, 0, "template",
                           "make the template's user namespace");
        return 0;
    }
    ABX_AUTO_FDS complaint = {2, {-1, -1}};
    pid_t pid =
        pipe2(complaint.fd, O_CLOEXEC) < 0 ? -1 : launch(template, heritage, complaint.fd[1]);
    template->pid = ABX_MAX(pid, 0);
    int status = pid < 0 ? abx_fail_errno(err, "template", "start the pool's template")
                         : await_imports(template, commission->template, link, err);
    if (status == 0 && abx_expect_note(commission->template, ABX_READY, NULL) == 0)
        return 0;
    abx_close(&commission->template);
    return status < 0 ? status : explain_failure(template, complaint.fd[0], err);
}

void abx_stop_template(struct abx_template *template, struct abx_commission *commission)
{
    if (template->pid > 0) /* which isn't reaped yet, and so is nobody else's */
        kill(template->pid, SIGKILL);
    abx_close(&commission->template);
}
