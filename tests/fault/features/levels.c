/* The levels that need a runtime. Only the library's processes on this kernel meet faults. */
#include <stdlib.h>
#include <unistd.h>

#include "catalog.h"
#include "module.h"
#include "steps.h"

#define OUTSIDE (ROLE(HOST) | ROLE(KEEPER) | ROLE(INIT) | ROLE(RUNNER))

static void use_gvisor(void)
{
    options.isolation = SANDBOX_ISOLATION_GVISOR;
}

static void use_emulation(void)
{
    options.isolation = SANDBOX_ISOLATION_EMULATED;
    options.data_folder = getenv("AGENTBOX_TEST_DATA_FOLDER");
}

static void use_wasm(void)
{
    options.isolation = SANDBOX_ISOLATION_WASM;
    options.memory = 0;
    options.data_folder = quick_folder();
}

static void use_namespaces(void)
{
    options.isolation = SANDBOX_ISOLATION_NAMESPACES;
}

static int wanted_code = 42;

static void want_another_code(void)
{
    wanted_code++;
}

/* The first run compiles it, and the next finds it in the cache. */
static int run_module(sandbox *box, const char *name)
{
    RESULT *result = NULL;
    sandbox_command command = {.size = sizeof command, .timeout = 10};
    (void)name;
    CALL(sandbox_write_file(box, "exit.wasm", exiting_module, sizeof exiting_module - 1, &err));
    CALL(sandbox_exec(box, ARGV("exit.wasm"), &command, &result, &err));
    bool right = result->reason == SANDBOX_REASON_EXITED && result->exit_code == wanted_code;
    return right ? 0 : note_failed_command(result);
}

static const char *without_runsc(void)
{
    bool found = access("/usr/bin/runsc", X_OK) == 0 || access("/usr/local/bin/runsc", X_OK) == 0;
    return found ? NULL : "runsc isn't installed";
}

static const char *without_kernel(void)
{
    const char *folder = getenv("AGENTBOX_TEST_DATA_FOLDER");
    return folder && access(folder, W_OK) == 0 ? NULL
                                               : "AGENTBOX_TEST_DATA_FOLDER isn't this user's";
}

static const char *without_wasmtime(void)
{
    return getenv("AGENTBOX_WASMTIME") ? NULL : "AGENTBOX_WASMTIME isn't set";
}

/* A runner, here, is init's child until it becomes the runtime. */
const struct feature gvisor = {
    {"gvisor", NULL, OUTSIDE, .configure = use_gvisor},
    .killed = true,
    {{"the host's kernel", "a layer differs", use_namespaces}},
    without_runsc,
};

/* The others do much as they do for gVisor, and each run takes seconds. */
const struct feature emulated = {
    {"emulated", NULL, ROLE(RUNNER), .configure = use_emulation},
    .controls = {{"QEMU with no filter", "seccomp", .role = INIT, .call = "seccomp"}},
    without_kernel,
};

const struct feature wasm = {
    {"wasm", run_module, ROLE(HOST) | ROLE(KEEPER) | ROLE(RUNNER), .whole_life = true,
     .guests_vary = true, .configure = use_wasm, .hear = run_module},
    .killed = true,
    {{"another exit code", "wrong result", want_another_code},
     {"Wasmtime with no filter", "seccomp", .role = INIT, .call = "seccomp"}},
    without_wasmtime,
};
