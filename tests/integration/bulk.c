/* Large amounts of data. */
#include <sys/resource.h>

#include "support.h"

#define LARGE (50 * MIB)

SUITE(bulk);

Test(bulk, fifty_mebibytes_pass_through_stdin_and_stdout)
{
    const char *data = pattern(LARGE);
    const sandbox_result *result =
        run(new_box(NULL, NULL), ARGV("cat"),
            COMMAND(.input = data, .input_length = LARGE, .max_output = LARGE));
    cr_assert(result->ok && !result->truncated && result->out.length == LARGE);
    cr_assert_eq(memcmp(result->out.data, data, LARGE), 0);
}

Test(bulk, fifty_mebibytes_pass_through_the_file_calls)
{
    const char *data = pattern(LARGE);
    const char *copy = host_path("copy");
    sandbox_reply *reply = NULL;
    sandbox *box = new_box(NULL, NULL);
    OK(sandbox_write_file(box, "first", data, LARGE, &err));
    OK(sandbox_copy_out(box, "first", copy, NULL, &err));
    OK(sandbox_copy_in(box, copy, "second", NULL, &err));
    OK(sandbox_read_file(box, "second", &reply, &err));
    cr_assert(reply->length == LARGE && memcmp(reply->data, data, LARGE) == 0);
    sandbox_reply_free(reply);
}

static long peak_kibibytes(void)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss;
}

Test(bulk, ten_gibibytes_of_output_take_no_more_memory_than_the_cap)
{
    sandbox *box = new_box(NULL, NULL);
    cr_assert(sh(box, "head -c 20M /dev/zero")->truncated);
    long before = peak_kibibytes();
    size_t count = nested() ? 128 : 10240;
    const sandbox_result *result =
        sh(box, text("dd if=/dev/zero bs=1M count=%zu status=none", count));
    cr_assert(result->ok && result->out.total == count * MIB && result->out.length == 8 * MIB);
    cr_assert_lt(peak_kibibytes() - before, 48 * 1024);
}
