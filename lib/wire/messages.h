/*
 * Every message between the library's processes. docs/architecture.md says who they are.
 *
 *   host   -> spawner   HELLO, then CREATE for each sandbox
 *   host   -> keeper    POLICY, then JOB, MEASURE and CAPTURE; on a job's own socket, ORDER
 *   keeper -> host      READY, then GONE; on a job's own socket, TALLY, OUTCOME or USAGE
 *   host   -> steward   POLICY, then CLAIM; a steward keeps a pool, and speaks as a keeper does
 *   steward -> host     READY, then GONE; and in the stock or on a claim, each sandbox's READY
 *   steward -> keeper   MOVE, on the control socket that the host then sends LEASE on
 *   template -> steward READY
 *   keeper -> template  FORK
 *   spawner -> keeper   CREATE, to a spare one
 *   mold -> spawner     READY
 *   keeper -> init      MAPPED, JOIN, to a spare SOURCES and POLICY, then FORK and BALANCE
 *   init -> keeper      READY, LAYERS, LISTENERS and DOORS, before any guest has run, and no more
 *   deputy -> keeper    READY, then CENSUS for each INQUIRY: hostile; see wire/census.h
 *   clerk -> either     CAPTURE, in answer
 *   keeper -> sentry    CHARTER, then SYNC; the sentries are the proxy and the tracer
 *   sentry -> keeper    READY, then ATTEMPT and SYNC: see wire/sentry.h
 *   keeper -> runner    JOB, ORDER
 *   runner -> keeper    REPORT: hostile, since it comes from inside
 *
 * Both ends are always the same build, so the structs are sent as they lie in memory. Times are
 * nanoseconds, with ABX_NEVER for no limit.
 */
#pragma once

#include <agentbox.h>
#include <stdint.h>

#include "base/error.h"
#include "base/text.h"
#include "wire/census.h"
#include "wire/channel.h"
#include "wire/network.h"

enum abx_message_type {
    ABX_HELLO = 1,
    ABX_CREATE, /* brings the keeper's end of the control socket */
    ABX_POLICY,
    ABX_READY,
    ABX_GONE,
    ABX_JOB,
    ABX_ORDER,
    ABX_OUTCOME,
    ABX_MEASURE, /* brings a socket for the answer */
    ABX_USAGE,
    ABX_MAPPED,  /* init's ids are mapped */
    ABX_JOIN,    /* brings the cgroup files through which init enters */
    ABX_FORK,    /* brings the new runner's channel */
    ABX_BALANCE, /* time to move commands off crowded CPUs */
    ABX_REPORT,
    ABX_SOURCES,
    ABX_LISTENERS, /* brings the descriptors of enum abx_guest_socket */
    ABX_CHARTER,
    ABX_ATTEMPT,
    ABX_SYNC,
    ABX_TALLY, /* a struct abx_outcome, for a cell */
    ABX_CLAIM, /* brings the keeper's end of a control socket */
    ABX_MOVE,  /* brings that socket, to be used from now on */
    ABX_LEASE,
    ABX_DOORS,   /* brings the descriptors of enum abx_door */
    ABX_LAYERS,  /* brings those of enum abx_layer */
    ABX_CAPTURE, /* brings a socket for the answer */
    ABX_INQUIRY,
    ABX_CENSUS,
};

/* The descriptor on which the spawner finds its host, and a sentry its keeper. */
#define ABX_LINK_FD 3

/* How the guest sees itself at the namespaces level. */
#define ABX_GUEST_ID 1000
#define ABX_GUEST_USER "agent"
#define ABX_GUEST_HOME "/home/" ABX_GUEST_USER
#define ABX_WORKSPACE "/workspace"
#define ABX_PYTHON_LINKS "/etc/python-links"

/* Where a virtual machine's kernel lies in the guest's tree, beneath a folder that it will cover.
 */
#define ABX_KERNEL_FOLDER "/sys/kernel"

static inline bool abx_is_virtual(uint64_t isolation)
{
    return isolation == SANDBOX_ISOLATION_MICROVM || isolation == SANDBOX_ISOLATION_EMULATED;
}

/* Whether the guest has a kernel of its own, and the keeper sees only the runtime that gives it. */
static inline bool abx_is_nested(uint64_t isolation)
{
    return isolation == SANDBOX_ISOLATION_GVISOR || abx_is_virtual(isolation);
}

