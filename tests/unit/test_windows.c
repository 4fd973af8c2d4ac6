/* The parts of the Windows build that Wine can't reach, or that need no Windows. */
#include "base/text.h"
#include "collectors/common/device/reader.h"
#include "record/recording.h"
#include "unit.h"

TEST(words_are_quoted_as_windows_programs_read_them)
{
    static const char *const cases[][2] = {
        {"plain", "plain"},
        {"", "\"\""},
        {"C:\\a\\", "C:\\a\\"},
        {"C:\\a b\\", "\"C:\\a b\\\\\""},
        {"say \"x\"", "\"say \\\"x\\\"\""},
        {"a\\\"b", "\"a\\\\\\\"b\""},
        {"a&b", "\"a&b\""},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct buffer line = {0};

        text_add_windows_word(&line, cases[i][0]);
        assert_string_equal(buffer_text(&line), cases[i][1]);
        buffer_free(&line);
    }
}

extern const struct collector nvtx_collector, cuda_collector;

/* Returns the coverage of a process that is not tracked by perf events, as on Windows. */
static struct coverage coverage_of(const struct collector *collector, bool is_32_bit,
                                   bool has_driver)
{
    static struct area_header header;
    struct record_options options = {.collectors = &(struct collector_list){&collector, 1},
                                     .traced = 1,
                                     .program = (char *[]){"app", NULL}};
    struct area area = {&header};
    struct recording *recording = calloc(1, sizeof *recording);
    struct process *process = calloc(1, sizeof *process + sizeof recording->counts);
    struct coverage coverage = {0};

    REQUIRE(recording && process);
    process->traits = is_32_bit ? TRAIT_32_BIT : 0;
    recording_init(recording, &options, &(struct job){0}, &area, NULL, 0);
    recording_open_collectors(recording);
    if (collector == &cuda_collector)
        ((struct device_collector *)recording->runs[0].state)->absence =
            has_driver ? NULL : "No driver.";
    collector->describe_process(recording->runs, process, &coverage);
    recording_free(recording);
    free(recording);
    free(process);
    return coverage;
}

TEST(a_32_bit_process_is_told_as_missed_where_it_may_have_used_cuda)
{
    assert_int_equal(coverage_of(&cuda_collector, true, true).status, COVERAGE_UNAVAILABLE);
    assert_non_null(strstr(coverage_of(&cuda_collector, true, true).detail, "32-bit"));
    assert_false(coverage_of(&cuda_collector, true, false).concerns_source);
    assert_false(coverage_of(&cuda_collector, false, true).concerns_source);
}

TEST(a_32_bit_process_is_told_as_missed_by_nvtx)
{
    assert_int_equal(coverage_of(&nvtx_collector, true, false).status, COVERAGE_UNAVAILABLE);
    assert_non_null(strstr(coverage_of(&nvtx_collector, true, false).detail, "32-bit"));
    assert_int_equal(coverage_of(&nvtx_collector, false, false).status, COVERAGE_COLLECTED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(words_are_quoted_as_windows_programs_read_them),
        cmocka_unit_test(a_32_bit_process_is_told_as_missed_where_it_may_have_used_cuda),
        cmocka_unit_test(a_32_bit_process_is_told_as_missed_by_nvtx),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
