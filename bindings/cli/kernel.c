/* agentbox kernel: hands the checked words to kernel.sh, since the work is other programs'. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli.h"

extern const char kernel_script[], kernel_script_end[];

/* So that no program takes it for a flag. */
static const char *as_path(const char *word)
{
    if (!word[0])
        fail("a path is empty; see agentbox kernel prepare --help");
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

int kernel(const struct order *order)
{
    const char *folder = value_of(order, "data-folder");
    const char *source = order->operands[0];
    size_t length = (uintptr_t)kernel_script_end - (uintptr_t)kernel_script;
    char *script = memcpy(allocate(length + 1, 1), kernel_script, length);
    execl("/bin/sh", "sh", "-c", script, "agentbox kernel",
          folder ? as_path(folder) : usual_data_folder(), source ? as_path(source) : "", NULL);
    fail_errno("kernel", "start /bin/sh");
}
