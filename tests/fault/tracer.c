#include "tracer.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "allocations.h"
#include "machine.h"
#include "registers.h"
#include "steps.h"

enum {
    USUAL_PATIENCE = 20,
    MAX_PROCESSES = 256,
    CALL_STOP = SIGTRAP | 0x80
};

const char *const role_names[ROLES] = {"host", "spawner", "keeper", "init", "runner"};

struct process {
    pid_t pid;
    enum role role;
    bool alive;
    bool launcher; /* the host's child, which leaves the spawner's work to a child of its own */
    bool tampered; /* with the call that it is in */
};

static struct tracing {
    struct fault fault;
    struct run *run;
    struct process processes[MAX_PROCESSES];
    size_t count;
    bool saw_guest;
} now;

static volatile sig_atomic_t out_of_time;

static struct process *find(pid_t pid)
{
    for (size_t i = 0; i < now.count; i++)
        if (now.processes[i].pid == pid)
            return &now.processes[i];
    return NULL;
}

/* A command is its runner's work until it calls exec. */
static enum role role_of_child(const struct process *parent)
{
    if (!parent)
        return GUEST;
    return parent->launcher || parent->role >= RUNNER ? parent->role : parent->role + 1;
}

static struct process *enrol(pid_t pid, const struct process *parent)
{
    if (now.count == MAX_PROCESSES)
        give_up("follow so many processes");
    now.processes[now.count] = (struct process){.pid = pid,
                                                .role = role_of_child(parent),
                                                .alive = true,
                                                .launcher = parent && parent->role == HOST};
    return &now.processes[now.count++];
}

static bool kill_newest(enum role role)
{
    for (size_t i = now.count; i-- > 0;)
        if (now.processes[i].alive && now.processes[i].role == role)
            return kill(now.processes[i].pid, SIGKILL) == 0;
    return false;
}

/* Swapped for another, since a seccomp filter would judge the -1 that skips a call. */
static void tamper(struct process *process)
{
    replace_call(process->pid, HARMLESS_CALL);
    process->tampered = true;
    record->struck = true;
}

static void on_entry(struct process *process, int call)
{
    const struct fault *fault = &now.fault;
    if (call < 0 || !(process->role == HOST ? record->host_exposed : record->helpers_exposed))
        return;
    unsigned nth = ++now.run->calls[process->role][call];
    bool chosen = process->role == fault->role && call == fault->call;
    now.run->all_calls++;
    if (fault->kind == KILL && !record->struck && now.run->all_calls >= fault->nth)
        record->struck = kill_newest(fault->role);
    if (chosen &&
        (fault->kind == FAIL ? nth == fault->nth : fault->kind == PRETEND && nth >= fault->nth))
        tamper(process);
}

static void on_call(struct process *process)
{
    struct __ptrace_syscall_info info;
    if (ptrace(PTRACE_GET_SYSCALL_INFO, process->pid, sizeof info, &info) < 0)
        return;
    if (info.op == PTRACE_SYSCALL_INFO_ENTRY) {
        on_entry(process, classify_call(info.entry.nr, info.entry.args));
    } else if (process->tampered) {
        replace_result(process->pid, now.fault.kind == FAIL ? -errno_for_call(now.fault.call) : 0);
        process->tampered = false;
    }
}

struct inspection {
    pid_t guest;
    char limits[sizeof now.run->cgroup_limits];
};

static bool holds(const char *cgroup, pid_t pid)
{
    char path[PATH_MAX];
    char members[4096] = "\n";
    char wanted[16];
    (void)snprintf(path, sizeof path, "%s/cgroup.procs", cgroup);
    (void)snprintf(wanted, sizeof wanted, "\n%d\n", (int)pid);
    read_text(path, members + 1, sizeof members - 1);
    return strstr(members, wanted);
}

static void inspect_cgroup(const char *cgroup, void *context)
{
    static const char *const files[] = {"memory.limit_in_bytes",
                                        "memory.memsw.limit_in_bytes",
                                        "cpu.cfs_quota_us",
                                        "pids.max",
                                        "memory.max",
                                        "memory.swap.max",
                                        "cpu.max"};
    struct inspection *inspection = context;
    bool member = holds(cgroup, inspection->guest);
    for (size_t i = 0; member && i < COUNT(files); i++) {
        char path[PATH_MAX];
        char text[64];
        size_t used = strlen(inspection->limits);
        (void)snprintf(path, sizeof path, "%s/%s", cgroup, files[i]);
        read_text(path, text, sizeof text);
        if (text[0]) /* rounded, since each runner adds one to the tasks */
            (void)snprintf(inspection->limits + used, sizeof inspection->limits - used, "%s %lld\n",
                           files[i], strtoll(text, NULL, 10) / 16 * 16);
    }
}

