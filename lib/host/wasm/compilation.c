#include "host/wasm/compilation.h"

#include <fcntl.h>
#include <string.h>
#if defined(__x86_64__)
#include <cpuid.h>
#else
#include <sys/auxv.h>
#endif

#include "base/clock.h"
#include "policy/optional/wasm.h"
#include "store/code.h"
#include "wire/strings.h"
#include "wire/wasi.h"

#define LONGEST_COMPILATION (600 * ABX_SECOND)

struct abx_compilation {
    sandbox *box;
    sandbox_job *job;
    int store, module, copy;
    struct abx_code_key key;
};

/* SHA-256 would take longer than all the rest of a large module's start. A collision here only
 * costs a miss, since the store compares the modules themselves. */
static uint64_t checksum(const char *data, size_t length)
{
    uint64_t sum = 0;
    for (size_t at = 0; at < length; at += sizeof sum) {
        uint64_t word = 0;
        if (length - at >= sizeof word)
            memcpy(&word, data + at, sizeof word);
        else
            memcpy(&word, data + at, length - at);
        sum = (sum ^ word) * UINT64_C(0x9e3779b97f4a7c15);
        sum ^= sum >> 32;
    }
    return sum;
}

/* Else a disk that has moved to a lesser processor would hold entries that never load again. */
static uint64_t processor_features(void)
{
#if defined(__x86_64__)
    unsigned basic[4] = {0};
    unsigned extended[4] = {0};
    __cpuid(1, basic[0], basic[1], basic[2], basic[3]);
    __get_cpuid_count(7, 0, &extended[0], &extended[1], &extended[2], &extended[3]);
    return (uint64_t)basic[2] << 32 | extended[1];
#else
    return getauxval(AT_HWCAP);
#endif
}

struct abx_code_key abx_code_key_of(const struct abx_wasm *wasm, const sandbox_reply *module)
{
    struct abx_hasher hasher;
    struct abx_code_key key;
    const uint64_t marks[] = {module->length, checksum(module->data, module->length),
                              processor_features()};
    abx_hasher_start(&hasher);
    abx_hasher_add(&hasher, wasm->edition, sizeof wasm->edition);
    abx_hasher_add(&hasher, wasm->tenant, strlen(wasm->tenant) + 1);
    abx_hasher_add(&hasher, marks, sizeof marks);
    struct abx_digest digest = abx_digest_so_far(hasher);
    for (size_t i = 0; i < sizeof digest.bytes; i++)
        (void)snprintf(key.text + 2 * i, 3, "%02x", digest.bytes[i]);
    return key;
}

static const char *if_set(const char *text)
{
    return text[0] ? text : NULL;
}

/* It is the tenant's, or compiling would be a way round its caps and its budget of CPU time. */
static int create(const sandbox *like, sandbox **box)
{
    const struct abx_wasm *wasm = like->outlook.wasm;
    const uint64_t millicpus = like->limits.millicpus;
    sandbox_mount library = {sizeof library, wasm->library, ABX_WASMTIME};
    sandbox_options options = {
        sizeof options,
        .memory = like->limits.memory,
        .cpus = millicpus == SANDBOX_UNLIMITED ? 1 : (double)millicpus / 1000,
        .pids = 8,
        .lifetime = abx_to_seconds(ABX_MIN(like->limits.lifetime, LONGEST_COMPILATION)),
        .mounts = &library,
        .mount_count = 1,
        .cgroup_parent = if_set(wasm->cgroup_parent),
        .tenant = if_set(wasm->tenant),
        .state_folder = if_set(wasm->state_folder),
    };
    return sandbox_create(&options, box, NULL);
}

struct abx_compilation *abx_prepare_compilation(const sandbox *box, const sandbox_job *command,
                                                int *store, const struct abx_code_key *key)
{
    struct abx_compilation *made = malloc(sizeof *made);
    if (!made)
        return NULL;
    *made = (struct abx_compilation){.store = abx_take_fd(store),
                                     .module = -1,
                                     .copy = abx_memory_file("agentbox-code", false),
                                     .key = *key};
    if (made->copy < 0 || create(box, &made->box) < 0 ||
        abx_job_new(made->box, ABX_WASI_PROGRAM, "/", &made->job, NULL) < 0) {
        abx_end_compilation(made);
        return NULL;
    }
    made->job->asked.interpreter = true; /* so that it isn't charged as a second command */
    made->job->asked.argument_count = 1;
    made->job->asked.timeout = command->asked.timeout;
    made->job->asked.cpu_time = command->asked.cpu_time;
    made->job->asked.deadline = command->asked.deadline;
    return made;
}

void abx_start_compilation(struct abx_compilation *compilation, const struct abx_fds *files)
{
    char words[] = "/\0" ABX_WASI_PROGRAM;
    const struct abx_buffer strings = {words, sizeof words};
    struct abx_fds attachments = *files;
    compilation->module =
        fcntl(files->fd[ABX_WASI_MODULE - ABX_FIRST_ATTACHMENT], F_DUPFD_CLOEXEC, 0);
    abx_fds_add(&attachments, compilation->copy);
    abx_job_send(compilation->box, compilation->job, &strings, &attachments, NULL);
}

void abx_end_compilation(struct abx_compilation *compilation)
{
    if (!compilation)
        return;
    if (compilation->job && compilation->job->owner == getpid() && abx_is_sealed(compilation->copy))
        abx_keep_code(compilation->store, compilation->key.text, compilation->module,
                      compilation->copy);
    sandbox_job_free(compilation->job);
    sandbox_destroy(compilation->box, NULL);
    abx_close(&compilation->store);
    abx_close(&compilation->module);
    abx_close(&compilation->copy);
    free(compilation);
}
