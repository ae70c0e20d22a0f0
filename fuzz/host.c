/*
 * The host's public calls, with the input as the keeper and the runner: READY, GONE, an outcome,
 * and the bytes of a job's streams; and as a path to translate. No sandbox is made.
 */
#include <sys/syscall.h>

#include "host/sandbox.h"
#include "target.h"
#include "wire/strings.h"

static char *fake_realpath(const char *path, char *real);

#define realpath fake_realpath
#include "host/files/guest_path.c"

/* The far ends of a job, in the order of struct abx_job. */
enum {
    STATUS,
    STRINGS,
    FIRST_STREAM
};

struct scene {
    struct input input;
    sandbox box;
    int keeper;
    struct abx_outcome outcome;
    uint8_t refusals; /* each byte of the outcome's set, before damage */
    bool delivered;   /* the outcome was well formed */
    sandbox_error err;
};

/* Returns whether the message went whole and with its type. */
static bool send_damaged(struct input *input, int channel, void *message, size_t size,
                         const struct abx_fds *fds)
{
    uint32_t type = 0;
    memcpy(&type, message, sizeof type);
    damage(input, message, size);
    size_t length = size - take_byte(input) % size;
    MUST(abx_send(channel, message, length, fds, MSG_DONTWAIT) == 0);
    return length == size && memcmp(message, &type, sizeof type) == 0;
}

/* The keeper's own fields are held to what fuzz/keeper.c shows that it sends. */
static void send_outcome(struct scene *scene, int status)
{
    struct input *input = &scene->input;
    struct abx_outcome *outcome = &scene->outcome;
    *outcome = (struct abx_outcome){.type = ABX_OUTCOME, .reason = 1 + take_byte(input) % 7U};
    outcome->errnum = (int32_t)take_number(input);
    outcome->stage = take_byte(input);
    outcome->limits_hit = take_byte(input);
    outcome->written[0] = take_number(input);
    memset(&outcome->refused, scene->refusals, sizeof outcome->refused);
    damage(input, outcome, sizeof *outcome);
    outcome->signal &= 127;
    outcome->exit_status &= 255;
    struct abx_fds fds = {0};
    ABX_AUTO_FD brought =
        take_byte(input) % 2 ? socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0) : -1;
    abx_fds_add(&fds, brought);
    size_t length = sizeof *outcome - take_byte(input);
    MUST(abx_send(status, outcome, length, &fds, MSG_DONTWAIT) == 0);
    scene->delivered =
        length == sizeof *outcome && outcome->type == ABX_OUTCOME && !outcome->error.kind;
}

/* Answers the job that was just sent. The rest of the input is its stdout. */
static void answer_job(struct scene *scene)
{
    struct abx_job asked;
    ABX_AUTO_FDS ends = {0};
    MUST(abx_expect(scene->keeper, ABX_JOB, &asked, sizeof asked, &ends, MSG_DONTWAIT) == 0);
    send_outcome(scene, ends.fd[STATUS]);
    if (asked.streams >> SANDBOX_STDOUT & 1)
        MUST(send(ends.fd[FIRST_STREAM + (asked.streams & 1)], scene->input.data, scene->input.size,
                  MSG_DONTWAIT) == (ssize_t)scene->input.size);
}

static void check_refusals(const struct abx_calls *sent, const sandbox_result *result)
{
    const char *const *names = result->refused_calls;
    for (int number = 0; number < ABX_CALL_NUMBERS; number++) {
        if (!(sent->bits[number / 8] & 1 << number % 8))
            continue;
        MUST(*names && **names &&
             !(*names)[strspn(*names, "abcdefghijklmnopqrstuvwxyz_0123456789")]);
        MUST((number == SYS_socket) == (strcmp(*names, "socket") == 0));
        names++;
    }
    MUST(!*names);
}

static void check_result(const struct scene *scene, const sandbox_result *result)
{
    MUST(result->message[0] && is_clean(result->message, ""));
    MUST(result->exit_code >= 0 && result->exit_code <= 255);
    MUST(!!result->ok == (result->reason == SANDBOX_REASON_EXITED && result->exit_code == 0));
    MUST(result->out.total >= scene->outcome.written[0] && result->out.cut <= result->out.length);
    check_refusals(&scene->outcome.refused, result);
    char summary[300];
    MUST(sandbox_summary(result, summary, sizeof summary) < sizeof summary);
    MUST(is_clean(summary, "\n\t"));
}

static void check_kept(const struct scene *scene, const char *data, size_t length, size_t cap)
{
    ABX_AUTO_FREE char *expected =
        head_and_tail((const char *)scene->input.data, scene->input.size, cap);
    MUST(length == ABX_MIN(scene->input.size, cap) && memcmp(data, expected, length) == 0);
}

