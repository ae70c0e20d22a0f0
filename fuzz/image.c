/* What the host reads of an image: its reference, and the unpacker's report. No store is touched.
 */
#define abx_save_record fake_save
#include "image/import.c"

#include "target.h"

#define REFERENCE_CHARACTERS                                                                       \
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-:@/[]"

static bool saved;

int fake_save(int image, const char *data, size_t length)
{
    struct abx_image_record record;
    MUST(image == -1 && abx_parse_record(&record, data, length));
    MUST(strlen(record.folder) < PATH_MAX && (!record.folder[0] || record.folder[0] == '/'));
    const char *end = record.environment + record.environment_length;
    MUST(end == data + length && end[-1] == '\0');
    for (const char *setting = record.environment; setting < end; setting += strlen(setting) + 1)
        MUST(strchr(setting, '=') && setting[0] != '=');
    saved = true;
    return 0;
}

/* A name must lead back to itself, or it could be listed and not found, or pulled from elsewhere.
 */
static void check_name(const char *name)
{
    char again[ABX_IMAGE_NAME_SIZE];
    MUST(name[0] && name[0] != '-' && !name[strspn(name, REFERENCE_CHARACTERS)]);
    MUST(!abx_is_image_path(name) && !abx_is_id_prefix(name) && !strstr(name, "//"));
    MUST(abx_read_reference(again, name, NULL) == 0 && strcmp(again, name) == 0);
}

static void read_reference(struct input input)
{
    char name[ABX_IMAGE_NAME_SIZE];
    sandbox_error err;
    ABX_AUTO_FREE char *given = take_long_text(&input);
    int status = abx_read_reference(name, given, &err);
    if (status < 0)
        check_error(status, &err);
    else
        check_name(name);
}

static void read_report(struct input input, bool on_demand)
{
    static const struct abx_origin origin = {"/source", "/source", ""};
    sandbox_image_options how = {.max_size = 1 << 20};
    struct import import = {{&origin, &how}, on_demand};
    sandbox_output report = {(const char *)input.data, input.size, input.size};
    sandbox_error err;
    saved = false;
    int status = accept_report(&import, -1, &report, &err);
    MUST(saved == (status == 0));
    if (status < 0) {
        check_error(status, &err);
        return;
    }
    MUST(strlen(import.name.id) == 71 && strspn(import.name.id + 7, "0123456789abcdef") == 64);
    if (strcmp(import.name.text, origin.name) != 0) {
        MUST(!on_demand);
        check_name(import.name.text);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct input input = {data, size};
    int part = take_byte(&input) % 3;
    if (part == 0)
        read_reference(input);
    else
        read_report(input, part == 2);
    return 0;
}
