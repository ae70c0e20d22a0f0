/* A WASI module whose _start calls proc_exit(42), a section to a line. The soak test uses it too.
 */
#pragma once

static const char exiting_module[] = "\0asm\1\0\0\0"
                                     "\1\x08\2\x60\1\x7f\0\x60\0\0"
                                     "\2\x24\1\x16wasi_snapshot_preview1\x09proc_exit\0\0"
                                     "\3\2\1\1"
                                     "\5\3\1\0\1"
                                     "\7\x13\2\6_start\0\1\6memory\2\0"
                                     "\x0a\x08\1\6\0\x41\x2a\x10\0\x0b";
