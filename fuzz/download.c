/* What skopeo prints, much of which a registry chose: as progress, and in an error. */
#include "image/download.c"

#include <sys/mman.h>

#include "target.h"
#include "wire/channel.h"

static void feed(struct download *download, int *stream, struct input text, size_t piece)
{
    ABX_AUTO_FD theirs = -1;
    MUST(abx_socket_pair(SOCK_STREAM, stream, &theirs) == 0);
    for (size_t at = 0; at < text.size; at += piece) {
        MUST(abx_write_all(theirs, text.data + at, ABX_MIN(piece, text.size - at)) == 0);
        MUST(relay(download, stream));
    }
    abx_close(&theirs);
    MUST(!relay(download, stream) && *stream < 0);
}

static size_t count_lines(const void *text, size_t length)
{
    size_t count = 0;
    for (size_t i = 0; i < length; i++)
        count += ((const char *)text)[i] == '\n';
    return count;
}

static void check_progress(int file, struct input text)
{
    size_t length = (size_t)lseek(file, 0, SEEK_END);
    ABX_AUTO_FREE char *shown = calloc(length + 1, 1);
    MUST(shown && pread(file, shown, length, 0) == (ssize_t)length);
    MUST(strlen(shown) == length && is_clean(shown, "\n"));
    MUST(count_lines(shown, length) == count_lines(text.data, text.size));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct abx_origin origin = {"app", "app", ""};
    static const struct abx_image_task task = {&origin};
    struct input input = {data, size};
    size_t piece = 1 + 16 * (size_t)take_byte(&input);
    sandbox_error err;
    struct abx_skopeo skopeo = {-1, -1, -1};
    ABX_AUTO_FD progress = memfd_create("progress", MFD_CLOEXEC);
    struct download download = {&task, -1, &skopeo, {progress}};
    feed(&download, &skopeo.out, input, piece);
    check_progress(progress, input);

    feed(&download, &skopeo.err, input, piece);
    size_t kept = ABX_MIN(input.size, sizeof download.tail);
    MUST(download.tail_length == kept);
    MUST(kept == 0 || memcmp(download.tail, input.data + input.size - kept, kept) == 0);
    check_error(explain(&download, &err), &err);
    return 0;
}
