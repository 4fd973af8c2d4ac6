/* The summary `causes`, which holds the figures behind the findings about a device's time. */
#include "analysis/device/idle_attribution.h"

static const struct {
    const char *part, *name; /* `part` is the matching column of `device-time` */
} causes[CAUSE_COUNT] = {
    [CAUSE_COMPUTE] = {"compute", "kernels"},
    [CAUSE_COMMUNICATION] = {"communication", "collectives"},
    [CAUSE_TRANSFER] = {"transfer", "copies"},
    [CAUSE_PAGEABLE] = {"transfer", "pageable-copies"},
    [CAUSE_HOST] = {"idle", "host"},
    [CAUSE_SYNC] = {"idle", "sync"},
    [CAUSE_STAGING] = {"idle", "staging"},
    [CAUSE_TINY] = {"idle", "tiny-launches"},
    [CAUSE_LATENCY] = {"idle", "latency"},
    [CAUSE_HELD] = {"idle", "held-back"},
    [CAUSE_UNKNOWN] = {"idle", "unknown"},
    [CAUSE_ELSEWHERE] = {"idle", "elsewhere"},
};

enum { PHASE = 2, PHASE_TIME = 9, COLUMN_COUNT = 22 };

static const struct column columns[COLUMN_COUNT] = {
    {"source", STYLE_PLAIN},
    {"device", STYLE_PLAIN},
    [PHASE] = {"phase", STYLE_PLAIN},
    {"part", STYLE_PLAIN},
    {"cause", STYLE_PLAIN},
    {"share_percent", STYLE_PERCENT},
    {"total_ns", STYLE_DURATION},
    {"count", STYLE_COUNT},
    {"longest_ns", STYLE_DURATION},
    [PHASE_TIME] = {"of_phase_ns", STYLE_DURATION},
    {"size_bytes", STYLE_BYTES},
    {"per_second_bytes", STYLE_BYTES},
    {"blocked_ns", STYLE_DURATION},
    {"ready_ns", STYLE_DURATION},
    {"untraced_ns", STYLE_DURATION},
    {"in_range_ns", STYLE_DURATION},
    {"range", STYLE_FUNCTION},
    {"in_call_ns", STYLE_DURATION},
    {"call", STYLE_NAME},
    {"in_function_ns", STYLE_DURATION},
    {"function", STYLE_FUNCTION},
    {"longest_work", STYLE_FUNCTION},
};

struct cause_row {
    struct cell cells[COLUMN_COUNT];
};

struct cause_rows {
    ARRAY(struct cause_row) all;
    uint32_t useful; /* a COLUMN_BIT for each column that some row fills */
};

static void add_row(struct cause_rows *rows, const struct summary_request *request,
                    const struct idle_attribution *attribution, size_t place, enum phase phase,
                    enum cause cause)
{
    const struct listed_device *device = &attribution->usages.devices.all.items[place];
    const struct usage *usage = &attribution->usages.all[place];
    const struct cause_total *total = &usage->causes[phase][cause];

    if (total->total_ns == 0 && total->count == 0)
        return;

    struct host_activity where =
        host_activity_find(attribution, request->report, place, phase, cause);
    struct cause_row row = {{
        cell_integer((int64_t)device->source),
        cell_integer(device->number),
        cell_text(phase == PHASE_WARM_UP ? "warm-up" : "steady"),
        cell_text(causes[cause].part),
        cell_text(causes[cause].name),
        cell_percent(total->total_ns, usage->phase_ns[phase]),
        cell_integer(total->total_ns),
        cell_integer(total->count),
        cell_positive(total->longest.amount_ns),
        cell_integer(usage->phase_ns[phase]),
        cell_positive(total->bytes),
        cell_rate(total->bytes, total->copy_ns),
        cell_positive(where.blocked_ns),
        cell_positive(where.ready_ns),
        cell_positive(where.untraced_ns),
        cell_positive(where.range.amount),
        summary_name(request, where.range.key),
        cell_positive(where.call.amount),
        summary_name(request, where.call.key),
        cell_positive(where.function.amount),
        summary_name(request, where.function.key),
        summary_name(request, function_name_demangled(request->report, total->longest.name)),
    }};

    for (int i = 0; i < COLUMN_COUNT; i++) {
        bool is_useful =
            i == PHASE || i == PHASE_TIME ? phase == PHASE_WARM_UP : row.cells[i].type != CELL_NULL;

        rows->useful |= is_useful ? COLUMN_BIT(i) : 0;
    }
    report_allocated(request->report, ARRAY_PUSH(&rows->all, row));
}

static void summarize_causes(const struct summary_request *request)
{
    struct cause_rows rows = {0};
    struct idle_attribution attribution = {0};

    idle_attribution_load(&attribution, request->report, &request->filter);
    for (size_t place = 0; place < attribution.usages.devices.all.count; place++) {
        for (enum phase phase = 0;
             phase < PHASE_COUNT && usage_is_shown(&attribution.usages.all[place]); phase++) {
            for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
                add_row(&rows, request, &attribution, place, phase, cause);
        }
    }
    summary_begin(request, columns, COLUMN_COUNT, rows.all.count ? ~rows.useful : 0);
    for (size_t i = 0; i < rows.all.count; i++)
        summary_row(request, rows.all.items[i].cells);
    free(rows.all.items);
    idle_attribution_free(&attribution);
}

const struct summary causes_summary = {
    .name = "causes",
    .help = "each device's time by its cause, with warm-up apart",
    .title = "Device time by cause",
    .write = summarize_causes,
    .needs = {&need_work},
    .rows = "finished kernels or transfers with their times",
};
