/*
 * libagentbox: run untrusted code where it can't reach the host's secrets, files or network.
 * SPDX-License-Identifier: Apache-2.0
 *
 * Rules that hold for every call:
 *
 *  - It returns zero or more on success. On failure it returns a negative `enum sandbox_status` and
 *    fills `*err`, which may be NULL. A guest's failure is a result, never an error.
 *  - It is safe from any thread. Only a call that frees a handle must not overlap another on it.
 *  - It borrows its arguments only until it returns, unless it says otherwise.
 *  - A struct that you allocate starts with `size`, which you set to its sizeof. Zero in any other
 *    field means the default. Set fields that this version doesn't know are refused.
 *  - A struct that the library makes may gain fields at its end, so hold it only by pointer. An
 *    enum, or a list of words, may gain members.
 *  - Times are in seconds and sizes in bytes. SANDBOX_UNLIMITED lifts a limit of either type.
 *  - A `wait` argument is how long the call may block: 0 or less for not at all, or
 *    SANDBOX_FOREVER. When it runs out the call returns SANDBOX_ERR_AGAIN and can be repeated.
 *  - Handles belong to the process that made them. In a forked child they can only be freed, which
 *    leaves the parent's sandboxes and jobs running.
 *
 * The library starts no threads, handles no signals, prints nothing and never forks its caller.
 */
#ifndef AGENTBOX_H
#define AGENTBOX_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

#define SANDBOX_VERSION "0.1.0"
#define SANDBOX_UNLIMITED (UINT64_C(1) << 63)
#define SANDBOX_FOREVER 9223372036854775808.0 /* the same, as a time */

/* The version of the library that is linked, as in SANDBOX_VERSION. */
const char *sandbox_version(void);

/* ---- Errors --------------------------------------------------------------------------------- */

enum sandbox_status {
    SANDBOX_OK = 0,
    SANDBOX_ERR_POLICY = -1,      /* a bad option or argument */
    SANDBOX_ERR_UNAVAILABLE = -2, /* this machine lacks a facility, or withholds it */
    SANDBOX_ERR_CAPACITY = -3,    /* the host or the tenant is short; not the guest's fault */
    SANDBOX_ERR_BUDGET = -4,      /* the sandbox's lifetime or a tenant's budget is spent */
    SANDBOX_ERR_LOST = -5,        /* the sandbox is gone; make a new one */
    SANDBOX_ERR_FILE = -6,        /* a file, port or stream said no; see errnum */
    SANDBOX_ERR_AGAIN = -7,       /* not finished within `wait` */
};

/* "policy", "unavailable" and so on, or NULL if there is no such failure. */
const char *sandbox_status_name(int status);

typedef struct sandbox_error {
    int32_t kind;        /* enum sandbox_status */
    int32_t errnum;      /* the errno behind it, or 0 */
    char step[32];       /* the option or step that failed, such as "memory" or "mount" */
    char message[472];   /* one line of valid UTF-8, with no control characters */
    char sandbox_id[24]; /* of the sandbox that it concerns, or empty */
    char labels[488];    /* that sandbox's, as a JSON object of strings, or empty */
    char reserved[256];
} sandbox_error;

/* ---- Sandboxes ------------------------------------------------------------------------------ */

typedef struct sandbox sandbox;

enum sandbox_mount_mode {
    SANDBOX_MOUNT_RO = 0,
    SANDBOX_MOUNT_RW = 1,
    SANDBOX_MOUNT_COW = 2, /* a folder that takes writes and keeps them from the host */
};

/* A host folder or file shown to the guest. Give `host`, or else the shorthand in `spec`. */
typedef struct sandbox_mount {
    size_t size;       /* the first element's is the stride of an array */
    const char *host;  /* relative to the caller's working folder */
    const char *guest; /* absolute; default: the host's absolute path */
    uint64_t mode;     /* enum sandbox_mount_mode */
    const char *spec;  /* HOST[:GUEST][:ro|rw|cow] */
} sandbox_mount;

/*
 * A host that the guest may connect to, by TCP. `name` is a name, "*.domain" for every name beneath
 * that one, or an address such as "10.0.0.5" or "[fd00::5]", and may end in ":PORT".
 */
typedef struct sandbox_host {
    size_t size; /* the first element's is the stride of an array */
    const char *name;
    uint64_t port; /* default: the one in `name`, or else both 80 and 443 */
} sandbox_host;

enum sandbox_isolation {
    SANDBOX_ISOLATION_NAMESPACES = 1, /* the default */
    SANDBOX_ISOLATION_LANDLOCK = 2,   /* for places with no user namespaces; paths are the host's */
    SANDBOX_ISOLATION_AUTO = 3,       /* the stronger of those two that starts */
    SANDBOX_ISOLATION_GVISOR = 4,     /* a second kernel in user space; needs runsc */
    SANDBOX_ISOLATION_MICROVM = 5,    /* a virtual machine; needs QEMU, KVM and a guest kernel */
    SANDBOX_ISOLATION_EMULATED = 6,   /* the same without KVM, for tests: it adds no boundary */
    SANDBOX_ISOLATION_WASM = 7,       /* WASI modules and Pyodide, and no native programs */
};

/* "namespaces" and so on, or NULL if there is no such level. */
const char *sandbox_isolation_name(uint64_t isolation);

