#include "steps.h"

#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "machine.h"
#include "scenario.h"

#define STAMP 1000000000

static const sandbox_mount mounts[] = {
    {.size = sizeof(sandbox_mount), .spec = "witness"},
    {.size = sizeof(sandbox_mount), .spec = "tree:rw"},
};
sandbox_options options = {
    .size = sizeof options, .memory = 64 << 20, .mounts = mounts, .mount_count = COUNT(mounts)};
char our_namespaces[512];
char witness[PATH_MAX];

void set_stage(void)
{
    const struct timespec times[] = {{STAMP, 0}, {STAMP, 0}};
    FILE *file = mkdir("tree", 0755) < 0 ? NULL : fopen("tree/file", "we");
    if (!file || fputs(CONTENT, file) < 0 || fflush(file) != 0 || fchmod(fileno(file), 0700) < 0 ||
        futimens(fileno(file), times) < 0 || fclose(file) != 0 || symlink("file", "tree/link") < 0)
        give_up("make a tree in the working folder");
    make_folder("out");
}

void clear_stage(void)
{
    empty_folder("out");
    empty_folder(quick_folder());
}

void prepare_steps(void)
{
    static const char *const kinds[] = {"user", "mnt", "pid", "net", "ipc", "uts", "cgroup"};
    apply_settings(&options);
    if (!realpath("witness", witness))
        give_up("find the witness");
    for (size_t i = 0, used = 0; i < COUNT(kinds); i++) {
        char path[32];
        (void)snprintf(path, sizeof path, "/proc/self/ns/%s", kinds[i]);
        ssize_t length = readlink(path, our_namespaces + used, 64);
        if (length < 0)
            give_up(path);
        used += (size_t)length;
    }
}

void mount_beside_witness(const char *spec)
{
    static sandbox_mount both[2];
    both[0] = mounts[0];
    both[1] = (sandbox_mount){.size = sizeof *both, .spec = spec};
    options.mounts = both;
    options.mount_count = spec ? 2 : 1;
}

int note_layers(sandbox *box)
{
    sandbox_info info = {.size = sizeof info};
    EXPECT(sandbox_get_info(box, &info, &err) == 0);
    if (record->info.size && record->info.layers != info.layers)
        complain("a layer differs: the reported ones changed from one sandbox to the next");
    record->info = info;
    return 0;
}

int create_sandbox(sandbox **box)
{
    CALL(sandbox_create(&options, box, &err));
    return note_layers(*box);
}

int run_script(sandbox *box, const char *script, const char *wanted)
{
    RESULT *result = NULL;
    sandbox_command command = {.size = sizeof command, .timeout = 10};
    CALL(sandbox_exec(box, ARGV("sh", "-c", script), &command, &result, &err));
    if (!result->ok || result->truncated)
        return note_failed_command(result);
    if (strcmp(result->out.data, wanted) != 0)
        return complain("wrong result: '%s' in place of '%s'", result->out.data, wanted);
    return 0;
}

int hear_witness(sandbox *box, const char *name)
{
    RESULT *result = NULL;
    sandbox_command command = {
        .size = sizeof command, .input = CONTENT, .input_length = strlen(CONTENT), .timeout = 10};
    (void)name;
    CALL(sandbox_exec(box, ARGV(witness, our_namespaces), &command, &result, &err));
    return take_testimony(result);
}

int take_testimony(const sandbox_result *result)
{
    char difference[512];
    if (!result->ok || result->truncated)
        return note_failed_command(result);
    EXPECT(strcmp(result->err.data, CONTENT) == 0);
    EXPECT(result->out.length > 0 && result->out.length < sizeof record->testimony);
    if (record->testimony[0] &&
        show_difference(result->out.data, record->testimony, difference, sizeof difference))
        return complain("a layer differs from one sandbox to the next: %s", difference);
    memcpy(record->testimony, result->out.data, result->out.length + 1);
    return 0;
}

int make_another(sandbox *box, const char *name)
{
    sandbox *other = NULL;
    (void)box, (void)name;
    int status = create_sandbox(&other);
    CALL(sandbox_destroy(other, &err));
    return status;
}

/* The one that the spare makes is heard, and the next spare is made meanwhile. */
int use_a_spare(sandbox *box, const char *name)
{
    sandbox *other = NULL;
    record->host_exposed = record->helpers_exposed = false;
    int status = make_another(box, name);
    record->helpers_exposed = true;
    status = status ?: create_sandbox(&other) ?: hear_witness(other, name);
    CALL(sandbox_destroy(other, &err));
    return status;
}