static void read_stream(struct scene *scene, sandbox_job *job, size_t cap)
{
    ABX_AUTO_BUFFER all = {0};
    char piece[61];
    ptrdiff_t length = 0;
    MUST(abx_buffer_reserve(&all, 1));
    while ((length = sandbox_job_read(job, SANDBOX_STDOUT, piece, sizeof piece, 60, &scene->err)) >
           0)
        MUST(abx_buffer_add(&all, piece, (size_t)length));
    check_kept(scene, all.data, all.length, cap);
    if (length < 0)
        check_error((int)length, &scene->err);
    if (scene->delivered) /* a stream that was cut short never passes for whole */
        MUST((length < 0) == (scene->input.size < scene->outcome.written[0]));
}

static void run_command(struct scene *scene)
{
    bool streamed = take_byte(&scene->input) % 2;
    sandbox_command command = {.size = sizeof command, .max_output = 1U + take_byte(&scene->input)};
    command.stdout_mode = streamed ? SANDBOX_IO_STREAM : SANDBOX_IO_CAPTURE;
    command.stdin_mode = command.stderr_mode = SANDBOX_IO_DISCARD;
    ABX_AUTO_FREE char *program = take_text(&scene->input);
    const char *argv[] = {program[0] ? program : "true", NULL};
    sandbox_job *job = NULL;
    sandbox_result *result = NULL;
    MUST(sandbox_spawn(&scene->box, argv, &command, &job, &scene->err) == 0);
    answer_job(scene);
    if (streamed)
        read_stream(scene, job, command.max_output);

    int status = sandbox_job_wait(job, 0, &result, &scene->err);
    MUST((status == 0) == scene->delivered && status != SANDBOX_ERR_AGAIN);
    if (status < 0)
        check_error(status, &scene->err);
    else
        check_result(scene, result);
    if (status == 0 && !streamed) {
        check_kept(scene, result->out.data, result->out.length, command.max_output);
        MUST(!!result->truncated == (result->out.length < result->out.total));
    }
    sandbox_result_free(result);
    sandbox_job_free(job);
}

static void check_reply(const struct scene *scene, const sandbox_request *request,
                        const sandbox_reply *reply)
{
    MUST(scene->delivered && scene->outcome.errnum == 0);
    MUST(request->action != SANDBOX_ACTION_CONNECT || reply->fd >= 0);
    MUST(request->action != SANDBOX_ACTION_STAT || reply->count == 1);
    for (size_t i = 0; i < reply->count; i++)
        MUST(!strchr(reply->entries[i]->name, '/'));
    if (request->action != SANDBOX_ACTION_READ)
        return;
    MUST(reply->length == scene->input.size && reply->length <= request->max_size);
    MUST(memcmp(reply->data, scene->input.data, reply->length) == 0 && !reply->data[reply->length]);
}

static void make_request(struct scene *scene)
{
    sandbox_request request = {.size = sizeof request, .path = "a", .target = "b", .port = 1};
    request.action = 1 + take_byte(&scene->input) % (unsigned)SANDBOX_ACTION_CONNECT;
    request.max_size = 1U + take_byte(&scene->input);
    sandbox_job *job = NULL;
    sandbox_reply *reply = NULL;
    int status = sandbox_submit(&scene->box, &request, &job, &scene->err);
    MUST((status < 0) ==
         (request.action == SANDBOX_ACTION_CONNECT && abx_is_in_place(&scene->box)));
    if (status < 0) {
        check_error(status, &scene->err);
        return;
    }
    answer_job(scene);
    status = sandbox_job_reply(job, 0, &reply, &scene->err);
    MUST(status != SANDBOX_ERR_AGAIN);
    if (status < 0)
        check_error(status, &scene->err);
    else
        check_reply(scene, &request, reply);
    sandbox_reply_free(reply);
    sandbox_job_free(job);
}

/* Zero from a wait after a stop says that no process is left, so only a sound GONE may give it. */
static void end_sandbox(struct scene *scene)
{
    struct abx_gone gone = {.type = ABX_GONE, .confirmed = take_byte(&scene->input) % 2U};
    bool stopped = take_byte(&scene->input) % 2;
    bool sound = send_damaged(&scene->input, scene->keeper, &gone, sizeof gone, NULL);
    if (stopped)
        MUST(sandbox_stop(&scene->box, &scene->err) == 0);
    int status = sandbox_wait(&scene->box, 0, &scene->err);
    MUST((status == 0) == (stopped && sound && gone.confirmed) && status != SANDBOX_ERR_AGAIN);
    if (status < 0)
        check_error(status, &scene->err);
}

