#include "image/reference.h"

#include <string.h>

#include "base/error.h"

#define DIGITS "0123456789"
#define LOWER "abcdefghijklmnopqrstuvwxyz" DIGITS
#define UPPER "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define HEX DIGITS "abcdef"
#define DEFAULT_REGISTRY "docker.io"
#define OFFICIAL "library/"

enum {
    ID_DIGITS = 64,
    FEWEST_DIGITS = 12,
    LONGEST_REPOSITORY = 255,
    LONGEST_TAG = 128,
};

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static bool consists_of(const char *text, const char *characters, size_t least, size_t most)
{
    size_t length = strspn(text, characters);
    return !text[length] && length >= least && length <= most;
}

bool abx_is_id_prefix(const char *text)
{
    return starts_with(text, ABX_ID_PREFIX) &&
           consists_of(text + strlen(ABX_ID_PREFIX), HEX, FEWEST_DIGITS, ID_DIGITS);
}

bool abx_is_image_id(const char *text)
{
    return abx_is_id_prefix(text) && strlen(text) == ABX_IMAGE_ID_SIZE - 1;
}

static bool starts_with_registry(const char *text)
{
    size_t length = strcspn(text, "/");
    return text[length] && (strcspn(text, ".:" UPPER) < length || starts_with(text, "localhost/"));
}

static bool is_registry(const char *text)
{
    size_t length = text[0] == '[' ? 1 + strspn(text + 1, HEX "ABCDEF:") : 0;
    if (length > 0 && text[length++] != ']')
        return false;
    if (length == 0 && strspn(text, LOWER UPPER) > 0)
        length = strspn(text, LOWER UPPER ".-");
    return length > 0 &&
           (!text[length] || (text[length] == ':' && consists_of(text + length + 1, DIGITS, 1, 5)));
}

/* Words of letters and digits, with one of / . _ __ or any number of - between them. */
static bool is_repository(const char *text)
{
    for (size_t word; (word = strspn(text, LOWER)) > 0;) {
        text += word;
        if (!text[0])
            return true;
        text += starts_with(text, "__") ? 2 : strchr("/._", text[0]) ? 1 : strspn(text, "-");
    }
    return false;
}

struct parts {
    const char *registry, *repository, *tag, *digest;
};

static struct parts split(char *text)
{
    struct parts parts = {DEFAULT_REGISTRY};
    char *rest = strsep(&text, "@");
    parts.digest = text;
    if (starts_with_registry(rest))
        parts.registry = strsep(&rest, "/");
    parts.repository = strsep(&rest, ":");
    parts.tag = rest ?: "latest";
    return parts;
}

static bool is_valid(const struct parts *parts)
{
    return is_registry(parts->registry) && is_repository(parts->repository) &&
           strlen(parts->registry) + strlen(parts->repository) < LONGEST_REPOSITORY &&
           consists_of(parts->tag, LOWER UPPER "_.-", 1, LONGEST_TAG) &&
           !strchr(".-", parts->tag[0]) && (!parts->digest || abx_is_image_id(parts->digest));
}

static void shorten(struct parts *parts)
{
    if (strcmp(parts->registry, "index." DEFAULT_REGISTRY) == 0)
        parts->registry = DEFAULT_REGISTRY;
    /* Without its registry, a repository such as "a.b/c" would lead to another host. */
    if (strcmp(parts->registry, DEFAULT_REGISTRY) != 0 || starts_with_registry(parts->repository))
        return;
    parts->registry = "";
    if (starts_with(parts->repository, OFFICIAL) &&
        !strchr(parts->repository + strlen(OFFICIAL), '/'))
        parts->repository += strlen(OFFICIAL);
}

int abx_read_reference(char name[ABX_IMAGE_NAME_SIZE], const char *given, sandbox_error *err)
{
    char text[ABX_IMAGE_NAME_SIZE];
    bool fits = snprintf(text, sizeof text, "%s", given) < ABX_IMAGE_NAME_SIZE;
    struct parts parts = split(text);
    if (!fits || !is_valid(&parts))
        return abx_refuse(err, ABX_IMAGE_STEP,
                          "image '%.140s': write [REGISTRY/]NAME[:TAG][@sha256:DIGEST], with NAME "
                          "in lower case. A path starts with / or .",
                          given);
    shorten(&parts);
    (void)snprintf(name, ABX_IMAGE_NAME_SIZE, "%s%s%s%c%s", parts.registry,
                   parts.registry[0] ? "/" : "", parts.repository, parts.digest ? '@' : ':',
                   parts.digest ?: parts.tag);
    if (starts_with(name, ABX_ID_PREFIX) || consists_of(given, HEX, ID_DIGITS, ID_DIGITS))
        return abx_refuse(err, ABX_IMAGE_STEP,
                          "image '%.140s' can't be a name. An id is " ABX_ID_PREFIX
                          " and %d to %d digits",
                          given, FEWEST_DIGITS, ID_DIGITS);
    return 0;
}
