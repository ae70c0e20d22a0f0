/* The steward's hold on its template. */
#pragma once

#include "keeper/keeper.h"

struct abx_template {
    pid_t pid;              /* 0 if none is running */
    struct abx_ids ids;     /* once there is a user namespace for it */
    sandbox_error obstacle; /* a message, once it is known that this pool can have none */
};

/*
 * Starts it and waits for its imports, unless `link` is closed first. It sets the heritage's
 * `users` and the commission's `template`. It fails if the modules are at fault; anything else is
 * an obstacle.
 */
int abx_start_template(struct abx_template *template, struct abx_heritage *heritage, int link,
                       sandbox_error *err);
void abx_stop_template(struct abx_template *template, struct abx_commission *commission);
