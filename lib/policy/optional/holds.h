/* The locks that keep an image, volumes and a `changes` folder for a sandbox, or for a pool and all
 * of its. */
#pragma once

#include <stdbool.h>

struct abx_holds;

/* Takes the descriptor, and makes the set if there is none. False if memory ran out. */
bool abx_holds_add(struct abx_holds *_Atomic *holds, int lock);

/* Both take NULL. The last to drop them releases the locks. */
struct abx_holds *abx_holds_share(struct abx_holds *holds);
void abx_holds_drop(struct abx_holds *holds);
