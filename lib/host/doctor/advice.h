/* Why a layer is absent, and what puts it in force. */
#pragma once

#include "host/doctor/survey.h"

struct abx_situation {
    const sandbox_options *options; /* with their defaults */
    sandbox_info found;             /* of a sandbox that started with them, but for `require` */
    struct abx_survey machine;
};

struct abx_fix {
    char text[512];
};

/* For a layer that is absent. The text is empty if there is a good reason for that. */
struct abx_fix abx_advise(uint64_t layer, const struct abx_situation *situation);
