#include "archive.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "machine.h"

#ifdef __aarch64__
#define ARCHITECTURE "arm64"
#else
#define ARCHITECTURE "amd64"
#endif

static const char script[] =
    "set -e; mkdir \"$1.parts\"; (cd \"$1.parts\"\n"
    "digest() { sha256sum \"$1\" | cut -c -64; }\n"
    "printf %s \"$2\" > motto; tar -cf layer.tar motto\n"
    "printf '{\"os\":\"linux\",\"architecture\":\"" ARCHITECTURE
    "\",\"config\":{\"Env\":[\"A=1\"]},"
    "\"rootfs\":{\"type\":\"layers\",\"diff_ids\":[\"sha256:%s\"]}}' $(digest layer.tar) > config\n"
    "name=$(digest config).json; mv config $name\n"
    "printf '[{\"Config\":\"%s\",\"Layers\":[\"layer.tar\"]}]' $name > manifest.json\n"
    "tar -cf - layer.tar $name manifest.json) > \"$1\"; rm -r \"$1.parts\"";

void make_archive(const char *path, const char *motto)
{
    pid_t child = 0;
    int status = 0;
    const char *const *argv = ARGV("sh", "-c", script, "sh", path, motto);
    if (posix_spawnp(&child, "sh", NULL, NULL, (char *const *)argv, environ) != 0 ||
        waitpid(child, &status, 0) < 0 || status != 0)
        give_up("make an archive");
}
