#include "host/wasm/wasi.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>

#include "base/clock.h"
#include "base/file.h"
#include "host/forks.h"
#include "host/wasm/compilation.h"
#include "host/wasm/module.h"
#include "policy/optional/wasm.h"
#include "store/code.h"
#include "wire/strings.h"
#include "wire/wasi.h"

enum {
    CODE = ABX_WASI_CODE - ABX_FIRST_ATTACHMENT
};

/* In image.c.in. */
__attribute__((visibility("hidden"))) extern const char abx_wasi_image[], abx_wasi_image_end[];

static size_t count_strings(const struct abx_buffer *strings)
{
    size_t count = 0;
    for (size_t at = 0; at < strings->length; at += strlen(strings->data + at) + 1)
        count++;
    return count;
}

static const char *path_in(const struct abx_buffer *strings, size_t argument_count)
{
    for (size_t at = 0, i = 0; at < strings->length; at += strlen(strings->data + at) + 1, i++)
        if (i > argument_count && strncmp(strings->data + at, "PATH=", 5) == 0)
            return strings->data + at + 5;
    return "";
}

#define VARIABLE_PREFIX "MODULE_" /* as in lib/wasi/main.c */

/* From the module's own folder, argv and environment, to those of the program that runs it. The
 * variables are renamed, so that none steers the loader or Wasmtime. They can't go as arguments,
 * which every user of the host can read. */
static bool wrap(struct abx_buffer *wrapped, const struct abx_buffer *strings,
                 const struct abx_buffer *folders, uint32_t *argument_count)
{
    char counts[2][24];
    size_t cwd = strlen(strings->data) + 1;
    (void)snprintf(counts[0], sizeof counts[0], "%zu", count_strings(folders));
    (void)snprintf(counts[1], sizeof counts[1], "%u", *argument_count);
    bool done = abx_strings_add(wrapped, strings->data) &&
                abx_strings_add(wrapped, ABX_WASI_PROGRAM) && abx_strings_add(wrapped, counts[0]) &&
                abx_strings_add(wrapped, counts[1]) &&
                abx_buffer_add(wrapped, folders->data, folders->length);
    for (size_t at = cwd, i = 0; done && at < strings->length;
         at += strlen(strings->data + at) + 1, i++)
        done = (i < *argument_count ||
                abx_buffer_add(wrapped, VARIABLE_PREFIX, strlen(VARIABLE_PREFIX))) &&
               abx_strings_add(wrapped, strings->data + at);
    *argument_count += (uint32_t)(1 + ABX_COUNT(counts) + count_strings(folders));
    return done;
}

/* A sealed copy, since a guest that held the cache's own file could change its mode, or reopen it.
 * On a miss the file is empty, and a compiler may have been made ready to fill it. */
static int open_code(const sandbox *box, sandbox_job *job, const sandbox_reply *module)
{
    const struct abx_wasm *wasm = box->outlook.wasm;
    ABX_AUTO_FD store = wasm->data_folder[0] ? abx_open_code_store(wasm->data_folder) : -1;
    if (store >= 0) {
        struct abx_code_key key = abx_code_key_of(wasm, module);
        ABX_AUTO_FD code = abx_memory_file("agentbox-code", false);
        if (code >= 0 && abx_recall_code(store, key.text, module->data, module->length, code) &&
            abx_seal(code) == 0)
            return abx_take_fd(&code);
        job->compilation = abx_prepare_compilation(box, job, &store, &key);
    }
    return abx_memory_file("agentbox-code", false);
}

static int attach(struct abx_fds *files, int file)
{
    abx_fds_add(files, file);
    return file;
}

static int make_files(struct abx_fds *files, const sandbox *box, sandbox_job *job,
                      const sandbox_reply *module)
{
    size_t size = (size_t)((uintptr_t)abx_wasi_image_end - (uintptr_t)abx_wasi_image);
    ABX_TRY(attach(files, abx_sealed_file(ABX_WASI_PROGRAM, abx_wasi_image, size, true)));
    ABX_TRY(attach(files, abx_sealed_file("agentbox-module", module->data, module->length, false)));
    return attach(files, open_code(box, job, module));
}

/* The command waits on a lock that only the compiler holds, so however that ends, it goes on. */
static int send_jobs(sandbox *box, sandbox_job *job, const struct abx_buffer *strings,
                     const struct abx_fds *files, sandbox_error *err)
{
    ABX_HOLD_FORKS;
    ABX_AUTO_FD held =
        job->compilation ? open(abx_link_to(files->fd[CODE]).text, O_RDWR | O_CLOEXEC) : -1;
    bool compiling = held >= 0 && flock(held, LOCK_EX | LOCK_NB) == 0;
    ABX_TRY(abx_job_send(box, job, strings, files, err));
    if (compiling) {
        struct abx_fds its = *files;
        its.fd[CODE] = held;
        abx_start_compilation(job->compilation, &its);
    }
    return 0;
}

int abx_start_module(sandbox *box, sandbox_job *job, const struct abx_buffer *strings,
                     sandbox_error *err)
{
    struct abx_job *asked = &job->asked;
    sandbox_reply *module = NULL;
    ABX_AUTO_BUFFER wrapped = {0};
    ABX_AUTO_FDS files = {0};
    if (box->outlook.wasm->no_modules.kind)
        return abx_relay_error(err, &box->outlook.wasm->no_modules);
    asked->deadline = abx_after(asked->timeout);
    const char *cwd = strings->data;
    int status =
        abx_read_module(box, cwd + strlen(cwd) + 1, cwd, path_in(strings, asked->argument_count),
                        asked->deadline, &module, err);
    asked->refusal = ABX_MAX(status, 0); /* it still goes to the keeper, to be logged and charged */
    if (status == 0 && make_files(&files, box, job, module) < 0)
        status = abx_fail_errno(err, "start", "make the memory files that run %s", job->subject);
    sandbox_reply_free(module);
    ABX_TRY(status);
    if (!wrap(&wrapped, strings, &box->outlook.folders, &asked->argument_count))
        return abx_no_memory(err);
    return abx_sandbox_sent(box, send_jobs(box, job, &wrapped, &files, err), err);
}
