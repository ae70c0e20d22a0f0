/* Asking the user's systemd for a transient, delegated scope. It goes when its last process does.
 */
#pragma once

/* Returns once this process has been moved there, or with -1 and errno. */
int abx_enter_scope(void);
