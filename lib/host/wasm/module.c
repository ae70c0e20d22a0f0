#include "host/wasm/module.h"

#include <string.h>

#include "base/clock.h"

#define LONGEST_READ (10 * ABX_SECOND) /* which a guest can draw out, by stopping the runner */

/* A component has the same first four. */
static const char magic[8] = "\0asm\1\0\0";

static int read_file(sandbox *box, const char *path, int64_t deadline, sandbox_reply **module,
                     sandbox_error *err)
{
    sandbox_error why = {0};
    sandbox_request request = {sizeof request, SANDBOX_ACTION_READ, .path = path,
                               .timeout = ABX_MAX(abx_to_seconds(deadline - abx_now()), 0.001)};
    int status = sandbox_call(box, &request, module, &why);
    if (status < 0)
        return status == SANDBOX_ERR_FILE ? why.errnum ?: EIO : abx_relay_error(err, &why);
    if ((*module)->length >= sizeof magic && memcmp((*module)->data, magic, sizeof magic) == 0)
        return 0;
    sandbox_reply_free(*module);
    *module = NULL;
    return ENOEXEC;
}

/* `folder` is `length` bytes, and like `name` may be relative to `cwd`. */
static bool join(char path[PATH_MAX], const char *cwd, const char *folder, size_t length,
                 const char *name)
{
    bool absolute = (length > 0 ? folder : name)[0] == '/';
    return length < PATH_MAX &&
           snprintf(path, PATH_MAX, "%s%s%.*s%s%s", absolute ? "" : cwd, absolute ? "" : "/",
                    (int)length, folder, length > 0 ? "/" : "", name) < PATH_MAX;
}

/* Only a name that ends in .wasm is looked for in `cwd`, where it can stand in for no program. */
int abx_read_module(sandbox *box, const char *name, const char *cwd, const char *path,
                    int64_t deadline, sandbox_reply **module, sandbox_error *err)
{
    char whole[PATH_MAX];
    int status = ENOENT;
    deadline = ABX_MIN(deadline, abx_after(LONGEST_READ));
    if (strchr(name, '/') || strcmp(strrchr(name, '.') ?: "", ".wasm") == 0)
        status = join(whole, cwd, "", 0, name) ? read_file(box, whole, deadline, module, err)
                                               : ENAMETOOLONG;
    for (size_t length; status == ENOENT && *path && !strchr(name, '/');
         path += length + (path[length] == ':')) {
        length = strcspn(path, ":");
        if (join(whole, cwd, path, length, name))
            status = read_file(box, whole, deadline, module, err);
        status = status == ENOTDIR ? ENOENT : status;
    }
    return status;
}
