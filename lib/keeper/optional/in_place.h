/* What the landlock level needs of the kernel, of the mounts and of the keeper. */
#pragma once

#include "ids/ids.h"
#include "init/blueprint.h"
#include "keeper/guest.h"

/* Refuses what the level can't hold or give, chooses the guest's ids, and readies the keeper. */
int abx_prepare_in_place(struct abx_blueprint *blueprint, struct abx_ids *ids, sandbox_error *err);

/* Before and after init is killed. The second returns whether every process is gone. */
void abx_let_init_clear_up(const struct abx_guest *guest);
bool abx_clear_in_place(struct abx_guest *guest);