/* docs/security.md says which are in force at each level, and which depend on the machine. */
enum sandbox_layer {
    SANDBOX_LAYER_NAMESPACES = 1 << 0, /* user, mount, PID, network, IPC, UTS and cgroup */
    SANDBOX_LAYER_READ_ONLY_ROOT = 1 << 1,
    SANDBOX_LAYER_NO_CAPABILITIES = 1 << 2,
    SANDBOX_LAYER_NO_NEW_PRIVS = 1 << 3,
    SANDBOX_LAYER_SECCOMP = 1 << 4,
    SANDBOX_LAYER_RLIMITS = 1 << 5,
    SANDBOX_LAYER_LANDLOCK = 1 << 6,
    SANDBOX_LAYER_CGROUP_MEMORY = 1 << 7,
    SANDBOX_LAYER_CGROUP_SWAP = 1 << 8,
    SANDBOX_LAYER_CGROUP_CPU = 1 << 9,
    SANDBOX_LAYER_CGROUP_PIDS = 1 << 10,
    SANDBOX_LAYER_WATCHDOG = 1 << 11,       /* memory is sampled, for want of a cgroup */
    SANDBOX_LAYER_OWN_USER = 1 << 12,       /* a host user id that no other sandbox has */
    SANDBOX_LAYER_CLOSED_SOCKETS = 1 << 13, /* no mounted folder leads to a host's Unix socket */
    SANDBOX_LAYER_OWN_PROC = 1 << 14,       /* a /proc with the guest's processes, and no others */
    SANDBOX_LAYER_NOT_ROOT = 1 << 15,       /* the guest's user id on the host isn't 0 */
    SANDBOX_LAYER_OWN_KERNEL = 1 << 16,     /* the guest's system calls never reach the host's */
};

/* The name of one layer, such as "cgroup_memory", or NULL if there is no such layer. */
const char *sandbox_layer_name(uint64_t layer);

enum sandbox_pull {
    SANDBOX_PULL_MISSING = 1, /* the default: an image's name that isn't stored is pulled */
    SANDBOX_PULL_NEVER = 2,
};

typedef struct sandbox_options {
    size_t size;
    uint64_t memory;        /* 512 MiB: all processes and scratch files, with no swap */
    double cpus;            /* 1 */
    uint64_t pids;          /* 256 processes and threads */
    uint64_t open_files;    /* 1024 for each process */
    uint64_t scratch_size;  /* half of `memory`: /workspace, home, /tmp, /var/tmp and /dev/shm */
    uint64_t tmp_size;      /* gives /tmp a size of its own, apart from `scratch_size` */
    double lifetime;        /* unlimited; then everything in the sandbox is killed */
    double exec_timeout;    /* 30: the `timeout` of each sandbox_exec that sets none */
    double spawn_timeout;   /* unlimited: the `timeout` of each sandbox_spawn that sets none */
    double cpu_time;        /* unlimited: the `cpu_time` of each command that sets none */
    uint64_t max_output;    /* 8 MiB: the `max_output` of each captured stream that has none */
    const char *cwd;        /* the workspace, or an image's own: the `cwd` of commands and cells */
    const char *const *env; /* NAME=VALUE sets and NAME unsets, over the defaults; ends with NULL */
    const sandbox_mount *mounts;
    size_t mount_count; /* at most 128 */
    uint64_t isolation; /* enum sandbox_isolation */
    uint64_t require;   /* layers without which creation fails */
    /* A cgroup v2 folder to work beneath. Default: found by itself; see docs/limits.md. */
    const char *cgroup_parent;
    /* An interpreter, or a virtual or conda environment's folder, to be the guest's `python3`. What
     * it needs is mounted read-only: its library and packages, but no pip.conf and no project. */
    const char *python;
    uint64_t explain; /* non-zero: each result names the system calls that were refused */

    /* The network, which docs/network.md describes. With no hosts there is none. */
    const sandbox_host *allow_hosts;
    size_t allow_host_count;    /* at most 256 */
    uint64_t max_connections;   /* 10,000 attempts in the sandbox's life, refused ones included */
    uint64_t max_traffic;       /* 4 GiB, both ways together */
    const char *upstream_proxy; /* http://[USER:PASSWORD@]HOST[:PORT], or "env" for https_proxy */
    uint64_t upstream_resolves; /* non-zero: it is sent names, and must refuse private addresses */
    uint64_t trace_network;     /* non-zero: BPF notes attempts that miss the proxy; takes root */

    /* The audit log, which docs/audit.md describes. Give at most one of the first two. */
    const char *audit; /* a file to append to */
    uint64_t audit_fd; /* a descriptor to write to; the sandbox keeps a copy of its own */
    /* NAME=VALUE, for every record and error; ends with NULL. Some 400 bytes in all. */
    const char *const *labels;

    /* A group that shares caps and budgets among this user's processes; see docs/tenants.md. A
     * setting stays with the tenant, so zero leaves it as it was: at first, unlimited. */
    const char *tenant;
    uint64_t tenant_memory;
    double tenant_cpus;
    uint64_t tenant_pids;
    uint64_t tenant_sandboxes;          /* alive at once */
    uint64_t tenant_cpu_weight;         /* 1 to 10,000; at first 100 */
    uint64_t tenant_memory_reservation; /* reclaimed last; at first none */
    double tenant_cpu_budget;           /* CPU time, until sandbox_tenant_reset */
    uint64_t tenant_exec_budget;        /* commands, likewise */
    const char *state_folder; /* for tenants and sessions; default: /tmp/agentbox-state-UID */

    /* Guidance for cells, and no boundary; see docs/interpreter.md. The lists are of modules and
     * end with NULL. "@system" stands for os, subprocess, socket, shutil, ctypes and importlib. */
    const char *const *allow_imports; /* default: any; an empty list allows none */
    const char *const *block_imports;
    uint64_t restrict_builtins; /* non-zero: no eval, exec, compile or __import__ */

    /* Projects and volumes, which docs/workspaces.md describes. Each list ends with NULL. A path in
     * the first two is the guest's, or else relative, for every mounted folder. It has to exist
     * unless it is written after a '-', and can't hold '*' or '?'. */
    const char *const *hide;      /* shown as an empty file or folder */
    const char *const *read_only; /* such as ".git" */
    const char *const *volumes;   /* NAME[:GUEST][:ro|rw|cow]; writable, at /workspace */
    const char *changes;          /* a folder that gets the cow mounts' changes at the end */

    /* The root, in place of the host's programs; see docs/images.md. It is a stored image's name, a
     * registry's reference, or the path, starting with '/' or '.', of an OCI layout, an archive or
     * a plain folder. */
    const char *image;
    const char *data_folder; /* for images, volumes, kernel; default: $XDG_DATA_HOME/agentbox */
    uint64_t pull;           /* enum sandbox_pull */

    /* A new path in the guest, such as "/home/user", made a symbolic link to the workspace for
     * programs that expect it there. It can't lie in a mount, an image or a writable folder. */
    const char *workspace_link;
} sandbox_options;

