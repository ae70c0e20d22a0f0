#include "image/record.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/error.h"
#include "image/progress.h"

#define RECORD "record"

const char *abx_next_string(const char **data, const char *end)
{
    const char *string = *data;
    const char *last = memchr(string, '\0', (size_t)(end - string));
    if (!last)
        return NULL;
    *data = last + 1;
    return string;
}

bool abx_parse_record(struct abx_image_record *record, const char *data, size_t length)
{
    const char *end = data + length;
    const char *number = abx_next_string(&data, end);
    const char *folder = abx_next_string(&data, end);
    if (length > ABX_LARGEST_RECORD || !number || !folder || number[strspn(number, "0123456789")] ||
        (folder[0] && folder[0] != '/') || strlen(folder) >= PATH_MAX)
        return false;
    *record = (struct abx_image_record){strtoull(number, NULL, 10), 0, folder, data,
                                        (size_t)(end - data)};
    for (const char *setting; (setting = abx_next_string(&data, end));)
        if (setting[0] == '=' || !strchr(setting, '='))
            return false;
    return data == end;
}

int abx_load_record(int image, struct abx_image_record *record, struct abx_buffer *bytes)
{
    struct stat status;
    ABX_AUTO_FD file = openat(image, RECORD, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    if (file < 0 || fstat(file, &status) < 0)
        return -1;
    size_t room = ABX_MIN((size_t)status.st_size, (size_t)ABX_LARGEST_RECORD) + 1;
    errno = ENOMEM;
    ssize_t length = abx_buffer_reserve(bytes, room) ? read(file, bytes->data, room) : -1;
    ABX_TRY(length);
    errno = EBADMSG;
    if (!abx_parse_record(record, bytes->data, (size_t)length))
        return -1;
    record->stored_ns = abx_from_timespec(status.st_mtim);
    return 0;
}

int abx_save_record(int image, const char *data, size_t length)
{
    ABX_AUTO_FD file = openat(image, RECORD, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return file < 0 ? -1 : abx_write_quietly(file, data, length);
}
