/* Finding what an upper layer changes. The lower one is read only where that has something. */
#pragma once

#include "clerk/scribe.h"

/* Both are folders. Failure is -1 with errno set, and the scribe's path is where. */
int abx_compare_layers(struct abx_scribe *scribe, int upper, int lower);
