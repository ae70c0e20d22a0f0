/* PID 1 of a sandbox: it builds the guest's world, locks itself in, and then forks runners. */
#pragma once

#include "init/blueprint.h"

void abx_init_main(struct abx_blueprint *blueprint);
