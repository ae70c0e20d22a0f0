#include "unpacker/config.h"

#include <string.h>

#include "base/text.h"
#include "unpacker/failure.h"

enum {
    MOST_VARIABLES = 4096,
    LARGEST_ENVIRONMENT = 64 << 10
};

static int read_layers(struct abx_config *config, const json_t *list, size_t count,
                       sandbox_error *err)
{
    if (json_array_size(list) != count)
        return abx_reject(err, "its manifest has %zu layers, and its config %zu", count,
                          json_array_size(list));
    for (size_t i = 0; i < count; i++) {
        const char *digest = abx_text_of(json_array_get(list, i));
        if (!abx_is_sum(digest))
            return abx_reject(err, "'%.140s' is no SHA-256 digest", digest);
        memcpy(config->layers[i].text, digest, sizeof config->layers[i].text);
    }
    return 0;
}

static int read_environment(struct abx_buffer *environment, const json_t *list, sandbox_error *err)
{
    if (json_array_size(list) > MOST_VARIABLES)
        return abx_too_large(err, "its Env has over %d entries", MOST_VARIABLES);
    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *setting = abx_text_of(json_array_get(list, i));
        if (setting[0] == '=' || !strchr(setting, '='))
            continue; /* it sets nothing */
        if (!abx_buffer_add(environment, setting, strlen(setting) + 1))
            return abx_no_memory(err);
    }
    if (environment->length > LARGEST_ENVIRONMENT)
        return abx_too_large(err, "its Env is over %d KiB", LARGEST_ENVIRONMENT >> 10);
    return 0;
}

static int read_folder(char folder[PATH_MAX], const char *given, sandbox_error *err)
{
    if (!given[0])
        return 0;
    if (snprintf(folder, PATH_MAX, "/%s", given) >= PATH_MAX)
        return abx_too_large(err, "its WorkingDir is too long");
    abx_normalise_path(folder);
    if (!folder[0])
        memcpy(folder, "/", 2);
    return 0;
}

int abx_read_config(struct abx_config *config, struct abx_manifest *manifest, int folder,
                    sandbox_error *err)
{
    ABX_AUTO_JSON *document = NULL;
    ABX_TRY(abx_load_blob(folder, &manifest->config, &document, err));
    const json_t *root = json_object_get(document, "rootfs");
    const json_t *settings = json_object_get(document, "config");
    if (strcmp(abx_text_at(root, "type"), "layers") != 0)
        return abx_reject(err, "it is no container image: its config describes no layers");
    ABX_TRY(abx_check_platform(document, err));
    ABX_TRY(read_layers(config, json_object_get(root, "diff_ids"), manifest->layer_count, err));
    ABX_TRY(read_environment(&config->environment, json_object_get(settings, "Env"), err));
    return read_folder(config->folder, abx_text_at(settings, "WorkingDir"), err);
}
