#include "wasi/wasmtime.h"

#include <dlfcn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "wire/wasi.h"

enum {
    LONGEST_COMPLAINT = 8192
};

struct abx_wasmtime abx_api;

void abx_give_up(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    (void)fputs("agentbox: ", stderr);
    (void)vfprintf(stderr, format, arguments);
    (void)fputc('\n', stderr);
    va_end(arguments);
    _exit(ABX_CANNOT_START);
}

static void complain(const char *what, struct abx_vector text, int status)
{
    (void)fprintf(stderr, "agentbox: %s: %.*s\n", what, (int)ABX_MIN(text.size, LONGEST_COMPLAINT),
                  (const char *)text.data);
    _exit(status);
}

void abx_insist(void *error, const char *what, int status)
{
    struct abx_vector text;
    if (!error)
        return;
    abx_api.wasmtime_error_message(error, &text);
    complain(what, text, status);
}

void abx_report_trap(void *trap)
{
    struct abx_vector text;
    if (!trap)
        return;
    abx_api.wasm_trap_message(trap, &text);
    complain("the module trapped", text, ABX_TRAPPED);
}

static void load_library(void)
{
#define ENTRY(result, name, parameters) {#name, &abx_api.name},
    static const struct {
        const char *name;
        void *place;
    } wanted[] = {ABX_WASMTIME_FUNCTIONS(ENTRY)};
    void *library = dlopen(ABX_WASMTIME, RTLD_NOW);
    if (!library)
        abx_give_up("Wasmtime's library can't be loaded: %s", dlerror());
    for (size_t i = 0; i < ABX_COUNT(wanted); i++) {
        void *function = dlsym(library, wanted[i].name);
        if (!function)
            abx_give_up("Wasmtime's library lacks %s; install a recent, full one", wanted[i].name);
        memcpy(wanted[i].place, &function, sizeof function);
    }
}

void *abx_start_wasmtime(void)
{
    /* Else WASI starts a thread for each of the host's CPUs, which on a large one passes `pids`. */
    setenv("TOKIO_WORKER_THREADS", "1", 1);
    load_library();
    void *config = abx_api.wasm_config_new();
    /* Threads would count against `pids`, and the other two pay off only for many instances or for
     * a native debugger. */
    abx_api.wasmtime_config_parallel_compilation_set(config, false);
    abx_api.wasmtime_config_memory_init_cow_set(config, false);
    abx_api.wasmtime_config_native_unwind_info_set(config, false);
    return abx_api.wasm_engine_new_with_config(config);
}
