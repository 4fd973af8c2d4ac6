#include "base/text.h"
#include "report/format/time_map.h"
#include "unit.h"

enum { ROUNDS = 300, PROBES = 200 };

static int64_t random_below(int64_t limit)
{
    return (int64_t)(next_random() % (uint64_t)limit);
}

struct truth {
    int64_t offset_ns, parts_per_million, length_ns;
};

static int64_t true_time(struct truth truth, int64_t raw_ns)
{
    return raw_ns + truth.offset_ns + raw_ns * truth.parts_per_million / 1000000;
}

/* Each reading is off by up to its own error bound. The last reading may be long before the end. */
static struct time_map read_clocks(struct truth truth)
{
    struct time_map map = {0};
    int64_t count = 1 + random_below(12);

    for (int64_t i = 0; i < count; i++) {
        int64_t raw_ns = random_below(truth.length_ns), error_ns = 1000 + random_below(50000);
        int64_t offset_ns =
            true_time(truth, raw_ns) - raw_ns + random_below(2 * error_ns) - error_ns;

        REQUIRE(ARRAY_PUSH(&map.points, (struct time_point){raw_ns, offset_ns, error_ns + 1}));
    }
    return map;
}

TEST(times_stay_in_order_and_within_the_stated_bound)
{
    for (int round = 0; round < ROUNDS; round++) {
        struct truth truth = {random_below(100 * NS_PER_SECOND), random_below(400) - 200,
                              NS_PER_MS + random_below(100 * NS_PER_SECOND)};
        struct time_map map = read_clocks(truth);
        int64_t bound_ns = time_map_fit(&map, 0, truth.length_ns);

        for (int probe = 0; probe < PROBES; probe++) {
            int64_t raw_ns = random_below(truth.length_ns), time_ns = time_map_apply(&map, raw_ns);
            int64_t back_ns = time_map_invert(&map, time_ns);

            assert_true(llabs(time_ns - true_time(truth, raw_ns)) <= bound_ns);
            assert_true(time_map_apply(&map, raw_ns + 1) >= time_ns);
            assert_int_equal(time_map_apply(&map, back_ns), time_ns);
            assert_true(time_map_apply(&map, back_ns - 1) < time_ns);
        }
        free(map.points.items);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(times_stay_in_order_and_within_the_stated_bound),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
