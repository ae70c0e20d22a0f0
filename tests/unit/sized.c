/* Programs and libraries of different releases, whose structs differ in length. */
#include <criterion/criterion.h>
#include <string.h>

#include "base/sized.h"

#define TYPE "sandbox_host"

static sandbox_error err;

struct later {
    sandbox_host first;
    uint64_t added;
};

Test(sized, a_later_library_takes_the_first_release)
{
    sandbox_host given = {sizeof given, "a", 1};
    struct later ours = {.added = 7};
    cr_assert_eq(abx_read_sized(&ours, sizeof ours, &given, TYPE, &err), 0);
    cr_assert(ours.first.port == 1 && ours.added == 0);
    given.size -= sizeof given.port;
    cr_assert_eq(abx_read_sized(&ours, sizeof ours, &given, TYPE, &err), SANDBOX_ERR_POLICY);
}

Test(sized, a_later_program_is_refused_only_for_what_it_sets)
{
    struct later given = {{sizeof given, "a", 1}};
    sandbox_host ours;
    cr_assert_eq(abx_read_sized(&ours, sizeof ours, &given, TYPE, &err), 0);
    given.added = 1;
    cr_assert_eq(abx_read_sized(&ours, sizeof ours, &given, TYPE, &err), SANDBOX_ERR_POLICY);
    cr_assert(strstr(err.message, "link a newer library"));
}

Test(sized, a_later_library_writes_no_further_than_the_first_release)
{
    struct later theirs = {{sizeof(sandbox_host)}, 5};
    struct later ours = {{sizeof ours, "a", 1}, 7};
    cr_assert_eq(abx_write_whole(&theirs, &ours, sizeof ours, TYPE, &err), SANDBOX_ERR_POLICY);
    cr_assert_eq(theirs.first.port, 0);
    cr_assert_eq(abx_write_sized(&theirs, &ours, sizeof ours, TYPE, &err), 0);
    cr_assert(theirs.first.size == sizeof(sandbox_host) && theirs.first.port == 1 &&
              theirs.added == 5);
}
