/* Vetting the sources of mounts, and preparing those that need the host's privilege. */
#pragma once

#include "init/blueprint.h"
#include "keeper/ids.h"

int abx_prepare_sources(struct abx_blueprint *blueprint, const struct abx_ids *guest,
                        sandbox_error *err);
