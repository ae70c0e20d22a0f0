/* A tree with no mounts is made from a mold, once a host has asked for it twice. */
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "catalog.h"
#include "steps.h"

static sandbox_request delivery = {sizeof delivery, SANDBOX_ACTION_WRITE, .path = witness,
                                   .mode = 0700};

static void configure(void)
{
    struct stat status;
    int file = open(witness, O_RDONLY | O_CLOEXEC);
    if (file < 0 || fstat(file, &status) < 0)
        give_up(witness);
    delivery.length = (size_t)status.st_size;
    delivery.data = mmap(NULL, delivery.length, PROT_READ, MAP_PRIVATE, file, 0);
    if (delivery.data == MAP_FAILED)
        give_up(witness);
    close(file);
    memcpy(witness, "./witness", sizeof "./witness");
    options.mounts = NULL;
    options.mount_count = 0;
}

static int deliver_and_hear(sandbox *box, const char *name)
{
    CALL(sandbox_call(box, &delivery, NULL, &err));
    return hear_witness(box, name);
}

/* The second orders the mold, the third a spare that is made from it, and the fourth gets that. */
static int use_a_mold(sandbox *box, const char *name)
{
    sandbox *other = NULL;
    int status = make_another(box, name);
    /* After a fault there may never be one. */
    for (int i = 0; i < 5000 && !record->mold_is_done && (!record->struck || i < 50); i++)
        usleep(1000);
    status = status ?: make_another(box, name) ?: create_sandbox(&other) ?: deliver_and_hear(other, name);
    CALL(sandbox_destroy(other, &err));
    return status;
}

const struct feature molds = {
    {"molds", use_a_mold, ROLE(SPAWNER) | ROLE(KEEPER) | ROLE(INIT) | ROLE(MOLD),
     .configure = configure, .hear = deliver_and_hear},
    .killed = true,
    {{"a writable mold", "a layer differs", .role = MOLD, .call = "mount_setattr"}},
};