/*
 * Sets the option `name` from text as people type it: "512m", "30s", "0.5", "unlimited", "yes", or
 * for `require` a list such as "landlock,cgroup_memory". It covers every option that isn't an
 * array. For an option that is a string, `options` keeps the pointer `value`. A list for `require`
 * adds to the layers that are there, and any other value replaces the old one.
 */
int sandbox_options_set(sandbox_options *options, const char *name, const char *value,
                        sandbox_error *err);

/*
 * Makes a sandbox and blocks until it is ready. `options` may be NULL. On failure `*box` is NULL
 * and nothing is left behind. The sandbox lasts until sandbox_destroy or the end of this process.
 */
int sandbox_create(const sandbox_options *options, sandbox **box, sandbox_error *err);

/*
 * Kills everything in the sandbox and frees the handle, whatever it returns. Zero confirms that no
 * process of the guest is left. Its cgroups may go a few milliseconds later. Jobs that were running
 * end as cancelled. NULL is ignored.
 */
int sandbox_destroy(sandbox *box, sandbox_error *err);

/*
 * Creation and destruction in halves, for event loops. sandbox_begin and sandbox_stop don't wait.
 * After either, call sandbox_wait, and while it says SANDBOX_ERR_AGAIN, poll sandbox_fd for
 * reading. It succeeds once the sandbox is ready, or gone. Other calls on a sandbox that isn't
 * ready block. If a ready sandbox ends by itself, sandbox_fd turns readable and sandbox_wait fails
 * with why. The handle still needs sandbox_destroy, which no longer blocks once the sandbox is
 * gone.
 *
 * sandbox_stop also lets one thread end a sandbox that others are still using.
 *
 * sandbox_begin does wait while an `image` that isn't stored yet is pulled or imported.
 */
int sandbox_begin(const sandbox_options *options, sandbox **box, sandbox_error *err);
int sandbox_stop(sandbox *box, sandbox_error *err);
int sandbox_wait(sandbox *box, double wait, sandbox_error *err);
int sandbox_fd(const sandbox *box);

typedef struct sandbox_info {
    size_t size;
    uint64_t layers;         /* the set of enum sandbox_layer in force */
    uint32_t landlock_abi;   /* 0 without Landlock */
    uint32_t cgroup_version; /* 1, 2, or 0 without cgroups */
    const char *workspace;   /* where relative paths start; valid until sandbox_destroy */
    uint64_t isolation;      /* enum sandbox_isolation: the level in force, so never AUTO */
    const char *id; /* 16 hexadecimal digits, as in records and errors; valid like `workspace` */
    double exec_timeout, spawn_timeout, cpu_time; /* these four options, with their defaults */
    uint64_t max_output;
} sandbox_info;

int sandbox_get_info(sandbox *box, sandbox_info *info, sandbox_error *err);

/*
 * Writes the path at which the guest sees `host_path`, which must lie in one of the mounts but need
 * not exist yet, and returns its length. 4096 bytes are always enough.
 */
int sandbox_guest_path(sandbox *box, const char *host_path, char *path, size_t size,
                       sandbox_error *err);

typedef struct sandbox_usage {
    size_t size;
    double age;           /* since creation */
    double cpu_time;      /* of all commands so far */
    uint64_t memory;      /* now; under a cgroup it includes file cache */
    uint64_t peak_memory; /* since creation */
    uint64_t scratch;     /* bytes in scratch files */
    uint64_t pids;        /* the guest's processes and threads */
} sandbox_usage;

/* Measures a live sandbox from outside. It never waits on the guest. */
int sandbox_get_usage(sandbox *box, sandbox_usage *usage, sandbox_error *err);

/* ---- Tenants -------------------------------------------------------------------------------- */

/* Where tenants, volumes and images are kept, and whose they are. Each is as in sandbox_options. */
typedef struct sandbox_store {
    size_t size;
    const char *data_folder;
    const char *state_folder;
    const char *tenant; /* has volumes of its own; images are the same for all */
} sandbox_store;

typedef struct sandbox_tenant_usage {
    size_t size;
    uint64_t sandboxes; /* alive now */
    uint64_t execs;     /* these two since the last reset */
    double cpu_time;
} sandbox_tenant_usage;

/*
 * Read what the store's `tenant` has used, and make its budgets whole again. A reset gives what it
 * wiped out, so that nothing is spent unseen between two periods; there `usage` may be NULL. A
 * tenant that has never had a sandbox is SANDBOX_ERR_FILE, with ENOENT.
 */
int sandbox_tenant_get_usage(const sandbox_store *store, sandbox_tenant_usage *usage,
                             sandbox_error *err);
int sandbox_tenant_reset(const sandbox_store *store, sandbox_tenant_usage *usage,
                         sandbox_error *err);

/* ---- Commands ------------------------------------------------------------------------------- */

enum sandbox_io_mode {
    SANDBOX_IO_CAPTURE = 1, /* output goes into the result; input comes from `input` */
    SANDBOX_IO_STREAM = 2,  /* through sandbox_job_read or sandbox_job_write */
    SANDBOX_IO_DISCARD = 3, /* /dev/null */
    SANDBOX_IO_MERGE = 4,   /* stderr only: into stdout, in the order written */
};

