#include "tracer.h"

#include <errno.h>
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
#include "limits_seen.h"
#include "logs.h"
#include "machine.h"
#include "registers.h"
#include "steps.h"

enum {
    USUAL_PATIENCE = 20,
    MAX_PROCESSES = 256,
    CALL_STOP = SIGTRAP | 0x80
};

struct process {
    pid_t pid;
    struct part part;
    bool alive;
    bool naming;   /* itself, in the call that it is in */
    bool tampered; /* with the call that it is in */
};

static struct tracing {
    const struct scenario *scenario;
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

static struct process *enrol(pid_t pid, const struct process *parent)
{
    if (now.count == MAX_PROCESSES)
        give_up("follow so many processes");
    now.processes[now.count] =
        (struct process){pid, part_at_birth(pid, parent ? &parent->part : NULL), .alive = true};
    return &now.processes[now.count++];
}

static bool kill_newest(enum role role)
{
    for (size_t i = now.count; i-- > 0;)
        if (now.processes[i].alive && now.processes[i].part.role == role)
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
    enum role role = process->part.role;
    if (call < 0 || role >= ROLES ||
        !(role == HOST ? record->host_exposed : record->helpers_exposed))
        return;
    unsigned nth = ++now.run->calls[role][call];
    bool chosen = role == fault->role && call == fault->call;
    now.run->all_calls++;
    if (fault->kind == KILL && !record->struck && now.run->all_calls >= fault->nth)
        record->struck = kill_newest(fault->role);
    if (chosen &&
        (fault->kind == FAIL ? nth == fault->nth : fault->kind == PRETEND && nth >= fault->nth))
        tamper(process);
}

/* An id of its own differs each time, so only its range is shown. */
static long range_of(long id)
{
    return id >> 28 ? id >> 28 << 28 : id;
}

/* A guest can't see its cgroup's limits or its ids on the host, so they are read before its first
 * instruction. */
static void inspect_guest(pid_t guest)
{
    char limits[sizeof now.run->outside_view];
    siginfo_t unused;
    int used =
        snprintf(limits, sizeof limits, "user %#lx\ngroup %#lx\nno_new_privs %ld\nseccomp %ld\n",
                 range_of(status_of(guest, "Uid:")), range_of(status_of(guest, "Gid:")),
                 status_of(guest, "NoNewPrivs:"), status_of(guest, "Seccomp:"));
    read_cgroup_limits(guest, now.scenario->guests_vary, limits + used,
                       sizeof limits - (size_t)used);
    if (ptrace(PTRACE_GETSIGINFO, guest, 0, &unused) < 0) /* killed, so it never runs */
        return;
    now.run->guests_differ |= now.saw_guest && strcmp(limits, now.run->outside_view) != 0;
    memcpy(now.run->outside_view, limits, sizeof limits);
    now.saw_guest = true;
}

static void recast(struct process *process, struct part part)
{
    if ((part.role == GUEST || part.role == OUTSIDER) && process->part.role == RUNNER)
        inspect_guest(process->pid);
    process->part = part;
}

static void on_call(struct process *process)
{
    struct __ptrace_syscall_info info;
    if (ptrace(PTRACE_GET_SYSCALL_INFO, process->pid, sizeof info, &info) < 0)
        return;
    if (info.op == PTRACE_SYSCALL_INFO_ENTRY) {
        process->naming = info.entry.nr == SYS_prctl && info.entry.args[0] == PR_SET_NAME;
        on_entry(process, classify_call(info.entry.nr, info.entry.args));
    } else if (process->tampered) {
        replace_result(process->pid, now.fault.kind == FAIL ? -errno_for_call(now.fault.call) : 0);
        process->tampered = false;
        process->part.settled |= process->naming;
    } else if (process->naming) {
        recast(process, part_by_name(process->pid, process->part));
    }
}

static void on_exec(struct process *process)
{
    recast(process, part_after_exec(process->pid, process->part));
    if (process->part.role != GUEST || !is_a_command(process->pid))
        return;
    now.run->commands++;
    now.run->unlogged |= now.scenario->logged && count_records("start") < now.run->commands;
}

static void on_event(struct process *process, int event)
{
    unsigned long child = 0;
    if (event == PTRACE_EVENT_EXEC)
        on_exec(process);
    else if (event >= PTRACE_EVENT_FORK && event <= PTRACE_EVENT_CLONE &&
             ptrace(PTRACE_GETEVENTMSG, process->pid, 0, &child) == 0 && !find((pid_t)child))
        enrol((pid_t)child, process);
}

/* Stops are what a run's time goes into, so only those that may be needed are asked for. */
static bool needs_watching(const struct process *process)
{
    if (process->tampered || !process->part.settled)
        return true;
    if (process->part.role == GUEST || (record->struck && now.fault.kind != PRETEND))
        return false;
    return now.fault.kind == NO_FAULT || now.fault.kind == KILL ||
           process->part.role == now.fault.role;
}

static void on_stop(pid_t pid, int status)
{
    /* A thread or a child can report before its parent does. */
    struct process *process = find(pid)
                                  ?: enrol(pid, find((pid_t)status_of(pid, "Tgid:"))
                                                    ?: find((pid_t)status_of(pid, "PPid:")));
    long signal = 0;
    if (status >> 16)
        on_event(process, status >> 16);
    else if (WSTOPSIG(status) == CALL_STOP)
        on_call(process);
    else
        signal = WSTOPSIG(status);
    if (signal == SIGSEGV || signal == SIGBUS || signal == SIGABRT || signal == SIGILL)
        now.run->crash = (int)signal;
    if (process->part.role == OUTSIDER) /* gVisor may trace its own children */
        process->alive = ptrace(PTRACE_DETACH, pid, 0, signal) < 0;
    else
        ptrace(needs_watching(process) ? PTRACE_SYSCALL : PTRACE_CONT, pid, 0, signal);
}

/* Returns whether there was any. An outsider isn't traced, so its id may be another's by now. */
static bool kill_all(void)
{
    bool any = false;
    if (now.run->ending == ENDED)
        now.run->ending = now.processes[0].alive ? HOST_HUNG : HELPER_LINGERED;
    for (size_t i = 0; i < now.count; i++)
        if (now.processes[i].alive)
            any |= kill(now.processes[i].pid, SIGKILL) == 0;
    return any;
}

static void on_end(struct process *process)
{
    process->alive = false;
    if (process->part.role == MOLD)
        record->mold_is_done = true;
}

static void follow(void)
{
    int status = 0;
    for (pid_t pid; (pid = waitpid(-1, &status, __WALL)) > 0 || errno == EINTR;) {
        if (pid > 0 && WIFSTOPPED(status))
            on_stop(pid, status);
        else if (pid > 0)
            on_end(find(pid) ?: enrol(pid, NULL));
        if (out_of_time && !kill_all() && pid < 0)
            return;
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
    const long events = PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK |
                        PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXEC | PTRACE_O_EXITKILL;
    pid_t host = fork();
    if (host == 0) {
        (void)raise(SIGSTOP);
        play(scenario);
        _exit(0);
    }
    if (host < 0 || waitpid(host, NULL, WUNTRACED) < 0)
        give_up("start the host");
    bool seized = ptrace(PTRACE_SEIZE, host, 0, events) == 0;
    kill(host, seized ? SIGCONT : SIGKILL);
    if (!seized)
        give_up("trace the host");
    enrol(host, NULL)->part = (struct part){HOST, .settled = true};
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
    now = (struct tracing){.scenario = scenario, .fault = fault, .run = run};
    clear_stage();
    if (scenario->stage)
        scenario->stage();

    start_host(scenario);
    set_alarm(fault.patience ?: USUAL_PATIENCE);
    follow();
    set_alarm(0);

    memcpy(&run->record, record, sizeof *record);
    munmap(record, sizeof *record);
    run->finding = scenario->examine ? scenario->examine(run) : NULL;
    run->mounts = count_mounts();
    run->cgroups = visit_cgroups(remove_cgroup, NULL); /* or the next run would get the blame */
}
