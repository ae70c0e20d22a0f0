#include "proxy/lookups.h"

#include <arpa/nameser.h>
#include <string.h>

#include "sentry/sentry.h"
#include "wire/sentry.h"

enum {
    MAX_NAMES = 4096,
    IS_ANSWER = 0x80,
    OPCODE = 0x78,
    RECURSION_DESIRED = 0x01,
    RECURSION_AVAILABLE = 0x80,
};

struct question {
    char text[ABX_NAME_SIZE];
    unsigned type, class;
    size_t end;
};

/* A name keeps its address for good, so a guest's cache is never wrong. */
static char names[MAX_NAMES][ABX_NAME_SIZE];
static uint32_t sums[MAX_NAMES], name_count; /* the sums keep a search quick */

const char *abx_name_at(struct abx_address address)
{
    uint32_t index = abx_v4_of(address) - ABX_FIRST_STAND_IN - 1;
    return abx_is_stand_in(address) && index < name_count ? names[index] : NULL;
}

/* Returns 0 when there are no more. */
static uint32_t stand_in_for(const char *name)
{
    uint32_t sum = 0;
    uint32_t index = 0;
    for (const char *letter = name; *letter; letter++)
        sum = (sum ^ (uint8_t)*letter) * 16777619;
    while (index < name_count && (sums[index] != sum || strcmp(names[index], name) != 0))
        index++;
    if (index == MAX_NAMES)
        return 0;
    sums[index] = sum;
    if (index == name_count)
        memcpy(names[name_count++], name, strlen(name) + 1);
    return ABX_FIRST_STAND_IN + 1 + index;
}

/* A dot or NUL inside a label becomes a character that no name has. Pointers have no place here. */
static bool read_question(struct question *question, const uint8_t *message, size_t length)
{
    size_t at = NS_HFIXEDSZ;
    size_t used = 0;
    if ((message[2] & OPCODE) || message[4] != 0 || message[5] != 1)
        return false;
    while (at < length && message[at] != 0) {
        size_t size = message[at++];
        if (size > NS_MAXLABEL || size > length - at || used + size + 1 >= sizeof question->text)
            return false;
        if (used > 0)
            question->text[used++] = '.';
        for (; size > 0; size--, at++)
            question->text[used++] = (char)(message[at] == '.' || !message[at] ? '?' : message[at]);
    }
    question->text[used] = '\0';
    question->end = at + 1 + NS_QFIXEDSZ;
    if (question->end > length)
        return false;
    question->type = (unsigned)message[at + 1] << 8 | message[at + 2];
    question->class = (unsigned)message[at + 3] << 8 | message[at + 4];
    return true;
}

/* A client asks for both kinds of address, and that is one attempt. */
static void refuse(const char *name, unsigned type, enum abx_cause cause)
{
    static struct question last;
    bool twin = strcmp(last.text, name) == 0 && ((last.type == ns_t_a && type == ns_t_aaaa) ||
                                                 (last.type == ns_t_aaaa && type == ns_t_a));
    memcpy(last.text, name, strlen(name) + 1);
    last.type = twin ? 0 : type;
    if (!twin)
        abx_turn_away(abx_attempt_at(name, 0, ABX_DNS), cause);
}

static size_t conclude(uint8_t *message, size_t length, ns_rcode code)
{
    message[2] = (uint8_t)(IS_ANSWER | (message[2] & (OPCODE | RECURSION_DESIRED)));
    message[3] = (uint8_t)(RECURSION_AVAILABLE | code);
    memset(message + 4, 0, NS_HFIXEDSZ - 4);
    message[5] = length > NS_HFIXEDSZ; /* the question is sent back */
    return length;
}

static size_t add_address(uint8_t *message, size_t length, uint32_t address)
{
    /* The name that was asked for, good for 65,536 seconds, with four bytes. */
    static const uint8_t record[] = {
        NS_CMPRSFLGS, NS_HFIXEDSZ, 0, ns_t_a, 0, ns_c_in, 0, 1, 0, 0, 0, 4};
    address = htonl(address);
    message[7] = 1;
    memcpy(message + length, record, sizeof record);
    memcpy(message + length + sizeof record, &address, sizeof address);
    return length + sizeof record + sizeof address;
}

size_t abx_answer_lookup(uint8_t message[ABX_DNS_SIZE], size_t length,
                         const struct abx_route *route)
{
    struct question question;
    char name[ABX_NAME_SIZE];
    if (length < NS_HFIXEDSZ || (message[2] & IS_ANSWER))
        return 0;
    if (!read_question(&question, message, length))
        return conclude(message, NS_HFIXEDSZ, ns_r_formerr);

    bool sound = !abx_canonical_name(name, question.text, strlen(question.text));
    if (sound && question.type == ns_t_ptr && abx_is_beneath(name, "127.in-addr.arpa"))
        return conclude(message, question.end, ns_r_nxdomain); /* it asks about its own side */
    if (!sound || !abx_allows_name(route, name, 0)) {
        refuse(sound ? name : question.text, question.type, ABX_NOT_LISTED);
        return conclude(message, question.end, ns_r_nxdomain);
    }
    if (question.type != ns_t_a || question.class != ns_c_in)
        return conclude(message, question.end, ns_r_noerror);
    uint32_t address = stand_in_for(name);
    if (address != 0)
        return add_address(message, conclude(message, question.end, ns_r_noerror), address);
    refuse(name, question.type, ABX_UNREACHABLE);
    return conclude(message, question.end, ns_r_servfail);
}

void abx_serve_lookup(int socket, const struct abx_route *route)
{
    uint8_t message[ABX_DNS_SIZE];
    union abx_socket_address asker;
    socklen_t size = sizeof asker;
    ssize_t length = recvfrom(socket, message, sizeof message, MSG_DONTWAIT, &asker.any, &size);
    size_t answer = length > 0 ? abx_answer_lookup(message, (size_t)length, route) : 0;
    if (answer > 0)
        sendto(socket, message, answer, MSG_DONTWAIT, &asker.any, size);
}
