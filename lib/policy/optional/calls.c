/* The options of a cell, of an import and of a request. */
#include "base/error.h"
#include "base/sized.h"
#include "policy/fields.h"
#include "policy/options.h"
#include "policy/quantity.h"

#define CODE(name) #name, offsetof(sandbox_code_options, name)

static const struct abx_field code_fields[] = {
    {CODE(timeout), ABX_TIME, 1e-9, ABX_NO_MAXIMUM, 0},
    {CODE(cpu_time), ABX_TIME, 0.001, ABX_NO_MAXIMUM, 0},
    {CODE(max_output), ABX_SIZE, 1, ABX_NO_MAXIMUM, 0},
    {0},
};

#define IMPORT(name) #name, offsetof(sandbox_image_options, name)

const struct abx_field abx_import_fields[] = {
    {IMPORT(name), ABX_HOLDS_STRING, 0, 0, 0},
    {IMPORT(max_size), ABX_SIZE, 4 * ABX_KIB, ABX_NO_MAXIMUM, 16 * ABX_GIB},
    {IMPORT(max_files), ABX_COUNT_OF, 1, ABX_NO_MAXIMUM, 2000000},
    {IMPORT(timeout), ABX_TIME, 0.001, ABX_NO_MAXIMUM, 3600},
    {IMPORT(progress_fd), ABX_COUNT_OF, 1, INT32_MAX, 0},
    {IMPORT(insecure), ABX_HOLDS_SWITCH, 0, 0, 0},
    {0},
};

int abx_check_time(const char *name, double seconds, sandbox_error *err)
{
    return seconds >= 0 ? 0 : abx_refuse(err, name, "%s is negative or not a number", name);
}

int abx_read_code(sandbox_code_options *code, const sandbox_code_options *given, sandbox_error *err)
{
    ABX_TRY(abx_read_sized(code, sizeof *code, given, "sandbox_code_options", err));
    return abx_settle_fields(code, code_fields, err);
}

int abx_read_import(sandbox_image_options *how, const sandbox_image_options *given,
                    sandbox_error *err)
{
    ABX_TRY(abx_read_sized(how, sizeof *how, given, "sandbox_image_options", err));
    return abx_settle_fields(how, abx_import_fields, err);
}
