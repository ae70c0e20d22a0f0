/* How a command ended, in a sentence that a person or a model can act on. */
#pragma once

#include "host/job.h"

/* `answers` is NULL but for a cell. */
void abx_explain(const sandbox_job *job, const struct abx_answers *answers,
                 const sandbox_result *result, char *text, size_t size);

/* What EOVERFLOW means there. */
#define ABX_FOREIGN_FILE_HINT                                                                      \
    "a cow mount can't change a file or folder that has another owner or group on the host"
