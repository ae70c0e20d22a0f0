/* QEMU's microvm machine, with KVM or by emulation. Nothing elsewhere is particular to QEMU. */
#include <fcntl.h>
#include <inttypes.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "runtime/initramfs.h"
#include "wire/machine.h"

#define MIB (UINT64_C(1) << 20)
#define CODE_CACHE_MIB 128
#define TEXT(value) #value
#define NUMBER(value) TEXT(value)
#define CLOCK_FOLDER ABX_ROOM_TMP "/clock"

/* The guest's tree is made of many filesystems, whose inode numbers would collide. */
#define SHARE(tag, path, more)                                                                     \
    "-fsdev", ("local,id=" tag ",path=" path ",security_model=none,multidevs=remap" more),         \
        "-device", ("virtio-9p-device,fsdev=" tag ",mount_tag=" tag)

/* The first process's end is a panic, a panic is a reset, and a reset ends QEMU. The kernel is
 * silent, or its trace would bury what that process said. */
#define KERNEL_WORDS                                                                               \
    "console=ttyS0 loglevel=0 panic=-1 reboot=t pci=off 8250.nr_uarts=1 i8042.nokbd i8042.noaux "  \
    "no_timer_check audit=0 lsm=landlock,yama cryptomgr.notests "                                  \
    "rcupdate.rcu_expedited=1"

enum {
    MOST_CPUS = 64,
    MOST_FILE_THREADS = 64, /* the size of QEMU's pool */
};

static unsigned cpu_count(const struct abx_limits *limits)
{
    cpu_set_t allowed;
    int there = sched_getaffinity(0, sizeof allowed, &allowed) < 0 ? 1 : CPU_COUNT(&allowed);
    uint64_t wanted = limits->millicpus / 1000 + (limits->millicpus % 1000 != 0);
    return (unsigned)ABX_MAX(1, ABX_MIN(wanted, (uint64_t)ABX_MIN(there, MOST_CPUS)));
}

/* A machine has a size even if the sandbox has no limit. */
static uint64_t guest_memory(const struct abx_limits *limits)
{
    struct sysinfo host = {0};
    sysinfo(&host);
    return ABX_MIN(limits->memory, (uint64_t)host.totalram * host.mem_unit / 4 * 3);
}

/* The kernel's image and tables, what it keeps for each page, and what it keeps free. */
static uint64_t kernel_memory(const struct abx_limits *limits)
{
    return 128 * MIB + guest_memory(limits) / 16 + 2 * MIB * cpu_count(limits);
}

static uint64_t extra_memory(const struct abx_limits *limits)
{
    return kernel_memory(limits) + 96 * MIB;
}

static uint64_t extra_emulated_memory(const struct abx_limits *limits)
{
    return extra_memory(limits) + (CODE_CACHE_MIB + 64) * MIB;
}

static uint64_t tasks(const struct abx_limits *limits)
{
    return cpu_count(limits) + MOST_FILE_THREADS + 8;
}

/* The file server holds a descriptor for each file that the guest has open or mapped. */
static void raise_file_limit(void)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
}

/* The console takes the standard streams, so the trunk moves. Returns where to. */
static int free_standard_streams(void)
{
    ABX_AUTO_FD trunk = fcntl(STDIN_FILENO, F_DUPFD, STDERR_FILENO + 1);
    ABX_AUTO_FD nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (trunk < 0 || nothing < 0 || dup2(nothing, STDIN_FILENO) < 0 ||
        dup2(STDERR_FILENO, STDOUT_FILENO) < 0)
        return -1;
    return abx_take_fd(&trunk);
}

struct settings {
    const char *accelerator, *cpu;
    char cpus[16], memory[32], trunk[48], kernel_words[1024];
    struct abx_link initramfs;
};

/* Without a clock chip, the kernel would wait two seconds for one. */
static void execute(const char *program, const struct settings *settings)
{
    /* clang-format off */
    const char *const argv[] = {
        program, "-nodefaults", "-no-user-config", "-no-reboot", "-display", "none", "-nic", "none",
        "-sandbox", "on,obsolete=deny,elevateprivileges=deny,spawn=deny,resourcecontrol=deny",
        "-machine", "microvm,acpi=on,pit=off,pic=off,rtc=on,mem-merge=off,dump-guest-core=off",
        "-accel", settings->accelerator, "-cpu", settings->cpu,
        "-smp", settings->cpus, "-m", settings->memory,
        "-kernel", (ABX_ROOM_KERNEL), "-initrd", settings->initramfs.text,
        "-append", settings->kernel_words, "-serial", "stdio",
        "-global", "virtio-mmio.force-legacy=false",
        "-chardev", settings->trunk,
        "-device", "virtio-serial-device,max_ports=2", "-device", "virtserialport,chardev=trunk",
        SHARE(ABX_SHARE_ROOT, ABX_ROOM_GUEST, ",readonly=on"),
        SHARE(ABX_SHARE_LIVE, ABX_ROOM_GUEST, ""),
        SHARE(ABX_SHARE_CLOCK, CLOCK_FOLDER, ""),
        NULL};
    /* clang-format on */
    execve(program, (char *const *)argv, (char *const[]){NULL});
}

