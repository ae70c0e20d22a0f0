/* What a guest's kernel, once taken over, can tell the keeper in the deputy's name. */
#include "keeper/optional/census.c"
#include "target.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"
/* clang-format off */
// NOLINTBEGIN(misc-unused-parameters)
void abx_end_sandbox(struct abx_keeper *keeper, int kind, const char *step,
                     const char *message) { keeper->ending = true; }
void abx_mute(struct abx_keeper *keeper, const struct abx_watch *watch) {}
int abx_watch(struct abx_keeper *keeper, struct abx_watch *watch) { return 0; }
const struct abx_slot *abx_newest_command(const struct abx_keeper *keeper) { return NULL; }
uint64_t abx_guest_tasks(const struct abx_processes *all) { return all->count; }
uint64_t abx_cgroup_read(const struct abx_cgroup *cgroup, enum abx_gauge gauge) { return 0; }
int abx_cgroup_limit(struct abx_cgroup *cgroup, const struct abx_limits *limits, uint64_t tasks,
                     sandbox_error *err) { return 0; }
// NOLINTEND(misc-unused-parameters)
/* clang-format on */

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct abx_census sent[2];
    struct input input = {data, size};
    const struct abx_limits limits = {.memory = 1 << 20, .pids = 4};
    struct abx_keeper keeper = {.guest.limits = &limits, .nesting = {.asked = 2, .answered = 1}};
    ABX_AUTO_FD deputy = -1;
    *sent = (struct abx_census){ABX_CENSUS, 2};
    sent->branch_count = (uint32_t)(take_number(&input) % (ABX_MAX_BRANCHES + 2));
    size_t length = abx_census_length(sent) + take_byte(&input);
    damage(&input, sent, sizeof *sent);
    MUST(abx_socket_pair(SOCK_SEQPACKET, &keeper.guest.channel, &deputy) == 0);
    MUST(abx_send(deputy, sent, length, NULL, MSG_DONTWAIT) == 0);

    bool sound = sent->type == ABX_CENSUS && sent->number == 2 && length <= sizeof *sent &&
                 length == abx_census_length(sent);
    MUST(hear(&keeper) == sound && (sound || keeper.ending || sent->type == ABX_READY));
    const struct abx_processes *all = &keeper.nesting.processes;
    MUST(all->count == (sound ? sent->branch_count : 0));
    for (size_t i = 0; i < all->count; i++)
        MUST(all->list[i].cpu >= 0 && all->list[i].cpu <= MOST_CPU && all->list[i].pid < 0);
    MUST(keeper.counters.peak_memory <= limits.memory);
    MUST(!(keeper.nesting.limits_hit &
           ~(uint64_t)(SANDBOX_LIMIT_SCRATCH_SIZE | SANDBOX_LIMIT_TMP_SIZE | SANDBOX_LIMIT_PIDS)));
    close(keeper.guest.channel);
    return 0;
}
