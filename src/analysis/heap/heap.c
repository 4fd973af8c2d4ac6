/* The heap by process, and by the code that held its peak, leaked, or allocated most often. */
#include "analysis/common/sites.h"
#include "analysis/heap/sample_kinds.h"

/* The indexes of a site's sums, in the order of `heap_kinds`. */
enum { SUM_PEAK, SUM_LEAKED, SUM_ALLOCATED, SUM_ALLOCATIONS };

#define SUM_COLUMNS                                                                                \
    {"peak_bytes", STYLE_BYTES}, {"leaked_bytes", STYLE_BYTES}, {"allocated_bytes", STYLE_BYTES},  \
    {                                                                                              \
        "allocations", STYLE_COUNT                                                                 \
    }
#define SUM_CELLS(sums)                                                                            \
    cell_integer((sums)[SUM_PEAK]), cell_integer((sums)[SUM_LEAKED]),                              \
        cell_integer((sums)[SUM_ALLOCATED]), cell_integer((sums)[SUM_ALLOCATIONS])

struct process_heap {
    int64_t sums[HEAP_KIND_COUNT];
    uint32_t process;
};

static struct events heap_sites_of(const struct summary_request *request)
{
    if (report_row_estimate(request->report, TABLE_HEAP_SITES) > 0)
        heap_warn_of_filter(request->report, &request->filter);
    return events_of(request->report, &request->filter, TABLE_HEAP_SITES, ALL_COLUMNS);
}

static void add_row(int64_t *sums, const struct events *row)
{
    for (int sum = 0; sum < HEAP_KIND_COUNT; sum++)
        value_add_to(&sums[sum], MAX(events_value(row, heap_kinds[sum].column), 0));
}

static int compare_heaps(const void *left, const void *right)
{
    const struct process_heap *a = left, *b = right;
    int order = COMPARE(b->sums[SUM_PEAK], a->sums[SUM_PEAK]);

    return order ? order : COMPARE(a->process, b->process);
}

static void summarize_heap(const struct summary_request *request)
{
    static const struct column columns[] = {
        {"pid", STYLE_PLAIN}, SUM_COLUMNS, {"command", STYLE_NAME}};
    size_t count = (size_t)report_process_count(request->report) + 1;
    struct process_heap *heaps = calloc(count, sizeof *heaps);
    struct events rows = heap_sites_of(request);

    if (!report_allocated(request->report, heaps))
        return;
    while (events_next(&rows)) {
        struct process_heap *heap = &heaps[events_value(&rows, HEAP_PROCESS)];

        heap->process = (uint32_t)(heap - heaps);
        add_row(heap->sums, &rows);
    }
    array_sort(heaps, count, sizeof *heaps, compare_heaps);
    summary_begin_owned(request, columns, COUNT_OF(columns), 0);
    for (size_t i = 0; i < count; i++) {
        const struct report_process *process = report_process(request->report, heaps[i].process);
        struct cell cells[] = {cell_integer(process->pid), SUM_CELLS(heaps[i].sums),
                               summary_name(request, process->command)};

        if (heaps[i].sums[SUM_ALLOCATIONS] > 0)
            summary_row_owned(request, cells, process->source, heaps[i].process);
    }
    free(heaps);
}

static void add_up_sites(struct sites *sites, const struct summary_request *request)
{
    if (report_row_estimate(request->report, TABLE_HEAP_SITES) == 0 ||
        !sites_init(sites, request->report))
        return;
    for (struct events rows = heap_sites_of(request); events_next(&rows);) {
        struct site *site = sites_get(sites, events_id(&rows, HEAP_STACK));

        if (site)
            add_row(site->sums, &rows);
    }
}

static void summarize_sites(const struct summary_request *request)
{
    static const struct column columns[] = {SUM_COLUMNS, SITE_COLUMNS};
    struct sites sites = {0};
    int sum = request->variant;

    add_up_sites(&sites, request);
    sites_sort(&sites, sum);
    summary_begin(request, columns, COUNT_OF(columns), 0);
    for (size_t i = 0; i < sites.all.count && sites.all.items[i].sums[sum] > 0; i++) {
        const struct site *site = &sites.all.items[i];
        struct cell cells[] = {SUM_CELLS(site->sums), SITE_CELLS(site)};

        summary_row(request, cells);
    }
    sites_free(&sites);
}

const struct summary heap_summary = {
    .name = "heap",
    .help = "each process's peak, leaks and allocations",
    .title = "Heap",
    .write = summarize_heap,
    .needs = {&need_heap},
    .rows = "allocations",
    .is_default = true,
};

const struct summary peak_summary = {
    .name = "peak",
    .help = "who held the heap at each process's peak",
    .title = "Held at each process's peak",
    .write = summarize_sites,
    .variant = SUM_PEAK,
    .needs = {&need_heap},
    .rows = "memory that was held at a peak",
    .is_default = true,
};

const struct summary leaks_summary = {
    .name = "leaks",
    .help = "who held the heap at the end",
    .title = "Held at the end",
    .write = summarize_sites,
    .variant = SUM_LEAKED,
    .needs = {&need_heap},
    .rows = "memory that was still held at the end",
    .is_default = true,
};

const struct summary churn_summary = {
    .name = "churn",
    .help = "who allocated most often",
    .title = "Allocated most often",
    .write = summarize_sites,
    .variant = SUM_ALLOCATIONS,
    .needs = {&need_heap},
    .rows = "allocations",
    .is_default = true,
};
