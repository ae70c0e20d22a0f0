/*
 * The unpacker, which lib/image/unpack.c runs in a sandbox:
 *
 *   agentbox-unpacker SOURCE WANTED ROOT SPOOL MAX_SIZE MAX_PACKED MAX_FILES
 *
 * Progress goes to stderr. On success stdout has these, each with a NUL: the id, the name that the
 * image carries, and the record of lib/image/record.h. With status 1 it has a sandbox_error.
 */
#include <fcntl.h>
#include <string.h>

#include "base/file.h"
#include "unpacker/config.h"
#include "unpacker/failure.h"
#include "unpacker/layer.h"
#include "unpacker/libarchive.h"

enum argument {
    SOURCE = 1,
    WANTED,
    ROOT,
    SPOOL,
    MAX_SIZE,
    MAX_PACKED,
    MAX_FILES,
    ARGUMENTS
};

enum {
    PACKED_FILES = 10000 /* that an archive may have, however low max_files is */
};

static int open_tree_at(struct abx_flat_tree *tree, const char *path, sandbox_error *err)
{
    tree->root = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (tree->root < 0 || fchmod(tree->root, 0755) < 0)
        return abx_fail_errno(err, ABX_STEP, "open the staging folder");
    return 0;
}

/* Returns a folder. An archive is extracted first, since its index may come last. */
static int open_source(char **argv, sandbox_error *err)
{
    struct stat status;
    struct abx_sum unused;
    struct abx_flat_tree spool = {
        -1, strtoull(argv[MAX_PACKED], NULL, 10),
        ABX_MAX(strtoull(argv[MAX_FILES], NULL, 10), (uint64_t)PACKED_FILES)};
    ABX_AUTO_FD source = open(argv[SOURCE], O_RDONLY | O_CLOEXEC);
    if (source < 0 || fstat(source, &status) < 0)
        return abx_fail_file(err, ABX_STEP, "open it");
    if (S_ISDIR(status.st_mode))
        return abx_take_fd(&source);
    (void)fputs("Reading the archive\n", stderr);
    ABX_TRY(open_tree_at(&spool, argv[SPOOL], err));
    ABX_TRY(abx_apply_layer(&spool, source, "the archive", &unused, err));
    return spool.root;
}

static int unpack_layer(struct abx_flat_tree *tree, int source, const struct abx_blob *blob,
                        const struct abx_sum *expected, const char *title, sandbox_error *err)
{
    struct abx_sum sum;
    (void)fprintf(stderr, "Unpacking %s\n", title);
    ABX_AUTO_FD file = abx_open_blob(source, blob, err);
    ABX_TRY(file);
    ABX_TRY(abx_apply_layer(tree, file, title, &sum, err));
    if (strcmp(sum.text, expected->text) != 0)
        return abx_reject(err, "%s doesn't match its config's diff_id; fetch the image again",
                          title);
    return 0;
}

/* Container tools make it when they start a command, and by then this root is read-only. */
static int make_working_folder(struct abx_flat_tree *tree, const char *folder, sandbox_error *err)
{
    char path[PATH_MAX + 1];
    ABX_AUTO_SPOT spot = {-1};
    (void)snprintf(path, sizeof path, "%s/", folder);
    if (abx_find_spot(tree, path, true, &spot) < 0)
        return abx_fail_file(err, ABX_STEP, "make its WorkingDir, '%.200s'", folder);
    return 0;
}

static int report(const struct abx_manifest *manifest, const struct abx_config *config,
                  uint64_t length, sandbox_error *err)
{
    if (dprintf(STDOUT_FILENO, "%s%c%s%c%llu%c%s%c", manifest->config.sum.text, 0, manifest->name,
                0, (unsigned long long)length, 0, config->folder, 0) < 0 ||
        abx_write_all(STDOUT_FILENO, config->environment.data, config->environment.length) < 0)
        return abx_fail_errno(err, ABX_STEP, "report");
    return 0;
}

static int unpack(char **argv, sandbox_error *err)
{
    static struct abx_manifest manifest;
    static struct abx_config config;
    struct abx_flat_tree tree = {-1, strtoull(argv[MAX_SIZE], NULL, 10),
                                 strtoull(argv[MAX_FILES], NULL, 10)};
    ABX_TRY(abx_load_libarchive(err));
    ABX_AUTO_FD source = open_source(argv, err);
    ABX_TRY(source);
    ABX_TRY(abx_read_manifest(&manifest, source, argv[WANTED], err));
    ABX_TRY(abx_read_config(&config, &manifest, source, err));
    ABX_TRY(open_tree_at(&tree, argv[ROOT], err));
    for (size_t i = 0; i < manifest.layer_count; i++) {
        char title[64];
        (void)snprintf(title, sizeof title, "layer %zu of %zu", i + 1, manifest.layer_count);
        ABX_TRY(unpack_layer(&tree, source, &manifest.layers[i], &config.layers[i], title, err));
    }
    ABX_TRY(make_working_folder(&tree, config.folder, err));
    return report(&manifest, &config, tree.length, err);
}

int main(int argc, char **argv)
{
    sandbox_error err = {0};
    if (argc != ARGUMENTS)
        return 2;
    umask(0);
    bool failed = unpack(argv, &err) < 0;
    if (failed)
        abx_write_all(STDOUT_FILENO, &err, sizeof err);
    _exit(failed); /* the trees are left for the kernel to free */
}
