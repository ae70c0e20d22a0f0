#include "keeper/scratch.h"

#include "gauge/tmpfs.h"
#include "keeper/optional/survey.h"

uint64_t abx_scratch_used(const struct abx_guest *guest)
{
    return guest->in_place ? guest->scratch.bytes + guest->tmp.bytes
                           : abx_tmpfs_used(guest->windows, guest->limits);
}

uint64_t abx_scratch_limits_hit(const struct abx_guest *guest)
{
    return guest->in_place ? abx_folder_limits_hit(guest)
                           : abx_tmpfs_limits_hit(guest->windows, guest->limits);
}
