#include "wasi/code.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/file.h"
#include "wasi/wasmtime.h"
#include "wire/strings.h"
#include "wire/wasi.h"

/* Its size is 0 unless the file is sealed. */
static struct abx_vector map(int file)
{
    struct stat status;
    if (!abx_is_sealed(file) || fstat(file, &status) < 0 || status.st_size == 0)
        return (struct abx_vector){0};
    void *data = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE | MAP_POPULATE, file, 0);
    if (data == MAP_FAILED)
        abx_give_up("the module can't be mapped: %s", abx_errno_text(errno));
    return (struct abx_vector){(size_t)status.st_size, data};
}

static void *compile(void *engine)
{
    void *module = NULL;
    struct abx_vector source = map(ABX_WASI_MODULE);
    if (source.size == 0)
        abx_give_up("no module was given");
    abx_insist(abx_api.wasmtime_module_new(engine, source.data, source.size, &module),
               "the module is invalid", ABX_CANNOT_START);
    munmap(source.data, source.size);
    return module;
}

/* Wasmtime turns down code from another version of itself, or for another processor. */
void *abx_load_module(void *engine)
{
    void *module = NULL;
    flock(ABX_WASI_CODE, LOCK_SH);
    if (abx_is_sealed(ABX_WASI_CODE) &&
        !abx_api.wasmtime_module_deserialize_file(engine, abx_link_to(ABX_WASI_CODE).text, &module))
        return module;
    struct abx_vector code = map(ABX_WASI_CODE); /* with no /proc, it has to be copied */
    if (code.size == 0)
        return compile(engine);
    void *error = abx_api.wasmtime_module_deserialize(engine, code.data, code.size, &module);
    munmap(code.data, code.size);
    return error ? compile(engine) : module;
}

/* The host's copy comes first, so that it is there by the time that the module has run. */
void abx_deliver_code(void *engine)
{
    static const int files[] = {ABX_WASI_COPY, ABX_WASI_CODE};
    struct abx_vector code;
    abx_insist(abx_api.wasmtime_module_serialize(compile(engine), &code), "save the code",
               ABX_CANNOT_START);
    for (size_t i = 0; i < ABX_COUNT(files); i++)
        if (abx_write_all(files[i], code.data, code.size) < 0 || abx_seal(files[i]) < 0)
            abx_give_up("save the code: %s", abx_errno_text(errno));
    flock(ABX_WASI_CODE, LOCK_UN);
}