/* What the private folder of the landlock level holds. */
#define ABX_OWN_WORKSPACE "workspace"
#define ABX_OWN_HOME "home"
#define ABX_OWN_TMP "tmp"
#define ABX_OWN_PYTHON_LINKS "python-links"
#define ABX_OWN_GIT_SETTINGS "gitconfig"

/* A message that is nothing but its type, and perhaps descriptors. */
struct abx_note {
    uint32_t type;
};

/* Brings a pidfd of the host. */
struct abx_hello {
    uint32_t type;
    char build[68];
    uint64_t capabilities;
};

/* What decides which parts of a sandbox can be made before its policy is known. It has no padding.
 */
struct abx_create {
    uint32_t type;
    uint8_t ahead; /* any can */
    uint8_t plain; /* its tree has nothing of its own but scratch space */
    uint8_t bare;  /* it has an image, and so none of the host's programs */
    uint8_t pool;  /* a steward is wanted, and no keeper */
    char cgroup_parent[256];
    struct abx_hint { /* the next request, of the same kind or not, will likely have it too */
        uint32_t lent, uid, gid; /* root mounts something of this owner's */
    } hint;
    uint32_t unused;
    /* With credentials and no socket: the cookie of one that a courier will bring. */
    uint64_t announced;
};

#define ABX_MAX_MOUNTS 128

/* SANDBOX_UNLIMITED where there is none. `tmp_size` is 0 if /tmp is part of the scratch space. */
struct abx_limits {
    uint64_t memory, millicpus, pids, open_files, scratch_size, tmp_size;
    int64_t lifetime;
};

struct abx_mount_rule {
    uint32_t host, guest; /* offsets into the policy's text */
    uint32_t writable;    /* on the host */
    uint32_t implied;     /* by `python` or `image`; the caller didn't name it */
    uint32_t cow;         /* if it is, the offset of its real path on the host */
};

#define ABX_MAX_SHIELDS 256

/* A guest's path that is hidden, or kept read-only. */
struct abx_shield {
    uint32_t path;
    uint16_t hidden, optional;
};

/* What a tenant's sandboxes share. Each is 0 until it is set, and SANDBOX_UNLIMITED once lifted. */
enum abx_term {
    ABX_TERM_MEMORY,
    ABX_TERM_MILLICPUS,
    ABX_TERM_PIDS,
    ABX_TERM_CPU_WEIGHT,
    ABX_TERM_RESERVATION,
    ABX_TERM_SANDBOXES,
    ABX_TERM_CPU_BUDGET, /* nanoseconds */
    ABX_TERM_EXEC_BUDGET,
    ABX_TERMS,
};

/*
 * Brings each mount's source, opened by the host; then, if there are listeners, a sealed struct
 * abx_route; then, if `audited`, the log; then either the `changes` folder or, for a pool, the
 * strings that start an interpreter at each of the two levels. Sent without the unused end of
 * `text`. init has a copy, so it holds no secret.
 */
struct abx_policy {
    uint32_t type;
    uint32_t mount_count;
    struct abx_limits limits;
    uint64_t require;
    uint32_t isolation, explain;
    /* Offsets into `text`, where 0 is the empty string. `python` is what ABX_PYTHON_LINKS lead to.
     */
    uint32_t cgroup_parent, hidden_folder, python, private_folder, workspace_link;
    uint32_t tenant, state_folder, audit;
    uint32_t upstream;                      /* its URL, with no password */
    uint32_t image, image_id, start_folder; /* with an image, the first mount is the root */
    uint32_t changes, cow_count, shield_count;
    uint32_t hosts, host_count; /* strings, one after another, for the log */
    uint32_t audited, traced, upstream_resolves;
    uint64_t session; /* stands for the labels tenant, user and session; 0 without the last */
    uint64_t max_connections, max_traffic;
    uint32_t pool_size, preloads;
    uint32_t forked; /* set by the steward: the interpreter is to be a fork of its template */
    uint64_t terms[ABX_TERMS];
    struct abx_tag tag;
    uint32_t listener_count;
    struct abx_endpoint listeners[ABX_MAX_LISTENERS];
    struct abx_mount_rule mounts[ABX_MAX_MOUNTS]; /* parents before what lies beneath them */
    struct abx_shield shields[ABX_MAX_SHIELDS];   /* the other way round */
    uint32_t text_length;
    char text[64 * 1024];
};

