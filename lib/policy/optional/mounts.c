#include "policy/optional/mounts.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "base/sized.h"
#include "base/text.h"
#include "policy/quantity.h"
#include "wire/messages.h"

#define SHORTHAND "[:GUEST][:ro|rw|cow]"

static int copy_path(char out[PATH_MAX], const char *path, size_t length, sandbox_error *err)
{
    if (length >= PATH_MAX)
        return abx_fail(err, SANDBOX_ERR_POLICY, ENAMETOOLONG, "mount",
                        "mount %.60s...: the path is longer than %d bytes", path, PATH_MAX - 1);
    memcpy(out, path, length);
    out[length] = '\0';
    return 0;
}

static int parse_shorthand(struct abx_mount *mount, const char *spec, bool volume,
                           sandbox_error *err)
{
    static const char *const modes[] = {
        [SANDBOX_MOUNT_RO] = "ro", [SANDBOX_MOUNT_RW] = "rw", [SANDBOX_MOUNT_COW] = "cow"};
    const char *step = volume ? "volume" : "mount";
    size_t length = strlen(spec);
    const char *last = strrchr(spec, ':');
    for (size_t i = 0; last && i < ABX_COUNT(modes); i++) {
        if (abx_is_word(last + 1, modes[i])) {
            mount->mode = i;
            length = (size_t)(last - spec);
        }
    }

    const char *colon = memchr(spec, ':', length);
    if (!colon)
        return copy_path(mount->host, spec, length, err);
    ABX_TRY(copy_path(mount->host, spec, (size_t)(colon - spec), err));
    ABX_TRY(copy_path(mount->guest, colon + 1, length - (size_t)(colon + 1 - spec), err));
    if (mount->guest[0] != '/' || strchr(mount->guest, ':'))
        return abx_refuse(err, step, "%s %s: write %s" SHORTHAND ", with GUEST absolute", step,
                          spec, volume ? "NAME" : "HOST");
    return 0;
}

static int read_fields(struct abx_mount *mount, const sandbox_mount *given, sandbox_error *err)
{
    if (given->spec && (given->host || given->guest || given->mode))
        return abx_refuse(err, "mount", "mount %s: give either spec or host, guest and mode",
                          given->spec);
    if (given->spec)
        return parse_shorthand(mount, given->spec, false, err);
    if (!given->host)
        return abx_refuse(err, "mount", "mount: host is NULL");
    if (given->mode > SANDBOX_MOUNT_COW)
        return abx_refuse(err, "mount", "mount %s: there is no mode %llu", given->host,
                          (unsigned long long)given->mode);
    if (given->guest && given->guest[0] != '/')
        return abx_refuse(err, "mount", "mount %s: the guest's path, '%s', must be absolute",
                          given->host, given->guest);
    mount->mode = given->mode;
    ABX_TRY(copy_path(mount->host, given->host, strlen(given->host), err));
    return given->guest ? copy_path(mount->guest, given->guest, strlen(given->guest), err) : 0;
}

static int default_to_host_path(struct abx_mount *mount, sandbox_error *err)
{
    char path[2 * PATH_MAX] = "";
    if (mount->host[0] != '/' && !getcwd(path, PATH_MAX))
        return abx_fail_errno(err, "mount", "mount %s: find the working folder", mount->host);
    size_t used = strlen(path);
    (void)snprintf(path + used, sizeof path - used, "%s%s", used ? "/" : "", mount->host);
    return copy_path(mount->guest, path, strlen(path), err);
}

static int check_guest(struct abx_mount *mount, sandbox_error *err)
{
    abx_normalise_path(mount->guest);
    if (!mount->guest[0] || abx_path_within(mount->guest, "/proc") ||
        abx_path_within(mount->guest, "/dev/pts") || strcmp(mount->guest, "/dev") == 0)
        return abx_refuse(err, "mount", "mount %s: the guest's %s can't be replaced", mount->host,
                          mount->guest[0] ? mount->guest : "root");
    return 0;
}

int abx_read_mount(struct abx_mount *mount, const sandbox_mount *given, sandbox_error *err)
{
    sandbox_mount fields;
    mount->host[0] = mount->guest[0] = '\0';
    mount->mode = SANDBOX_MOUNT_RO;
    mount->exact = false;
    ABX_TRY(abx_read_sized(&fields, sizeof fields, given, "sandbox_mount", err));
    ABX_TRY(read_fields(mount, &fields, err));
    if (mount->host[0] == '\0')
        return abx_refuse(err, "mount", "mount: the host's path is empty; write HOST" SHORTHAND);
    if (mount->guest[0] == '\0')
        ABX_TRY(default_to_host_path(mount, err));
    return check_guest(mount, err);
}

int abx_read_volume(struct abx_mount *mount, const char *spec, sandbox_error *err)
{
    *mount = (struct abx_mount){.guest = ABX_WORKSPACE, .mode = SANDBOX_MOUNT_RW};
    ABX_TRY(parse_shorthand(mount, spec, true, err));
    return check_guest(mount, err);
}
