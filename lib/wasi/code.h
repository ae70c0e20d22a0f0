/* From the attachments of wire/wasi.h to compiled code, and back. */
#pragma once

/* Returns the module: the host's code for it if there is any, and else compiled here. */
void *abx_load_module(void *engine);

/* Compiles the module into both of the files that are for its code. */
void abx_deliver_code(void *engine);
