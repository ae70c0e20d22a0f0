#include "policy/optional/runtimes.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/file.h"

#if defined(__aarch64__)
#define IN_WHEEL "wasmtime/linux-aarch64/_libwasmtime.so"
#else
#define IN_WHEEL "wasmtime/linux-x86_64/_libwasmtime.so"
#endif

/* The working folder is never searched: it may be a project that a guest has written to. */
static const struct runtime {
    const char *name, *variable, *what;
    const char *landmark;     /* what it holds, if it is a folder */
    const char *in_data;      /* where `command` puts it, beneath the data folder */
    const char *command;      /* followed by a folder */
    const char *package;      /* and then by this */
    const char *in_prefix[3]; /* beneath each folder that has its bin on PATH, and the system's */
} runtimes[ABX_PARTS] = {
    {"Wasmtime",
     "AGENTBOX_WASMTIME",
     "its libwasmtime.so",
     NULL,
     IN_WHEEL,
     "pip install --target",
     "wasmtime",
     {"lib/libwasmtime.so", "lib64/libwasmtime.so"}},
    {"Node", "AGENTBOX_NODE", "the program", NULL, NULL, NULL, NULL, {"bin/node"}},
    {"Pyodide",
     "AGENTBOX_PYODIDE",
     "the package's folder",
     "pyodide.mjs",
     "node_modules/pyodide",
     "npm install --prefix",
     "pyodide",
     {"lib/node_modules/pyodide"}},
};

static bool is_at(const struct runtime *runtime, const char *folder, const char *name,
                  char path[PATH_MAX])
{
    char joined[PATH_MAX];
    struct stat status;
    if (snprintf(path, PATH_MAX, "%s%s%s", folder, name[0] ? "/" : "", name) >= PATH_MAX ||
        stat(path, &status) < 0)
        return false;
    if (!runtime->landmark)
        return S_ISREG(status.st_mode);
    return snprintf(joined, sizeof joined, "%s/%s", path, runtime->landmark) < PATH_MAX &&
           access(joined, R_OK) == 0;
}

/* Where a plain `pip install` leaves it. */
static bool is_among_python_packages(const char *prefix, char path[PATH_MAX])
{
    static const char *const places[] = {"site-packages/" IN_WHEEL, "dist-packages/" IN_WHEEL};
    char folder[PATH_MAX + NAME_MAX + 8];
    (void)snprintf(folder, sizeof folder, "%s/lib", prefix);
    ABX_AUTO_DIR *listing = abx_open_dir_at(AT_FDCWD, folder, 0);
    for (struct dirent *entry; listing && (entry = abx_next_entry(listing));) {
        if (strncmp(entry->d_name, "python3.", strlen("python3.")) != 0)
            continue;
        (void)snprintf(folder, sizeof folder, "%s/lib/%s", prefix, entry->d_name);
        for (size_t i = 0; i < ABX_COUNT(places); i++)
            if (is_at(&runtimes[ABX_PART_WASMTIME], folder, places[i], path))
                return true;
    }
    return false;
}

static bool is_in_prefixes(const struct runtime *runtime, const char *list, char path[PATH_MAX])
{
    char prefix[PATH_MAX];
    for (size_t length; *list; list += length + (list[length] == ':')) {
        length = strcspn(list, ":");
        if (list[0] != '/' || length < 4 || length >= PATH_MAX ||
            strncmp(list + length - 4, "/bin", 4) != 0)
            continue;
        (void)snprintf(prefix, sizeof prefix, "%.*s", (int)length - 4, list);
        for (const char *const *name = runtime->in_prefix; *name; name++)
            if (is_at(runtime, prefix, *name, path))
                return true;
        if (runtime == &runtimes[ABX_PART_WASMTIME] && is_among_python_packages(prefix, path))
            return true;
    }
    return false;
}

static int say_how_to_get(const struct runtime *runtime, const char *folder, const char *given,
                          sandbox_error *err)
{
    char where[160] = "isn't installed";
    char how[256] = "install Node.js 18 or later (Debian's package is nodejs)";
    if (given)
        (void)snprintf(where, sizeof where, "isn't at %s='%.100s'", runtime->variable, given);
    if (runtime->command)
        (void)snprintf(how, sizeof how, "run `%s %.160s %s`", runtime->command, folder,
                       runtime->package);
    return abx_fail(err, SANDBOX_ERR_UNAVAILABLE, ENOENT, "isolation", "%s %s: %s, or set %s to %s",
                    runtime->name, where, how, runtime->variable, runtime->what);
}

int abx_find_runtime(enum abx_wasm_part part, const char *data_folder, char path[PATH_MAX],
                     sandbox_error *err)
{
    char folder[PATH_MAX + 8] = "FOLDER";
    const struct runtime *runtime = &runtimes[part];
    const char *given = secure_getenv(runtime->variable);
    if (data_folder[0])
        (void)snprintf(folder, sizeof folder, "%s/wasm", data_folder);
    if (given ? is_at(runtime, given, "", path)
              : (data_folder[0] && runtime->in_data &&
                 is_at(runtime, folder, runtime->in_data, path)) ||
                    is_in_prefixes(runtime, secure_getenv("PATH") ?: "", path) ||
                    is_in_prefixes(runtime, "/usr/local/bin:/usr/bin", path))
        return 0;
    path[0] = '\0';
    return say_how_to_get(runtime, folder, given, err);
}