#define PRINT(field, ...) (void)snprintf(field, sizeof(field), __VA_ARGS__)

static void start(const char *program, const struct abx_limits *limits, int helper,
                  struct settings *settings, const char *more_kernel_words)
{
    ABX_AUTO_FD initramfs = abx_make_initramfs(helper);
    ABX_AUTO_FD trunk = initramfs < 0 ? -1 : free_standard_streams();
    if (trunk < 0 || fcntl(initramfs, F_SETFD, 0) < 0 || mkdir(CLOCK_FOLDER, 0700) < 0)
        return;
    settings->initramfs = abx_link_to(initramfs);
    PRINT(settings->cpus, "%u", cpu_count(limits));
    PRINT(settings->memory, "%" PRIu64 "M", (guest_memory(limits) + kernel_memory(limits)) / MIB);
    PRINT(settings->trunk, "socket,id=trunk,fd=%d", trunk);
    PRINT(settings->kernel_words, KERNEL_WORDS " %s -- " ABX_IN_MACHINE, more_kernel_words);
    raise_file_limit();
    execute(program, settings);
}

static void become_with_kvm(const char *program, const struct abx_policy *policy, int helper)
{
    /* Without nested virtual machines, which are much of what a guest could attack in KVM. */
    struct settings settings = {.accelerator = "kvm", .cpu = "host,-vmx,-svm"};
    start(program, &policy->limits, helper, &settings, "");
}

#ifdef __x86_64__
static uint64_t count_cycles(void)
{
    return __builtin_ia32_rdtsc();
}

static const char *const programs[] = {"/usr/local/bin/qemu-system-x86_64",
                                       "/usr/bin/qemu-system-x86_64", NULL};
#define HOW_TO_GET "apt-get install qemu-system-x86"
#else
static uint64_t count_cycles(void)
{
    return 0;
}

static const char *const programs[] = {NULL};
#define HOW_TO_GET "the microvm and emulated levels are for x86-64 alone; use gvisor"
#endif

struct reading {
    uint64_t cycles;
    int64_t time;
};

/* The best of several, since this process may be interrupted between the two. */
static struct reading read_both_clocks(void)
{
    struct reading best = {0};
    uint64_t least = UINT64_MAX;
    for (int i = 0; i < 8; i++) {
        uint64_t before = count_cycles();
        int64_t time = abx_now();
        uint64_t doubt = count_cycles() - before;
        if (doubt < least)
            best = (struct reading){before + doubt / 2, time};
        least = ABX_MIN(least, doubt);
    }
    return best;
}

/* An emulated CPU counts the host's cycles. Its kernel can't time them on a busy host. */
static uint64_t cycles_per_millisecond(void)
{
    struct reading first = read_both_clocks();
    abx_poll(NULL, 0, abx_after(5 * ABX_MILLISECOND));
    struct reading last = read_both_clocks();
    return (uint64_t)((double)(last.cycles - first.cycles) * ABX_MILLISECOND /
                      (double)(last.time - first.time));
}

static void become_emulated(const char *program, const struct abx_policy *policy, int helper)
{
    /* One thread runs all CPUs: with more, QEMU can run stale code after the kernel has patched
     * itself. The string instructions that the CPU would call fast are emulated byte by byte. */
    struct settings settings = {.accelerator = "tcg,thread=single,tb-size=" NUMBER(CODE_CACHE_MIB),
                                .cpu = "max,-erms,-fsrm,-la57,-svm"};
    char words[128];
    PRINT(words, "mitigations=off tsc=reliable rodata=off tsc_early_khz=%" PRIu64,
          cycles_per_millisecond());
    start(program, &policy->limits, helper, &settings, words);
}

const struct abx_runtime abx_qemu = {
    .name = "QEMU",
    .programs = programs,
    .how_to_get = HOW_TO_GET,
    .device = "/dev/kvm",
    .extra_memory = extra_memory,
    .tasks = tasks,
    .become = become_with_kvm,
};

const struct abx_runtime abx_qemu_emulated = {
    .name = "QEMU",
    .programs = programs,
    .how_to_get = HOW_TO_GET,
    .extra_memory = extra_emulated_memory,
    .tasks = tasks,
    .become = become_emulated,
};
