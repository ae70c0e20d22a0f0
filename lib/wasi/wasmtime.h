/* The part of Wasmtime's C API that is used here. Its objects are opaque, so they are all void. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A wasm_byte_vec_t, or any other of its vectors. */
struct abx_vector {
    size_t size;
    void *data;
};

/* Room to spare for a wasmtime_instance_t or a wasmtime_func_t, whose sizes vary by version. */
struct abx_handle {
    uint64_t words[8];
};

struct abx_export {
    uint8_t kind; /* 0 for a function */
    struct abx_handle of;
};

typedef void *abx_host_function(void *data, void *caller, void *values, size_t count);

/* Unless it makes something, a function that returns a pointer returns an error or NULL. */
#define ABX_WASMTIME_FUNCTIONS(F)                                                                  \
    F(void *, wasm_config_new, (void))                                                             \
    F(void, wasmtime_config_parallel_compilation_set, (void *, bool))                              \
    F(void, wasmtime_config_native_unwind_info_set, (void *, bool))                                \
    F(void, wasmtime_config_memory_init_cow_set, (void *, bool))                                   \
    F(void *, wasm_engine_new_with_config, (void *))                                               \
    F(void *, wasmtime_module_new, (void *, const void *, size_t, void **))                        \
    F(void *, wasmtime_module_serialize, (void *, struct abx_vector *))                            \
    F(void *, wasmtime_module_deserialize, (void *, const void *, size_t, void **))                \
    F(void *, wasmtime_module_deserialize_file, (void *, const char *, void **))                   \
    F(void *, wasi_config_new, (void))                                                             \
    F(bool, wasi_config_set_argv, (void *, size_t, char **))                                       \
    F(bool, wasi_config_set_env, (void *, size_t, char **, char **))                               \
    F(void, wasi_config_inherit_stdin, (void *))                                                   \
    F(void, wasi_config_inherit_stdout, (void *))                                                  \
    F(void, wasi_config_inherit_stderr, (void *))                                                  \
    F(bool, wasi_config_preopen_dir, (void *, const char *, const char *, size_t, size_t))         \
    F(void *, wasmtime_store_new, (void *, void *, void *))                                        \
    F(void *, wasmtime_store_context, (void *))                                                    \
    F(void *, wasmtime_context_set_wasi, (void *, void *))                                         \
    F(void *, wasm_valtype_new, (uint8_t))                                                         \
    F(void, wasm_valtype_vec_new, (struct abx_vector *, size_t, void **))                          \
    F(void, wasm_valtype_vec_new_empty, (struct abx_vector *))                                     \
    F(void *, wasm_functype_new, (struct abx_vector *, struct abx_vector *))                       \
    F(void *, wasmtime_linker_new, (void *))                                                       \
    F(void, wasmtime_linker_allow_shadowing, (void *, bool))                                       \
    F(void *, wasmtime_linker_define_wasi, (void *))                                               \
    F(void *, wasmtime_linker_define_func_unchecked,                                               \
      (void *, const char *, size_t, const char *, size_t, void *, abx_host_function *, void *,    \
       void *))                                                                                    \
    F(void *, wasmtime_linker_instantiate, (void *, void *, void *, struct abx_handle *, void **)) \
    F(bool, wasmtime_instance_export_get,                                                          \
      (void *, struct abx_handle *, const char *, size_t, struct abx_export *))                    \
    F(void *, wasmtime_func_call,                                                                  \
      (void *, struct abx_handle *, void *, size_t, void *, size_t, void **))                      \
    F(void, wasmtime_error_message, (void *, struct abx_vector *))                                 \
    F(void, wasm_trap_message, (void *, struct abx_vector *))

struct abx_wasmtime {
// NOLINTNEXTLINE(bugprone-macro-parentheses): these are parts of a declaration
#define ABX_DECLARE(result, name, parameters) result(*name) parameters;
    ABX_WASMTIME_FUNCTIONS(ABX_DECLARE)
};

extern struct abx_wasmtime abx_api;

/* Loads the library, and returns an engine. */
void *abx_start_wasmtime(void);

/* As a shell's, and as Wasmtime's own command's. */
enum {
    ABX_CANNOT_START = 126,
    ABX_TRAPPED = 134
};

/* These end the process, with a line on stderr. The second does if `error` isn't NULL. */
__attribute__((noreturn, format(printf, 1, 2))) void abx_give_up(const char *format, ...);
void abx_insist(void *error, const char *what, int status);
void abx_report_trap(void *trap);
