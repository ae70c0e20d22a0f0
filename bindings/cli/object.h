/* The command's JSON: always one object, on one line, that starts with its version. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

struct object {
    FILE *out;
    bool empty; /* the innermost object or list has nothing yet */
};

struct object begin_object(FILE *out);
void end_object(struct object *object);

/* In a list, `key` is NULL. */
void put_open(struct object *object, const char *key, char bracket);
void put_close(struct object *object, char bracket);

/* NULL is null. For the second so is empty text, and for the third zero. */
void put_string(struct object *object, const char *key, const char *text);
void put_text(struct object *object, const char *key, const char *text);
void put_nonzero(struct object *object, const char *key, uint64_t number);
void put_null(struct object *object, const char *key);
/* `json` is an object that the library wrote, or empty for one with nothing in it. */
void put_encoded(struct object *object, const char *key, const char *json);
void put_number(struct object *object, const char *key, uint64_t number);
void put_seconds(struct object *object, const char *key, double seconds);
void put_truth(struct object *object, const char *key, bool value);
void put_base64(struct object *object, const char *key, const char *data, size_t length);
