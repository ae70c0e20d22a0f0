/*
 * A build tool: compiles the tables of syscalls.c with libseccomp and writes them as a C header, so
 * that no sandbox pays for compiling and the helper doesn't carry the compiler.
 */
#include <linux/filter.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "base/cleanup.h"
#include "confine/shrink.h"
#include "confine/syscalls.h"
#include "wire/messages.h"

static void check(long status, const char *what)
{
    if (status >= 0)
        return;
    (void)fprintf(stderr, "compile_filters: %s failed (%ld)\n", what, status);
    exit(1);
}

/* These came after libseccomp 2.5.4, and have one number on every architecture. */
static int number_of(const char *name)
{
    static const struct {
        const char *name;
        int number;
    } newer[] = {{"fchmodat2", 452}, {"map_shadow_stack", 453}, {"mseal", 462}};
    for (size_t i = 0; i < ABX_COUNT(newer); i++)
        if (strcmp(name, newer[i].name) == 0)
            return newer[i].number;
    return seccomp_syscall_resolve_name(name);
}

static void add_rule(scmp_filter_ctx filter, const struct abx_rule *rule, const char *name)
{
    int number = number_of(name);
    if (number == __NR_SCMP_ERROR)
        check(-1, name);
    if (number < 0) /* not on this architecture */
        return;
    unsigned count = rule->when[1].op ? 2 : rule->when[0].op ? 1 : 0;
    uint32_t errnum = rule->errnum == ABX_PRETEND ? 0 : (uint32_t)rule->errnum;
    uint32_t action = rule->errnum ? SCMP_ACT_ERRNO(errnum) : SCMP_ACT_ALLOW;
    check(seccomp_rule_add_array(filter, action, number, count, rule->when), name);
}

static void add_rules(scmp_filter_ctx filter, const struct abx_rule *rules)
{
    for (; rules && rules->names; rules++) {
        ABX_AUTO_FREE char *names = strdup(rules->names);
        char *rest = names;
        check(names ? 0 : -1, "strdup");
        for (const char *name; (name = strsep(&rest, " "));)
            add_rule(filter, rules, name);
    }
}

static void append(struct abx_program *program, uint32_t otherwise, const struct abx_rule *rules,
                   const struct abx_rule *more_rules)
{
    const uint32_t binary_search = 2;
    scmp_filter_ctx filter = seccomp_init(otherwise);
    check(filter ? 0 : -1, "seccomp_init");
    check(seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS), "bad arch");
    check(seccomp_attr_set(filter, SCMP_FLTATR_CTL_OPTIMIZE, binary_search), "optimise");
    add_rules(filter, rules);
    add_rules(filter, more_rules);

    ABX_AUTO_FD file = memfd_create("filter", MFD_CLOEXEC);
    check(seccomp_export_bpf(filter, file), "export");
    size_t room = (BPF_MAXINSNS - program->length) * sizeof(struct sock_filter);
    ssize_t size = pread(file, program->code + program->length, room, 0);
    check(size > 0 && (size_t)size < room ? 0 : -1, "reading the filter back");
    program->length += (size_t)size / sizeof(struct sock_filter);
    seccomp_release(filter);
}

/*
 * libseccomp can't allow a call except for some arguments. So each stage of refusals is a filter of
 * its own, and wherever that would allow, it jumps to the next stage instead.
 */
static void append_refusals(struct abx_program *program, const struct abx_rule *rules,
                            const struct abx_rule *more_rules)
{
    append(program, SCMP_ACT_ALLOW, rules, more_rules);
    for (size_t i = 0; i < program->length; i++)
        if (program->code[i].code == (BPF_RET | BPF_K) && program->code[i].k == SCMP_ACT_ALLOW)
            program->code[i] =
                (struct sock_filter)BPF_STMT(BPF_JMP | BPF_JA, (uint32_t)(program->length - i - 1));
}

static void write_program(FILE *out, const char *name, const struct abx_program *program)
{
    check(fprintf(out, "static const struct sock_filter %s[] = {\n", name), "write");
    for (const struct sock_filter *step = program->code; step < program->code + program->length;
         step++)
        check(fprintf(out, "    {%#x, %u, %u, %#x},\n", step->code, step->jt, step->jf, step->k),
              "write");
    check(fputs("};\n", out), "write");
}

static void write_filter(FILE *out, const char *name, const struct abx_rule *more_refusals,
                         bool in_place)
{
    static struct abx_program program;
    program.length = 0;
    append_refusals(&program, abx_refused_calls, more_refusals);
    if (in_place)
        append_refusals(&program, abx_refused_in_place, abx_brokered_calls);
    else
        append_refusals(&program, abx_refused_in_namespaces, NULL);
    append(&program, SCMP_ACT_ERRNO(ENOSYS), abx_allowed_calls, NULL);
    abx_shrink(&program, seccomp_arch_native());

    write_program(out, name, &program);
}

static void write_sentry_filter(FILE *out)
{
    static struct abx_program program;
    append(&program, SCMP_ACT_ERRNO(ENOSYS), abx_sentry_calls, NULL);
    write_program(out, "sentry_filter", &program);
}

static void write_names(FILE *out)
{
    check(fputs("static const char call_names[][24] = {\n", out), "write");
    for (int number = 0; number < ABX_CALL_NUMBERS; number++) {
        ABX_AUTO_FREE char *name = seccomp_syscall_resolve_num_arch(SCMP_ARCH_NATIVE, number);
        check(name ? fprintf(out, "    \"%.23s\",\n", name)
                   : fprintf(out, "    \"syscall_%d\",\n", number),
              "write");
    }
    check(fputs("};\n", out), "write");
}

int main(int argc, char **argv)
{
    FILE *filters = argc == 3 ? fopen(argv[1], "we") : NULL;
    FILE *names = filters ? fopen(argv[2], "we") : NULL;
    check(names ? 0 : -1, "opening the outputs");
    /* Otherwise it asks the kernel that does the build, which may be an emulator's, or old. */
    check(seccomp_api_set(3), "choosing the level that has KILL_PROCESS");
    write_filter(filters, "usual_filter", NULL, false);
    write_filter(filters, "no_setuid_filter", abx_refused_setuid_calls, false);
    write_filter(filters, "in_place_filter", abx_refused_setuid_calls, true);
    write_sentry_filter(filters);
    write_names(names);
    check(fclose(filters) | fclose(names), "write");
    return 0;
}
