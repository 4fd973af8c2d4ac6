/*
 * The device time of the work that each range launched, even if that work ran after the range.
 *
 * Every thread and process keeps a running total of what it has launched. A range's share is the
 * total at its end minus the total at its start. So open ranges need not be remembered, however
 * they overlap.
 */
#include "analysis/device/launches.h"
#include "query/report_sorter.h"

struct launched {
    int64_t kernels, transfers, kernel_ns, transfer_ns;
};

struct range_total {
    const char *domain, *name;
    int64_t count, host_ns;
    struct launched own, of_process;
};

/* At equal times, later kinds in this list run first, so a launch falls in a range just begun. */
enum step_kind { STEP_LAUNCH, STEP_BEGIN, STEP_END };

struct step {
    int64_t time_ns, kind;
    int64_t value; /* a launch's duration on the device, or a range's index in `totals` */
    uint32_t thread;
    bool is_kernel, spans_threads;
    bool is_earlier; /* began before the selection, so matters only for nesting */
    int64_t host_ns; /* a range's duration */
};

/* The open ranges of one name on one thread. Only the outermost counts. */
struct nest {
    int64_t depth, until_ns;
    bool is_earlier; /* the outermost range began before the selection */
};

struct projection {
    const struct summary_request *request;
    struct sorter *steps;
    GROUPS(struct range_total) totals; /* by domain and name */
    GROUPS(struct nest) nests;         /* by thread and index in `totals` */
    struct launched *by_thread, *by_process;
};

static void add_launch(void *context, const struct launch *launch)
{
    sorter_add(((struct projection *)context)->steps,
               &(struct step){launch->asked_ns, STEP_LAUNCH, launch->duration_ns, launch->thread,
                              launch->is_kernel});
}

static bool add_range(struct projection *projection, const struct events *row, struct step step)
{
    struct report *report = projection->request->report;
    uint32_t domain = events_id(row, RANGE_DOMAIN);
    uint32_t name = summary_range_name(projection->request, events_id(row, RANGE_NAME));
    int64_t duration_ns = events_value(row, RANGE_DURATION);

    if (!span_is_timed(step.time_ns, duration_ns == VALUE_NULL ? 0 : duration_ns))
        return true;

    struct range_total *total =
        GROUP_OF(&projection->totals, domain, name,
                 (struct range_total){report_text(report, domain), report_text(report, name)});

    if (!total)
        return false;
    total->count += !step.is_earlier;
    step.host_ns = MAX(duration_ns, 0);
    step.value = total - projection->totals.items;
    sorter_add(projection->steps, &step);
    step.kind = STEP_END;
    step.time_ns = duration_ns == VALUE_NULL ? INT64_MAX : step.time_ns + duration_ns;
    sorter_add(projection->steps, &step);
    return true;
}

static void add_ranges(struct projection *projection)
{
    struct report *report = projection->request->report;
    uint32_t started = report_name(report, "start"), summary = report_name(report, "summary");
    struct events rows = events_of(report, &projection->request->filter, TABLE_RANGES,
                                   COLUMN_BITS(RANGE_THREAD, RANGE_START, RANGE_DURATION,
                                               RANGE_DOMAIN, RANGE_NAME, RANGE_STYLE));

    events_include_earlier(&rows);
    while (events_next(&rows)) {
        struct step begin = {
            .time_ns = events_value(&rows, RANGE_START),
            .kind = STEP_BEGIN,
            .thread = events_id(&rows, RANGE_THREAD),
            .spans_threads = events_value(&rows, RANGE_STYLE) == started,
            .is_earlier = events_value(&rows, RANGE_START) < projection->request->filter.from_ns,
        };

        report_allocated(report, events_value(&rows, RANGE_STYLE) == summary ||
                                     add_range(projection, &rows, begin));
    }
}

static void add_times(struct launched *sum, const struct launched *added, bool subtracts)
{
    int64_t (*combine)(int64_t, int64_t) = subtracts ? value_subtract : value_add;

    sum->kernels = combine(sum->kernels, added->kernels);
    sum->transfers = combine(sum->transfers, added->transfers);
    sum->kernel_ns = combine(sum->kernel_ns, added->kernel_ns);
    sum->transfer_ns = combine(sum->transfer_ns, added->transfer_ns);
}

static bool take_step(struct projection *projection, const struct step *step)
{
    struct launched *of_thread = &projection->by_thread[step->thread];
    struct launched *of_process =
        &projection->by_process[report_thread(projection->request->report, step->thread)->process];

    if (step->kind == STEP_LAUNCH) {
        struct launched one = step->is_kernel
                                  ? (struct launched){.kernels = 1, .kernel_ns = step->value}
                                  : (struct launched){.transfers = 1, .transfer_ns = step->value};

        add_times(of_thread, &one, false);
        add_times(of_process, &one, false);
        return true;
    }

    struct range_total *total = &projection->totals.items[step->value];
    bool begins = step->kind == STEP_BEGIN;
    struct nest lone = {!begins, INT64_MIN, step->is_earlier};
    struct nest *nest = step->spans_threads
                            ? &lone
                            : GROUP_OF(&projection->nests, step->thread, (uint64_t)step->value,
                                       (struct nest){0, INT64_MIN});

    if (!nest)
        return false;
    if (begins) {
        int64_t from_ns = MAX(nest->until_ns, step->time_ns);

        nest->until_ns = MAX(from_ns, step->time_ns + step->host_ns);
        if (!step->is_earlier)
            value_add_to(&total->host_ns, nest->until_ns - from_ns);
        if (nest->depth == 0)
            nest->is_earlier = step->is_earlier;
    }
    if ((begins ? nest->depth++ == 0 : --nest->depth == 0) && !nest->is_earlier) {
        add_times(&total->own, step->spans_threads ? of_process : of_thread, begins);
        add_times(&total->of_process, of_process, begins);
    }
    return true;
}

