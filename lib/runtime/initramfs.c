#include "runtime/initramfs.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/file.h"
#include "wire/machine.h"

#define DRIVERS ABX_ROOM_GUEST ABX_KERNEL_FOLDER "/modules"

static int pad(int archive, size_t length)
{
    return abx_write_all(archive, "\0\0\0", -length % 4);
}

/* In cpio's "newc" format, as root's, with one link. */
static int add_entry(int archive, const char *name, unsigned mode, const void *data, size_t size)
{
    char header[256];
    int length = snprintf(header, sizeof header, "070701%08x%08x%016x%08x%08x%08zx%032x%08zx%08x%s",
                          0, mode, 0, 1, 0, size, 0, strlen(name) + 1, 0, name);
    ABX_TRY(abx_write_all(archive, header, (size_t)length + 1));
    ABX_TRY(pad(archive, (size_t)length + 1));
    ABX_TRY(abx_write_all(archive, data, size));
    return pad(archive, size);
}

static int add_file(int archive, const char *name, unsigned rights, int file)
{
    struct stat status;
    ABX_TRY(fstat(file, &status));
    size_t size = (size_t)status.st_size;
    void *data = mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0);
    if (data == MAP_FAILED)
        return -1;
    int result = add_entry(archive, name, S_IFREG | rights, data, size);
    munmap(data, size);
    return result;
}

static int add_driver(int archive, size_t number, const char *file_name)
{
    char path[sizeof DRIVERS + NAME_MAX + 1];
    char name[32];
    (void)snprintf(path, sizeof path, DRIVERS "/%s", file_name);
    (void)snprintf(name, sizeof name, ABX_BOOT_DRIVER, number);
    ABX_AUTO_FD file = open(path, O_RDONLY | O_CLOEXEC);
    return file < 0 ? -1 : add_file(archive, name, 0400, file);
}

static int is_visible(const struct dirent *entry)
{
    return entry->d_name[0] != '.';
}

static int add_drivers(int archive)
{
    ABX_AUTO_FREE struct dirent **entries = NULL;
    int count = scandir(DRIVERS, &entries, is_visible, alphasort);
    int status = count < 0 ? -1 : 0;
    for (int i = 0; i < count; i++) {
        status = status ?: add_driver(archive, (size_t)i, entries[i]->d_name);
        free(entries[i]);
    }
    return status;
}

static int add_seed(int archive)
{
    char seed[ABX_BOOT_SEED_SIZE];
    if (getrandom(seed, sizeof seed, 0) != sizeof seed)
        return -1;
    return add_entry(archive, ABX_BOOT_SEED, S_IFREG | 0400, seed, sizeof seed);
}

int abx_make_initramfs(int helper)
{
    ABX_AUTO_FD archive = memfd_create("initramfs", MFD_CLOEXEC);
    ABX_TRY(archive);
    ABX_TRY(add_file(archive, "init", 0755, helper));
    ABX_TRY(add_drivers(archive));
    ABX_TRY(add_seed(archive));
    ABX_TRY(add_entry(archive, "TRAILER!!!", 0, "", 0));
    return abx_take_fd(&archive);
}
