#include "wasi/world.h"

#include <limits.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "wasi/wasmtime.h"
#include "wire/wasi.h"

/*
 * From 48 it takes one switch for "writable", from 27 two sets of rights, and before that nothing.
 * The library doesn't tell its version, but only the middle ones refuse rights that don't exist.
 */
static bool takes_switch(void)
{
    return abx_api.wasi_config_preopen_dir(abx_api.wasi_config_new(), ".", ".", 1, SIZE_MAX);
}

/* The kernel keeps a mount read-only in any case, but WASI can only call its refusal an I/O error.
 */
static void open_folder(void *config, const char *path, char mark, bool by_switch)
{
    enum {
        READ = 1,
        WRITE = 2
    };
    bool writable = mark == ABX_FOLDER_WRITABLE;
    size_t rights = by_switch ? writable : READ | (writable ? WRITE : 0);
    if (!abx_api.wasi_config_preopen_dir(config, path, path, rights, rights))
        abx_give_up("the folder %s can't be opened for the module", path);
}

/* Any other working folder could show it /proc, and with that this process's own memory. */
static void open_folders(void *config, struct abx_words folders, const char *here)
{
    size_t home = 0;
    while (home < folders.count && !abx_path_within(here, folders.list[home] + 1))
        home++;
    if (home == folders.count)
        abx_give_up("cwd: a module can't start in %s, only in a mount or a scratch folder", here);
    bool by_switch = takes_switch();
    open_folder(config, ".", folders.list[home][0], by_switch);
    for (size_t i = 0; i < folders.count; i++)
        open_folder(config, folders.list[i] + 1, folders.list[i][0], by_switch);
}

/* WASI has no working folder. C and Rust take the one named ".", and Go takes PWD. */
static void set_environment(void *config, struct abx_words variables, char *here)
{
    static char pwd[] = "PWD";
    ABX_AUTO_FREE char **names = (char **)calloc(2 * (variables.count + 1), sizeof *names);
    if (!names)
        abx_give_up("out of memory");
    char **values = names + variables.count + 1;
    bool has_pwd = false;
    for (size_t i = 0; i < variables.count; i++) {
        values[i] = variables.list[i];
        names[i] = strsep(&values[i], "=");
        has_pwd |= strcmp(names[i], pwd) == 0;
    }
    names[variables.count] = pwd;
    values[variables.count] = here;
    if (!abx_api.wasi_config_set_env(config, variables.count + !has_pwd, names, values))
        abx_give_up("env: WASI takes only UTF-8");
}

void *abx_describe_world(const struct abx_world *world)
{
    char here[PATH_MAX];
    void *config = abx_api.wasi_config_new();
    if (!getcwd(here, sizeof here))
        abx_give_up("cwd: %s", abx_errno_text(errno));
    if (!abx_api.wasi_config_set_argv(config, world->arguments.count, world->arguments.list))
        abx_give_up("argv: WASI takes only UTF-8");
    set_environment(config, world->environment, here);
    open_folders(config, world->folders, here);
    abx_api.wasi_config_inherit_stdin(config);
    abx_api.wasi_config_inherit_stdout(config);
    abx_api.wasi_config_inherit_stderr(config);
    return config;
}
