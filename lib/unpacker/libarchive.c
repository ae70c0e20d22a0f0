#include "unpacker/libarchive.h"

#include <dlfcn.h>

#include "unpacker/failure.h"

struct abx_libarchive abx_archive;

#define NAME_CALL(name) {"archive_" #name, (void **)&abx_archive.name},
static const struct {
    const char *name;
    void **address;
} calls[] = {ABX_ARCHIVE_CALLS(NAME_CALL)};

int abx_load_libarchive(sandbox_error *err)
{
    void *library = dlopen("libarchive.so.13", RTLD_NOW);
    size_t found = 0;
    while (library && found < ABX_COUNT(calls) &&
           (*calls[found].address = dlsym(library, calls[found].name)))
        found++;
    if (found == ABX_COUNT(calls))
        return 0;
    return abx_fail(err, SANDBOX_ERR_UNAVAILABLE, ENOENT, ABX_STEP,
                    "unpacking needs libarchive 3.3.3 or later; install libarchive13 (Debian, "
                    "Ubuntu) or libarchive (Fedora, RHEL): %s",
                    dlerror());
}
