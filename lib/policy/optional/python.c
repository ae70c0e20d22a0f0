#include "policy/optional/python.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "policy/quantity.h"
#include "wire/messages.h"
#include "wire/strings.h"

enum {
    MAX_LINKS = 16
};

/*
 * Never the top of an installation, where pip.conf and .condarc lie, and which may be a project.
 * A plain prefix can be ~/.local, so its "share" stays out too.
 */
static const char *const plain_parts[] = {"bin", "lib", "lib64", "include", NULL};
static const char *const conda_parts[] = {"share", "ssl", NULL};
static const char *const venv_parts[] = {"pyvenv.cfg", "bin", "share", NULL};
static const char *const libraries[] = {"lib", "lib64", NULL};

struct path {
    char text[PATH_MAX];
};

/* A path that is too long comes out empty, and so doesn't exist. */
static struct path join(const char *folder, const char *name)
{
    struct path path;
    if (snprintf(path.text, PATH_MAX, "/%s/%s", folder, name) >= PATH_MAX)
        path.text[0] = '\0';
    abx_normalise_path(path.text);
    return path;
}

static bool exists(const char *folder, const char *name)
{
    return access(join(folder, name).text, F_OK) == 0;
}

static bool is_system_prefix(const char *prefix)
{
    return !prefix[0] || strcmp(prefix, "/usr") == 0 || strcmp(prefix, "/usr/local") == 0 ||
           strcmp(prefix, "/etc") == 0;
}

/*
 * An environment may lie in a project that an earlier guest could write to. So a part is left out
 * if a link takes it outside `root`.
 */
static bool add(struct abx_python *python, const char *root, const char *guest, const char *part)
{
    char real_root[PATH_MAX];
    char real[PATH_MAX];
    if (!realpath(root, real_root) || !realpath(join(root, part).text, real) ||
        !abx_path_within(real, real_root) || (part[0] && strcmp(real, real_root) == 0))
        return true;
    return abx_strings_add(&python->mounts, real) &&
           abx_strings_add(&python->mounts, join(guest, part).text);
}

static bool add_parts(struct abx_python *python, const char *host, const char *guest,
                      const char *const *parts)
{
    bool added = true;
    for (; *parts; parts++)
        added &= add(python, host, guest, *parts);
    return added;
}

static bool is_version(const char *name)
{
    return strncmp(name, "python3.", strlen("python3.")) == 0 ||
           strncmp(name, "pypy3", strlen("pypy3")) == 0;
}

/* Adds `library`/python3.N/`part` for each version that `prefix`/`library` has. */
static bool add_versions(struct abx_python *python, const char *prefix, const char *library,
                         const char *root, const char *guest, const char *part)
{
    bool added = true;
    ABX_AUTO_DIR *listing = abx_open_dir_at(AT_FDCWD, join(prefix, library).text, 0);
    for (struct dirent *entry; listing && (entry = abx_next_entry(listing));)
        if (is_version(entry->d_name))
            added &= add(python, root, guest, join(join(library, entry->d_name).text, part).text);
    return added;
}

/* By the landmark that Python itself looks for, or a planted link could name any folder as one. */
static bool is_installation(const char *prefix)
{
    bool found = false;
    for (const char *const *name = libraries; *name; name++) {
        struct path library = join(prefix, *name);
        ABX_AUTO_DIR *listing = abx_open_dir_at(AT_FDCWD, library.text, 0);
        for (struct dirent *entry; listing && (entry = abx_next_entry(listing));)
            found |= is_version(entry->d_name) &&
                     exists(join(library.text, entry->d_name).text, "os.py");
    }
    return found;
}

/* Shows the installation that `program` really is in, at the prefix that `program` seems to have.
 */
static bool add_installation(struct abx_python *python, const char *program)
{
    char real[PATH_MAX];
    if (!realpath(program, real))
        return true;
    struct path prefix = join(real, "../..");
    struct path seeming = join(program, "../..");
    if (is_system_prefix(seeming.text))
        return true;
    if (!is_installation(prefix.text) || !abx_path_within(real, join(prefix.text, "bin").text))
        return true;
    if (exists(seeming.text, "pyvenv.cfg")) /* one environment may be made from another */
        return add(python, seeming.text, seeming.text, "bin");
    if (is_system_prefix(prefix.text))
        return add(python, real, program, "");
    return add_parts(python, prefix.text, seeming.text, plain_parts) &&
           (!exists(prefix.text, "conda-meta") ||
            add_parts(python, prefix.text, seeming.text, conda_parts));
}

