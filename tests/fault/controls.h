/* Damage done on purpose, to show that each check can fail. */
#pragma once

/* Returns the number of checks that missed it. */
unsigned run_controls(void);
