/* Reading a scenario's audit log. The soak test uses this too. */
#pragma once

#include <stddef.h>

#define LOG "out/log"

/* Of whole records. */
size_t count_records(const char *event);