/* Python follows these links itself to find its library, so each stop must exist inside. */
static bool add_link_chain(struct abx_python *python, const char *program)
{
    char real[PATH_MAX];
    struct path stop = join(program, "");
    bool added = !realpath(program, real) || add_installation(python, real);
    for (int links = 0; links < MAX_LINKS; links++) {
        char target[PATH_MAX];
        added &= add_installation(python, stop.text);
        ssize_t length = readlink(stop.text, target, sizeof target - 1);
        if (length < 0)
            break;
        target[length] = '\0';
        stop = join(target[0] == '/' ? "" : join(stop.text, "..").text, target);
    }
    return added;
}

/* Its `home` is the folder of the interpreter that it was made from. */
static bool add_venv(struct abx_python *python, const char *venv)
{
    char settings[2 * PATH_MAX];
    char *rest = settings;
    bool added = add_parts(python, venv, venv, venv_parts);
    for (const char *const *name = libraries; *name; name++)
        added &= add_versions(python, venv, *name, venv, venv, "");

    ABX_AUTO_FD file =
        open(join(venv, "pyvenv.cfg").text, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);
    abx_read_text(file, settings, sizeof settings);
    for (char *line; (line = strsep(&rest, "\r\n"));) {
        const char *key = strsep(&line, "=");
        if (line && abx_is_word(key, "home"))
            added &= add_link_chain(python, join(line + strspn(line, " \t"), "python3").text);
    }
    return added;
}

/* What `pip install --user` put in the caller's home goes to the same place in the guest's. */
static bool add_user_packages(struct abx_python *python, const char *prefix)
{
    const char *home = secure_getenv("HOME");
    size_t before = python->mounts.length;
    if (!home || home[0] != '/')
        return true;
    struct path base = join(home, ".local");
    bool added =
        add_versions(python, prefix, "lib", base.text, ABX_GUEST_HOME "/.local", "site-packages");
    if (python->mounts.length > before)
        memcpy(python->user_base, base.text, PATH_MAX);
    return added;
}

static int locate(struct path *program, struct stat *status, const char *given, sandbox_error *err)
{
    char here[PATH_MAX] = "";
    if (given[0] != '/' && !getcwd(here, sizeof here))
        return abx_fail_errno(err, "python", "python %s: find the working folder", given);
    *program = join(here, given);
    if (stat(program->text, status) == 0 && S_ISDIR(status->st_mode))
        *program = join(program->text, "bin/python3");
    errno = EISDIR;
    if (stat(program->text, status) < 0 || S_ISDIR(status->st_mode) ||
        access(program->text, X_OK) < 0)
        return abx_fail(
            err, SANDBOX_ERR_POLICY, errno, "python",
            "python: there is no interpreter to be had at %s (%s); give the path of one or "
            "of a virtual environment, or switch the option off",
            program->text, abx_errno_text(errno));
    if (strchr(program->text, ':'))
        return abx_refuse(err, "python", "python %s: PATH can't hold a folder with a colon", given);
    return 0;
}

int abx_find_python(struct abx_python *python, const char *given, sandbox_error *err)
{
    struct path program;
    struct stat wanted;
    struct stat usual;
    ABX_TRY(locate(&program, &wanted, given, err));
    struct path prefix = join(program.text, "../..");
    bool venv = exists(prefix.text, "pyvenv.cfg");
    if (!(venv ? add_venv(python, prefix.text) : add_user_packages(python, prefix.text)) ||
        !add_link_chain(python, program.text))
        return abx_no_memory(err);

    (void)snprintf(python->folder, PATH_MAX, "%s", join(program.text, "..").text);
    if (!venv && (stat(join(python->folder, "python3").text, &usual) < 0 ||
                  usual.st_dev != wanted.st_dev || usual.st_ino != wanted.st_ino))
        (void)snprintf(python->program, PATH_MAX, "%s", program.text);
    return 0;
}