/* Brings each mount's source: the host's descriptor, or a tree of mounts ready to attach. */
struct abx_sources {
    uint32_t type;
    bool detached[ABX_MAX_MOUNTS];
};

/* The private folder's name ends in this many random digits. */
#define ABX_FOLDER_DIGITS ABX_RANDOM_DIGITS

/*
 * From init it brings the descriptors of enum abx_window, at the namespaces level. A pool's own
 * brings the stock, and a message that is no error says why it has no template. That of a pool's
 * sandbox brings the host's ends of an interpreter's sockets, if one runs: its status, and streams.
 * In the stock it brings the control socket last, and ends before `error`.
 */
struct abx_ready {
    uint32_t type;
    uint32_t isolation, landlock_abi, cgroup_version;
    uint64_t layers;
    char folder[ABX_FOLDER_DIGITS];
    uint64_t forked; /* its interpreter is the template's */
    sandbox_error error;
};

/* Whose a pool's sandbox is from now on. */
struct abx_lease {
    uint32_t type;
    uint64_t session;
    struct abx_tag tag;
};

/* What the keeper watches a sandbox through. */
enum abx_window {
    ABX_WINDOW_PROC,
    ABX_WINDOW_SCRATCH,
    ABX_WINDOW_TMP,
    ABX_WINDOW_SHARED_MEMORY, /* the list of System V segments; absent if the kernel has none */
    ABX_WINDOWS,
};

/* What the changes of cow mounts are read through. */
enum abx_layer {
    ABX_LAYER_USERS,  /* the sandbox's user namespace */
    ABX_LAYER_UPPERS, /* a folder with one for each such mount, named by its index */
    ABX_LAYER_LOWERS, /* from here on, their sources */
};

/* A clerk's answer. If the keeper gave it no file to write, it brings one. */
struct abx_capture_done {
    uint32_t type;
    uint32_t written; /* it may be so even with an error, if some files didn't fit */
    sandbox_error error;
};

struct abx_gone {
    uint32_t type;
    uint32_t confirmed; /* no process of the guest is left */
    sandbox_error why;
};

/* The SHA-256 of `length` bytes. */
struct abx_digest {
    uint8_t bytes[32];
    uint64_t length;
};

/* The action of a job that is a command. The others are enum sandbox_action. */
#define ABX_RUN 0

/* After the standard streams comes the one on which an interpreter answers. */
#define ABX_STANDARD_STREAMS 3
#define ABX_ANSWERS 3
#define ABX_STREAMS 4

/* Descriptors that a command may be given after those. It is then the first of them that is run. */
#define ABX_FIRST_ATTACHMENT ABX_STREAMS
#define ABX_MAX_ATTACHMENTS 4

/* Of an interpreter: python3, -c, its code, and the four lists of lib/interpreter. */
#define ABX_INTERPRETER_ARGUMENTS 7

/*
 * From the host it brings the job's own socket, then a sealed file of strings (wire/strings.h),
 * then a socket for each bit of `streams`, then any attachments. The keeper keeps the first and
 * passes the rest on unread.
 */
struct abx_job {
    uint32_t type;
    uint32_t action;
    uint32_t streams; /* bit N: descriptor N leads to the host */
    uint32_t merge, terminal, rows, columns;
    uint32_t interpreter; /* it isn't logged or charged as a command, but its cells are */
    uint32_t argument_count;
    uint32_t flags, mode, port;
    int32_t refusal; /* an errno with which the exec is to fail, untried */
    int64_t mtime;
    uint64_t max_size;
    int64_t timeout, cpu_time;
    int64_t deadline;   /* from when the host sent it, so that waiting for a runner counts too */
    uint64_t max_tasks; /* set by the keeper */
    /* For the audit log: */
    uint64_t max_output[2];
    struct abx_digest argv, input;
};

