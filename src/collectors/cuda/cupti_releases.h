/*
 * CUPTI's releases, and the faults in NVIDIA's release notes that we can't avoid. The agent knows a
 * release by cuptiGetVersion, and `doctor` by the number in the file's name.
 */
#ifndef KYMOPROF_COLLECTORS_CUDA_CUPTI_RELEASES_H
#define KYMOPROF_COLLECTORS_CUDA_CUPTI_RELEASES_H

#include <stdint.h>

enum cupti_release {
    CUPTI_12_0 = 18,
    CUPTI_12_6 = 24,
    CUPTI_12_8 = 26,
    CUPTI_12_9 = 27,
    CUPTI_13_0 = 130000,
    CUPTI_13_0_UPDATE_1 = 130001,
    CUPTI_13_1 = 130100,
    CUPTI_13_2 = 130200,
    CUPTI_13_3 = 130300,
    CUPTI_13_4 = 130400,
    CUPTI_13_4_UPDATE_1 = 130401,
};

#define CUPTI_IS_FRAGILE                                                                           \
    "CUPTI 13.0.0 leaves waits for a whole device out of `syncs`, and can crash when asked for "   \
    "its records, so the last few come only at exit(); update it."

/* Maps libcupti.so.YEAR.ISSUE.UPDATE to the first release that has the same faults. */
static inline uint32_t cupti_release_of_file(long year, long issue, long update)
{
    static const struct {
        long file;
        enum cupti_release release;
    } firsts[] = {
        {20260301, CUPTI_13_4_UPDATE_1}, {20260200, CUPTI_13_3}, {20260100, CUPTI_13_2},
        {20250301, CUPTI_13_0_UPDATE_1}, {20250300, CUPTI_13_0}, {0, CUPTI_12_0},
    };
    unsigned i = 0;

    while (firsts[i].file && firsts[i].file > year * 10000 + issue * 100 + update)
        i++;
    return firsts[i].release;
}

/* Returns a warning about long traces with this release, or "" if the release needs none. */
static inline const char *cupti_faults_in_long_traces(uint32_t release)
{
#define CUPTI_USES_MORE_CPU                                                                        \
    "Before 13.4 Update 1, CUPTI can use more and more CPU as a trace grows long"
#define CUPTI_LONG_TRACE_CURE "; for a run of hours, use a later one or --duration."
    if (release >= CUPTI_13_4_UPDATE_1)
        return "";
    if (release >= CUPTI_13_3)
        return CUPTI_USES_MORE_CPU CUPTI_LONG_TRACE_CURE;
    if (release >= CUPTI_13_2)
        return CUPTI_USES_MORE_CPU ", and 13.2 also slows down with use and leaks memory in graphs "
                                   "that copy" CUPTI_LONG_TRACE_CURE;
    return CUPTI_USES_MORE_CPU
        ", and before 13.3 it leaks memory in graphs that copy" CUPTI_LONG_TRACE_CURE;
}

#endif
