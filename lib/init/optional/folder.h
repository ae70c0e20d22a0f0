/* The private folder of the landlock level, which stands in for the guest's tree. */
#pragma once

#include "broker/broker.h"
#include "init/blueprint.h"
#include "wire/messages.h"

/* The parts that the guest can write to. */
#define ABX_OWN_PLACES 3
extern const char *const abx_own_places[ABX_OWN_PLACES];

/* Makes it, and makes it the working folder. */
int abx_folder_make(const struct abx_policy *policy, sandbox_error *err);

/* Tells it which places the guest may change. The working folder is the workspace. */
int abx_brief_broker(struct abx_broker *broker, const struct abx_blueprint *blueprint);

/* Once no guest is left. Returns whether it is gone. */
bool abx_folder_remove(const struct abx_policy *policy);
