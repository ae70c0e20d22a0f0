/* The system call filters as libseccomp made them, before lib/confine/shrink.c. */
#pragma once

#include <linux/filter.h>

#include "confine/filter.h"

struct sock_fprog unshrunk_program(const struct abx_filter *filter);
