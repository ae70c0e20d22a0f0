/* What can be typed: the verbs, the flags, and a command line sorted into them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

enum {
    RUN = 1 << 0,
    RUN_CODE = 1 << 1,
    MCP = 1 << 2,
    DOCTOR = 1 << 3,
    DIFF = 1 << 4,
    APPLY = 1 << 5,
    DISCARD = 1 << 6,
    VOLUME_CREATE = 1 << 7,
    VOLUME_LIST = 1 << 8,
    VOLUME_REMOVE = 1 << 9,
    IMAGE_PULL = 1 << 10,
    IMAGE_IMPORT = 1 << 11,
    IMAGE_LIST = 1 << 12,
    IMAGE_REMOVE = 1 << 13,
    KERNEL_PREPARE = 1 << 14,
    TENANT_USAGE = 1 << 15,
    TENANT_RESET = 1 << 16,
    AUDIT = 1 << 17,

    EVERY_VERB = (1 << 18) - 1,
    RUNS = RUN | RUN_CODE,
    MAKERS = RUNS | MCP | DOCTOR, /* of a sandbox */
    VOLUMES = VOLUME_CREATE | VOLUME_LIST | VOLUME_REMOVE,
    FETCHES = IMAGE_PULL | IMAGE_IMPORT,
    IMAGES = FETCHES | IMAGE_LIST | IMAGE_REMOVE,
    TENANT_VERBS = TENANT_USAGE | TENANT_RESET,
};

struct verb {
    unsigned bit;
    const char *name; /* one word or two */
    const char *operands;
    size_t least, most;
    const char *help;
};

/* Where a flag's value goes. */
enum route {
    TO_VERB,    /* which asks for it by name */
    TO_OPTIONS, /* sandbox_options_set */
    TO_LIST,    /* it can be repeated */
};

struct flag {
    const char *name;
    const char *value; /* empty for a switch */
    const char *help;
    unsigned verbs;
    enum route route;
    const char *heading; /* of the group that starts here */
};

/* verbs.c and flags.c: each ends with a zeroed one. */
extern const struct verb verbs[];
extern const struct flag flags[];

struct setting {
    const struct flag *flag;
    const char *value;
};

struct order {
    unsigned candidates;     /* the verbs that the words so far can mean */
    const struct verb *verb; /* once there is just one */
    bool wants_help;
    struct setting *settings; /* in the order typed; ends with a zeroed one */
    const char **operands;    /* ends with NULL */
    char mistake[1024];
};

/* words.c. `words` follow the program's name, and `order` has zeroed room for as many and one more.
 * On a mistake it returns false, and `order` has what stood before it. */
bool read_order(struct order *order, char *const *words);
bool is_flag(const struct setting *setting, const char *name);
/* The last one given, or NULL. */
const char *value_of(const struct order *order, const char *name);
bool is_on(const struct order *order, const char *name);
/* 1 for yes, 0 for no and -1 for neither. */
int read_switch(const char *value);

/* help.c: for a set of verbs. */
void print_help(unsigned wanted);
