#include "ledger/streaks.h"

#include <fcntl.h>
#include <time.h>
#include <unistd.h>

#include "ledger/folder.h"

enum {
    PLACES = 65536,
    MEMORY_SECONDS = 3600
};

struct streak {
    uint64_t session;
    uint32_t length, when;
};

int abx_open_streaks(const char *folder)
{
    return abx_open_state(folder, "sessions-1", "", O_CREAT);
}

uint32_t abx_extend_streak(int table, uint64_t session, bool failed)
{
    struct streak streak = {0};
    off_t place = (off_t)(session % PLACES * sizeof streak);
    uint32_t now = (uint32_t)time(NULL);
    bool running = pread(table, &streak, sizeof streak, place) == sizeof streak &&
                   streak.session == session && now - streak.when < MEMORY_SECONDS;
    uint32_t before = running ? streak.length : 0;
    streak = (struct streak){session, failed ? before + 1 : 0, now};
    if (streak.length != before && pwrite(table, &streak, sizeof streak, place) < 0)
        return failed;
    return streak.length;
}
