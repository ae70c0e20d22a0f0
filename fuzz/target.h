/* What the fuzz targets share: cutting an input into values, and checks that several make. */
#pragma once

#include <agentbox.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* Unlike assert, it holds in every kind of build. */
#define MUST(condition) ((condition) ? (void)0 : broken(__FILE__, __LINE__, #condition))

__attribute__((noreturn)) void broken(const char *file, int line, const char *condition);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Once it runs out, it yields zeros and empty strings. */
struct input {
    const uint8_t *data;
    size_t size;
};

uint8_t take_byte(struct input *input);
void take_bytes(struct input *input, void *out, size_t size);

/* One byte below 0xf8 is itself. From there up, it announces one to eight more. */
uint64_t take_number(struct input *input);

/* Up to the next NUL. The caller frees it. */
char *take_text(struct input *input);

/* The same, but each of the first 64 stars is 250 letters, which brings PATH_MAX within reach. */
char *take_long_text(struct input *input);

/* Overwrites a few of a sound message's bytes: a count, then an offset and a byte for each. */
void damage(struct input *input, void *message, size_t size);

/* Whether it is UTF-8 with no control but those in `allowed`. It shares no code with lib/. */
bool is_clean(const char *text, const char *allowed);

/* Absolute, with no ".", "..", doubled slash or slash at the end. */
bool is_normal_path(const char *path);

void check_error(int status, const sandbox_error *err);

/* The caller frees it. Of `data`, it is what a stream capped at `limit` keeps. */
char *head_and_tail(const char *data, size_t length, size_t limit);

int count_descriptors(void);
