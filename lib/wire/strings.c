#include "wire/strings.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/file.h"

#ifndef MFD_EXEC
#define MFD_NOEXEC_SEAL 0x8U
#define MFD_EXEC 0x10U
#endif

#define SEALS (F_SEAL_SEAL | F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_WRITE)

int abx_memory_file(const char *name, bool executable)
{
    unsigned flags = MFD_CLOEXEC | MFD_ALLOW_SEALING;
    int file = memfd_create(name, flags | (executable ? MFD_EXEC : MFD_NOEXEC_SEAL));
    return file < 0 && errno == EINVAL ? memfd_create(name, flags) : file; /* before Linux 6.3 */
}

int abx_seal(int file)
{
    return fcntl(file, F_ADD_SEALS, SEALS);
}

bool abx_is_sealed(int file)
{
    int seals = fcntl(file, F_GET_SEALS);
    return seals >= 0 && (seals & SEALS) == SEALS;
}

int abx_sealed_file(const char *name, const void *data, size_t length, bool executable)
{
    if (abx_check_file_size(length) < 0)
        return -1;
    ABX_AUTO_FD file = abx_memory_file(name, executable);
    if (file < 0 || abx_write_all(file, data, length) < 0 || abx_seal(file) < 0)
        return -1;
    return abx_take_fd(&file);
}

int abx_strings_read(int file, struct abx_strings *strings)
{
    struct stat status;
    if (fstat(file, &status) < 0)
        return -1;
    size_t length = (size_t)status.st_size;
    if (length == 0 || length > ABX_MAX_STRINGS_SIZE) {
        errno = EBADMSG;
        return -1;
    }
    strings->text = malloc(length);
    if (!strings->text)
        return -1;
    if (pread(file, strings->text, length, 0) != status.st_size || strings->text[length - 1]) {
        errno = EBADMSG;
        return -1;
    }

    size_t count = 0;
    for (size_t at = 0; at < length; at += strlen(strings->text + at) + 1)
        count++;
    strings->list = calloc(count + 2, sizeof(char *));
    if (!strings->list)
        return -1;
    for (size_t at = 0; at < length; at += strlen(strings->text + at) + 1)
        strings->list[strings->count++] = strings->text + at;
    return 0;
}

void abx_strings_free(struct abx_strings *strings)
{
    free(strings->text);
    free(strings->list);
    *strings = (struct abx_strings){0};
}