/* A guest can't see its cgroup's limits, so they are read before its first instruction. */
static void inspect_guest(pid_t guest)
{
    struct inspection inspection = {guest, ""};
    unsigned long unused = 0;
    visit_cgroups(inspect_cgroup, &inspection);
    if (ptrace(PTRACE_GETEVENTMSG, guest, 0, &unused) < 0) /* killed, so it never runs */
        return;
    now.run->guests_differ |=
        now.saw_guest && strcmp(inspection.limits, now.run->cgroup_limits) != 0;
    memcpy(now.run->cgroup_limits, inspection.limits, sizeof inspection.limits);
    now.saw_guest = true;
}

static void on_event(struct process *process, int event)
{
    unsigned long child = 0;
    if (event == PTRACE_EVENT_EXEC && process->role == RUNNER) {
        process->role = GUEST;
        inspect_guest(process->pid);
    } else if (event >= PTRACE_EVENT_FORK && event <= PTRACE_EVENT_CLONE &&
               ptrace(PTRACE_GETEVENTMSG, process->pid, 0, &child) == 0 && !find((pid_t)child)) {
        enrol((pid_t)child, process);
    }
}

/* Stops are what a run's time goes into, so only those that may be needed are asked for. */
static bool needs_watching(const struct process *process)
{
    if (process->tampered)
        return true;
    if (process->role == GUEST || (record->struck && now.fault.kind != PRETEND))
        return false;
    return now.fault.kind == NO_FAULT || now.fault.kind == KILL || process->role == now.fault.role;
}

static void on_stop(pid_t pid, int status)
{
    /* A child can report before its parent does. */
    struct process *process = find(pid) ?: enrol(pid, find((pid_t)status_of(pid, "PPid:")));
    long signal = 0;
    if (status >> 16)
        on_event(process, status >> 16);
    else if (WSTOPSIG(status) == CALL_STOP)
        on_call(process);
    else
        signal = WSTOPSIG(status);
    if (signal == SIGSEGV || signal == SIGBUS || signal == SIGABRT || signal == SIGILL)
        now.run->crash = (int)signal;
    ptrace(needs_watching(process) ? PTRACE_SYSCALL : PTRACE_CONT, pid, 0, signal);
}

static void kill_all(void)
{
    if (now.run->ending == ENDED)
        now.run->ending = now.processes[0].alive ? HOST_HUNG : HELPER_LINGERED;
    for (size_t i = 0; i < now.count; i++)
        if (now.processes[i].alive)
            kill(now.processes[i].pid, SIGKILL);
}

static void follow(void)
{
    int status = 0;
    for (pid_t pid; (pid = waitpid(-1, &status, __WALL)) > 0 || errno == EINTR;) {
        if (pid > 0 && WIFSTOPPED(status))
            on_stop(pid, status);
        else if (pid > 0)
            (find(pid) ?: enrol(pid, NULL))->alive = false;
        if (out_of_time)
            kill_all();
    }
}

static void on_alarm(int signal)
{
    (void)signal;
    out_of_time = true;
}

/* It repeats, in case the first comes between two waits. */
static void set_alarm(unsigned seconds)
{
    out_of_time = false;
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{1, 0}, {seconds, 0}}, NULL);
}

static void start_host(const struct scenario *scenario)
{
    const long options = PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK |
                         PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXEC | PTRACE_O_EXITKILL;
    pid_t host = fork();
    if (host == 0) {
        (void)raise(SIGSTOP);
        play(scenario);
        _exit(0);
    }
    if (host < 0 || waitpid(host, NULL, WUNTRACED) < 0)
        give_up("start the host");
    bool seized = ptrace(PTRACE_SEIZE, host, 0, options) == 0;
    kill(host, seized ? SIGCONT : SIGKILL);
    if (!seized)
        give_up("trace the host");
    enrol(host, NULL)->role = HOST;
}

static void remove_cgroup(const char *cgroup, void *unused)
{
    (void)unused;
    rmdir(cgroup);
}

void trace(const struct scenario *scenario, struct fault fault, struct run *run)
{
    record = mmap(NULL, sizeof *record, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (record == MAP_FAILED || prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) < 0)
        give_up("get ready to trace");
    memset(run, 0, sizeof *run);
    now = (struct tracing){.fault = fault, .run = run};
    clear_stage();

    start_host(scenario);
    set_alarm(fault.patience ?: USUAL_PATIENCE);
    follow();
    set_alarm(0);

    memcpy(&run->record, record, sizeof *record);
    munmap(record, sizeof *record);
    run->mounts = count_mounts();
    run->cgroups = visit_cgroups(remove_cgroup, NULL); /* or the next run would get the blame */
}
