/* Damage done on purpose, to show that each check can fail. */
#pragma once

#include "catalog.h"

/* Each returns the number of checks that missed it. */
unsigned run_controls(void);
unsigned run_controls_of(const struct feature *feature);