enum abx_order_kind {
    ABX_SIGNAL = 1,
    ABX_SIGNAL_GROUP,
    ABX_RESIZE,
    ABX_KILL,
    /* For the keeper: */
    ABX_INPUT,      /* all that has been streamed to stdin */
    ABX_CELL_ASK,   /* may this cell run? A TALLY answers, perhaps with an error */
    ABX_CELL_BEGUN, /* a cell that needed no leave has been running for a while */
    ABX_CELL_END,   /* after either of those. A TALLY answers */
};

struct abx_order {
    uint32_t type;
    uint32_t kind;
    uint32_t signal, rows, columns;
    uint32_t reason; /* KILL, CELL_END: the host's verdict on a cell, or 0 */
    uint32_t raised;
    struct abx_digest argv, input; /* a cell's input is its code */
    int64_t timeout, cpu_time;
    uint64_t max_output, written[2];
};

enum abx_report_kind {
    ABX_BORN = 1, /* the first: `pid`, or from init the `errnum` of a failed fork */
    ABX_ENDED,    /* the job's main process or request is over */
    ABX_IDLE,     /* and later, what it left behind is too */
};

/* Why a command didn't start. */
enum abx_stage {
    ABX_STAGE_PREPARE = 1,
    ABX_STAGE_FORK,
    ABX_STAGE_CWD,
    ABX_STAGE_EXEC,
};

#define ABX_CALL_NUMBERS 512

/* A set of system calls. */
struct abx_calls {
    uint8_t bits[ABX_CALL_NUMBERS / 8];
};

/* ENDED of a CONNECT brings the socket. */
struct abx_report {
    uint32_t type;
    uint32_t kind;
    int32_t pid;
    int32_t status; /* as from wait */
    int32_t errnum;
    uint32_t stage;
    uint32_t idle;      /* ENDED: no IDLE will follow */
    int64_t reaped_cpu; /* of everything that this runner has ever waited for */
    uint64_t peak_memory;
    uint64_t written[2]; /* to stdout and stderr */
    struct abx_calls refused;
};

/* `error.kind` is 0 unless the sandbox itself failed. A CONNECT's brings the socket. */
struct abx_outcome {
    uint32_t type;
    uint32_t reason;
    int32_t exit_status, signal;
    int32_t errnum;
    uint32_t stage;
    uint32_t peak_memory_exact;
    uint64_t peak_memory, limits_hit;
    int64_t wall_time, cpu_time;
    uint64_t written[2];
    struct abx_calls refused;
    struct abx_refusals refusals;
    sandbox_error error;
};

static inline int32_t abx_exit_code_of(const struct abx_outcome *outcome)
{
    switch (outcome->reason) {
    case SANDBOX_REASON_EXITED:
        return outcome->exit_status;
    case SANDBOX_REASON_SIGNALED:
        return 128 + outcome->signal;
    case SANDBOX_REASON_EXEC_FAILED:
        return outcome->stage == ABX_STAGE_EXEC && outcome->errnum == ENOENT ? 127 : 126;
    case SANDBOX_REASON_TIMEOUT:
    case SANDBOX_REASON_CPU_TIME:
        return 124;
    default:
        return 137;
    }
}

struct abx_usage {
    uint32_t type;
    sandbox_usage usage;
};

/* STAT and LIST send one of these for each entry, followed by its name and target, each with NUL.
 */
struct abx_entry {
    uint64_t length;
    int64_t mtime;
    uint32_t mode;
    uint16_t name_size, target_size;
};

static inline int abx_send_note(int channel, uint32_t type, const struct abx_fds *fds, int flags)
{
    struct abx_note note = {.type = type};
    return abx_send(channel, &note, sizeof note, fds, flags);
}

static inline int abx_expect_note(int channel, uint32_t type, struct abx_fds *fds)
{
    struct abx_note note;
    return abx_expect(channel, type, &note, sizeof note, fds, 0);
}

/* Where those of its private folder lie in a policy's text, or 0 if it has none. */
static inline size_t abx_folder_digits(const struct abx_policy *policy)
{
    size_t length = __builtin_strlen(policy->text + policy->private_folder);
    return length > ABX_FOLDER_DIGITS ? policy->private_folder + length - ABX_FOLDER_DIGITS : 0;
}

static inline size_t abx_policy_length(const struct abx_policy *policy)
{
    return offsetof(struct abx_policy, text) + policy->text_length;
}
