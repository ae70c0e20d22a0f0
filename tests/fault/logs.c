#include "logs.h"

#include <stdio.h>
#include <string.h>

size_t count_records(const char *event)
{
    char line[4100];
    char mark[48];
    size_t count = 0;
    (void)snprintf(mark, sizeof mark, ",\"event\":\"%s\",", event);
    FILE *log = fopen(LOG, "re");
    while (log && fgets(line, sizeof line, log))
        count += line[0] == '{' && strstr(line, mark) && strstr(line, "}\n");
    if (log)
        (void)fclose(log);
    return count;
}
