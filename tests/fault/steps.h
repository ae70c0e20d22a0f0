/* The library calls of the scenarios. Each step returns 0 only if its results were right. */
#pragma once

#include <agentbox.h>

#include "machine.h"
#include "scenario.h"

#define CONTENT "the quick brown fox"

#define CALL(call)                                                                                 \
    do {                                                                                           \
        int call_status = (call);                                                                  \
        if (call_status < 0)                                                                       \
            return note_error(#call, call_status);                                                 \
    } while (0)
#define EXPECT(condition)                                                                          \
    do {                                                                                           \
        if (!(condition))                                                                          \
            return complain("wrong result: not %s", #condition);                                   \
    } while (0)
#define REPLY __attribute__((cleanup(free_reply))) sandbox_reply
#define RESULT __attribute__((cleanup(free_result))) sandbox_result
#define CATALOG __attribute__((cleanup(free_catalog))) sandbox_catalog

static inline void free_reply(sandbox_reply **reply)
{
    sandbox_reply_free(*reply);
}

static inline void free_result(sandbox_result **result)
{
    sandbox_result_free(*result);
}

static inline void free_catalog(sandbox_catalog **list)
{
    sandbox_catalog_free(*list);
}

/* Of each sandbox that a host makes. */
extern sandbox_options options;

/* The witness's path in the guest, and its argument. */
extern char witness[], our_namespaces[];

/* Makes what the steps need in the working folder, and removes what they left there. */
void set_stage(void);
void clear_stage(void);

void prepare_steps(void);
void mount_beside_witness(const char *spec); /* or with NULL, the witness alone */

int note_layers(sandbox *box);
int create_sandbox(sandbox **box);
int run_script(sandbox *box, const char *script, const char *wanted);
int take_testimony(const sandbox_result *result);
int hear_witness(sandbox *box, const char *name);
int make_another(sandbox *box, const char *name);
int use_a_spare(sandbox *box, const char *name);
int time_out(sandbox *box, const char *name);
int use_files(sandbox *box, const char *name);
int copy_trees(sandbox *box, const char *name);
