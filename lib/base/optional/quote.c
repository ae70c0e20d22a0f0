/* Rewriting text: as a JSON string, or with a part replaced. */
#include <string.h>

#include "base/text.h"

size_t abx_quote(char *out, size_t size, const char *text)
{
    size_t used = 0;
    out[used++] = '"';
    for (size_t left = strlen(text), taken = 0; left > 0; text += taken, left -= taken) {
        char piece[24];
        size_t length = abx_escape(piece, sizeof piece, text, left, ABX_ONE_LINE, &taken);
        size_t needed = length;
        for (size_t i = 0; i < length; i++)
            needed += piece[i] == '"' || piece[i] == '\\';
        if (used + needed + 2 > size)
            break;
        for (size_t i = 0; i < length; i++) {
            if (piece[i] == '"' || piece[i] == '\\')
                out[used++] = '\\';
            out[used++] = piece[i];
        }
    }
    out[used++] = '"';
    out[used] = '\0';
    return used;
}

void abx_replace_all(char *text, size_t length, const char *old, const char *new, size_t size)
{
    for (size_t at = 0; at + size <= length; at++)
        if (memcmp(text + at, old, size) == 0)
            memcpy(text + at, new, size);
}
