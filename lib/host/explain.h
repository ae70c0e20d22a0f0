/* How a command ended, in a sentence that a person or a model can act on. */
#pragma once

#include "host/job.h"

/* `answers` is NULL but for a cell. */
void abx_explain(const sandbox_job *job, const struct abx_answers *answers,
                 const sandbox_result *result, char *text, size_t size);

struct abx_sentence {
    char text[2048];
};

/* These add to it. */
__attribute__((format(printf, 2, 3))) void abx_say(struct abx_sentence *sentence,
                                                   const char *format, ...);
void abx_say_ending(struct abx_sentence *sentence, const sandbox_job *job,
                    const sandbox_result *result);
