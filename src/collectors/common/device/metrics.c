/* Writes the table `kernel_metrics`. */
#include <math.h>

#include "base/slice.h"
#include "collectors/common/device/process.h"

void metrics_add(struct device_process *process, const struct device_event *event,
                 const char *label, size_t size)
{
    struct writer *writer = process->reader->agent.writer;
    struct slice unit = {label, size};
    struct slice section = slice_take_until(&unit, ' '), name = slice_take_until(&unit, ' ');
    double value = event->as.metric.value;
    int64_t row[] = {
        [METRIC_PROCESS] = process->agent.key,
        [METRIC_CORRELATION] = calls_widen_correlation(process, event->as.metric.correlation),
        [METRIC_SECTION] = writer_bytes(writer, section.bytes, section.size),
        [METRIC_NAME] = writer_bytes(writer, name.bytes, name.size),
        [METRIC_UNIT] = writer_bytes(writer, unit.bytes, unit.size),
        [METRIC_VALUE] = isfinite(value) ? value_from_real(value) : VALUE_NULL,
    };

    EVENT_STREAM_ADD(&process->reader->agent.rows[TABLE_KERNEL_METRICS], 0, row);
}

void metrics_count(struct device_process *process, enum measuring outcome)
{
    static const enum device_count counts[MEASURING_COUNT] = {
        [MEASURING_DONE] = COUNT_MEASURED,
        [MEASURING_COLLECTIVE] = COUNT_SKIPPED_COLLECTIVES,
        [MEASURING_GRAPH] = COUNT_SKIPPED_GRAPHS,
        [MEASURING_IN_CAPTURE] = COUNT_SKIPPED_IN_CAPTURE,
        [MEASURING_BEHIND_COLLECTIVE] = COUNT_SKIPPED_BEHIND_COLLECTIVE,
        [MEASURING_FAILED] = COUNT_UNMEASURED,
    };

    process->agent.counts[counts[outcome]]++;
}
