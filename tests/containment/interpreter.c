/* An interpreter that the code has taken over, against the host that reads its answers. */
#include <sys/resource.h>

#include "breach.h"

SUITE(interpreter);

#define FRAMES                                                                                     \
    "import os, struct, time\nhead = lambda kind, size: struct.pack('II', kind, size)\n"           \
    "def say(kind, body=b''): os.write(3, head(kind, len(body)) + body)\n"

static long peak_kib(void)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss;
}

Test(interpreter, forged_answers_neither_bloat_nor_hang_the_host)
{
    const char *const garbled[] = {
        "say(2); os.write(3, head(4, 2**32 - 1))",
        "for _ in range(9999): say(2)",
        "say(2)\nfor _ in range(9999): say(4, b'a/b\\0')",
        "for _ in range(200): say(2); say(4, b'a/b\\0' + b'x' * 60000)",
        "say(6, b'system\\0{}')", /* a tool that wasn't offered */
    };
    sandbox *box = watched_box(NULL);
    SAME(value_of(box, FRAMES "say(3); say(4, b'text/plain\\0control')"), "control");
    long before = peak_kib();
    for (size_t i = 0; i < COUNT(garbled); i++) {
        const sandbox_result *result =
            run_code(box, text(FRAMES "%s\ntime.sleep(30)", garbled[i]), CODE(.max_output = MIB));
        ENDED(result, SANDBOX_REASON_SIGNALED, 137);
        HAS(result->message, "made no sense");
        cr_assert(result->state_lost);
    }
    cr_assert_lt(peak_kib() - before, 64 << 10);
}

Test(interpreter, one_that_goes_deaf_or_mute_is_killed_at_the_timeout)
{
    sandbox *box = watched_box(NULL);
    value_of(box, FRAMES "import signal");
    const sandbox_result *result =
        run_code(box,
                 "signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())\n"
                 "say(2); os.write(3, head(4, 9) + b'a'); os.close(3); end = time.time() + 60\n"
                 "while time.time() < end: os.write(1, b'x' * 65536)",
                 CODE(.timeout = patience() / 20, .max_output = 16));
    ENDED(result, SANDBOX_REASON_TIMEOUT, 124);
    cr_assert(result->state_lost && result->out.length == 16 && result->wall_time < 30);
}