/* Any name that starts with "a" exists, "link" leads to /a/a, and the working folder is /a. */
static char *fake_realpath(const char *path, char *real)
{
    char *end = stpcpy(real, path[0] == '/' ? "" : "/a");
    for (size_t length = 0; *(path += strspn(path, "/")); path += length) {
        length = strcspn(path, "/");
        errno = path[0] == 'a' ? ENAMETOOLONG : path[0] == '!' ? EACCES : ENOENT;
        if (path[0] == 'a' && (size_t)(end - real) + 1 + length < PATH_MAX)
            end = mempcpy(stpcpy(end, "/"), path, length);
        else if (length == 4 && memcmp(path, "link", 4) == 0)
            end = stpcpy(real, "/a/a");
        else if (length > 2 || strspn(path, ".") != length)
            return NULL;
        else if (length == 2)
            end = strrchr(real, '/') ?: real;
        *end = '\0';
    }
    stpcpy(end, real[0] ? "" : "/");
    return real;
}

/* The closest first. None is of the root, which a keeper refuses because it holds /proc. */
static const char *const mounts[][2] = {{"/a/a", "/inner"}, {"/a", "/outer/a"}, {"/ab", "/beside"}};

static bool is_beneath(const char *path, const char *folder)
{
    size_t length = strlen(folder);
    return strncmp(path, folder, length) == 0 && (!path[length] || path[length] == '/');
}

/* Only for a path that exists is there one right answer. */
static void check_guest_path(const sandbox *box, size_t count, const char *given, const char *path)
{
    char real[PATH_MAX];
    size_t side = abx_is_in_place(box) ? 0 : 1;
    size_t i = 0;
    MUST(is_normal_path(path));
    while (i < count && !is_beneath(path, mounts[i][side]))
        i++;
    MUST(i < count);
    if (!fake_realpath(given, real))
        return;
    for (size_t closer = 0; closer < i; closer++)
        MUST(!is_beneath(real, mounts[closer][0]));
    MUST(is_beneath(real, mounts[i][0]));
    MUST(strcmp(path + strlen(mounts[i][side]), real + strlen(mounts[i][0])) == 0);
}

static void translate_path(struct scene *scene)
{
    size_t count = take_byte(&scene->input) % (ABX_COUNT(mounts) + 1);
    size_t size = 1 + take_number(&scene->input) % (3 * (size_t)PATH_MAX);
    ABX_AUTO_FREE char *given = take_long_text(&scene->input);
    ABX_AUTO_FREE char *path = malloc(size);
    MUST(path);
    for (size_t i = 0; i < count; i++)
        for (size_t side = 0; side < 2; side++)
            MUST(abx_strings_add(&scene->box.outlook.mounts, mounts[(i + size) % count][side]));
    int length = sandbox_guest_path(&scene->box, given, path, size, &scene->err);
    abx_buffer_free(&scene->box.outlook.mounts);
    if (length < 0) {
        check_error(length, &scene->err);
        return;
    }
    MUST(length < PATH_MAX && (size_t)length == strlen(path));
    check_guest_path(&scene->box, count, given, path);
}

static bool become_ready(struct scene *scene)
{
    struct abx_ready ready = {.type = ABX_READY};
    bool sound = send_damaged(&scene->input, scene->keeper, &ready, sizeof ready, NULL);
    int status = sandbox_wait(&scene->box, 0, &scene->err);
    MUST((status == 0) == (sound && !ready.error.kind) && status != SANDBOX_ERR_AGAIN);
    if (status < 0)
        check_error(status, &scene->err);
    return status == 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static void (*const parts[])(struct scene *) = {run_command, make_request, end_sandbox,
                                                    translate_path};
    int before = count_descriptors();
    struct scene scene = {
        .input = {data, ABX_MIN(size, 4096)},
        .box = {.owner = getpid(), .answer_lock = PTHREAD_MUTEX_INITIALIZER},
    };
    scene.box.limits = (struct abx_limits){.memory = 1 << 29, .pids = 256, .lifetime = 1};
    scene.box.outlook.workspace_in_place = (char[]){"/private-0123456789abcdef/workspace"};
    scene.refusals = take_byte(&scene.input);
    scene.box.usual.exec_timeout = scene.box.usual.cpu_time = 30;
    MUST(abx_socket_pair(SOCK_SEQPACKET, &scene.box.control, &scene.keeper) == 0);
    if (become_ready(&scene))
        parts[take_byte(&scene.input) % ABX_COUNT(parts)](&scene);
    close(scene.box.control);
    close(scene.keeper);
    MUST(count_descriptors() == before);
    return 0;
}
