/* agentbox volume and agentbox image. */
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "cli.h"
#include "object.h"

static void print_json(const char *key, const sandbox_catalog *catalog)
{
    struct object object = begin_object(stdout);
    put_open(&object, key, '[');
    for (size_t i = 0; i < catalog->count; i++) {
        const sandbox_stored *item = catalog->list[i];
        put_open(&object, NULL, '{');
        put_text(&object, "name", item->name);
        if (item->id[0]) { /* a volume has neither */
            put_text(&object, "id", item->id);
            put_number(&object, "size", item->size);
        }
        put_text(&object, "path", item->path);
        put_number(&object, "stored_ns", (uint64_t)item->stored_ns);
        put_close(&object, '}');
    }
    put_close(&object, ']');
    end_object(&object);
}

static void print_table(const sandbox_catalog *catalog)
{
    int width = 0;
    for (size_t i = 0; i < catalog->count; i++)
        if ((int)strlen(catalog->list[i]->name) > width)
            width = (int)strlen(catalog->list[i]->name);
    for (size_t i = 0; i < catalog->count; i++) {
        const sandbox_stored *item = catalog->list[i];
        char date[32];
        struct tm parts;
        (void)strftime(date, sizeof date, "%F %R",
                       localtime_r(&(time_t){item->stored_ns / 1000000000}, &parts));
        printf("%-*s  %s  ", width, item->name, date);
        if (item->id[0])
            printf("%.19s  %.1f MiB\n", item->id, (double)item->size / (1 << 20));
        else
            puts(item->path);
    }
}

static int show(const struct order *order, const char *key, sandbox_catalog *catalog)
{
    if (catalog && is_on(order, "json"))
        print_json(key, catalog);
    else if (catalog)
        print_table(catalog);
    sandbox_catalog_free(catalog);
    finish_output("the list");
    return 0;
}

int volume(const struct order *order)
{
    sandbox_error err;
    sandbox_catalog *catalog = NULL;
    sandbox_store store = {sizeof store, .data_folder = value_of(order, "data-folder"),
                           .tenant = value_of(order, "tenant")};
    unsigned verb = order->verb->bit;
    int status = verb == VOLUME_LIST     ? sandbox_volume_list(&store, &catalog, &err)
                 : verb == VOLUME_CREATE ? sandbox_volume_create(&store, order->operands[0], &err)
                                         : sandbox_volume_remove(&store, order->operands[0], &err);
    if (status < 0)
        fail_with(&err);
    return show(order, "volumes", catalog);
}

static sandbox_image_options read_image_options(const struct order *order)
{
    sandbox_error err;
    sandbox_image_options how = {sizeof how,
                                 .progress_fd = is_on(order, "quiet") ? 0 : STDERR_FILENO};
    for (const struct setting *setting = order->settings; setting->flag; setting++) {
        if (is_flag(setting, "data-folder") || is_flag(setting, "json") ||
            is_flag(setting, "quiet"))
            continue;
        char *name = option_name(setting->flag);
        if (sandbox_image_options_set(&how, name, setting->value, &err) < 0)
            fail_with(&err);
        free(name);
    }
    return how;
}

int image(const struct order *order)
{
    sandbox_error err;
    sandbox_catalog *catalog = NULL;
    sandbox_store store = {sizeof store, .data_folder = value_of(order, "data-folder")};
    sandbox_image_options how = read_image_options(order);
    const char *operand = order->operands[0];
    unsigned verb = order->verb->bit;
    int status = verb == IMAGE_PULL ? sandbox_image_pull(&store, operand, &how, &catalog, &err)
                 : verb == IMAGE_IMPORT
                     ? sandbox_image_import(&store, operand, &how, &catalog, &err)
                 : verb == IMAGE_LIST ? sandbox_image_list(&store, &catalog, &err)
                                      : sandbox_image_remove(&store, operand, &err);
    if (status < 0)
        fail_with(&err);
    return show(order, "images", catalog);
}
