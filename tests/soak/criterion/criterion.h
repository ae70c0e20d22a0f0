/*
 * A stand-in for the part of Criterion that the tests use, for AGENTBOX_TSAN only. The real one
 * maps shared memory at addresses that ThreadSanitizer has reserved, and can't start under it.
 */
#pragma once

#include <stddef.h>
#include <stdlib.h>
#include <string.h>

/* A suite's own entry has no name. */
struct stand_in_test {
    const char *suite, *name;
    void (*body)(void);
    void (*init)(void), (*fini)(void);
    unsigned timeout;
    struct stand_in_test *next;
};

void stand_in_add(struct stand_in_test *test);
__attribute__((format(printf, 4, 5))) _Noreturn void
stand_in_end(int status, const char *file, int line, const char *format, ...);

enum {
    STAND_IN_FAILED = 1,
    STAND_IN_SKIPPED = 77
};

#define STAND_IN_ADD(function, ...)                                                                \
    __attribute__((constructor)) static void function(void)                                        \
    {                                                                                              \
        static struct stand_in_test test = {__VA_ARGS__};                                          \
        stand_in_add(&test);                                                                       \
    }

#define TestSuite(group, ...) STAND_IN_ADD(add_##group, .suite = #group, __VA_ARGS__)
#define Test(group, title, ...)                                                                    \
    static void test_##group##_##title(void);                                                      \
    STAND_IN_ADD(add_##group##_##title, .suite = #group, .name = #title,                           \
                 .body = test_##group##_##title, __VA_ARGS__)                                      \
    static void test_##group##_##title(void)

#define cr_skip_test(...) stand_in_end(STAND_IN_SKIPPED, __FILE__, __LINE__, " " __VA_ARGS__)
#define cr_assert_fail(...) stand_in_end(STAND_IN_FAILED, __FILE__, __LINE__, " " __VA_ARGS__)
#define cr_assert(condition, ...) ((condition) ? (void)0 : cr_assert_fail(__VA_ARGS__))
#define cr_assert_not(condition, ...) cr_assert(!(condition), __VA_ARGS__)
#define cr_assert_null(pointer, ...) cr_assert((pointer) == NULL, __VA_ARGS__)
#define cr_assert_not_null(pointer, ...) cr_assert((pointer) != NULL, __VA_ARGS__)
#define cr_assert_eq(left, right, ...) cr_assert((left) == (right), __VA_ARGS__)
#define cr_assert_neq(left, right, ...) cr_assert((left) != (right), __VA_ARGS__)
#define cr_assert_lt(left, right, ...) cr_assert((left) < (right), __VA_ARGS__)
#define cr_assert_leq(left, right, ...) cr_assert((left) <= (right), __VA_ARGS__)
#define cr_assert_gt(left, right, ...) cr_assert((left) > (right), __VA_ARGS__)
#define cr_assert_geq(left, right, ...) cr_assert((left) >= (right), __VA_ARGS__)
#define cr_assert_str_eq(left, right, ...) cr_assert(strcmp(left, right) == 0, __VA_ARGS__)
#define cr_assert_str_neq(left, right, ...) cr_assert(strcmp(left, right) != 0, __VA_ARGS__)