typedef struct sandbox_command {
    size_t size;
    const char *const *env; /* as in sandbox_options, and over those */
    const char *cwd;        /* absolute, or relative to the workspace; default: the sandbox's */
    const void *input;      /* the whole of stdin; a job borrows it until it is freed */
    size_t input_length;
    double timeout;  /* wall time; default: `exec_timeout` or `spawn_timeout` */
    double cpu_time; /* of the command and its descendants together */
    /* For each stream: its first and last halves are kept. A streamed one has no cap unless it is
     * set here, and then its last half arrives at the end. */
    uint64_t max_output;
    /* enum sandbox_io_mode. An exec captures. So does a spawn that is given
     * `input`, and any other spawn streams. */
    uint32_t stdin_mode, stdout_mode, stderr_mode;
    /* Non-zero: run on a private terminal, whose output is stdout. Unless the guest puts it in raw
     * mode, it echoes, and cuts lines of input at 4095 bytes. */
    uint32_t terminal;
    uint32_t rows, columns; /* of that terminal: 24 by 80 */
} sandbox_command;

/* Like sandbox_options_set, for `timeout`, `cpu_time`, `max_output` and `cwd`. */
int sandbox_command_set(sandbox_command *command, const char *name, const char *value,
                        sandbox_error *err);

enum sandbox_reason {
    SANDBOX_REASON_EXITED = 1,      /* exit_code is its status */
    SANDBOX_REASON_SIGNALED = 2,    /* 128 + signal */
    SANDBOX_REASON_EXEC_FAILED = 3, /* 127 if the program wasn't found, else 126 */
    SANDBOX_REASON_TIMEOUT = 4,     /* 124 */
    SANDBOX_REASON_CPU_TIME = 5,    /* 124 */
    SANDBOX_REASON_MEMORY = 6,      /* 137: killed at this sandbox's own limit */
    SANDBOX_REASON_CANCELLED = 7,   /* 137 */
};

/* Limits that something in the sandbox ran into while a command was running. */
enum sandbox_limit {
    SANDBOX_LIMIT_MEMORY = 1 << 0, /* a process was killed */
    SANDBOX_LIMIT_PIDS = 1 << 1,   /* a fork or a thread was refused */
    SANDBOX_LIMIT_SCRATCH_SIZE = 1 << 2,
    SANDBOX_LIMIT_TMP_SIZE = 1 << 3,
    SANDBOX_LIMIT_MAX_OUTPUT = 1 << 4,
    SANDBOX_LIMIT_LIFETIME = 1 << 5,
    SANDBOX_LIMIT_TENANT_MEMORY = 1 << 6, /* a process was killed, perhaps for a neighbour's use */
    SANDBOX_LIMIT_TENANT_PIDS = 1 << 7,
    SANDBOX_LIMIT_TENANT_CPU_BUDGET = 1 << 8,
};

/* "exited", "timeout" and so on, and the option behind one limit. NULL if there is none such. */
const char *sandbox_reason_name(uint32_t reason);
const char *sandbox_limit_name(uint64_t limit);

typedef struct sandbox_output {
    const char *data; /* `length` bytes and then a NUL; empty unless captured */
    size_t length;
    uint64_t total; /* all that the command wrote */
    size_t cut;     /* where in `data` the middle is missing; `length` if nothing is */
    uint64_t reserved[2];
} sandbox_output;

/* A lookup or a connection that didn't go through. Made by the library. */
typedef struct sandbox_refusal {
    const char *name; /* or an address; chosen by the guest, and escaped like a message */
    /* "not_listed", "not_public", "name_mismatch", "bad_protocol", "unreachable", "max_connections"
     * or "max_traffic" */
    const char *cause;
    uint32_t port; /* 0 for a lookup */
} sandbox_refusal;

/* One form of something that a cell showed. Made by the library, from the guest's bytes. */
typedef struct sandbox_format {
    const char *type; /* such as "text/html" or "image/png" */
    const char *data; /* `length` bytes and then a NUL; never base64 */
    size_t length;
} sandbox_format;

typedef struct sandbox_display {
    const sandbox_format *const *formats; /* ends with NULL */
    uint32_t is_value;                    /* of the cell's last expression */
} sandbox_display;

/* What a cell raised. Made by the library, from the guest's bytes. */
typedef struct sandbox_raised {
    const char *name;
    const char *value;
    const char *traceback; /* with the user's lines alone */
} sandbox_raised;

/* Made by the library. */
typedef struct sandbox_result {
    size_t size;            /* of this struct in the library that made it */
    const char *sandbox_id; /* of the sandbox that it ran in */
    uint32_t reason;        /* enum sandbox_reason */
    int32_t exit_code;
    int32_t signal;     /* the one that ended the main process, or 0 */
    uint32_t ok;        /* it exited, with 0 */
    uint32_t truncated; /* some output was dropped */
    /* Non-zero: `peak_memory` covers the whole sandbox. Zero: only the largest single process. */
    uint32_t peak_memory_exact;
    uint64_t peak_memory;
    uint64_t limits_hit; /* a set of enum sandbox_limit */
    double wall_time;
    double cpu_time;
    sandbox_output out, err;
    const char *message; /* how it ended, and which option to raise, as one line of text */
    /* With `explain`: the system calls refused until the main process ended. Ends with NULL. */
    const char *const *refused_calls;
    /* The first 8 different ones in the sandbox while it ran. Ends with NULL. */
    const sandbox_refusal *const *refused_hosts;

    /* For a cell. One that ran to its end has exited with 0, and one that raised, with 1. */
    const char *text;                      /* the last expression's repr, or NULL */
    const sandbox_display *const *results; /* in the order shown; ends with NULL */
    const sandbox_raised *raised;          /* or NULL */
    /* The interpreter ended during this cell, which is then never `ok`, or since the last one. */
    uint32_t state_lost;
} sandbox_result;

/*
 * Runs `argv`, which ends with NULL, and blocks until its main process has ended. No shell is
 * involved; argv[0] is looked up in the guest's PATH. `command` may be NULL. Processes that it left
 * in the background live on, and their further output is dropped. A timeout kills them all.
 *
 * Arguments and environment may total 2 MiB, and each may be 128 KiB, as the kernel has it.
 */
