/* Setting an option by its name, from text. */
#include <stdio.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/error.h"
#include "policy/fields.h"
#include "policy/optional/nearest.h"
#include "policy/options.h"
#include "policy/quantity.h"

static void add_name(char *list, size_t size, const char *name)
{
    size_t used = strlen(list);
    (void)snprintf(list + used, size - used, "%s%s", used ? ", " : "", name);
}

static int refuse_layer(const char *word, sandbox_error *err)
{
    char known[256] = "";
    struct abx_nearest nearest = {word + strspn(word, " ")};
    for (uint64_t layer = 1; sandbox_layer_name(layer); layer <<= 1) {
        add_name(known, sizeof known, sandbox_layer_name(layer));
        abx_offer_name(&nearest, sandbox_layer_name(layer));
    }
    return abx_refuse(err, "require", "require: '%s' is not one of %s; the nearest is %s", word,
                      known, nearest.name);
}

static int parse_layers(const char *text, uint64_t *layers, sandbox_error *err)
{
    uint64_t found = 0;
    do {
        char word[64];
        int length = (int)ABX_MIN(strcspn(text, ","), sizeof word - 1);
        (void)snprintf(word, sizeof word, "%.*s", length, text);
        uint64_t layer = 1;
        while (sandbox_layer_name(layer) && !abx_is_word(word, sandbox_layer_name(layer)))
            layer <<= 1;
        if (!sandbox_layer_name(layer))
            return refuse_layer(word, err);
        found |= layer;
        text += strcspn(text, ",");
    } while (*text++ == ',');
    *layers |= found;
    return 0;
}

static const char *pull_name(uint64_t pull)
{
    static const char *const names[] = {
        [SANDBOX_PULL_MISSING] = "missing", [SANDBOX_PULL_NEVER] = "never"};
    return pull < ABX_COUNT(names) ? names[pull] : NULL;
}

static int parse_choice(const char *name, const char *(*name_of)(uint64_t), const char *text,
                        uint64_t *choice, sandbox_error *err)
{
    char known[128] = "";
    struct abx_nearest nearest = {text};
    for (uint64_t each = 1; name_of(each); each++) {
        add_name(known, sizeof known, name_of(each));
        abx_offer_name(&nearest, name_of(each));
        if (abx_is_word(text, name_of(each))) {
            *choice = each;
            return 0;
        }
    }
    return abx_refuse(err, name, "%s: '%s' is not one of %s; the nearest is %s", name, text, known,
                      nearest.name);
}

static int parse_switch(const char *name, const char *text, uint64_t *on, sandbox_error *err)
{
    static const char *const words[] = {"no", "yes", "false", "true", "off", "on", "0", "1"};
    for (size_t i = 0; i < ABX_COUNT(words); i++) {
        if (abx_is_word(text, words[i])) {
            *on = i % 2;
            return 0;
        }
    }
    return abx_refuse(err, name, "%s: '%s' is neither yes nor no", name, text);
}

static int set_field(void *base, const struct abx_field *field, const char *text,
                     sandbox_error *err)
{
    const char *name = field->name;
    void *at = (char *)base + field->offset;
    double value = ABX_NO_LIMIT;
    switch (field->holds) {
    case ABX_HOLDS_STRING:
        *(const char **)at = text;
        return 0;
    case ABX_HOLDS_LAYERS:
        return parse_layers(text, at, err);
    case ABX_HOLDS_ISOLATION:
        return parse_choice(name, sandbox_isolation_name, text, at, err);
    case ABX_HOLDS_PULL:
        return parse_choice(name, pull_name, text, at, err);
    case ABX_HOLDS_SWITCH:
        return parse_switch(name, text, at, err);
    default:
        if (!abx_is_word(text, "unlimited") &&
            !abx_parse_quantity((enum abx_quantity)field->holds, text, &value))
            return abx_refuse(err, name, "%s: '%s' is not %s, or 'unlimited'", name, text,
                              abx_quantity_examples((enum abx_quantity)field->holds));
        ABX_TRY(abx_check_range(field, value, err));
        abx_put_field(base, field, value);
        return 0;
    }
}

static int set(void *base, const char *type, const struct abx_field *fields, const char *name,
               const char *text, sandbox_error *err)
{
    struct abx_nearest nearest = {name};
    if (!base || !name || !text)
        return abx_refuse(err, type, "%s: the struct, the name or the value is NULL", type);
    for (const struct abx_field *field = fields; field->name; field++) {
        abx_offer_name(&nearest, field->name);
        if (strcmp(field->name, name) != 0)
            continue;
        if (*(const size_t *)base < field->offset + sizeof(uint64_t))
            return abx_refuse(err, type, "%s.size is too small; set it to sizeof(%s)", type, type);
        return set_field(base, field, text, err);
    }
    if (fields == abx_option_fields && strcmp(name, "timeout") == 0)
        return abx_refuse(err, name,
                          "timeout belongs to a command. A sandbox takes exec_timeout and "
                          "spawn_timeout, for its commands, and lifetime, for itself");
    return abx_refuse(err, name, "there is no option '%s'; the nearest is %s", name, nearest.name);
}

int sandbox_options_set(sandbox_options *options, const char *name, const char *value,
                        sandbox_error *err)
{
    return set(options, "sandbox_options", abx_option_fields, name, value, err);
}

int sandbox_command_set(sandbox_command *command, const char *name, const char *value,
                        sandbox_error *err)
{
    return set(command, "sandbox_command", abx_command_fields, name, value, err);
}

int sandbox_image_options_set(sandbox_image_options *options, const char *name, const char *value,
                              sandbox_error *err)
{
    return set(options, "sandbox_image_options", abx_import_fields, name, value, err);
}

const char *abx_option_name(size_t index)
{
    const struct abx_field *field = abx_option_fields;
    while (field->name && index-- > 0)
        field++;
    return field->name;
}
