#include "analysis/common/report_facts.h"

size_t report_count_imports(const struct report *report)
{
    size_t count = 0;

    for (size_t i = 0; i < report_source_count(report); i++)
        count += report_source(report, i)->origin != 0;
    return count;
}

size_t report_count_ranks(struct report *report, const struct filter *filter)
{
    struct map ranks = {0};

    for (uint32_t process = 1; process <= report_process_count(report); process++) {
        int64_t rank = report_process(report, process)->rank;

        if (rank != VALUE_NULL && filter_has_process(filter, report, process))
            report_allocated(report, map_put(&ranks, (uint64_t)rank, 0, 1));
    }

    size_t count = ranks.count;

    map_free(&ranks);
    return count;
}

int64_t report_run_ns(const struct report *report, const struct filter *filter)
{
    int64_t end_ns = 0;

    for (size_t i = 0; i < report_source_count(report); i++) {
        if (filter_has_source(filter, report, i))
            end_ns = MAX(end_ns, report_source(report, i)->end_ns);
    }
    return MAX(value_subtract(MIN(end_ns, filter->to_ns), MAX(filter->from_ns, 0)), 0);
}

bool collector_worked(struct report *report, const char *collector)
{
    uint32_t name = report_name(report, collector), failed = report_name(report, "unavailable");
    struct events rows = events_of(report, &FILTER_ALL, TABLE_COVERAGE,
                                   COLUMN_BITS(COVERAGE_COLLECTOR, COVERAGE_STATUS));
    bool worked = false;

    while (!worked && events_next(&rows))
        worked = events_value(&rows, COVERAGE_COLLECTOR) == name &&
                 events_value(&rows, COVERAGE_STATUS) != failed;
    scan_end(&rows.scan);
    return worked;
}
