/*
 * An image's index, manifests and config. The input is the name that is wanted, index.json,
 * manifest.json, and then blobs 2 to 7. A path's last digit picks the blob, and the digest of one
 * is that digit throughout, so that no mutation is lost to a mismatch.
 */
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>

#include "base/error.h"
#include "base/file.h"
#include "image/record.h"
#include "target.h"
#include "unpacker/config.h"

enum {
    DOCUMENTS = 8,
    USUAL_SIZE = 999 /* to which each is padded with spaces */
};

static char *documents[DOCUMENTS];
static int last_opened;

static int find(const char *path)
{
    int number = strcmp(path, "index.json") == 0 ? 0 : strcmp(path, "manifest.json") == 0 ? 1 : -1;
    MUST(path[0] && path[0] != '/' && !strstr(path, ".."));
    for (const char *at = path; *at; at++)
        number = *at >= '2' && *at < '0' + DOCUMENTS ? *at - '0' : number;
    errno = ENOENT;
    return number >= 0 && documents[number][0] ? number : -1;
}

static int open_document(const char *path)
{
    ABX_TRY(last_opened = find(path));
    int file = memfd_create("document", MFD_CLOEXEC);
    MUST(dprintf(file, "%-*s", USUAL_SIZE, documents[last_opened]) > 0);
    MUST(lseek(file, 0, SEEK_SET) == 0);
    return file;
}

static struct abx_sum fake_sum(void)
{
    struct abx_sum sum = {ABX_ALGORITHM};
    memset(sum.text + strlen(ABX_ALGORITHM), '0' + last_opened, 64);
    return sum;
}

#define openat(folder, path, flags) ((void)(folder), open_document(path))
#define faccessat(folder, path, mode, flags) (find(path) < 0 ? -1 : 0)
#define abx_sum_of(data, length) fake_sum()
#include "unpacker/blob.c"
#include "unpacker/manifest.c"

/* What the unpacker reports, the host must take. */
static void check_record(const struct abx_config *config)
{
    struct abx_image_record record;
    ABX_AUTO_BUFFER bytes = {0};
    MUST(abx_buffer_add(&bytes, "0", 2) &&
         abx_buffer_add(&bytes, config->folder, strlen(config->folder) + 1) &&
         abx_buffer_add(&bytes, config->environment.data ?: "", config->environment.length));
    MUST(abx_parse_record(&record, bytes.data, bytes.length));
    MUST(!record.folder[0] || strcmp(record.folder, "/") == 0 || is_normal_path(record.folder));
}

static void check_image(const struct abx_manifest *manifest, const struct abx_config *config)
{
    MUST(manifest->layer_count <= ABX_MOST_LAYERS && abx_is_sum(manifest->config.sum.text));
    for (size_t i = 0; i < manifest->layer_count; i++) {
        (void)find(manifest->layers[i].path);
        MUST(abx_is_sum(config->layers[i].text));
    }
    check_record(config);
}

static void read_image(const char *wanted)
{
    struct abx_manifest manifest = {0};
    struct abx_config config = {0};
    sandbox_error err;
    int status = abx_read_manifest(&manifest, -1, wanted, &err)
                     ?: abx_read_config(&config, &manifest, -1, &err);
    if (status < 0)
        check_error(status, &err);
    else
        check_image(&manifest, &config);
    abx_buffer_free(&config.environment);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int before = count_descriptors();
    struct input input = {data, size};
    ABX_AUTO_FREE char *wanted = take_text(&input);
    for (int i = 0; i < DOCUMENTS; i++)
        documents[i] = take_long_text(&input);
    read_image(wanted);
    for (int i = 0; i < DOCUMENTS; i++)
        free(documents[i]);
    MUST(count_descriptors() == before);
    return 0;
}
