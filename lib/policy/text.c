#include "policy/text.h"

#include <string.h>

int abx_add_text(struct abx_policy *policy, const char *text, uint32_t *offset, sandbox_error *err)
{
    size_t size = strlen(text) + 1;
    if (size > sizeof policy->text - policy->text_length)
        return abx_refuse(err, "mount",
                          "the paths and hosts in the options total more than %zu bytes",
                          sizeof policy->text);
    memcpy(policy->text + policy->text_length, text, size);
    *offset = policy->text_length;
    policy->text_length += (uint32_t)size;
    return 0;
}
