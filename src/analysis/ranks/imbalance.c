/*
 * The functions and kernels on which some rank spends more time than the others. All ranks are
 * always compared. Selecting ranks keeps the rows in which a selected rank has the most time.
 */
#include "analysis/ranks/members.h"
#include "base/text.h"

enum {
    BRIEF_ROWS = 8,
    /* A brief table skips rows whose excess is under 1% of a rank's time. */
    LEAST_PART = 100,
};

struct spread {
    const char *name;
    bool is_kernel;
    int64_t total_ns, min_ns, max_ns, excess_ns;
    uint32_t member_count, max_member;
};

struct share {
    size_t spread;
    uint32_t member;
    int64_t time_ns;
};

struct balance {
    const struct summary_request *request;
    struct members members;
    GROUPS(struct spread) spreads; /* by name and kind */
    /* Only the current source's shares are kept, so that memory does not grow with the ranks. */
    GROUPS(struct share) shares; /* by name and member */
    size_t source;
    int64_t total_ns[2];      /* indexed by `is_kernel` */
    uint32_t active_count[2]; /* by `is_kernel`: the members with any samples or kernels */
    uint8_t *is_active;       /* by member: a bit for samples, and one for kernels */
};

static void fold_shares(struct balance *balance)
{
    for (size_t i = 0; i < balance->shares.count; i++) {
        const struct share *share = &balance->shares.items[i];
        struct spread *spread = &balance->spreads.items[share->spread];

        spread->member_count++;
        value_add_to(&spread->total_ns, share->time_ns);
        spread->min_ns = MIN(spread->min_ns, share->time_ns);
        if (share->time_ns > spread->max_ns) {
            spread->max_ns = share->time_ns;
            spread->max_member = share->member;
        }
        value_add_to(&balance->total_ns[spread->is_kernel], share->time_ns);
    }
    GROUPS_FREE(&balance->shares);
}

static bool add_time(struct balance *balance, const struct events *events, uint32_t name,
                     int64_t time_ns)
{
    const struct filter *filter = &balance->request->filter;
    uint32_t member = member_of_event(&balance->members, events);
    bool is_kernel = events->scan.table == TABLE_KERNELS;

    if (member == NO_MEMBER || time_ns <= 0)
        return true;
    balance->active_count[is_kernel] += !(balance->is_active[member] & 1u << is_kernel);
    balance->is_active[member] |= (uint8_t)(1u << is_kernel);
    /* Clip kernels to the span. Selecting by start could count a kernel on only some ranks. */
    if (is_kernel)
        time_ns = filter_overlap_ns(filter, events_value(events, KERNEL_START), time_ns);
    if (is_kernel ? time_ns == 0 : !filter_has_time(filter, events_value(events, SAMPLE_TIME)))
        return true;
    if (events->scan.source != balance->source && !balance->members.spans_sources)
        fold_shares(balance);
    balance->source = events->scan.source;

    struct share *share = GROUP_FIND(&balance->shares, name, member);

    if (!share) {
        const struct spread *spread =
            GROUP_OF(&balance->spreads, name, is_kernel,
                     (struct spread){report_text(balance->request->report, name), is_kernel,
                                     .min_ns = INT64_MAX});

        share = spread
                    ? GROUP_OF(&balance->shares, name, member,
                               (struct share){GROUP_NUMBER(&balance->spreads, spread) - 1, member})
                    : NULL;
    }
    if (share)
        value_add_to(&share->time_ns, time_ns);
    return share != NULL;
}

/* Returns an MPI function's name, with PMPI_ changed to MPI_. Returns 0 for other functions. */
static uint32_t mpi_call_of(struct report *report, uint32_t function)
{
    const char *name = report_text(report, function);

    if (name && text_starts_with(name, "PMPI_"))
        return report_name(report, name + 1);
    return name && text_starts_with(name, "MPI_") ? function : 0;
}

