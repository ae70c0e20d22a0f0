/* Whole messages with descriptors, a job's file of strings, and the READY that init sends. */
#include "keeper/guest.c"
#include "target.h"
#include "wire/strings.h"

struct pair {
    int ours, theirs;
};

static void close_pair(struct pair *pair)
{
    abx_close(&pair->ours);
    abx_close(&pair->theirs);
}

#define AUTO_PAIR ABX_CLEANUP(close_pair) struct pair

/* The sender is gone before it is read. Descriptor N is on tmpfs if `on_tmpfs` has bit N % 8. */
static struct pair post(const void *message, size_t length, size_t fd_count, unsigned on_tmpfs)
{
    ABX_AUTO_FD scratch = abx_sealed_file("fuzz", "", 0, false);
    ABX_AUTO_FD proc = open("/proc", O_PATH | O_CLOEXEC);
    MUST(scratch >= 0 && proc >= 0);
    struct pair pair;
    struct abx_fds fds = {0};
    MUST(abx_socket_pair(SOCK_SEQPACKET, &pair.ours, &pair.theirs) == 0);
    for (size_t i = 0; i < fd_count; i++)
        abx_fds_add(&fds, on_tmpfs >> i % 8 & 1 ? scratch : proc);
    MUST(abx_send(pair.theirs, message, length, &fds, MSG_DONTWAIT) == 0);
    abx_close(&pair.theirs);
    return pair;
}

static void expect_message(struct input *input)
{
    size_t fd_count = take_byte(input) % (ABX_MAX_FDS + 1U);
    bool wants_fds = take_byte(input) % 2;
    size_t size = sizeof(uint32_t) + take_byte(input);
    const uint32_t type = ABX_REPORT;
    AUTO_PAIR pair = post(input->data, input->size, fd_count, 0);
    ABX_AUTO_FREE char *message = malloc(size);
    ABX_AUTO_FDS fds = {0};
    MUST(message);
    int status = abx_expect(pair.ours, type, message, size, wants_fds ? &fds : NULL, MSG_DONTWAIT);
    bool sound = input->size == size && memcmp(input->data, &type, sizeof type) == 0 &&
                 (wants_fds || fd_count == 0);
    MUST((status == 0) == sound && fds.count == (sound ? fd_count : 0));
    if (sound)
        MUST(memcmp(message, input->data, size) == 0);
    else
        MUST(errno == (input->size == 0 ? EPIPE : EBADMSG));
    for (size_t i = 0; i < fds.count; i++)
        MUST(fcntl(fds.fd[i], F_GETFD) == FD_CLOEXEC);
}

static void read_strings(struct input *input)
{
    ABX_AUTO_FD file = abx_sealed_file("fuzz", input->data, input->size, false);
    ABX_AUTO_STRINGS strings = {0};
    ABX_AUTO_BUFFER packed = {0};
    MUST(file >= 0);
    bool sound = input->size > 0 && input->data[input->size - 1] == 0;
    MUST((abx_strings_read(file, &strings) == 0) == sound);
    if (!sound)
        return;
    for (size_t i = 0; i < strings.count; i++)
        MUST(abx_strings_add(&packed, strings.list[i]));
    MUST(packed.length == input->size && memcmp(packed.data, input->data, input->size) == 0);
    MUST(!strings.list[strings.count] && !strings.list[strings.count + 1]);
}

static void hear_from_init(struct input *input)
{
    struct abx_ready ready[2] = {{.type = ABX_READY}};
    const unsigned on_tmpfs = 1U << ABX_WINDOW_SCRATCH | 1U << ABX_WINDOW_TMP;
    size_t fd_count = take_byte(input) % 8U;
    unsigned swapped = take_byte(input) % (1U << fd_count);
    size_t length = (sizeof *ready + take_number(input)) % sizeof ready;
    damage(input, ready, sizeof *ready);
    take_bytes(input, ready->error.step, sizeof ready->error.step);
    take_bytes(input, ready->error.message, sizeof ready->error.message);
    AUTO_PAIR pair = post(ready, length, fd_count, on_tmpfs ^ swapped);
    struct abx_guest guest = {.channel = pair.ours, .control = -1};
    sandbox_error err;
    memset(guest.windows, -1, sizeof guest.windows);

    bool windows = fd_count >= ABX_WINDOW_SHARED_MEMORY && fd_count <= ABX_WINDOWS && !swapped;
    int status = receive_ready(&guest, &err);
    MUST((status == 0) ==
         (windows && length == sizeof *ready && ready->type == ABX_READY && !ready->error.kind));
    if (status < 0)
        check_error(status, &err);
    else /* something always bounds memory */
        MUST(guest.layers & (SANDBOX_LAYER_CGROUP_MEMORY | SANDBOX_LAYER_WATCHDOG));
    for (size_t i = 0; i < ABX_WINDOWS; i++) {
        MUST((guest.windows[i] >= 0) == (status == 0 && i < fd_count));
        abx_close(&guest.windows[i]);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static void (*const parts[])(struct input *) = {expect_message, read_strings, hear_from_init};
    struct input input = {data, size};
    int before = count_descriptors();
    parts[take_byte(&input) % ABX_COUNT(parts)](&input);
    MUST(count_descriptors() == before);
    return 0;
}
