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

#define MAKE_PARTS                                                                                 \
    "digest() { sha256sum \"$1\" | cut -c -64; }\n"                                                \
    "printf %s \"$2\" > motto; tar -cf layer.tar motto\n"                                          \
    "printf '{\"os\":\"linux\",\"architecture\":\"" ARCHITECTURE                                   \
    "\",\"config\":{\"Env\":[\"A=1\"]},"                                                           \
    "\"rootfs\":{\"type\":\"layers\",\"diff_ids\":[\"sha256:%s\"]}}' $(digest layer.tar) > "       \
    "config\n"

static const char archive_script[] =
    "set -e; mkdir \"$1.parts\"; (cd \"$1.parts\"\n" MAKE_PARTS
    "name=$(digest config).json; mv config $name\n"
    "printf '[{\"Config\":\"%s\",\"Layers\":[\"layer.tar\"]}]' $name > manifest.json\n"
    "tar -cf - layer.tar $name manifest.json) > \"$1\"; rm -r \"$1.parts\"";

static const char layout_script[] =
    "set -e; mkdir -p \"$1/blobs/sha256\"; cd \"$1\"\n" MAKE_PARTS "blob() {\n"
    "  printf "
    "'{\"mediaType\":\"application/vnd.oci.image.%s\",\"digest\":\"sha256:%s\",\"size\":%s}' "
    "$2 $(digest $1) $(wc -c < $1)\n"
    "  mv $1 blobs/sha256/$(digest $1); }\n"
    "printf '{\"schemaVersion\":2,\"config\":%s,\"layers\":[%s]}' $(blob config config.v1+json) "
    "$(blob layer.tar layer.v1.tar) > manifest\n"
    "printf '{\"schemaVersion\":2,\"manifests\":[%s]}' $(blob manifest manifest.v1+json) > "
    "index.json\n"
    "echo '{\"imageLayoutVersion\":\"1.0.0\"}' > oci-layout; rm motto";

static void run_shell(const char *script, const char *path, const char *motto)
{
    pid_t child = 0;
    int status = 0;
    const char *const *argv = ARGV("sh", "-c", script, "sh", path, motto);
    if (posix_spawnp(&child, "sh", NULL, NULL, (char *const *)argv, environ) != 0 ||
        waitpid(child, &status, 0) < 0 || status != 0)
        give_up("make an image");
}

void make_archive(const char *path, const char *motto)
{
    run_shell(archive_script, path, motto);
}

void make_layout(const char *path, const char *motto)
{
    run_shell(layout_script, path, motto);
}
