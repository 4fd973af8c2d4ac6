#ifndef KYMOPROF_TESTS_UNIT_H
#define KYMOPROF_TESTS_UNIT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#define TEST(name) static void name(__attribute__((unused)) void **state)

/* Unlike cmocka's assertions, this macro tells static analyzers that a failure does not return. */
#define REQUIRE(condition)                                                                         \
    ((condition) ? (void)0 : (_assert_true(0, #condition, __FILE__, __LINE__), abort()))

/* Seeded, so that a failure can be repeated. */
static inline uint64_t next_random(void)
{
    static uint64_t seed = 0x2545f4914f6cdd1du;

    seed ^= seed << 13;
    seed ^= seed >> 7;
    seed ^= seed << 17;
    return seed;
}

#endif