int sandbox_exec(sandbox *box, const char *const *argv, const sandbox_command *command,
                 sandbox_result **result, sandbox_error *err);

void sandbox_result_free(sandbox_result *result);

/*
 * Writes the text to show a model: the output's head and tail, and how the command ended. It is
 * valid UTF-8 with no control characters but newline and tab, and with its NUL it takes at most
 * `size` bytes; 16385 is a good choice. Returns its length.
 */
size_t sandbox_summary(const sandbox_result *result, char *text, size_t size);

/* ---- Policy files --------------------------------------------------------------------------- */

/* Holds the strings and arrays of a policy file. */
typedef struct sandbox_policy sandbox_policy;

/*
 * Fills `options`, whose `size` you have set, from a policy file: docs/policy.md. Change them
 * afterwards to override it. What they point to lasts until the policy is freed. A mistake is
 * SANDBOX_ERR_POLICY, with the file, the line and the nearest valid name, and so is an option that
 * is newer than your struct. It blocks while the file is read, which for a pipe is a second at
 * most. On failure `*policy` is NULL and `options` is unchanged.
 *
 * What the file leaves out becomes zero. Its `timeout` stands for whichever of `exec_timeout` and
 * `spawn_timeout` it lacks. Each mount has an absolute `host` and a `guest` with no ".", ".." or
 * needless slash. Step through an array by its first element's `size`.
 */
int sandbox_policy_load(const char *path, sandbox_options *options, sandbox_policy **policy,
                        sandbox_error *err);
void sandbox_policy_free(sandbox_policy *policy);

/* ---- Diagnosis ------------------------------------------------------------------------------ */

/* Made by the library, like sandbox_diagnosis. */
typedef struct sandbox_finding {
    const char *name;  /* of a level or a layer */
    const char *fix;   /* one line: why it is absent and what to do, or empty if there is no gap */
    uint32_t in_force; /* of a level: a command really ran at it */
} sandbox_finding;

typedef struct sandbox_diagnosis {
    const sandbox_finding *const *levels; /* each list ends with NULL */
    const sandbox_finding *const *layers; /* at the level of `isolation` */
    uint64_t isolation; /* the one asked for if it works, else the strongest that does, else 0 */
    uint32_t ok;        /* a sandbox with the given options works */
    uint32_t landlock_abi, cgroup_version;
} sandbox_diagnosis;

/*
 * Starts a sandbox with `options`, which may be NULL, at each level, runs a command in it, and says
 * what is in force. It blocks while they start. What the machine lacks is a finding, not an
 * error. Options that every level refuses are an error. `require` hides nothing: it only decides
 * `ok`, and makes any absent layer that it names a gap. The log, the tenant, volumes and
 * `changes` are left out. The emulated level, which takes seconds, starts only if it is the one
 * asked for; otherwise its `fix` names what is missing, or is empty. The wasm level works with
 * either of its runtimes, and its `fix` then names the other.
 */
int sandbox_doctor(const sandbox_options *options, sandbox_diagnosis **diagnosis,
                   sandbox_error *err);
void sandbox_diagnosis_free(sandbox_diagnosis *diagnosis);

/* ---- Jobs: commands and requests in progress ------------------------------------------------ */

typedef struct sandbox_job sandbox_job;

enum sandbox_stream {
    SANDBOX_STDIN = 0,
    SANDBOX_STDOUT = 1,
    SANDBOX_STDERR = 2,
};

/*
 * Starts a command as sandbox_exec does, without waiting. A job may outlive its sandbox, but
 * output that hadn't left the sandbox by then is lost: its result is `truncated`, or a read fails.
 *
 * As with a pipe, a command blocks once about 256 KiB of output is waiting. Streamed output moves
 * when you read it; captured output and `input` move during sandbox_job_wait.
 *
 * At the wasm level it does wait while the module is read, for 10 s at most.
 */
int sandbox_spawn(sandbox *box, const char *const *argv, const sandbox_command *command,
                  sandbox_job **job, sandbox_error *err);

/*
 * Waits for the main process to end. Each successful call gives a `*result` that you free, unless
 * `result` is NULL. Streamed output that you haven't read stays readable afterwards.
 */
int sandbox_job_wait(sandbox_job *job, double wait, sandbox_result **result, sandbox_error *err);

/* Return the number of bytes moved. A read gives 0 at the end; a write may be partial. */
ptrdiff_t sandbox_job_read(sandbox_job *job, int stream, void *buffer, size_t size, double wait,
                           sandbox_error *err);
ptrdiff_t sandbox_job_write(sandbox_job *job, const void *data, size_t length, double wait,
                            sandbox_error *err);

/* Closes your end of a streamed stream: the command sees the end of its input, or a broken pipe. */
int sandbox_job_close(sandbox_job *job, int stream, sandbox_error *err);

/*
 * Descriptors for an event loop. They belong to the job, and are only for polling. The first is
 * readable when sandbox_job_wait or sandbox_job_reply has work to do, the second ready when a read
 * or write of that stream has.
 */
int sandbox_job_fd(sandbox_job *job, sandbox_error *err);
int sandbox_job_stream_fd(sandbox_job *job, int stream, sandbox_error *err);

/*
 * Signal the main process; resize the terminal; kill the command and all its descendants. None of
 * them waits, and none has any effect once the job has ended.
 */
int sandbox_job_signal(sandbox_job *job, int signal, sandbox_error *err);
int sandbox_job_resize(sandbox_job *job, uint32_t rows, uint32_t columns, sandbox_error *err);
int sandbox_job_cancel(sandbox_job *job, sandbox_error *err);

/* Frees the job, and cancels it if it is still running. NULL is ignored. */
void sandbox_job_free(sandbox_job *job);

/* ---- The Python interpreter ----------------------------------------------------------------- */

/* An interpreter's state lasts from one cell to the next. docs/interpreter.md has the details. */

