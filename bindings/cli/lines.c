#include "lines.h"

#include <ctype.h>
#include <errno.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "cli.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static void read_more(struct lines *lines)
{
    lines->end -= lines->start;
    memmove(lines->buffer, lines->buffer + lines->start, lines->end);
    lines->start = 0;
    ssize_t length = read(lines->fd, lines->buffer + lines->end, sizeof lines->buffer - lines->end);
    if (length < 0 && errno == EAGAIN) /* someone else made it non-blocking */
        poll(&(struct pollfd){lines->fd, POLLIN, 0}, 1, -1);
    else if (length < 0 && errno != EINTR)
        fail("read %s: %s", lines->name, strerror(errno));
    lines->end += length > 0 ? (size_t)length : 0;
    lines->exhausted = length == 0;
}

/* A mark can start any line, once files have been joined. */
static void trim(struct line *line)
{
    size_t mark = strlen(BYTE_ORDER_MARK);
    size_t skipped =
        line->length >= mark && memcmp(line->text, BYTE_ORDER_MARK, mark) == 0 ? mark : 0;
    while (skipped < line->length && isspace((unsigned char)line->text[skipped]))
        skipped++;
    line->text += skipped;
    line->length -= skipped;
}

bool next_line(struct lines *lines, struct line *line)
{
    const char *newline = NULL;
    bool dropped = false;
    while (!(newline = memchr(lines->buffer + lines->start, '\n', lines->end - lines->start)) &&
           !lines->exhausted) {
        if (lines->end - lines->start > LONGEST_LINE) {
            dropped = true;
            lines->start = lines->end;
        }
        read_more(lines);
    }
    const char *text = lines->buffer + lines->start;
    size_t length = newline ? (size_t)(newline - text) : lines->end - lines->start;
    if (!newline && length == 0 && !dropped)
        return false;
    bool overlong = dropped || length > LONGEST_LINE;
    *line = (struct line){text, overlong ? 0 : length, overlong, newline != NULL};
    lines->start += length + line->ended;
    lines->number++;
    trim(line);
    return true;
}
