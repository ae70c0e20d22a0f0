#include "wire/program.h"

#include <fcntl.h>
#include <spawn.h>

#include "base/file.h"
#include "wire/messages.h"
#include "wire/strings.h"

static pid_t run(const char *path, const char *name, int link)
{
    char *argv[] = {(char *)name, NULL};
    posix_spawn_file_actions_t actions;
    pid_t child = -1;
    int errnum = posix_spawn_file_actions_init(&actions);
    if (errnum == 0) {
        errnum = posix_spawn_file_actions_adddup2(&actions, link, ABX_LINK_FD)
                     ?: posix_spawn(&child, path, &actions, NULL, argv, argv + 1);
        posix_spawn_file_actions_destroy(&actions);
    }
    errno = errnum;
    return errnum == 0 ? child : -1;
}

pid_t abx_start_program(const struct abx_program *program, const char *path, int link)
{
    if (path)
        return run(path, program->name, link);
    size_t size = (size_t)((uintptr_t)program->end - (uintptr_t)program->image);
    ABX_AUTO_FD sealed = abx_sealed_file(program->name, program->image, size, true);
    ABX_AUTO_FD image = sealed < 0 ? -1 : fcntl(sealed, F_DUPFD_CLOEXEC, ABX_LINK_FD + 1);
    return image < 0 ? -1 : run(abx_link_to(image).text, program->name, link);
}