typedef struct sandbox_code_options {
    size_t size;
    /* Wall time from the call, with any wait for an earlier cell or for a tool; default:
     * `exec_timeout`. Then the cell is interrupted, and if it runs on for 2 s, killed. */
    double timeout;
    double cpu_time;     /* as for a command; it kills the interpreter */
    uint64_t max_output; /* for each stream, and for the results together */
    /* These two are for sandbox_cell_start. */
    const char *const *tools; /* names of functions that the code may call; ends with NULL */
    uint64_t streamed;        /* non-zero: output also comes as events, with no cap */
} sandbox_code_options;

/*
 * Runs `source`, which is UTF-8 of at most 16 MiB, in the sandbox's one interpreter, and blocks
 * until it is over. The first cell starts the guest's `python3`. Cells take turns. `options` may be
 * NULL.
 */
int sandbox_run_code(sandbox *box, const char *source, const sandbox_code_options *options,
                     sandbox_result **result, sandbox_error *err);

typedef struct sandbox_cell sandbox_cell;

enum sandbox_event_kind {
    SANDBOX_EVENT_STDOUT = 1,
    SANDBOX_EVENT_STDERR = 2,
    SANDBOX_EVENT_CALL = 3, /* the code waits for sandbox_cell_answer */
    SANDBOX_EVENT_END = 4,
};

/* Made by the library, and valid until the next sandbox_cell_next. */
typedef struct sandbox_event {
    uint32_t kind;    /* enum sandbox_event_kind */
    const char *tool; /* CALL: one of `tools` */
    /* `length` bytes and then a NUL: output, or for CALL what should be the JSON
     * {"args": [...], "kwargs": {...}}, but may be any 16 MiB that the guest likes. */
    const char *data;
    size_t length;
    sandbox_result *result; /* END: yours to free */
} sandbox_event;

/*
 * The same in steps, for streaming, tools and event loops. Call sandbox_cell_next, from one thread
 * at a time, until it gives END or fails; the cell's timeout is acted on only during that call.
 * After SANDBOX_ERR_AGAIN, poll sandbox_cell_fd for reading. A cell may outlive its sandbox.
 */
int sandbox_cell_start(sandbox *box, const char *source, const sandbox_code_options *options,
                       sandbox_cell **cell, sandbox_error *err);
int sandbox_cell_next(sandbox_cell *cell, double wait, const sandbox_event **event,
                      sandbox_error *err);
int sandbox_cell_fd(sandbox_cell *cell, sandbox_error *err);

/*
 * Answers the latest CALL with `json`, of at most 16 MiB, or if that is NULL has it raise ToolError
 * with the text `failure`. It doesn't wait, and does nothing if the cell has given up on the call.
 */
int sandbox_cell_answer(sandbox_cell *cell, const char *json, const char *failure,
                        sandbox_error *err);

/* Stops the cell as a timeout would, so that it ends as cancelled. It doesn't wait. */
int sandbox_cell_cancel(sandbox_cell *cell, sandbox_error *err);

/* If the cell is still running, the interpreter is killed and its state lost. NULL is ignored. */
void sandbox_cell_free(sandbox_cell *cell);

/* ---- Pools ---------------------------------------------------------------------------------- */

/* Sandboxes made ahead from one set of options, and each handed out once: docs/pools.md. */
typedef struct sandbox_pool sandbox_pool;

typedef struct sandbox_pool_options {
    size_t size;
    uint64_t pool_size; /* 4 are kept ready; at most 256 */
    /* Modules that each sandbox's interpreter has imported already; ends with NULL. They must be
     * code that you trust. With no list, interpreters are started ahead once a cell has been run.
     */
    const char *const *preload;
} sandbox_pool_options;

/*
 * Makes a pool and blocks until it is full. Either struct may be NULL. Destroying it ends the
 * sandboxes that are still ready, and leaves those that were handed out.
 */
int sandbox_pool_create(const sandbox_options *options, const sandbox_pool_options *pool_options,
                        sandbox_pool **pool, sandbox_error *err);
int sandbox_pool_destroy(sandbox_pool *pool, sandbox_error *err);

/* The same in halves, exactly like sandbox_begin, sandbox_stop, sandbox_wait and sandbox_fd. */
int sandbox_pool_begin(const sandbox_options *options, const sandbox_pool_options *pool_options,
                       sandbox_pool **pool, sandbox_error *err);
int sandbox_pool_stop(sandbox_pool *pool, sandbox_error *err);
int sandbox_pool_wait(sandbox_pool *pool, double wait, sandbox_error *err);
int sandbox_pool_fd(const sandbox_pool *pool);

typedef struct sandbox_lease {
    size_t size;
    const char *const *labels; /* as in sandbox_options, and over those */
    /* Non-zero: once this sandbox is stopped, nothing waits for its end, which follows within
     * milliseconds. With an audit log or a writable mount, that is waited for all the same. */
    uint64_t quick_destroy;
} sandbox_lease;

/*
 * Hands out a sandbox, which you destroy as any other. Its id, log and `lifetime` start now.
 * `lease` may be NULL. If none is ready one is made, and the first call blocks for that. The second
 * leaves it to sandbox_wait, as sandbox_begin does.
 */
int sandbox_pool_acquire(sandbox_pool *pool, const sandbox_lease *lease, sandbox **box,
                         sandbox_error *err);
int sandbox_pool_begin_acquire(sandbox_pool *pool, const sandbox_lease *lease, sandbox **box,
                               sandbox_error *err);

typedef struct sandbox_pool_info {
    size_t size;
    uint64_t ready; /* now */
    /* Why each sandbox has to import `preload` for itself, rather than fork a template that has.
     * Otherwise empty. Valid until sandbox_pool_destroy. */
    const char *template_problem;
} sandbox_pool_info;

int sandbox_pool_get_info(sandbox_pool *pool, sandbox_pool_info *info, sandbox_error *err);

/* ---- Files and ports ------------------------------------------------------------------------ */

