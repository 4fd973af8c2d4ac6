#include "unit.h"

#include <string.h>

#include "base/array.h"
#include "report/iteration.h"
#include "symbols/demangle.h"

TEST(symbols_become_the_names_in_the_source)
{
    static const char *const cases[][2] = {
        {"_ZN3geo4Mesh6refineEi", "geo::Mesh::refine(int)"},
        {"_ZN3geo4Mesh6refineEi.cold", "geo::Mesh::refine(int)"},
        {"_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write"},
        {"_RNvCs1234_7mycrate3foo", "mycrate::foo"},
        {"parse.isra.0.cold", "parse"},
        {"memcpy@@GLIBC_2.14", "memcpy"},
        {"cache.coldStart", "cache.coldStart"},
        {"_Znonsense", "_Znonsense"},
        {"f", "f"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct buffer name = {0};

        demangle_add(&name, cases[i][0]);
        assert_string_equal(buffer_text(&name), cases[i][1]);
        buffer_free(&name);
    }
}

static struct iteration_mark mark_of(const char *name, const char *chosen)
{
    return iteration_mark_of(name, strlen(name), chosen);
}

TEST(usual_iteration_names_are_recognised)
{
    static const char *const numbered[] = {"ProfilerStep#12", "iteration 12", "Iteration_12",
                                           "iter12", "step: 12"};
    static const char *const ordinary[] = {"step",
                                           "stepper 1",
                                           "iteration 1a",
                                           "optimizer step 1",
                                           "iteration ",
                                           "",
                                           "iteration 99999999999999999999"};

    for (size_t i = 0; i < COUNT_OF(numbered); i++)
        assert_true(mark_of(numbered[i], NULL).strength > 0 &&
                    mark_of(numbered[i], NULL).number == 12);
    for (size_t i = 0; i < COUNT_OF(ordinary); i++)
        assert_int_equal(mark_of(ordinary[i], NULL).strength, 0);
    assert_int_equal(mark_of("frame 4", "frame").number, 4);
    assert_int_equal(mark_of("frames", "frame").strength, 0);
    assert_int_equal(mark_of("iteration 4", "frame").strength, 0);
}

TEST(a_surer_name_displaces_a_weaker_one)
{
    struct iteration_counter counter = {0};
    struct iteration_mark weak = mark_of("step 1", NULL), sure = mark_of("iteration", NULL);

    iteration_begin(&counter, weak);
    assert_true(iteration_counts(&counter, weak.strength));
    assert_int_equal(iteration_begin(&counter, sure), 0);
    iteration_begin(&counter, weak);
    assert_int_equal(iteration_begin(&counter, sure), 1);
    assert_false(iteration_counts(&counter, weak.strength));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(symbols_become_the_names_in_the_source),
        cmocka_unit_test(usual_iteration_names_are_recognised),
        cmocka_unit_test(a_surer_name_displaces_a_weaker_one),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
