/*
 * Runs or compiles one WASI module, inside a sandbox; wire/wasi.h says how it is called. The
 * sandbox bounds its time and memory. It frees nothing, since it ends with the module.
 */
#include <string.h>

#include "wasi/code.h"
#include "wasi/wasmtime.h"
#include "wasi/world.h"
#include "wire/wasi.h"

#define WORD(text) text, sizeof(text) - 1
#define VARIABLE_PREFIX "MODULE_" /* as in lib/host/wasm/wasi.c */

static struct abx_words read_variables(char **given)
{
    size_t count = 0;
    while (given[count])
        count++;
    struct abx_words variables = {(char **)calloc(count + 1, sizeof *given), 0};
    if (!variables.list)
        abx_give_up("out of memory");
    for (; *given; given++)
        if (strncmp(*given, WORD(VARIABLE_PREFIX)) == 0)
            variables.list[variables.count++] = *given + strlen(VARIABLE_PREFIX);
    return variables;
}

static struct abx_world read_arguments(size_t count, char **words)
{
    size_t folders = count < 2 ? 0 : strtoull(words[0], NULL, 10);
    size_t arguments = count < 2 ? 0 : strtoull(words[1], NULL, 10);
    if (count < 2 || folders > count - 2 || arguments != count - 2 - folders)
        abx_give_up("this program is only for the library to start");
    return (struct abx_world){
        {words + 2, folders}, {words + 2 + folders, arguments}, read_variables(environ)};
}

static void *leave(void *data, void *caller, void *values, size_t count)
{
    (void)data, (void)caller, (void)count;
    _exit(*(const uint8_t *)values); /* the low byte, since values are little-endian */
}

/* Wasmtime's own proc_exit makes an error of any status above 125, as of C's exit(-1). */
static void *make_linker(void *engine)
{
    struct abx_vector parameters;
    struct abx_vector results;
    void *linker = abx_api.wasmtime_linker_new(engine);
    void *i32 = abx_api.wasm_valtype_new(0);
    abx_api.wasm_valtype_vec_new(&parameters, 1, &i32);
    abx_api.wasm_valtype_vec_new_empty(&results);
    abx_insist(abx_api.wasmtime_linker_define_wasi(linker), "set up WASI", ABX_CANNOT_START);
    abx_api.wasmtime_linker_allow_shadowing(linker, true);
    abx_insist(abx_api.wasmtime_linker_define_func_unchecked(
                   linker, WORD("wasi_snapshot_preview1"), WORD("proc_exit"),
                   abx_api.wasm_functype_new(&parameters, &results), leave, NULL, NULL),
               "set up WASI", ABX_CANNOT_START);
    return linker;
}

static void run(void *engine, const struct abx_world *world)
{
    struct abx_handle instance;
    struct abx_export start;
    void *trap = NULL;
    void *context = abx_api.wasmtime_store_context(abx_api.wasmtime_store_new(engine, NULL, NULL));
    abx_insist(abx_api.wasmtime_context_set_wasi(context, abx_describe_world(world)), "set up WASI",
               ABX_CANNOT_START);
    abx_insist(abx_api.wasmtime_linker_instantiate(make_linker(engine), context,
                                                   abx_load_module(engine), &instance, &trap),
               "the module can't start", ABX_CANNOT_START);
    abx_report_trap(trap);
    if (!abx_api.wasmtime_instance_export_get(context, &instance, WORD("_start"), &start) ||
        start.kind != 0)
        abx_give_up("the module is no command: it exports no function _start");
    abx_insist(abx_api.wasmtime_func_call(context, &start.of, NULL, 0, NULL, 0, &trap),
               "the module trapped", ABX_TRAPPED);
    abx_report_trap(trap);
}

int main(int argc, char **argv)
{
    void *engine = abx_start_wasmtime();
    if (argc > 1) {
        static struct abx_world world;
        world = read_arguments((size_t)argc - 1, argv + 1);
        run(engine, &world);
    } else {
        abx_deliver_code(engine);
    }
    _exit(0);
}
