/* Finding a branch by its mark, under gVisor. */
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "base/file.h"
#include "base/kernel.h"
#include "base/processes.h"

/* One with no mark is a helper, and its own branch. So is one in init's session, which every
 * command leaves before it runs; that is the cheaper to ask. */
int abx_marked_branch(const struct abx_view *view, int pid)
{
    char text[2048];
    if (getsid(pid) == 1)
        return pid;
    (void)snprintf(text, sizeof text, "%d/status", pid);
    ABX_AUTO_FD status = openat(view->proc, text, O_RDONLY | O_CLOEXEC);
    if (status < 0 || abx_read_text(status, text, sizeof text) < 0)
        return 0;
    /* The last such line, since the name that comes before it is the guest's to choose. */
    const char *line = text;
    for (const char *next; (next = strstr(line, "\nGroups:"));)
        line = next + 1;
    uint64_t mark = abx_number_after(line, "Groups:");
    return mark > ABX_FIRST_MARK ? (int)(mark - ABX_FIRST_MARK) : pid;
}

/* Each as soon as it is found, with its group: whatever still spins slows the search for the rest.
 */
void abx_thin_out_marked(const struct abx_view *view, int branch)
{
    ABX_AUTO_DIR *listing = abx_open_dir_at(view->proc, ".", 0);
    for (struct dirent *entry; listing && (entry = abx_next_entry(listing));) {
        int pid = (int)strtol(entry->d_name, NULL, 10);
        pid_t group =
            pid > 1 && pid != branch && abx_marked_branch(view, pid) == branch ? getpgid(pid) : 0;
        if (group > 1)
            kill(-group, SIGKILL);
    }
}

bool abx_has_marked(const struct abx_view *view, int branch)
{
    ABX_AUTO_DIR *listing = abx_open_dir_at(view->proc, ".", 0);
    for (struct dirent *entry; listing && (entry = abx_next_entry(listing));) {
        int pid = (int)strtol(entry->d_name, NULL, 10);
        struct abx_process process;
        if (pid <= 1 || pid == branch || abx_marked_branch(view, pid) != branch)
            continue;
        int there = abx_process_read(view->proc, pid, &process);
        if (there < 0 || (there && process.alive))
            return true;
    }
    return !listing;
}
