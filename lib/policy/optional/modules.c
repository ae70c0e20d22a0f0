#include "policy/optional/modules.h"

#include <string.h>

#include "base/error.h"
#include "policy/quantity.h"

#define NAME_MARKS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789"
#define SYSTEM_MODULES "os subprocess socket shutil ctypes importlib"

enum {
    LONGEST_NAME = 100,
    LONGEST_LIST = 32 << 10
};

static const char keywords[] =
    " False None True and as assert async await break class continue def del elif else except "
    "finally for from global if import in is lambda nonlocal not or pass raise return try while "
    "with yield ";

/* Python identifiers in ASCII, and if `dotted`, with dots between. */
static bool is_name(const char *name, bool dotted)
{
    for (const char *part = name; strlen(name) <= LONGEST_NAME; part++) {
        size_t length = strspn(part, NAME_MARKS);
        if (length == 0 || (*part >= '0' && *part <= '9'))
            return false;
        part += length;
        if (*part != '.' || !dotted)
            return *part == '\0';
    }
    return false;
}

static int add_word(struct abx_buffer *list, size_t start, const char *option, const char *word,
                    sandbox_error *err)
{
    if (list->length - start > LONGEST_LIST)
        return abx_refuse(err, option, "%s: the names take more than %d bytes", option,
                          LONGEST_LIST);
    return abx_buffer_add(list, word, strlen(word)) && abx_buffer_add(list, " ", 1)
               ? 0
               : abx_no_memory(err);
}

int abx_check_module(const char *option, const char *name, sandbox_error *err)
{
    bool takes_preset = strcmp(option, "preload") != 0;
    if (is_name(name, true) || (takes_preset && abx_is_word(name, "@system")))
        return 0;
    return abx_refuse(err, option, "%s: '%.100s' is not a module's name as `import` takes it%s",
                      option, name, takes_preset ? ", or @system" : "");
}

static int add_module(struct abx_buffer *list, size_t start, const char *option, const char *name,
                      sandbox_error *err)
{
    ABX_TRY(abx_check_module(option, name, err));
    return add_word(list, start, option, is_name(name, true) ? name : SYSTEM_MODULES, err);
}

static int end_string(struct abx_buffer *list, sandbox_error *err)
{
    return abx_buffer_add(list, "", 1) ? 0 : abx_no_memory(err);
}

static int add_modules(struct abx_buffer *lists, const char *option, const char *const *names,
                       sandbox_error *err)
{
    for (size_t start = lists->length; names && *names; names++)
        ABX_TRY(add_module(lists, start, option, *names, err));
    return end_string(lists, err);
}

int abx_list_modules(struct abx_buffer *lists, const sandbox_options *options,
                     const char *const *preload, sandbox_error *err)
{
    static const char *const nothing[] = {"__future__", NULL}; /* an empty list would mean any */
    static const char *const yes[] = {"yes", NULL};
    const char *const *allowed = options->allow_imports;
    ABX_TRY(add_modules(lists, "allow_imports", allowed && !allowed[0] ? nothing : allowed, err));
    ABX_TRY(add_modules(lists, "block_imports", options->block_imports, err));
    ABX_TRY(add_modules(lists, "restrict_builtins", options->restrict_builtins ? yes : NULL, err));
    return add_modules(lists, "preload", preload, err);
}

int abx_list_tools(struct abx_buffer *list, const char *const *tools, sandbox_error *err)
{
    ABX_TRY(add_word(list, 0, "tools", "", err));
    for (; tools && *tools; tools++) {
        char spaced[LONGEST_NAME + 3];
        (void)snprintf(spaced, sizeof spaced, " %.*s ", LONGEST_NAME, *tools);
        if (!is_name(*tools, false) || strstr(keywords, spaced))
            return abx_refuse(err, "tools",
                              "tools: '%.100s' can't be the name of a Python function", *tools);
        ABX_TRY(add_word(list, 0, "tools", *tools, err));
    }
    return end_string(list, err);
}
