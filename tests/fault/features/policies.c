/* A policy file is loaded whole or not at all: a line that got lost could be a limit. */
#include <string.h>

#include "catalog.h"
#include "steps.h"

#define POLICY "out/agentbox.conf"
#define MOST_LINES                                                                                 \
    "# a comment\nmemory = 64m\ntimeout = 5s\nmount = ../tree:/tree:rw\nenv = A=\"one two\"\n"     \
    "unset-env = LOGNAME\nrequire = seccomp\nallow-host = 127.0.0.1:1\nlabel = user=u\n"           \
    "block-imports = os, socket\naudit = log\n"

static void stage(void)
{
    write_text(POLICY, MOST_LINES "hide = file\n");
}

static void drop_line(void)
{
    write_text(POLICY, MOST_LINES);
}

static bool is_list(const char *const *list, const char *const *wanted)
{
    for (; list && *list && *wanted && strcmp(*list, *wanted) == 0; list++)
        wanted++;
    return list && !*list && !*wanted;
}

static int check_options(const sandbox_options *loaded)
{
    EXPECT(loaded->memory == 64 << 20 && loaded->exec_timeout == 5);
    EXPECT(loaded->mount_count == 1 && loaded->mounts->mode == SANDBOX_MOUNT_RW);
    EXPECT(loaded->mounts->host[0] == '/' && strcmp(loaded->mounts->guest, "/tree") == 0);
    EXPECT(loaded->require == SANDBOX_LAYER_SECCOMP && loaded->allow_host_count == 1);
    EXPECT(loaded->audit && strstr(loaded->audit, "/out/log"));
    EXPECT(is_list(loaded->env, ARGV("A=one two", "LOGNAME")));
    EXPECT(is_list(loaded->labels, ARGV("user=u")));
    EXPECT(is_list(loaded->block_imports, ARGV("os", "socket")));
    EXPECT(is_list(loaded->hide, ARGV("file")));
    return 0;
}

static int load(sandbox *box, const char *name)
{
    sandbox_options loaded = {sizeof loaded};
    sandbox_policy *policy = NULL;
    (void)box, (void)name;
    int status = sandbox_policy_load(POLICY, &loaded, &policy, &err);
    if (status < 0) {
        EXPECT(!policy && loaded.memory == 0 && !loaded.mounts);
        return note_error("sandbox_policy_load", status);
    }
    status = check_options(&loaded);
    sandbox_policy_free(policy);
    return status;
}

const struct feature policy_files = {
    {"policies", load, ROLE(HOST), .stage = stage},
    .controls = {{"a line lost", "loaded->hide", drop_line}},
};
