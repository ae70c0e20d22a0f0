/* The clauses of a result's message that only some options give rise to. */
#pragma once

#include "host/explain.h"

void abx_say_shortages(struct abx_sentence *sentence, uint64_t hit);
void abx_say_refused_hosts(struct abx_sentence *sentence, const sandbox_job *job,
                           const sandbox_refusal *const *refusals);
void abx_say_end_of_cell(struct abx_sentence *sentence, const sandbox_job *job,
                         const struct abx_answers *answers, const sandbox_result *result);
void abx_say_foreign_files(struct abx_sentence *sentence, const sandbox_result *result);

/* What EACCES and EOVERFLOW may mean. */
#define ABX_FOREIGN_FILE_HINT                                                                      \
    "in a cow mount, a file can't be changed if it or a folder above has another owner or group "  \
    "on the host"
