#include "host/wasm/pyodide.h"

#include <string.h>

#include "policy/optional/wasm.h"
#include "wire/strings.h"

/* In image.c.in. */
__attribute__((visibility("hidden"))) extern const char abx_pyodide_source[],
    abx_pyodide_source_end[];

/* Each string becomes a numbered variable, so that what is meant for Python can't steer Node. */
static bool add_list(struct abx_buffer *strings, const char *name, const struct abx_buffer *list)
{
    bool added = true;
    for (size_t at = 0, i = 0; added && at < list->length; at += strlen(list->data + at) + 1) {
        char start[48];
        int length = snprintf(start, sizeof start, "%s%zu=", name, i++);
        added = abx_buffer_add(strings, start, (size_t)length) &&
                abx_strings_add(strings, list->data + at);
    }
    return added;
}

/*
 * Node's threads count against `pids`. With its usual stack it would overflow, which is fatal,
 * before Python raised RecursionError; this one leaves a margin in the 8 MiB that a command has.
 */
bool abx_pack_pyodide(struct abx_buffer *strings, const struct abx_outlook *outlook)
{
    size_t size = (size_t)((uintptr_t)abx_pyodide_source_end - (uintptr_t)abx_pyodide_source);
    return abx_strings_add(strings, outlook->wasm->node) &&
           abx_strings_add(strings, "--stack-size=7000") &&
           abx_buffer_add(strings, "--eval=", strlen("--eval=")) &&
           abx_buffer_add(strings, abx_pyodide_source, size) && abx_strings_add(strings, "") &&
           abx_buffer_add(strings, outlook->modules.data, outlook->modules.length) &&
           abx_strings_add(strings, "NODE_OPTIONS=--v8-pool-size=1") &&
           abx_strings_add(strings, "UV_THREADPOOL_SIZE=1") &&
           add_list(strings, "FOLDER_", &outlook->folders) &&
           add_list(strings, "VARIABLE_", &outlook->environment);
}