/* The dead count as tasks until they are reaped, and nothing announces that. */
static int await_emptiness(sandbox *box)
{
    sandbox_usage usage = {.size = sizeof usage};
    for (int tries = 0; tries < 500; tries++) {
        CALL(sandbox_get_usage(box, &usage, &err));
        if (usage.pids == 0)
            return 0;
        usleep(10000);
    }
    return complain("leaked a process: it outlived its command's timeout");
}

int time_out(sandbox *box, const char *name)
{
    RESULT *result = NULL;
    sandbox_command command = {.size = sizeof command, .timeout = 0.03};
    (void)name;
    CALL(sandbox_exec(box, ARGV(witness), &command, &result, &err));
    if (result->reason != SANDBOX_REASON_TIMEOUT)
        return note_failed_command(result);
    return await_emptiness(box);
}

static int check_file(sandbox *box, const char *path)
{
    REPLY *content = NULL;
    REPLY *status = NULL;
    CALL(sandbox_read_file(box, path, &content, &err));
    EXPECT(strcmp(content->data, CONTENT) == 0);
    CALL(sandbox_stat(box, path, &status, &err));
    EXPECT(status->count == 1 && status->entries[0]->size == strlen(CONTENT));
    return 0;
}

static int check_listing(sandbox *box, const char *folder)
{
    REPLY *listing = NULL;
    CALL(sandbox_list(box, folder, &listing, &err));
    EXPECT(listing->count == 2 && strcmp(listing->entries[0]->name, "file") == 0);
    EXPECT(strcmp(listing->entries[1]->target, "file") == 0);
    return 0;
}

int use_files(sandbox *box, const char *name)
{
    char draft[32];
    char file[32];
    char link[32];
    sandbox_usage usage = {.size = sizeof usage};
    sandbox_request make_link = {
        .size = sizeof make_link, .action = SANDBOX_ACTION_SYMLINK, .path = link, .target = "file"};
    (void)snprintf(draft, sizeof draft, "%s/draft", name);
    (void)snprintf(file, sizeof file, "%s/file", name);
    (void)snprintf(link, sizeof link, "%s/link", name);

    CALL(sandbox_mkdir(box, name, 0, &err));
    CALL(sandbox_write_file(box, draft, CONTENT, strlen(CONTENT), &err));
    CALL(sandbox_rename(box, draft, file, &err));
    CALL(sandbox_call(box, &make_link, NULL, &err));
    int status = check_file(box, file) ?: check_listing(box, name);
    if (status != 0)
        return status;
    CALL(sandbox_remove(box, name, SANDBOX_REQUEST_RECURSIVE, &err));
    CALL(sandbox_get_usage(box, &usage, &err));
    EXPECT(usage.pids == 0 && usage.age > 0);
    return 0;
}

/* Whatever became of the copy, each file is there whole or not at all. */
static int check_copied_files(const char *folder)
{
    int status = 0;
    DIR *listing = opendir(folder);
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        char path[320];
        char text[64];
        (void)snprintf(path, sizeof path, "%s/%s", folder, entry->d_name);
        read_text(path, text, sizeof text);
        if (entry->d_type == DT_REG &&
            (strcmp(entry->d_name, "file") != 0 || strcmp(text, CONTENT) != 0))
            status = complain("wrong result: the copy left %s, holding '%s'", path, text);
    }
    if (listing)
        closedir(listing);
    return status;
}

static int check_copy(const char *folder)
{
    char path[64];
    struct stat status;
    (void)snprintf(path, sizeof path, "%s/link", folder);
    EXPECT(stat(path, &status) == 0);
    EXPECT(status.st_mode == (S_IFREG | 0700) && status.st_mtime == STAMP);
    return 0;
}

int copy_trees(sandbox *box, const char *name)
{
    char folder[32];
    (void)snprintf(folder, sizeof folder, "out/%s", name);
    CALL(sandbox_copy_in(box, "tree", name, NULL, &err));
    int copied = sandbox_copy_out(box, name, folder, NULL, &err);

    record->host_exposed = false;
    int status = check_copied_files(folder)
                     ?: (copied < 0 ? note_error("sandbox_copy_out", copied) : check_copy(folder));
    record->host_exposed = true;
    return status;
}