static void add_functions(struct balance *balance)
{
    struct report *report = balance->request->report;
    uint32_t stack_count = report_stack_count(report), cpu = report_name(report, "cpu");
    /*
     * By stack: its MPI call. Samples count for that call, as inner frames only show how it waits.
     */
    uint32_t *calls = calloc((size_t)stack_count + 1, sizeof *calls);

    if (!report_allocated(report, calls))
        return;
    for (uint32_t stack = 1; stack <= stack_count; stack++) {
        uint32_t outer = calls[report_stack_parent(report, stack)];

        calls[stack] =
            outer ? outer : mpi_call_of(report, report_stack_frame(report, stack)->function);
    }

    struct events samples = events_of(report, &FILTER_ALL, TABLE_SAMPLES, TIMED_STACK_COLUMNS);

    while (events_next(&samples)) {
        uint32_t stack = events_id(&samples, SAMPLE_STACK);

        report_allocated(
            report,
            events_value(&samples, SAMPLE_KIND) != cpu ||
                add_time(balance, &samples,
                         calls[stack] ? calls[stack] : report_stack_frame(report, stack)->function,
                         events_value(&samples, SAMPLE_WEIGHT_NS)));
    }
    fold_shares(balance);
    free(calls);
}

static void add_kernels(struct balance *balance)
{
    struct report *report = balance->request->report;
    struct events kernels =
        events_of(report, &FILTER_ALL, TABLE_KERNELS,
                  COLUMN_BITS(KERNEL_PROCESS, KERNEL_START, KERNEL_DURATION, KERNEL_NAME));

    while (events_next(&kernels))
        report_allocated(report,
                         add_time(balance, &kernels,
                                  function_name_demangled(report, events_id(&kernels, KERNEL_NAME)),
                                  events_value(&kernels, KERNEL_DURATION)));
    fold_shares(balance);
}

static int compare_spreads(const void *left, const void *right)
{
    const struct spread *a = left, *b = right;

    return a->excess_ns != b->excess_ns ? COMPARE(b->excess_ns, a->excess_ns)
                                        : summary_compare_text(a->name, b->name);
}

static void write_spreads(struct balance *balance)
{
    static const struct column columns[] = {
        {"excess_ns", STYLE_DURATION}, {"max_rank", STYLE_PLAIN},  {"max_ns", STYLE_DURATION},
        {"mean_ns", STYLE_DURATION},   {"min_ns", STYLE_DURATION}, {"kind", STYLE_PLAIN},
        {"name", STYLE_FUNCTION},
    };
    const struct summary_request *request = balance->request;
    size_t shown = 0;

    for (size_t i = 0; i < balance->spreads.count; i++) {
        struct spread *spread = &balance->spreads.items[i];

        spread->excess_ns = value_subtract(
            spread->max_ns, spread->total_ns / balance->active_count[spread->is_kernel]);
    }
    ARRAY_SORT(&balance->spreads, compare_spreads);
    summary_begin(request, columns, COUNT_OF(columns), 0);
    for (size_t i = 0; i < balance->spreads.count; i++) {
        const struct spread *spread = &balance->spreads.items[i];
        uint32_t count = balance->active_count[spread->is_kernel];
        struct cell cells[] = {
            cell_integer(spread->excess_ns),
            cell_integer(balance->members.all.items[spread->max_member].rank),
            cell_integer(spread->max_ns),
            cell_integer(spread->total_ns / count),
            cell_integer(spread->member_count < count ? 0 : spread->min_ns),
            cell_text(spread->is_kernel ? "kernel" : "function"),
            cell_text(spread->name),
        };

        if (!balance->members.all.items[spread->max_member].is_chosen)
            continue;
        if (!request->brief ||
            (spread->excess_ns > balance->total_ns[spread->is_kernel] / count / LEAST_PART &&
             shown++ < BRIEF_ROWS))
            summary_row(request, cells);
    }
}

static void summarize_imbalance(const struct summary_request *request)
{
    struct balance balance = {request};

    if (members_load(&balance.members, request->report, &request->filter) &&
        balance.members.all.count > 1) {
        balance.is_active = calloc(balance.members.all.count, 1);
        report_allocated(request->report, balance.is_active);
        add_functions(&balance);
        add_kernels(&balance);
    }
    write_spreads(&balance);
    members_free(&balance.members);
    GROUPS_FREE(&balance.spreads);
    free(balance.is_active);
}

const struct summary imbalance_summary = {
    .name = "imbalance",
    .help = "functions and kernels that take longer on some rank",
    .title = "Imbalance",
    .write = summarize_imbalance,
    .needs = {&need_samples_or_kernels},
    .rows = "rank that spends the most on some function or kernel",
    .compares_ranks = true,
    .is_default = true,
};
