/* The smallest preloaded collector, to copy from. It adds up the seeds that srand is given. */
#include "collectors/common/agent_coverage.h"
#include "collectors/seeds/wire.h"

enum seeds_count { COUNT_SEEDS = FIRST_OWN_COUNT, COUNT_SUM, SEEDS_COUNT_LIMIT };

extern const struct preload_rule seeds_preload;

static uint32_t read_records(void *reader, void *thread, const uint8_t *bytes, uint32_t size,
                             uint64_t until)
{
    int64_t *counts = ((struct agent_thread *)thread)->counts;
    struct seed_record record;
    uint32_t used = 0;

    (void)reader;
    for (; size - used >= sizeof record; used += sizeof record) {
        memcpy(&record, bytes + used, sizeof record);
        if (record.header.kind != RECORD_SEED || record.header.time > until)
            break;
        counts[COUNT_SEEDS]++;
        counts[COUNT_SUM] += (uint32_t)record.seed;
    }
    return used;
}

static const struct ring_reader seeds_reader = {
    .ring_kind = OWN_RING_KIND(FROM_SEEDS),
    .source = FROM_SEEDS,
    .count_limit = SEEDS_COUNT_LIMIT,
    .read = read_records,
};

static void describe_process(const struct collector_run *run, struct process *process,
                             struct coverage *coverage)
{
    const _Atomic int64_t *counts = collector_counts(run, process);

    coverage_note(coverage, COVERAGE_COLLECTED, "%s, with the sum %lld.",
                  text_quantity(counts[COUNT_SEEDS], "seed", "seeds").text,
                  (long long)counts[COUNT_SUM]);
}

static void describe(const struct collector_run *run, struct coverage *coverage)
{
    describe_process(run, NULL, coverage);
}

const struct collector seeds_collector = {
    .name = "seeds",
    .entry = {.library = KYMOPROF_PROCESSOR "/" OWN_FILE_NAME(seeds),
              .preload = &seeds_preload,
              .programs = "programs that call srand"},
    .reader = &seeds_reader,
    .describe = describe,
    .describe_process = describe_process,
    .examine = agent_examine_preloaded,
};
