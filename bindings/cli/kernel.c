/* agentbox kernel: hands the checked words to kernel.sh, since the work is other programs'. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli.h"

#define USAGE "agentbox kernel prepare [--data-folder PATH] [PACKAGE.deb | FOLDER]"

extern const char kernel_script[], kernel_script_end[];

static char *join(const char *start, const char *end)
{
    char *text = NULL;
    if (asprintf(&text, "%s%s", start, end) < 0)
        fail("out of memory");
    return text;
}

/* So that no program takes it for a flag. */
static const char *as_path(const char *word)
{
    if (!word[0])
        fail("a path is empty; write: " USAGE);
    return word[0] == '-' ? join("./", word) : word;
}

/* Where the library will look. */
static const char *usual_data_folder(void)
{
    const char *data = secure_getenv("XDG_DATA_HOME");
    const char *home = secure_getenv("HOME");
    if (data && data[0] == '/')
        return join(data, "/agentbox");
    if (home && home[0] == '/')
        return join(home, "/.local/share/agentbox");
    fail("there is no place for the kernel: give --data-folder, or set XDG_DATA_HOME or HOME");
}

int kernel(char **argv)
{
    const char *folder = NULL;
    const struct word_flag flags[] = {{"--data-folder", &folder}, {0}};
    size_t count = read_words(argv, flags, USAGE);
    if (count == 0 || count > 2 || strcmp(argv[0], "prepare") != 0)
        fail("write: " USAGE);
    size_t length = (uintptr_t)kernel_script_end - (uintptr_t)kernel_script;
    char *script = memcpy(allocate(length + 1, 1), kernel_script, length);
    execl("/bin/sh", "sh", "-c", script, "agentbox kernel",
          folder ? as_path(folder) : usual_data_folder(), argv[1] ? as_path(argv[1]) : "", NULL);
    fail("start /bin/sh: %s", strerror(errno));
}
