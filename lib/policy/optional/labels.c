#include "policy/optional/labels.h"

#include <string.h>

#include "base/text.h"

enum {
    LONGEST_NAME = 32,
    MAX_LABELS = 64
};

int abx_check_label(const char *label, sandbox_error *err)
{
    size_t length =
        strspn(label, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.");
    if (length == 0 || length > LONGEST_NAME || label[length] != '=')
        return abx_refuse(err, "labels",
                          "label '%.40s': write NAME=VALUE, where NAME is up to %d letters, digits "
                          "and marks from -_.",
                          label, LONGEST_NAME);
    return 0;
}

const char *abx_find_label(const char *const *labels, const char *name)
{
    const char *found = NULL;
    size_t length = strcspn(name, "=");
    for (; labels && *labels; labels++)
        if (strncmp(*labels, name, length) == 0 && (*labels)[length] == '=')
            found = *labels + length + 1;
    return found;
}

/* A value that abx_quote had to cut is far too long here too. */
static bool add_label(char *object, size_t size, const char *name, const char *value)
{
    char quoted[2 * sizeof((struct abx_tag *)0)->labels];
    size_t used = strlen(object);
    abx_quote(quoted, sizeof quoted, value);
    int length = snprintf(object + used, size - used, "%s\"%.*s\":%s", used > 1 ? "," : "",
                          (int)strcspn(name, "="), name, quoted);
    return (size_t)length < size - used;
}

static int write_labels(char *object, size_t size, const sandbox_options *options,
                        sandbox_error *err)
{
    const char *const *labels = options->labels;
    size_t count = 0;
    bool fits = true;
    for (; labels && labels[count] && count <= MAX_LABELS; count++)
        ABX_TRY(abx_check_label(labels[count], err));
    if (count > MAX_LABELS)
        return abx_refuse(err, "labels", "a sandbox takes at most %d labels", MAX_LABELS);
    const char *tenant = abx_find_label(labels, "tenant");
    if (options->tenant && tenant && strcmp(options->tenant, tenant) != 0)
        return abx_refuse(err, "labels",
                          "the label tenant=%.80s differs from the option tenant, %.80s", tenant,
                          options->tenant);
    if (options->tenant && !tenant)
        fits = add_label(object, size, "tenant", options->tenant);
    for (size_t i = 0; i < count && fits; i++)
        if (!abx_find_label(labels + i + 1, labels[i]))
            fits = add_label(object, size, labels[i], strchr(labels[i], '=') + 1);
    return fits ? 0
                : abx_refuse(err, "labels", "the labels take more than %zu bytes as JSON", size);
}

int abx_write_labels(struct abx_tag *tag, const sandbox_options *options, sandbox_error *err)
{
    char object[sizeof tag->labels - 1] = "{";
    ABX_TRY(write_labels(object, sizeof object, options, err));
    (void)snprintf(tag->labels, sizeof tag->labels, "%s}", object);
    return 0;
}
