/* agentbox volume and agentbox image. */
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "cli.h"
#include "escape.h"

#define VOLUME_USAGE                                                                               \
    "agentbox volume create NAME | remove NAME | list [--json], with [--tenant NAME] "             \
    "[--data-folder PATH]"
#define IMAGE_USAGE                                                                                \
    "agentbox image pull REFERENCE | import PATH | remove NAME | list [--json]; see agentbox "     \
    "--help"

static void print_json(const sandbox_catalog *catalog)
{
    putchar('[');
    for (size_t i = 0; i < catalog->count; i++) {
        const sandbox_stored *item = catalog->list[i];
        printf("%s{\"name\": ", i ? ", " : "");
        put_json_bytes(stdout, item->name);
        printf(", \"id\": \"%s\", \"path\": ", item->id);
        put_json_bytes(stdout, item->path);
        printf(", \"length\": %llu, \"stored_ns\": %lld}", (unsigned long long)item->size,
               (long long)item->stored_ns);
    }
    puts("]");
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

static int conclude(int status, sandbox_catalog *catalog, bool json, const sandbox_error *err)
{
    if (status < 0)
        fail_with(err);
    if (catalog)
        (json ? print_json : print_table)(catalog);
    sandbox_catalog_free(catalog);
    finish_output("the list");
    return 0;
}

static bool asks(char **words, size_t count, const char *verb, size_t operands)
{
    return count == operands + 1 && strcmp(words[0], verb) == 0;
}

int volume(char **argv)
{
    sandbox_error err;
    sandbox_catalog *catalog = NULL;
    sandbox_store store = {sizeof store};
    bool json = false;
    const struct word_flag flags[] = {{"--tenant", &store.tenant},
                                      {"--data-folder", &store.data_folder},
                                      {"--json", .given = &json},
                                      {0}};
    size_t count = read_words(argv, flags, VOLUME_USAGE);
    int status = 0;
    if (asks(argv, count, "create", 1))
        status = sandbox_volume_create(&store, argv[1], &err);
    else if (asks(argv, count, "remove", 1))
        status = sandbox_volume_remove(&store, argv[1], &err);
    else if (asks(argv, count, "list", 0))
        status = sandbox_volume_list(&store, &catalog, &err);
    else
        fail("write: " VOLUME_USAGE);
    return conclude(status, catalog, json, &err);
}

static void set_limit(sandbox_image_options *how, const char *name, const char *value)
{
    sandbox_error err;
    if (value && sandbox_image_options_set(how, name, value, &err) < 0)
        fail_with(&err);
}

int image(char **argv)
{
    sandbox_error err;
    sandbox_catalog *catalog = NULL;
    sandbox_store store = {sizeof store};
    sandbox_image_options how = {.size = sizeof how};
    struct {
        const char *max_size, *max_files, *timeout;
        bool json, quiet, insecure;
    } given = {0};
    const struct word_flag flags[] = {{"--name", &how.name},
                                      {"--data-folder", &store.data_folder},
                                      {"--max-size", &given.max_size},
                                      {"--max-files", &given.max_files},
                                      {"--timeout", &given.timeout},
                                      {"--json", .given = &given.json},
                                      {"--quiet", .given = &given.quiet},
                                      {"--insecure", .given = &given.insecure},
                                      {0}};
    size_t count = read_words(argv, flags, IMAGE_USAGE);
    set_limit(&how, "max_size", given.max_size);
    set_limit(&how, "max_files", given.max_files);
    set_limit(&how, "timeout", given.timeout);
    how.insecure = given.insecure;
    how.progress_fd = given.quiet ? 0 : STDERR_FILENO;
    int status = 0;
    if (asks(argv, count, "pull", 1))
        status = sandbox_image_pull(&store, argv[1], &how, &catalog, &err);
    else if (asks(argv, count, "import", 1))
        status = sandbox_image_import(&store, argv[1], &how, &catalog, &err);
    else if (asks(argv, count, "remove", 1))
        status = sandbox_image_remove(&store, argv[1], &err);
    else if (asks(argv, count, "list", 0))
        status = sandbox_image_list(&store, &catalog, &err);
    else
        fail("write: " IMAGE_USAGE);
    return conclude(status, catalog, given.json, &err);
}
