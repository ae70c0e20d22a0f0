/* Feeds a target every prefix of each line of a seeds file, in which \xNN stands for a byte. */
#include <stdio.h>

#include "target.h"

static size_t decode(const char *line, uint8_t *bytes)
{
    size_t size = 0;
    for (; *line && *line != '\n'; line++) {
        bytes[size++] = (uint8_t)*line;
        if (line[0] == '\\' && line[1] == 'x' && line[2] && line[3]) {
            bytes[size - 1] = (uint8_t)strtoul((char[]){line[2], line[3], 0}, NULL, 16);
            line += 3;
        }
    }
    return size;
}

int main(int argc, char **argv)
{
    static char line[64 << 10]; /* for the longest input that fuzz/run makes, all in escapes */
    static uint8_t bytes[sizeof line];
    int lines = 0;
    FILE *seeds = argc == 2 ? fopen(argv[1], "re") : NULL;
    MUST(seeds);
    for (; fgets(line, sizeof line, seeds); lines++) {
        for (size_t size = decode(line, bytes); size > 0; size--) {
            uint8_t *exact = malloc(size); /* so that ASan sees a read past the end */
            MUST(exact);
            LLVMFuzzerTestOneInput(memcpy(exact, bytes, size), size);
            free(exact);
        }
    }
    return fclose(seeds) != 0 || lines == 0;
}
