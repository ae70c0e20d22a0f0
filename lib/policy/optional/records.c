#include "policy/optional/records.h"

#include <fcntl.h>
#include <string.h>

#include "base/file.h"
#include "ledger/folder.h"
#include "ledger/ledger.h"
#include "policy/optional/digest.h"
#include "policy/optional/labels.h"
#include "policy/optional/rules.h"
#include "policy/options.h"
#include "policy/text.h"

static int open_log(const sandbox_options *options, sandbox_error *err)
{
    int flags = O_WRONLY | O_APPEND | O_CREAT | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
    int given = (int)ABX_MIN(options->audit_fd, INT32_MAX);
    ABX_AUTO_FD log =
        options->audit ? open(options->audit, flags, 0600) : fcntl(given, F_DUPFD_CLOEXEC, 0);
    if (log < 0 && abx_is_shortage(errno))
        return abx_fail_errno(err, "audit", "open the audit log");
    if (log < 0 && options->audit)
        return abx_fail(err, SANDBOX_ERR_POLICY, errno, "audit", "audit %s: %s", options->audit,
                        errno == ENXIO ? "nothing reads it" : abx_errno_text(errno));
    if (log < 0 || (!options->audit && (fcntl(log, F_GETFL) & O_ACCMODE) == O_RDONLY))
        return abx_fail(err, SANDBOX_ERR_POLICY, EBADF, "audit_fd",
                        "audit_fd %d isn't open for writing", given);
    return abx_take_fd(&log);
}

static int add_log(struct abx_policy *policy, struct abx_fds *fds, const sandbox_options *options,
                   sandbox_error *err)
{
    char path[PATH_MAX];
    if (options->audit && options->audit_fd)
        return abx_refuse(err, "audit", "give audit or audit_fd, not both");
    if (options->audit && options->audit[0])
        ABX_TRY(abx_keep_way_from_guest(policy, fds, "audit", options->audit, err));
    int log = open_log(options, err);
    ABX_TRY(log);
    abx_fds_add(fds, log);
    policy->audited = true;
    if (abx_path_of(log, path) < 0)
        return abx_fail_errno(err, "audit", "find where the audit log lies");
    if (path[0] != '/')
        return 0;
    ABX_TRY(abx_keep_from_guest(policy, fds, "audit", path, false, err));
    return options->audit ? abx_add_text(policy, path, &policy->audit, err) : 0;
}

static int add_tenant(struct abx_policy *policy, const sandbox_options *options, sandbox_error *err)
{
    const uint64_t terms[ABX_TERMS] = {
        [ABX_TERM_MEMORY] = options->tenant_memory,
        [ABX_TERM_MILLICPUS] = abx_scaled(options->tenant_cpus, 1000),
        [ABX_TERM_PIDS] = options->tenant_pids,
        [ABX_TERM_CPU_WEIGHT] = options->tenant_cpu_weight,
        [ABX_TERM_RESERVATION] = options->tenant_memory_reservation,
        [ABX_TERM_SANDBOXES] = options->tenant_sandboxes,
        [ABX_TERM_CPU_BUDGET] = abx_scaled(options->tenant_cpu_budget, 1e9),
        [ABX_TERM_EXEC_BUDGET] = options->tenant_exec_budget,
    };
    if (!options->tenant)
        return memcmp(terms, policy->terms, sizeof terms) == 0
                   ? 0
                   : abx_refuse(err, "tenant",
                                "a tenant's cap or budget is set, but not its name; give tenant");
    ABX_TRY(abx_check_tenant_name(options->tenant, err));
    memcpy(policy->terms, terms, sizeof terms);
    return abx_add_text(policy, options->tenant, &policy->tenant, err);
}

/* Two users' sessions may have one name. */
uint64_t abx_session_of(const sandbox_options *options)
{
    const char *parts[] = {options->tenant ?: abx_find_label(options->labels, "tenant") ?: "", abx_find_label(options->labels, "user") ?: "", abx_find_label(options->labels, "session"), NULL};
    uint64_t session = 0;
    if (!parts[2])
        return 0;
    memcpy(&session, abx_digest_of_strings(parts).bytes, sizeof session);
    return session ?: 1;
}

int abx_add_records(struct abx_policy *policy, struct abx_fds *fds, const sandbox_options *options,
                    sandbox_error *err)
{
    char folder[PATH_MAX];
    ABX_TRY(add_tenant(policy, options, err));
    if (options->audit || options->audit_fd) {
        ABX_TRY(add_log(policy, fds, options, err));
        policy->session = abx_session_of(options);
    }
    bool may_have_session = policy->session || (policy->audited && policy->pool_size);
    if (!policy->tenant && !may_have_session && !options->state_folder)
        return 0;
    ABX_TRY(abx_find_state_folder(folder, options->state_folder, true, err));
    /* A guest that could only read it could still hold its locks. */
    ABX_TRY(abx_keep_from_guest(policy, fds, "state_folder", folder, true, err));
    return abx_add_text(policy, folder, &policy->state_folder, err);
}
