#include "cli.h"

/* The library has already spelled out any control character. */
void put_string(FILE *out, const char *text)
{
    (void)fputc('"', out);
    for (; *text; text++)
        (void)fprintf(out, "%s%c", *text == '"' || *text == '\\' ? "\\" : "", *text);
    (void)fputc('"', out);
}

const char *truth(uint32_t value)
{
    return value ? "true" : "false";
}
