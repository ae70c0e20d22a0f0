/* Reading a lane's socket, and framing what it gives. */
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "bridge/lane.h"
#include "wire/strings.h"

static union {
    struct abx_job job;
    struct abx_report report;
    char bytes[ABX_LARGEST_PIECE];
} piece;

static uint64_t waiting_in(const struct abx_lane *lane)
{
    int count = 0;
    ioctl(lane->socket, FIONREAD, &count);
    return (uint64_t)count;
}

static bool is_held_back(const struct abx_bridge *bridge, const struct abx_lane *lane)
{
    for (unsigned i = 0; i < ABX_COUNT(lane->awaited); i++) {
        const struct abx_lane *leader = abx_lane_leader(bridge, lane, i);
        if (leader && !leader->drained && leader->taken < lane->awaited[i])
            return true;
    }
    return false;
}

bool abx_lane_wants_input(const struct abx_bridge *bridge, const struct abx_lane *lane)
{
    return !lane->drained && lane->taken - lane->credited < ABX_LANE_WINDOW &&
           bridge->outgoing.length < ABX_LANE_WINDOW && !is_held_back(bridge, lane);
}

/* With nothing waiting the stream has ended, and it takes a read to find that out. */
static size_t answers_to_take(const struct abx_bridge *bridge, struct abx_lane *lane)
{
    if (lane->taken >= lane->cleared) {
        uint64_t waiting = waiting_in(lane);
        lane->cleared = lane->taken + ABX_MAX(waiting, 1);
        for (unsigned i = 0; i < ABX_COUNT(lane->awaited); i++) {
            const struct abx_lane *leader = abx_lane_leader(bridge, lane, i);
            lane->awaited[i] = leader ? leader->taken + waiting_in(leader) : 0;
        }
    }
    return is_held_back(bridge, lane) ? 0 : ABX_MIN(lane->cleared - lane->taken, sizeof piece);
}

static int option_of(int socket, int name)
{
    int value = 0;
    getsockopt(socket, SOL_SOCKET, name, &value, &(socklen_t){sizeof value});
    return value;
}

static void announce_file(struct abx_bridge *bridge, int file)
{
    struct stat status;
    bool fits = fstat(file, &status) == 0 && (size_t)status.st_size <= ABX_MAX_STRINGS_SIZE;
    ABX_AUTO_FREE char *bytes = fits ? malloc((size_t)status.st_size + 1) : NULL;
    if (bytes && pread(file, bytes, (size_t)status.st_size, 0) == status.st_size)
        abx_put_frame(bridge, (struct abx_frame){ABX_FRAME_FILE, 0, (uint32_t)status.st_size},
                      bytes);
    else
        bridge->broken = true;
}

static void announce(struct abx_bridge *bridge, int *fd, bool answers)
{
    int type = option_of(*fd, SO_TYPE);
    uint32_t id = bridge->last_id[bridge->outer] + 2;
    uint32_t kind = !bridge->outer           ? ABX_LANE_TCP
                    : type == SOCK_SEQPACKET ? ABX_LANE_MESSAGES
                    : answers                ? ABX_LANE_ANSWERS
                                             : ABX_LANE_STREAM;
    if (type == 0)
        announce_file(bridge, *fd);
    else if (!bridge->outer &&
             bridge->inner_lane_count - bridge->dialled_count >= ABX_MOST_CONNECTED)
        piece.report.errnum = EMFILE; /* only a CONNECT's brings a socket out */
    else if (abx_lane_add(bridge, id, kind, abx_take_fd(fd)))
        abx_put_frame(bridge, (struct abx_frame){ABX_FRAME_OPEN, id, kind}, NULL);
}

static ssize_t take_message(struct abx_bridge *bridge, struct abx_lane *lane)
{
    ABX_AUTO_FDS fds = {0};
    ssize_t length = abx_receive(lane->socket, &piece, sizeof piece, &fds, MSG_DONTWAIT);
    bool interpreter = length == sizeof piece.job && piece.job.interpreter;
    for (size_t i = 0; length > 0 && i < fds.count; i++)
        announce(bridge, &fds.fd[i], interpreter && i == 1 + ABX_ANSWERS);
    lane->taken += length > 0 ? ABX_MESSAGE_OVERHEAD : 0;
    return length;
}

void abx_lane_pick_up(struct abx_bridge *bridge, struct abx_lane *lane)
{
    size_t most = lane->kind == ABX_LANE_ANSWERS ? answers_to_take(bridge, lane) : sizeof piece;
    if (most == 0)
        return;
    ssize_t length = lane->kind == ABX_LANE_MESSAGES
                         ? take_message(bridge, lane)
                         : recv(lane->socket, &piece, most, MSG_DONTWAIT);
    if (length > 0) {
        lane->taken += (uint64_t)length;
        abx_put_frame(bridge, (struct abx_frame){ABX_FRAME_DATA, lane->id, (uint32_t)length},
                      &piece);
    } else if (length == 0 || abx_socket_has_ended(bridge)) {
        lane->drained = true;
        abx_put_frame(bridge, (struct abx_frame){ABX_FRAME_END, lane->id, length < 0}, NULL);
        if (length < 0 || lane->kind == ABX_LANE_MESSAGES)
            abx_lane_go_deaf(bridge, lane);
    }
}
