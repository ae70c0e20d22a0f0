#include "host/doctor/wasm_trial.h"

#include <string.h>

#include "base/error.h"
#include "host/sandbox.h"
#include "policy/optional/wasm.h"

#define MODULE "/var/tmp/agentbox-trial.wasm"

enum {
    TRIAL_SECONDS = 10,
    LONGEST_REASON = 300
};

/* (module (func (export "_start"))), a section to a line. */
static const char idle_module[] = "\0asm\1\0\0\0"
                                  "\1\4\1\x60\0\0"
                                  "\3\2\1\0"
                                  "\7\12\1\6_start\0\0"
                                  "\12\4\1\2\0\13";

static int judge(sandbox_result *result, const char *what, sandbox_error *err)
{
    const char *why = result->err.length ? result->err.data : result->message;
    int length = (int)ABX_MIN(strcspn(why, "\n"), LONGEST_REASON);
    int status = result->ok
                     ? 0
                     : abx_fail(err, SANDBOX_ERR_UNAVAILABLE, 0, "exec",
                                "a sandbox starts, but %s fails in it: %.*s", what, length, why);
    sandbox_result_free(result);
    return status;
}

static int try_module(sandbox *box, sandbox_error *err)
{
    const char *argv[] = {MODULE, NULL};
    sandbox_command command = {sizeof command, .timeout = TRIAL_SECONDS, .cpu_time = TRIAL_SECONDS};
    sandbox_result *result = NULL;
    ABX_TRY(sandbox_write_file(box, MODULE, idle_module, sizeof idle_module - 1, err));
    ABX_TRY(sandbox_exec(box, argv, &command, &result, err));
    return judge(result, "Wasmtime", err);
}

static int try_cell(sandbox *box, sandbox_error *err)
{
    sandbox_code_options code = {sizeof code, .timeout = TRIAL_SECONDS, .cpu_time = TRIAL_SECONDS};
    sandbox_result *result = NULL;
    ABX_TRY(sandbox_run_code(box, "pass", &code, &result, err));
    return judge(result, "Pyodide", err);
}

int abx_try_wasm(sandbox *box, bool thorough, sandbox_error *err)
{
    struct abx_wasm *wasm = box->outlook.wasm;
    wasm->data_folder[0] = '\0';
    if (!wasm->no_modules.kind)
        ABX_TRY(try_module(box, err));
    if (!wasm->no_cells.kind && (thorough || wasm->no_modules.kind))
        ABX_TRY(try_cell(box, err));
    *err = wasm->no_modules.kind ? wasm->no_modules : wasm->no_cells;
    return 0;
}
