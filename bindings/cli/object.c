#include "object.h"

#include <inttypes.h>

#include "escape.h"

static FILE *put_key(struct object *object, const char *key)
{
    (void)fputs(object->empty ? "" : ", ", object->out);
    if (key)
        (void)fprintf(object->out, "\"%s\": ", key);
    object->empty = false;
    return object->out;
}

struct object begin_object(FILE *out)
{
    (void)fputs("{\"version\": 1", out);
    return (struct object){out, false};
}

void end_object(struct object *object)
{
    (void)fputs("}\n", object->out);
}

void put_open(struct object *object, const char *key, char bracket)
{
    (void)fputc(bracket, put_key(object, key));
    object->empty = true;
}

void put_close(struct object *object, char bracket)
{
    (void)fputc(bracket, object->out);
    object->empty = false;
}

void put_null(struct object *object, const char *key)
{
    (void)fputs("null", put_key(object, key));
}

void put_encoded(struct object *object, const char *key, const char *json)
{
    (void)fputs(json[0] ? json : "{}", put_key(object, key));
}

void put_string(struct object *object, const char *key, const char *text)
{
    if (text)
        put_json_bytes(put_key(object, key), text);
    else
        put_null(object, key);
}

void put_text(struct object *object, const char *key, const char *text)
{
    put_string(object, key, text && text[0] ? text : NULL);
}

void put_number(struct object *object, const char *key, uint64_t number)
{
    (void)fprintf(put_key(object, key), "%" PRIu64, number);
}

void put_nonzero(struct object *object, const char *key, uint64_t number)
{
    if (number)
        put_number(object, key, number);
    else
        put_null(object, key);
}

void put_seconds(struct object *object, const char *key, double seconds)
{
    (void)fprintf(put_key(object, key), "%.6f", seconds);
}

void put_truth(struct object *object, const char *key, bool value)
{
    (void)fputs(value ? "true" : "false", put_key(object, key));
}

void put_base64(struct object *object, const char *key, const char *data, size_t length)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    (void)fputc('"', put_key(object, key));
    for (size_t at = 0; at < length; at += 3) {
        unsigned bits = 0;
        for (size_t i = 0; i < 3; i++)
            bits = bits << 8 | (at + i < length ? (unsigned char)data[at + i] : 0U);
        for (size_t i = 0; i < 4; i++)
            (void)fputc(at + i <= length ? digits[bits >> (18 - 6 * i) & 63] : '=', object->out);
    }
    (void)fputc('"', object->out);
}