static int64_t device_ns(const struct launched *launched)
{
    return value_add(launched->kernel_ns, launched->transfer_ns);
}

static int compare_totals(const void *left, const void *right)
{
    const struct range_total *a = left, *b = right;
    int order = COMPARE(device_ns(&b->own), device_ns(&a->own));

    order = order ? order : COMPARE(device_ns(&b->of_process), device_ns(&a->of_process));
    order = order ? order : summary_compare_text(a->name, b->name);
    return order ? order : summary_compare_text(a->domain, b->domain);
}

static bool is_shown(const struct summary_request *request, const struct range_total *total)
{
    const struct launched *launched = request->brief ? &total->own : &total->of_process;

    return launched->kernels != 0 || launched->transfers != 0;
}

static void write_rows(const struct projection *projection)
{
    enum { OTHER_THREADS = 5, DOMAIN = 8 };
    static const struct column columns[] = {
        {"device_ns", STYLE_DURATION},     {"kernel_ns", STYLE_DURATION},
        {"kernels", STYLE_COUNT},          {"transfer_ns", STYLE_DURATION},
        {"transfers", STYLE_COUNT},        [OTHER_THREADS] = {"other_threads_ns", STYLE_DURATION},
        {"host_ns", STYLE_DURATION},       {"count", STYLE_COUNT},
        [DOMAIN] = {"domain", STYLE_NAME}, {"name", STYLE_NAME},
    };
    const struct range_total *totals = projection->totals.items;
    uint32_t needless = COLUMN_BIT(OTHER_THREADS) | COLUMN_BIT(DOMAIN);

    for (size_t i = 0; i < projection->totals.count; i++) {
        if (is_shown(projection->request, &totals[i]))
            needless &= ~((device_ns(&totals[i].of_process) != device_ns(&totals[i].own)
                               ? COLUMN_BIT(OTHER_THREADS)
                               : 0) |
                          (totals[i].domain ? COLUMN_BIT(DOMAIN) : 0));
    }
    summary_begin(projection->request, columns, COUNT_OF(columns), needless);
    for (size_t i = 0; i < projection->totals.count; i++) {
        const struct launched *own = &totals[i].own;
        struct cell cells[] = {
            cell_integer(device_ns(own)),
            cell_integer(own->kernel_ns),
            cell_integer(own->kernels),
            cell_integer(own->transfer_ns),
            cell_integer(own->transfers),
            cell_integer(value_subtract(device_ns(&totals[i].of_process), device_ns(own))),
            cell_integer(totals[i].host_ns),
            cell_integer(totals[i].count),
            cell_text(totals[i].domain),
            cell_text(totals[i].name),
        };

        if (is_shown(projection->request, &totals[i]))
            summary_row(projection->request, cells);
    }
}

static void summarize_gpu_ranges(const struct summary_request *request)
{
    struct report *report = request->report;
    uint64_t ranges = report_row_estimate(report, TABLE_RANGES), work = work_row_estimate(report);
    uint64_t calls = report_row_estimate(report, TABLE_CALLS);
    /* A selected range may launch work that starts after the span, or on another thread. */
    struct filter of_process = filter_over(&request->filter, INT64_MIN, INT64_MAX);
    struct projection projection = {request};

    of_process.tid = VALUE_NULL;
    if (ranges == 0 || work == 0 || calls == 0) {
        write_rows(&projection);
        return;
    }
    if (summary_is_too_slow(request, "gpu-ranges", 2 * ranges + 2 * work + calls))
        return;
    projection.steps = report_sorter_create(report, sizeof(struct step));
    projection.by_thread = calloc(report_thread_count(report) + 1, sizeof(struct launched));
    projection.by_process = calloc(report_process_count(report) + 1, sizeof(struct launched));
    report_allocated(report, projection.by_thread && projection.by_process);
    launches_visit(report, &of_process, add_launch, &projection);
    add_ranges(&projection);
    for (const struct step *step; (step = report_sorter_next(report, &projection.steps));)
        report_allocated(report, take_step(&projection, step));
    ARRAY_SORT(&projection.totals, compare_totals);
    write_rows(&projection);
    free(projection.by_thread);
    free(projection.by_process);
    GROUPS_FREE(&projection.totals);
    GROUPS_FREE(&projection.nests);
}

const struct summary gpu_ranges_summary = {
    .name = "gpu-ranges",
    .help = "the device time that each range launched",
    .title = "Device time by range",
    .write = summarize_gpu_ranges,
    .needs = {&need_work, &need_ranges, &need_calls},
    .rows = "range within which a kernel or transfer was launched",
    .is_default = true,
};
