/* What a proxy or a tracer, once taken over, can tell the keeper, and so put in the audit log. */
#include <jansson.h>
#include <sys/mman.h>

#include "keeper/optional/sentries.c"
#include "target.h"

enum {
    MOST_MESSAGES = 12
};

const char abx_proxy_image[1], abx_proxy_image_end[1], abx_tracer_image[1], abx_tracer_image_end[1];

static void take_field(struct input *input, char *field, size_t size)
{
    ABX_AUTO_FREE char *text = take_long_text(input);
    memccpy(field, text, '\0', size);
}

/* Returns whether the message is sound. */
static bool send_attempt(int channel, struct input *input)
{
    struct abx_attempt attempt = {ABX_ATTEMPT};
    attempt.cause = (uint32_t)take_number(input);
    attempt.protocol = (uint32_t)take_number(input);
    attempt.port = (uint32_t)take_number(input);
    take_field(input, attempt.name, sizeof attempt.name);
    take_field(input, attempt.address, sizeof attempt.address);
    take_field(input, attempt.detail, sizeof attempt.detail);
    size_t length = sizeof attempt - take_byte(input);
    damage(input, &attempt, sizeof attempt);
    MUST(abx_send(channel, &attempt, length, NULL, MSG_DONTWAIT) == 0);
    return length == sizeof attempt && attempt.type == ABX_ATTEMPT && attempt.cause < ABX_CAUSES &&
           attempt.protocol < ABX_PROTOCOLS && attempt.port <= UINT16_MAX;
}

/* No name can forge a record or a field, or make one too long for a single write. */
static void check_log(int file, size_t attempts)
{
    static char log[2 * MOST_MESSAGES * PIPE_BUF + 1];
    ssize_t length = pread(file, log, sizeof log - 1, 0);
    MUST(length >= 0);
    log[length] = '\0';
    MUST(is_clean(log, "\n"));
    for (char *line = log, *end; *line; line = end + 1) {
        MUST((end = strchr(line, '\n')) && end - line < PIPE_BUF);
        json_t *record = json_loadb(line, (size_t)(end - line), JSON_REJECT_DUPLICATES, NULL);
        const char *event = json_string_value(json_object_get(record, "event"));
        MUST(event && (strcmp(event, "network") == 0 || strcmp(event, "alert") == 0));
        attempts -= strcmp(event, "network") == 0;
        json_decref(record);
    }
    MUST(attempts == 0);
}

static void check_refusals(const struct abx_refusals *refusals)
{
    MUST(refusals->count <= ABX_MAX_REFUSALS);
    for (size_t i = 0; i < refusals->count; i++)
        MUST(abx_cause_name(refusals->list[i].cause) &&
             memchr(refusals->list[i].name, 0, sizeof refusals->list[i].name));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct abx_policy policy = {.tag = {.id = "0123456789abcdef", .labels = "{}"}};
    struct input input = {data, size};
    ABX_AUTO_FD log = memfd_create("log", MFD_CLOEXEC);
    ABX_AUTO_FD proxy = -1;
    struct abx_slot slot = {.host.fd = log};
    struct abx_keeper keeper = {.guest.policy = &policy,
                                .events = -1,
                                .slots = &slot,
                                .chronicle.log = {true, log, -1, S_IFREG, ""}};
    struct abx_sentry *sentry = &keeper.sentries[ABX_PROXY];
    size_t attempts = 0;
    sentry->pid = getpid(); /* any but 0: nothing here signals it */
    MUST(abx_socket_pair(SOCK_SEQPACKET, &sentry->channel.fd, &proxy) == 0);
    while (attempts < MOST_MESSAGES && input.size > 0 && !keeper.ending) {
        bool sound = send_attempt(proxy, &input);
        MUST(hear(&keeper, sentry, 0) == sound && keeper.ending == !sound);
        attempts += sound;
    }
    check_log(log, attempts);
    check_refusals(&slot.errand.refusals);
    abx_close(&sentry->channel.fd);
    return 0;
}
