#include <fcntl.h>
#include <string.h>

#include "cli.h"

static const struct {
    unsigned verbs;
    int (*perform)(const struct order *order);
} performers[] = {
    {RUN, run},
    {RUN_CODE, run_code},
    {MCP, mcp},
    {DOCTOR, doctor},
    {DIFF, diff},
    {APPLY, apply},
    {DISCARD, discard},
    {VOLUMES, volume},
    {IMAGES, image},
    {KERNEL_PREPARE, kernel},
    {TENANT_VERBS, tenant},
    {AUDIT, audit},
};

/* Or the first descriptor opened would become a standard stream. */
static void fill_closed_streams(void)
{
    for (int fd = 0; fd < 3; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR | O_CLOEXEC) < 0)
            fail_errno("streams", "open /dev/null");
}

static int perform(const struct order *order)
{
    size_t i = 0;
    while (!(performers[i].verbs & order->verb->bit))
        i++;
    return performers[i].perform(order);
}

int main(int argc, char **argv)
{
    static struct order order;
    fill_closed_streams();
    if (argc > 1 && strcmp(argv[1], "--version") == 0) {
        printf("agentbox %s\n", sandbox_version());
        finish_output("the version");
        return 0;
    }
    order.settings = allocate((size_t)argc + 1, sizeof *order.settings);
    order.operands = (const char **)allocate((size_t)argc + 1, sizeof *order.operands);
    bool understood = read_order(&order, argv + (argc > 0));
    if (order.wants_help) {
        print_help(order.candidates);
        finish_output("the help");
        return 0;
    }
    plan_report(value_of(&order, "result"));
    if (!understood)
        fail("%s", order.mistake);
    return perform(&order);
}
