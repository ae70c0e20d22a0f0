/* Starting a pool's template: Python, in a tree like a guest's, with one capability. */
#pragma once

#include "init/blueprint.h"

/*
 * In a new process: enters the user namespace `users` and runs the interpreter that the file
 * `strings` describes, with blueprint->channel as its orders. It returns only if it fails.
 */
int abx_become_template(struct abx_blueprint *blueprint, int users, int strings,
                        sandbox_error *err);
