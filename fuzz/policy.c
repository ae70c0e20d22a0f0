/* Policy files: whatever one holds, it is refused cleanly or gives options that pass the checks. */
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "policy/options.h"
#include "target.h"

static void check_policy(const sandbox_options *loaded)
{
    sandbox_options options;
    MUST(abx_read_options(&options, loaded, NULL) == 0);
    MUST(!options.python || options.python[0] == '/');
    for (const char *const *variable = options.env; variable && *variable; variable++)
        MUST(strcspn(*variable, "=") > 0 && !strpbrk(*variable, "\r\n"));
    for (size_t i = 0; i < options.mount_count; i++) {
        MUST(options.mounts[i].host[0] == '/' && is_normal_path(options.mounts[i].guest));
        for (size_t j = 0; j < i; j++)
            MUST(strcmp(options.mounts[i].guest, options.mounts[j].guest) != 0);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char path[32];
    sandbox_error err;
    sandbox_policy *policy = NULL;
    int file = memfd_create("policy", MFD_CLOEXEC);
    MUST(file >= 0 && write(file, data, size) == (ssize_t)size);
    (void)snprintf(path, sizeof path, "/proc/self/fd/%d", file);

    sandbox_options options = {sizeof options};
    int status = sandbox_policy_load(path, &options, &policy, &err);
    if (status < 0) {
        MUST(status == SANDBOX_ERR_POLICY && !policy && strstr(err.message, path));
        check_error(status, &err);
    } else {
        check_policy(&options);
    }
    sandbox_policy_free(policy);
    close(file);
    return 0;
}
