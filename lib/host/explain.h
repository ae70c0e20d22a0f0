/* How a command ended, in a sentence that a person or a model can act on. */
#pragma once

#include "host/job.h"

void abx_explain(const sandbox_job *job, const sandbox_result *result, char *text, size_t size);