/*
 * These act inside the sandbox, with the guest's view and rights. Relative paths start at the
 * workspace. What the guest's kernel refuses is SANDBOX_ERR_FILE, with its errno. Only regular
 * files are read and written: anything else is EISDIR or EINVAL, and one past `max_size` is EFBIG.
 */

enum sandbox_action {
    SANDBOX_ACTION_READ = 1,
    SANDBOX_ACTION_WRITE = 2, /* makes missing parents */
    SANDBOX_ACTION_STAT = 3,
    SANDBOX_ACTION_LIST = 4, /* sorted by name; links are not followed */
    SANDBOX_ACTION_MKDIR = 5,
    SANDBOX_ACTION_REMOVE = 6,
    SANDBOX_ACTION_RENAME = 7,  /* `path` to `target` */
    SANDBOX_ACTION_SYMLINK = 8, /* makes `path` a link to `target` */
    SANDBOX_ACTION_CONNECT =
        9, /* to a TCP `port` on the guest's loopback; not at the landlock level */
};

enum sandbox_request_flag {
    SANDBOX_REQUEST_RECURSIVE = 1 << 0, /* MKDIR: as `mkdir -p`. REMOVE: as `rm -r`, 256 deep */
    SANDBOX_REQUEST_NOFOLLOW = 1 << 1,  /* STAT: describe a link itself */
    SANDBOX_REQUEST_APPEND = 1 << 2,    /* WRITE */
    SANDBOX_REQUEST_STREAMED = 1 << 3,  /* READ, WRITE: the bytes are the job's stdout or stdin */
};

typedef struct sandbox_request {
    size_t size;
    uint32_t action; /* enum sandbox_action */
    uint32_t flags;  /* enum sandbox_request_flag */
    const char *path;
    const char *target;
    const void *data; /* WRITE; a job borrows it until it is freed */
    size_t length;
    uint64_t max_size; /* READ, LIST: 100 MiB, or unlimited if streamed */
    double timeout;    /* 30, or unlimited if streamed; then ETIMEDOUT */
    int64_t mtime_ns;  /* WRITE: the time to stamp; default: now, so 0 itself can't be stamped */
    uint32_t mode;     /* WRITE, MKDIR: permission bits; default: unchanged, 0644 or 0755 */
    uint32_t port;
} sandbox_request;

/* Made by the library, like sandbox_reply. Names are the guest's: any bytes but NUL and '/'. */
typedef struct sandbox_entry {
    const char *name;   /* empty after STAT */
    const char *target; /* where a symbolic link points; otherwise empty */
    uint64_t size;      /* of the file */
    int64_t mtime_ns;
    uint32_t mode; /* type and permissions, as in st_mode */
} sandbox_entry;

typedef struct sandbox_reply {
    const char *data; /* READ: `length` bytes and then a NUL */
    size_t length;
    const sandbox_entry *const *entries; /* STAT, LIST */
    size_t count;
    int fd; /* CONNECT: a blocking socket, which the reply closes unless you set this to -1 */
} sandbox_reply;

/* Performs a request and blocks until it is done. `reply` may be NULL. */
int sandbox_call(sandbox *box, const sandbox_request *request, sandbox_reply **reply,
                 sandbox_error *err);

/* The same in halves, for event loops and for streaming. A job gives its reply once. */
int sandbox_submit(sandbox *box, const sandbox_request *request, sandbox_job **job,
                   sandbox_error *err);
int sandbox_job_reply(sandbox_job *job, double wait, sandbox_reply **reply, sandbox_error *err);

void sandbox_reply_free(sandbox_reply *reply);

/* Shorthands for sandbox_call. sandbox_connect returns the socket, which you close. */
int sandbox_read_file(sandbox *box, const char *path, sandbox_reply **reply, sandbox_error *err);
int sandbox_write_file(sandbox *box, const char *path, const void *data, size_t length,
                       sandbox_error *err);
int sandbox_stat(sandbox *box, const char *path, sandbox_reply **reply, sandbox_error *err);
int sandbox_list(sandbox *box, const char *path, sandbox_reply **reply, sandbox_error *err);
int sandbox_mkdir(sandbox *box, const char *path, uint32_t flags, sandbox_error *err);
int sandbox_remove(sandbox *box, const char *path, uint32_t flags, sandbox_error *err);
int sandbox_rename(sandbox *box, const char *path, const char *target, sandbox_error *err);
int sandbox_connect(sandbox *box, uint32_t port, sandbox_error *err);

typedef struct sandbox_copy {
    size_t size;
    uint64_t max_size;  /* of all files together; out: 1 GiB, in: unlimited */
    uint64_t max_files; /* folders and links count too; out: 100,000, in: unlimited */
    double timeout;     /* out: 300, in: unlimited */
    /* Filled in by the call: */
    uint64_t files, bytes;
    uint64_t skipped; /* special files, and on the way out links that could leave the tree */
} sandbox_copy;

/*
 * Copy a file or a tree so that it appears at the second path, merging with what is there, and
 * block until done. `copy` may be NULL. Links inside a tree are copied, not followed. Files keep
 * their times and permissions, less setuid, setgid and the host's umask. The owner can always read
 * them, and enter and change folders. On the host each file appears whole or not at all, and no
 * link inside the destination is followed. Trees may be 64 folders deep.
 */
int sandbox_copy_in(sandbox *box, const char *host_path, const char *guest_path, sandbox_copy *copy,
                    sandbox_error *err);
int sandbox_copy_out(sandbox *box, const char *guest_path, const char *host_path,
                     sandbox_copy *copy, sandbox_error *err);

/* ---- Changes: what a guest did in its cow mounts -------------------------------------------- */

enum sandbox_change_kind {
    SANDBOX_CHANGE_ADDED = 1,
    SANDBOX_CHANGE_MODIFIED = 2, /* its content, a link's target, or its type */
    SANDBOX_CHANGE_DELETED = 3,
    SANDBOX_CHANGE_MODE = 4, /* its permissions alone */
};

