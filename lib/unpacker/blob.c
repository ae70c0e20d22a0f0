#include "unpacker/blob.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "unpacker/failure.h"

enum {
    LARGEST_DOCUMENT = 4 << 20
};

const char *abx_text_of(const json_t *value)
{
    const char *text = json_string_value(value);
    return text && strlen(text) == json_string_length(value) ? text : "";
}

const char *abx_text_at(const json_t *object, const char *key)
{
    return abx_text_of(json_object_get(object, key));
}

int abx_blob_described(struct abx_blob *blob, const json_t *descriptor, sandbox_error *err)
{
    const char *digest = abx_text_at(descriptor, "digest");
    const json_t *size = json_object_get(descriptor, "size");
    if (!abx_is_sum(digest))
        return abx_reject(err, "'%.140s' is no SHA-256 digest", digest);
    if (!json_is_integer(size) || json_integer_value(size) < 0)
        return abx_reject(err, "%s is listed with no size", digest);
    blob->size = json_integer_value(size);
    memcpy(blob->sum.text, digest, sizeof blob->sum.text);
    (void)snprintf(blob->path, sizeof blob->path, "blobs/sha256/%s",
                   digest + strlen(ABX_ALGORITHM));
    return 0;
}

int abx_blob_at(struct abx_blob *blob, const char *path, sandbox_error *err)
{
    *blob = (struct abx_blob){.size = -1};
    if (!path[0] || path[0] == '/' || strstr(path, "..") || strlen(path) >= sizeof blob->path)
        return abx_reject(err, "'%.140s' is no path inside the archive", path);
    memcpy(blob->path, path, strlen(path));
    /* A name such as DIGITS.tar says nothing sure: skopeo's is of the uncompressed bytes. */
    const char *slash = strrchr(path, '/');
    const char *name = slash ? slash + 1 : path;
    const char *ending = name + strcspn(name, ".");
    (void)snprintf(blob->sum.text, sizeof blob->sum.text, ABX_ALGORITHM "%.64s", name);
    if (!abx_is_sum(blob->sum.text) || (ending[0] && strcmp(ending, ".json") != 0))
        blob->sum.text[0] = '\0';
    return 0;
}

/* A link can lead to nothing but the sandbox's own files, and a FIFO mustn't block. */
static int open_sized(int folder, const struct abx_blob *blob, off_t *size, sandbox_error *err)
{
    struct stat status;
    ABX_AUTO_FD file = openat(folder, blob->path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (file < 0 || fstat(file, &status) < 0)
        return abx_fail_file(err, ABX_STEP, "open its %s", blob->path);
    if (!S_ISREG(status.st_mode))
        return abx_reject(err, "%s is no regular file", blob->path);
    if (blob->size >= 0 && status.st_size != blob->size)
        return abx_reject(err, "%s has %lld bytes and should have %lld; fetch the image again",
                          blob->path, (long long)status.st_size, (long long)blob->size);
    *size = status.st_size;
    return abx_take_fd(&file);
}

static int compare(const struct abx_blob *blob, const struct abx_sum *sum, sandbox_error *err)
{
    if (blob->sum.text[0] && strcmp(blob->sum.text, sum->text) != 0)
        return abx_reject(err, "%s doesn't match its digest; fetch the image again", blob->path);
    return 0;
}

int abx_open_blob(int folder, const struct abx_blob *blob, sandbox_error *err)
{
    off_t size = 0;
    struct abx_sum sum = {""};
    ABX_AUTO_FD file = open_sized(folder, blob, &size, err);
    ABX_TRY(file);
    if (blob->sum.text[0] && abx_sum_of_file(file, size, &sum) < 0)
        return abx_fail_file(err, ABX_STEP, "read its %s", blob->path);
    ABX_TRY(compare(blob, &sum, err));
    return abx_take_fd(&file);
}

int abx_load_blob(int folder, struct abx_blob *blob, json_t **document, sandbox_error *err)
{
    static char text[LARGEST_DOCUMENT];
    off_t size = 0;
    json_error_t fault;
    ABX_AUTO_FD file = open_sized(folder, blob, &size, err);
    ABX_TRY(file);
    if (size > LARGEST_DOCUMENT)
        return abx_too_large(err, "%s is over %d MiB, too large for an index, manifest or config",
                             blob->path, LARGEST_DOCUMENT >> 20);
    ssize_t length = read(file, text, (size_t)size);
    if (length < 0)
        return abx_fail_file(err, ABX_STEP, "read its %s", blob->path);
    struct abx_sum sum = abx_sum_of(text, (size_t)length);
    ABX_TRY(compare(blob, &sum, err));
    blob->sum = sum;
    *document = json_loadb(text, (size_t)length, JSON_ALLOW_NUL, &fault);
    return *document ? 0 : abx_reject(err, "%s is no JSON: %s", blob->path, fault.text);
}
