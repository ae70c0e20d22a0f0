#include "gauge/victims.h"

#include <stdio.h>

#include "base/file.h"

/* oom_score_adj: each point weighs as much as a thousandth of the limit. */
enum {
    NEWEST_SCORE = 1000,
    OLDER_SCORE = 50
};

/* `branch` is 0 for any. */
static struct abx_process *heaviest(struct abx_processes *all, int branch, uint64_t *total)
{
    struct abx_process *found = NULL;
    *total = 0;
    for (struct abx_process *each = all->list; each < all->list + all->count; each++) {
        if (!abx_is_guest(each) || (branch != 0 && each->branch != branch))
            continue;
        *total += each->weight;
        if (!found || each->weight > found->weight)
            found = each;
    }
    return found;
}

uint64_t abx_shed_memory(const struct abx_view *view, struct abx_processes *all, int newest,
                         uint64_t excess)
{
    uint64_t total = 0;
    uint64_t kills = 0;
    heaviest(all, newest, &total);
    int branch = total >= excess ? newest : 0;
    for (struct abx_process *victim; excess > 0 && (victim = heaviest(all, branch, &total));
         kills++) {
        abx_process_kill(view, victim);
        victim->alive = false;
        excess -= ABX_MIN(excess, victim->weight);
    }
    return kills;
}

bool abx_rank_victims(const struct abx_view *view, int runner_score,
                      const struct abx_processes *all, int newest)
{
    int older = ABX_MIN(runner_score + OLDER_SCORE, NEWEST_SCORE);
    bool reached = false;
    for (size_t i = 0; i < all->count; i++) {
        char path[40];
        bool is_newest = all->list[i].branch == newest;
        if (!abx_is_guest(&all->list[i]))
            continue;
        (void)snprintf(path, sizeof path, "%d/oom_score_adj", all->list[i].pid);
        if (abx_write_text_at(view->proc, path, "%d", is_newest ? NEWEST_SCORE : older) == 0)
            reached |= is_newest;
    }
    return reached;
}
