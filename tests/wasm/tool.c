/* The WASI module that the tests and the benchmark run. Its first argument says what it does. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int complain(const char *path)
{
    (void)fprintf(stderr, "%s: %s\n", path, strerror(errno));
    return 1;
}

static int list(char **words)
{
    for (; *words; words++)
        printf("[%s]\n", *words);
    return 0;
}

static int show_environment(char **words)
{
    (void)words;
    return list(environ);
}

static int cat(char **words)
{
    char chunk[4096];
    FILE *file = words[0] && strcmp(words[0], "-") != 0 ? fopen(words[0], "re") : stdin;
    if (!file)
        return complain(words[0]);
    for (ssize_t length; (length = read(fileno(file), chunk, sizeof chunk)) > 0;)
        if (fwrite(chunk, 1, (size_t)length, stdout) == 0 || fflush(stdout) != 0)
            return complain("stdout");
    return 0;
}

static int put(char **words)
{
    FILE *file = fopen(words[0], "we");
    return file && fputs(words[1], file) >= 0 && fclose(file) == 0 ? 0 : complain(words[0]);
}

static int leave(char **words)
{
    exit((int)strtol(words[0], NULL, 10));
}

static int trap(char **words)
{
    (void)words;
    __builtin_trap();
}

static int spin(char **words)
{
    for (char *volatile *word = words; *word;)
        continue;
    return 0;
}

/* So many MiB. */
static int fill(char **words)
{
    size_t size = strtoul(words[0], NULL, 10) << 20;
    volatile char *memory = malloc(size);
    for (size_t at = 0; memory && at < size; at += 4096)
        memory[at] = 1;
    return memory ? 0 : complain("malloc");
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        int (*act)(char **);
    } acts[] = {{"echo", list},  {"env", show_environment},
                {"cat", cat},    {"put", put},
                {"exit", leave}, {"trap", trap},
                {"spin", spin},  {"fill", fill}};
    for (size_t i = 0; argc > 1 && i < sizeof acts / sizeof *acts; i++)
        if (strcmp(argv[1], acts[i].name) == 0)
            return acts[i].act(argv + 2);
    return list(argv);
}
