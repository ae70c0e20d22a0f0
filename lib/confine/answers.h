/* What a rule of syscalls.c can answer, besides an errno. */
#pragma once

/* The call does nothing, and returns success. */
#define ABX_PRETEND (-1)

/* Added to an errno: only a supervised command is refused. */
#define ABX_HELPERS_MAY 0x800

/* The runner decides, or performs the call itself. */
#define ABX_BROKERED ABX_HELPERS_MAY
