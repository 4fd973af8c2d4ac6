#include "export/counter_readings.h"

#include "base/text.h"

#define USUAL_POLL_NS (100 * NS_PER_MS)
/* The longest time between polls. With many processes, each is polled only about once a second. */
#define LONGEST_POLL_NS (2500 * NS_PER_MS)

void readings_begin(struct readings *readings, const struct export_request *request)
{
    const struct filter *filter = &request->filter;
    struct report *report = request->report;

    *readings = (struct readings){
        .filter = filter,
        .wider =
            filter_over(filter, MAX(filter->from_ns, INT64_MIN + LONGEST_POLL_NS) - LONGEST_POLL_NS,
                        MIN(filter->to_ns, INT64_MAX - LONGEST_POLL_NS) + LONGEST_POLL_NS),
        .cpu = report_name(report, "cpu"),
        .last_polls_ns =
            calloc((size_t)report_process_count(report) + 1, sizeof *readings->last_polls_ns),
    };
    readings->rows = events_of(report, &readings->wider, TABLE_COUNTERS, ~COLUMN_BIT(COLUMN_KEY));
}

static bool is_mean(const struct readings *readings)
{
    const struct events *row = &readings->rows;

    return events_value(row, COUNTER_NAME) == readings->cpu &&
           events_value(row, COUNTER_DEVICE) == VALUE_NULL &&
           span_is_timed(events_value(row, COUNTER_TIME), 0) &&
           !report_source(row->scan.report, row->scan.source)->origin;
}

/* Returns the time of the previous poll, or an estimate if that poll left no row. */
static int64_t start_of_mean(struct readings *readings)
{
    const struct events *row = &readings->rows;
    const struct report *report = row->scan.report;
    uint32_t process = (uint32_t)events_value(row, COUNTER_PROCESS);
    int64_t time_ns = events_value(row, COUNTER_TIME), last_ns = readings->last_polls_ns[process];
    int64_t longest_ns = report_source(report, row->scan.source)->has_every_poll
                             ? LONGEST_POLL_NS
                             : USUAL_POLL_NS * 3 / 2;

    readings->last_polls_ns[process] = time_ns;
    if (last_ns && time_ns - last_ns <= longest_ns)
        return MIN(last_ns, time_ns);
    return MIN(MAX(time_ns - USUAL_POLL_NS, MAX(report_process(report, process)->start_ns, 0)),
               time_ns);
}

bool readings_next(struct readings *readings)
{
    const struct events *row = &readings->rows;

    while (readings->last_polls_ns && events_next(&readings->rows)) {
        readings->start_ns =
            is_mean(readings) ? start_of_mean(readings) : events_value(row, COUNTER_TIME);
        if (events_value(row, COUNTER_VALUE) != VALUE_NULL &&
            filter_has_time(readings->filter, readings->start_ns))
            return true;
    }
    return false;
}

bool readings_end(struct readings *readings, struct error *err)
{
    bool had_memory = readings->last_polls_ns != NULL;

    free(readings->last_polls_ns);
    return events_end(&readings->rows, err) && (had_memory || error_no_memory(err));
}
