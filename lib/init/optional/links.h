/* The links that the options `workspace_link` and `python` ask for. */
#pragma once

#include <agentbox.h>

int abx_link_workspace(const char *path, sandbox_error *err);

/* Makes a folder with links to `program`. Returns 0, or -1 with errno set. */
int abx_link_python(const char *folder, const char *program);
