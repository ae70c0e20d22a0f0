/*
 * For -finstrument-functions: marks each function that runs, in a file named after the program.
 * A shared mapping outlives what gcov's files don't: pivot_root, the filter, _exit and SIGKILL.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define ROOM (16 << 20)

extern const char program_start[] __asm__("__ehdr_start");
void on_entry(void *function) __asm__("__cyg_profile_func_enter");
void on_return(void) __asm__("__cyg_profile_func_exit");

static volatile char *marks;

__attribute__((constructor)) static void open_marks(void)
{
    int folder = open(MARKS, O_PATH | O_CLOEXEC);
    int file = openat(folder, program_invocation_short_name, O_RDWR | O_CLOEXEC);
    if (file < 0 || ftruncate(file, ROOM) < 0)
        abort();
    marks = mmap(NULL, ROOM, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    close(folder);
}

void on_entry(void *function)
{
    marks[(uintptr_t)function - (uintptr_t)program_start] = 1;
}

/* Or the static helper would take both from glibc. */
void on_return(void)
{
}
