/* Text from a user: as the value of each kind of option, and as a mount. */
#include "policy/options.h"
#include "policy/mounts.h"
#include "target.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const names[] = {"memory", "cpus", "pids", "lifetime", "require"};
    char *text = strndup((const char *)data, size);
    sandbox_error err;
    MUST(text);
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        sandbox_options options = {.size = sizeof options};
        sandbox_options settled;
        if (sandbox_options_set(&options, names[i], text, &err) == 0)
            MUST(abx_read_options(&settled, &options, &err) == 0);
        else
            MUST(err.message[0] && !strchr(err.message, '\n'));
    }

    struct abx_mount mount;
    if (abx_read_mount(&mount, &(sandbox_mount){sizeof(sandbox_mount), .spec = text}, &err) == 0)
        MUST(mount.guest[0] == '/' && !strstr(mount.guest, "/../") && !strstr(mount.guest, "//"));
    free(text);
    return 0;
}
