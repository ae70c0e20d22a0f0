/* The library calls of the scenarios. Each step returns 0 only if its results were right. */
#pragma once

#include <agentbox.h>

/* Makes what the steps need in the working folder, and removes what they left there. */
void set_stage(void);
void clear_stage(void);

void prepare_steps(void);
int create_sandbox(sandbox **box);
int hear_witness(sandbox *box, const char *name);
int make_another(sandbox *box, const char *name);
int use_a_spare(sandbox *box, const char *name);
int time_out(sandbox *box, const char *name);
int use_files(sandbox *box, const char *name);
int copy_trees(sandbox *box, const char *name);
