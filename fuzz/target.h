#pragma once

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* Unlike assert, it holds in every kind of build. */
#define MUST(condition) ((condition) ? (void)0 : abort())

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
