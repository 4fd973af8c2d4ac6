/* The summaries `idle` and `gaps`: the host code that idle devices waited for. */
#include "analysis/device/idle_attribution.h"

static const char *const state_names[] = {
    [HOST_RUNNING] = "running",   [HOST_READY] = "ready",     [HOST_WAITING] = "waiting",
    [HOST_LAUNCHED] = "launched", [HOST_UNKNOWN] = "unknown", [HOST_ELSEWHERE] = "elsewhere",
};

struct idle_site {
    struct site_key {
        uint32_t state, range, call, function, file, line;
    } key;
    int64_t idle_ns;
    const char *texts[3];
};

struct idle_sites {
    GROUPS(struct idle_site) all;
    int64_t total_ns;
};

static void add_site(struct idle_sites *sites, struct report *report,
                     const struct idle_attribution *attribution, const struct idle_share *share)
{
    const struct frame *origin = idle_attribution_origin(attribution, report, share->in.stack);
    struct site_key key = {share->in.state, report_stack_frame(report, share->in.ranges)->function,
                           share->in.call,  origin->function,
                           origin->file,    origin->line};
    struct idle_site *site =
        GROUP_OF_BYTES(&sites->all, &key, sizeof key,
                       (struct idle_site){key, .texts = {report_text(report, key.function),
                                                         report_text(report, key.range),
                                                         report_text(report, key.call)}});

    if (!report_allocated(report, site))
        return;
    value_add_to(&site->idle_ns, share->idle_ns);
    value_add_to(&sites->total_ns, share->idle_ns);
}

static int compare_sites(const void *left, const void *right)
{
    const struct idle_site *a = left, *b = right;
    int order = COMPARE(b->idle_ns, a->idle_ns);

    for (size_t i = 0; !order && i < COUNT_OF(a->texts); i++)
        order = summary_compare_text(a->texts[i], b->texts[i]);
    order = order ? order : COMPARE(a->key.line, b->key.line);
    return order ? order : COMPARE(a->key.state, b->key.state);
}

static void write_sites(const struct summary_request *request, const struct idle_sites *sites)
{
    enum { FUNCTION = 5 };
    static const struct column columns[] = {
        {"share_percent", STYLE_PERCENT},
        {"idle_ns", STYLE_DURATION},
        {"state", STYLE_PLAIN},
        {"range", STYLE_FUNCTION},
        {"call", STYLE_NAME},
        [FUNCTION] = {"function", STYLE_FUNCTION},
        {"file", STYLE_PATH},
        {"line", STYLE_PLAIN},
    };
    bool has_samples = report_row_estimate(request->report, TABLE_SAMPLES) > 0;

    summary_begin(request, columns, COUNT_OF(columns),
                  has_samples ? 0 : ~(COLUMN_BIT(FUNCTION) - 1));
    for (size_t i = 0; i < sites->all.count; i++) {
        const struct idle_site *site = &sites->all.items[i];
        struct cell cells[] = {
            cell_percent(site->idle_ns, sites->total_ns), cell_integer(site->idle_ns),
            cell_text(state_names[site->key.state]),      summary_name(request, site->key.range),
            summary_name(request, site->key.call),        summary_name(request, site->key.function),
            summary_name(request, site->key.file),        cell_positive(site->key.line),
        };

        summary_row(request, cells);
    }
}

static void summarize_idle(const struct summary_request *request)
{
    struct idle_sites sites = {0};
    struct idle_attribution attribution = {0};

    if (summary_is_too_slow(request, "idle", idle_attribution_row_estimate(request->report)))
        return;
    idle_attribution_load(&attribution, request->report, &request->filter);
    for (size_t i = 0; i < attribution.all.count; i++)
        add_site(&sites, request->report, &attribution, &attribution.all.items[i]);
    ARRAY_SORT(&sites.all, compare_sites);
    write_sites(request, &sites);
    GROUPS_FREE(&sites.all);
    idle_attribution_free(&attribution);
}

static void summarize_gaps(const struct summary_request *request)
{
    static const struct column columns[] = {
        {"source", STYLE_PLAIN},         {"device", STYLE_PLAIN},     {"start_ns", STYLE_INSTANT},
        {"duration_ns", STYLE_DURATION}, {"host_ns", STYLE_DURATION}, {"tid", STYLE_PLAIN},
        {"range", STYLE_FUNCTION},       {"call", STYLE_NAME},        {"function", STYLE_FUNCTION},
        {"next", STYLE_FUNCTION},
    };
    struct idle_attribution attribution = {.most_gaps = request->limit};

    idle_attribution_load(&attribution, request->report, &request->filter);
    summary_begin_owned(request, columns, COUNT_OF(columns), 0);
    for (size_t i = 0; i < attribution.gaps.count; i++) {
        const struct described_gap *gap = &attribution.gaps.items[i];
        const struct listed_device *device = &attribution.usages.devices.all.items[gap->place];
        struct cell cells[] = {
            cell_integer((int64_t)device->source),
            cell_integer(device->number),
            cell_integer(gap->start_ns),
            cell_integer(gap->duration_ns),
            cell_integer(gap->host_ns),
            cell_integer(report_thread(request->report, gap->thread)->tid),
            summary_name(request, gap->range),
            summary_name(request, gap->call),
            summary_name(request, gap->function),
            summary_name(request, function_name_demangled(request->report, gap->next)),
        };

        sink_identify(request->sink, (struct identity){.source = identity_source(device->source),
                                                       .device = cell_integer(device->number)});
        summary_row_owned(request, cells, device->source,
                          report_thread(request->report, gap->thread)->process);
    }
    idle_attribution_free(&attribution);
}

const struct summary idle_summary = {
    .name = "idle",
    .help = "the code that idle devices waited for",
    .title = "Devices waited for",
    .write = summarize_idle,
    .needs = {&need_work},
    .rows = "idle time between kernels and transfers",
};

const struct summary gaps_summary = {
    .name = "gaps",
    .help = "the longest idle gaps, with what their thread did",
    .title = "Idle gaps",
    .write = summarize_gaps,
    .needs = {&need_work},
    .rows = "idle time between kernels and transfers",
};
