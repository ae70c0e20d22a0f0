/* What the proxy and the tracer share: their start, their confinement, and their talk with the
 * keeper. */
#pragma once

#include "wire/messages.h"
#include "wire/sentry.h"

/* Exits if there is none. */
void abx_await_charter(struct abx_charter *charter, struct abx_fds *fds);

/* Gives up every right, and every file but `readable`, which ends with NULL. */
int abx_confine_sentry(const struct abx_charter *charter, const char *const *readable,
                       sandbox_error *err);

/* Tells the keeper how the start went, and exits if `status` is a failure. */
void abx_report_ready(int status, const sandbox_error *err);

/* The calls from here on are safe from any thread. */
void abx_tell(const struct abx_attempt *attempt);

/* Counts a new attempt. False past max_connections, which is told once for each command. */
bool abx_admit(const struct abx_attempt *attempt);

/* Counts and tells one that is refused at once. */
void abx_turn_away(struct abx_attempt attempt, enum abx_cause cause);

/* Answers the keeper, after calling `catch_up`. False when the keeper wants the sentry to end. */
bool abx_answer_keeper(void (*catch_up)(void));

struct abx_attempt abx_attempt_at(const char *name, uint16_t port, enum abx_protocol protocol);
