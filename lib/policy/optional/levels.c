#include "policy/optional/levels.h"

#include "base/text.h"
#include "wire/wasi.h"

#define NO_SOCKETS "neither a WASI module nor Pyodide has sockets"
#define UNSEEN "the guest's system calls go to a kernel of its own"

int abx_check_level_options(const sandbox_options *options, sandbox_error *err)
{
    bool wasm = options->isolation == SANDBOX_ISOLATION_WASM;
    bool nested = abx_is_nested(options->isolation);
    const struct {
        bool refused;
        const char *name, *reason;
    } table[] = {
        {nested && options->explain, "explain", UNSEEN},
        {nested && options->trace_network, "trace_network", UNSEEN},
        {wasm && options->image, "image", "an image's programs are native"},
        {wasm && options->python, "python", "its Python is Pyodide"},
        {wasm && options->allow_host_count, "allow_hosts", NO_SOCKETS},
        {wasm && options->upstream_proxy, "upstream_proxy", NO_SOCKETS},
        {wasm && options->upstream_resolves, "upstream_resolves", NO_SOCKETS},
        {wasm && options->trace_network, "trace_network", NO_SOCKETS},
    };
    for (size_t i = 0; i < ABX_COUNT(table); i++)
        if (table[i].refused)
            return abx_refuse(err, table[i].name,
                              "%s can't be honoured at the %s level: %s; leave it out, or use "
                              "isolation=namespaces",
                              table[i].name, sandbox_isolation_name(options->isolation),
                              table[i].reason);
    return 0;
}

/* The folder that the level fills by itself, if `path` lies in one. */
static const char *reserved_folder(uint64_t isolation, const char *path)
{
    static const char *const kernels[] = {"/dev", "/proc", "/sys"};
    for (size_t i = 0; abx_is_nested(isolation) && i < ABX_COUNT(kernels); i++)
        if (abx_path_within(path, kernels[i]))
            return kernels[i];
    return isolation == SANDBOX_ISOLATION_WASM && abx_path_within(path, ABX_RUNTIMES) ? ABX_RUNTIMES
                                                                                      : NULL;
}

int abx_check_level_mounts(const struct abx_policy *policy, sandbox_error *err)
{
    for (size_t i = 0; i < policy->mount_count; i++) {
        const char *guest = policy->text + policy->mounts[i].guest;
        const char *folder = reserved_folder(policy->isolation, guest);
        if (folder)
            return abx_refuse(err, "mount",
                              "mount %s: %s can't be honoured at the %s level, which makes its own "
                              "%s; mount it elsewhere",
                              policy->text + policy->mounts[i].host, guest,
                              sandbox_isolation_name(policy->isolation), folder);
    }
    return 0;
}