enum sandbox_change_state {
    SANDBOX_STATE_PENDING = 1,
    SANDBOX_STATE_APPLIED = 2,  /* the host has it */
    SANDBOX_STATE_CONFLICT = 3, /* the host's own file has changed since the sandbox was made */
    SANDBOX_STATE_HELD = 4,     /* see `hazard` */
};

/* "added" and so on, and "pending" and so on. NULL if there is none such. */
const char *sandbox_change_kind_name(uint32_t kind);
const char *sandbox_change_state_name(uint32_t state);

/* Made by the library, like sandbox_changes. */
typedef struct sandbox_change {
    const char *path; /* relative to `root`; the guest chose its bytes */
    /* Empty, or why it is held back. `allow_risky` lifts "runs_later", "leads_out" and "history",
     * and nothing lifts "special", "oversized" or "reserved". */
    const char *hazard;
    uint64_t size;           /* of the new file */
    uint32_t kind;           /* enum sandbox_change_kind */
    uint32_t state;          /* enum sandbox_change_state, as of the last call that looked */
    uint32_t mode, old_mode; /* as in st_mode; 0 where there is no file */
} sandbox_change;

typedef struct sandbox_changes {
    const char *root;                  /* the host's folder; for several, the one above them all */
    const sandbox_change *const *list; /* by path, each folder before what is in it */
    size_t count;
} sandbox_changes;

/*
 * Take the changes so far from a live sandbox, or those that one left in its `changes` folder. The
 * result is a copy, which outlives the sandbox. Both block for a time that depends on the changes,
 * and not on the size of the mount. A folder that has none is SANDBOX_ERR_FILE, with ENOENT. One
 * sandbox_changes is for one thread at a time.
 */
int sandbox_get_changes(sandbox *box, sandbox_changes **changes, sandbox_error *err);
int sandbox_changes_open(const char *folder, sandbox_changes **changes, sandbox_error *err);
void sandbox_changes_free(sandbox_changes *changes);

typedef struct sandbox_selection {
    size_t size;
    /* Files or folders, relative to `root` or absolute; ends with NULL. Default: all. One with no
     * change is refused. */
    const char *const *paths;
    uint64_t allow_risky; /* non-zero: also the hazards that it lifts */
    uint64_t force;       /* non-zero: also where the host's file has changed meanwhile */
} sandbox_selection;

/*
 * Gives, in the reply's `data`, a patch that `git apply` takes in `root`. It has what an apply
 * would write, but for what git can't carry: empty folders, `.git`, and any mode but the owner's x.
 * If `root` lies inside a repository, git needs --directory. `selection` may be NULL.
 */
int sandbox_changes_diff(sandbox_changes *changes, const sandbox_selection *selection,
                         sandbox_reply **patch, sandbox_error *err);

/*
 * Writes the selected changes to the host, and updates every `state`. Each file appears whole or
 * not at all, and after any failure the call can be repeated. What is held back is left, and is no
 * error. A conflict is left too, and once the rest is done the call fails: SANDBOX_ERR_FILE, with
 * ESTALE.
 */
int sandbox_changes_apply(sandbox_changes *changes, const sandbox_selection *selection,
                          sandbox_error *err);

/* Removes the changes from a `changes` folder, and the folder if it has nothing else. */
int sandbox_changes_discard(const char *folder, sandbox_error *err);

/* ---- Volumes and images --------------------------------------------------------------------- */

/* Made by the library, like sandbox_catalog. */
typedef struct sandbox_stored {
    const char *name;
    const char *id;    /* an image's "sha256:..."; empty for a volume */
    const char *path;  /* of its files on the host */
    uint64_t size;     /* of an image's files together; 0 for a volume */
    int64_t stored_ns; /* when it was made here */
} sandbox_stored;

typedef struct sandbox_catalog {
    const sandbox_stored *const *list; /* by name */
    size_t count;
} sandbox_catalog;

void sandbox_catalog_free(sandbox_catalog *catalog);

/*
 * `store` may be NULL, here and below. Making a volume that exists does nothing, and a sandbox
 * makes one that is missing. Removing one is SANDBOX_ERR_FILE if it is missing (ENOENT) or a
 * sandbox has it (EBUSY).
 */
int sandbox_volume_create(const sandbox_store *store, const char *name, sandbox_error *err);
int sandbox_volume_list(const sandbox_store *store, sandbox_catalog **volumes, sandbox_error *err);
int sandbox_volume_remove(const sandbox_store *store, const char *name, sandbox_error *err);

typedef struct sandbox_image_options {
    size_t size;
    const char *name;   /* to store it under; default: the reference, or the name that it carries */
    uint64_t max_size;  /* 16 GiB, unpacked */
    uint64_t max_files; /* 2,000,000 */
    double timeout;     /* 3600 */
    uint64_t progress_fd; /* a descriptor to write lines of text to; default: none */
    uint64_t insecure;    /* non-zero: a pull may use plain HTTP, or any certificate */
} sandbox_image_options;

/* Like sandbox_options_set. */
int sandbox_image_options_set(sandbox_image_options *options, const char *name, const char *value,
                              sandbox_error *err);

/*
 * Store an image from a registry, through skopeo, or from an OCI layout or an archive, and block
 * until it is there. `options` may be NULL. So may `image`, which otherwise gets a catalog of that
 * one. What is wrong with the image or its source is SANDBOX_ERR_FILE; docs/images.md lists the
 * errnos.
 */
int sandbox_image_pull(const sandbox_store *store, const char *reference,
                       const sandbox_image_options *options, sandbox_catalog **image,
                       sandbox_error *err);
int sandbox_image_import(const sandbox_store *store, const char *path,
                         const sandbox_image_options *options, sandbox_catalog **image,
                         sandbox_error *err);
int sandbox_image_list(const sandbox_store *store, sandbox_catalog **images, sandbox_error *err);

/* Takes a name or an id, and blocks while it deletes. A sandbox that has the image keeps it. */
int sandbox_image_remove(const sandbox_store *store, const char *name, sandbox_error *err);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
