/* Changes of mode, owner and times, which the runner makes itself, beneath writable places only. */
#include <string.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/file.h"
#include "base/kernel.h"
#include "base/text.h"
#include "broker/call.h"

#ifndef SYS_fchmodat2
#define SYS_fchmodat2 452
#endif

enum change {
    MODE,
    OWNER,
    TIMES
};
enum {
    NONE = -1,
    ALWAYS_NOFOLLOW = -2
};

/* Which argument of each call is which. */
static const struct form {
    int number;
    enum change change;
    int folder, path, value, flags;
} forms[] = {
#ifdef SYS_chmod
    {SYS_chmod, MODE, NONE, 0, 1, NONE},
    {SYS_chown, OWNER, NONE, 0, 1, NONE},
    {SYS_lchown, OWNER, NONE, 0, 1, ALWAYS_NOFOLLOW},
#endif
    {SYS_fchmod, MODE, 0, NONE, 1, NONE},
    {SYS_fchmodat, MODE, 0, 1, 2, NONE},
    {SYS_fchmodat2, MODE, 0, 1, 2, 3},
    {SYS_fchown, OWNER, 0, NONE, 1, NONE},
    {SYS_fchownat, OWNER, 0, 1, 2, 4},
    {SYS_utimensat, TIMES, 0, 1, 2, 3},
};

static int open_subject(const struct abx_call *call, const struct form *form)
{
    char path[PATH_MAX] = "";
    const __u64 *arguments = call->notice.data.args;
    int folder = form->folder == NONE ? AT_FDCWD : (int)arguments[form->folder];
    int flags = form->flags >= 0      ? (int)arguments[form->flags]
                : form->flags == NONE ? 0
                                      : AT_SYMLINK_NOFOLLOW;
    if (flags & ~(AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH))
        return abx_answer_with(EINVAL);
    if (form->path == NONE || (form->change == TIMES && arguments[form->path] == 0))
        return folder < 0 ? abx_answer_with(EBADF) : abx_resolve(call, folder, "", 0);

    ABX_TRY(abx_fetch_path(call, arguments[form->path], path));
    if (path[0] == '\0' && !(flags & AT_EMPTY_PATH))
        return abx_answer_with(ENOENT);
    return abx_resolve(call, folder, path, flags & AT_SYMLINK_NOFOLLOW ? O_NOFOLLOW : 0);
}

/* The guest can move a file only between writable places, so the answer can't go stale. */
static int check_writable(const struct abx_call *call, int subject)
{
    char path[PATH_MAX];
    struct stat now; /* the host may have put another folder in a mount's place */
    ABX_TRY(abx_path_of(subject, path));
    for (const struct abx_place *place = call->broker->writable; place->path; place++)
        if (abx_path_within(path, place->path) && lstat(place->path, &now) == 0 &&
            now.st_dev == place->device && now.st_ino == place->inode)
            return 0;
    return abx_deny(call, EPERM);
}

static int apply(const struct abx_call *call, const struct form *form, int subject)
{
    const __u64 *value = &call->notice.data.args[form->value];
    struct timespec times[2];
    if (form->change == MODE)
        return chmod(abx_link_to(subject).text, (mode_t)value[0]);
    if (form->change == OWNER)
        return fchownat(subject, "", (uid_t)value[0], (gid_t)value[1], AT_EMPTY_PATH);
    if (value[0] != 0)
        ABX_TRY(abx_fetch(call, value[0], times, sizeof times));
    return utimensat(subject, "", value[0] ? times : NULL, AT_EMPTY_PATH);
}

int abx_change_metadata(const struct abx_call *call)
{
    for (const struct form *form = forms; form < forms + ABX_COUNT(forms); form++) {
        if (form->number != call->notice.data.nr)
            continue;
        ABX_AUTO_FD subject = open_subject(call, form);
        ABX_TRY(subject);
        ABX_TRY(check_writable(call, subject));
        return apply(call, form, subject);
    }
    return abx_answer_with(ENOSYS);
}
