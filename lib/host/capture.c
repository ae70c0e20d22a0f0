#include "host/capture.h"

#include <string.h>

static size_t head_size(const struct abx_capture *capture)
{
    return capture->tail_only ? 0 : capture->limit - capture->limit / 2;
}

bool abx_capture_add(struct abx_capture *capture, const char *data, size_t length)
{
    size_t fresh = ABX_MIN(length, capture->limit - capture->kept.length);
    if (fresh > 0 && !(abx_buffer_reserve(&capture->kept, fresh + 1) && /* with the NUL to come */
                       abx_buffer_add(&capture->kept, data, fresh)))
        return false;
    capture->total += fresh;

    size_t ring = capture->limit - head_size(capture);
    size_t done = fresh;
    if (length - done > ring) {
        capture->total += length - done - ring;
        done = length - ring;
    }
    while (done < length && ring > 0) {
        size_t at = (capture->total - capture->limit) % ring;
        size_t part = ABX_MIN(length - done, ring - at);
        memcpy(capture->kept.data + head_size(capture) + at, data + done, part);
        capture->total += part;
        done += part;
    }
    return true;
}

static void reverse(char *first, char *end)
{
    while (first < end && first < --end) {
        char held = *first;
        *first++ = *end;
        *end = held;
    }
}

void abx_capture_finish(struct abx_capture *capture, sandbox_output *output)
{
    struct abx_buffer *kept = &capture->kept;
    *output = (sandbox_output){kept->data ?: "", kept->length, capture->total, kept->length};
    if (!kept->data)
        return;
    kept->data[kept->length] = '\0';
    if (capture->total <= capture->limit)
        return;

    output->cut = head_size(capture);
    size_t ring = capture->limit - head_size(capture);
    char *tail = kept->data + output->cut;
    char *oldest = tail + (ring > 0 ? (capture->total - capture->limit) % ring : 0);
    reverse(tail, oldest);
    reverse(oldest, tail + ring);
    reverse(tail, tail + ring);
}
