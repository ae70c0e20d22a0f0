/* --help, from the tables. */
#include <stdio.h>

#include "verbs.h"

enum {
    COLUMN = 31
};

static const struct {
    unsigned verbs;
    const char *text;
} notes[] = {
    {MAKERS, "A LEVEL is one of:\n"
             "  namespaces  the host's kernel, with namespaces, seccomp and Landlock\n"
             "  landlock    for places with no user namespaces\n"
             "  auto        the first of those two that starts\n"
             "  gvisor      a second kernel in user space; needs runsc\n"
             "  microvm     a virtual machine; needs QEMU, KVM and agentbox kernel prepare\n"
             "  emulated    the same without KVM, for tests: it adds no boundary\n"
             "  wasm        WASI modules and Pyodide, and no native programs"},
    {MAKERS | FETCHES,
     "A SIZE reads as 512m or 1.5g, and a TIME as 30, 500ms or 2m. Any limit can be 'unlimited'."},
    {MAKERS, "A flag with a + can be repeated."},
    {RUNS, "The exit status of a run is the command's, or else:\n"
           "  124  out of time            126  couldn't be started    128+N  killed by signal N\n"
           "  125  agentbox itself failed 127  no such program        137    out of memory"},
};

static bool has_flags(unsigned verb)
{
    const struct flag *flag = flags;
    while (flag->name && !(flag->verbs & verb))
        flag++;
    return flag->name != NULL;
}

static void print_usage(unsigned wanted)
{
    const char *lead = "Usage:";
    for (const struct verb *verb = verbs; verb->name; verb++) {
        if (!(verb->bit & wanted))
            continue;
        printf("%-6s agentbox %s%s%s%s\n", lead, verb->name,
               has_flags(verb->bit) ? " [OPTION...]" : "", verb->operands[0] ? " " : "",
               verb->operands);
        lead = "";
    }
    if (wanted == EVERY_VERB)
        puts("       agentbox --version\n"
             "       agentbox [VERB] --help    with a verb, only the options that it takes");
    putchar('\n');
    for (const struct verb *verb = verbs; verb->name; verb++)
        if (verb->bit & wanted)
            puts(verb->help);
}

static void print_flags(unsigned wanted)
{
    const char *heading = NULL;
    for (const struct flag *flag = flags; flag->name; flag++) {
        heading = flag->heading ?: heading;
        if (!(flag->verbs & wanted))
            continue;
        if (heading)
            printf("\n%s\n", heading);
        heading = NULL;
        int width = printf("  --%s%s%s%s", flag->name, flag->value[0] ? " " : "", flag->value,
                           flag->route == TO_LIST ? " +" : "");
        printf("%s%*s  %s\n", width > COLUMN ? "\n" : "", width > COLUMN ? COLUMN : COLUMN - width,
               "", flag->help);
    }
}

void print_help(unsigned wanted)
{
    print_usage(wanted);
    print_flags(wanted);
    for (size_t i = 0; i < COUNT_OF(notes); i++)
        if (notes[i].verbs & wanted)
            printf("\n%s\n", notes[i].text);
}
