/*
 * rocprof's results.json links calls to device work only by flow arrows, listed after all events.
 * An arrow runs from the middle of a call (in older versions, its end) to the start of the work. If
 * that would point back in time, as for most blocking copies, rocprof starts the arrow at the
 * work's start. Host and device clocks differ, so that time may lie in an earlier call. We
 * therefore give such an arrow to the thread's next call that ends without an arrow.
 *
 * Calls, work and arrows are sorted on disk by their time in microseconds, so memory stays flat.
 */
#include "import/chrome/rocprof_launches.h"

#include "base/text.h"

/* Records of the same microsecond sort in the reverse of this order: arrows come first. */
enum form { FORM_CALL, FORM_WORK, FORM_ARROW_END, FORM_ARROW_START };

struct record {
    int64_t time_us, form;
    uint32_t row;
    union {
        struct {
            struct span span;
            int64_t start_us;
            uint32_t api;
        } call;
        struct {
            struct span span;
            struct rocprof_work place;
        } work;
        struct {
            uint32_t number;
            uint32_t caller; /* the caller's row, if the arrow starts at the work; else 0 */
        } arrow;
    };
};

struct launches {
    struct sorter *sorter;
    uint32_t arrow_count;
    int64_t device; /* the device of the latest work that names one */
    bool has_several_devices;
};

/* Keys into `sweep.rows`, which holds these four values for each timeline row. */
enum { LATEST_ARROW, LATEST_ARROW_US, QUEUE_HEAD, QUEUE_TAIL };

struct sweep {
    struct trace *trace;
    struct map rows;
    struct map queues; /* arrows that wait for a call, by row and queue position */
    struct map ends;   /* arrows waiting for work: (row, time) -> caller << 32 | number */
    int64_t unjoined_count;
};

struct launches *launches_create(void)
{
    struct launches *launches = calloc(1, sizeof *launches);

    if (!launches)
        return NULL;
    launches->device = VALUE_NULL;
    launches->sorter = sorter_create(sizeof(struct record), SORTER_MEMORY_BYTES / 4);
    if (launches->sorter)
        return launches;
    free(launches);
    return NULL;
}

void launches_add_call(struct launches *launches, struct drawn drawn, const struct span *span,
                       uint32_t api)
{
    sorter_add(launches->sorter, &(struct record){drawn.end_us, FORM_CALL, drawn.row,
                                                  .call = {*span, drawn.start_us, api}});
}

void launches_add_work(struct launches *launches, struct drawn drawn, const struct span *span,
                       struct rocprof_work work)
{
    if (work.device != VALUE_NULL) {
        launches->has_several_devices |=
            launches->device != VALUE_NULL && launches->device != work.device;
        launches->device = work.device;
    }
    sorter_add(launches->sorter,
               &(struct record){drawn.start_us, FORM_WORK, drawn.row, .work = {*span, work}});
}

void launches_add_arrow(struct launches *launches, struct drawn from, struct drawn to)
{
    bool is_moved = from.start_us >= to.start_us;

    if (launches->arrow_count == UINT32_MAX)
        return;

    uint32_t number = ++launches->arrow_count;

    if (!is_moved)
        sorter_add(launches->sorter,
                   &(struct record){from.start_us, FORM_ARROW_START, from.row, .arrow = {number}});
    sorter_add(launches->sorter, &(struct record){to.start_us, FORM_ARROW_END, to.row,
                                                  .arrow = {number, is_moved ? from.row : 0}});
}

static void put(struct sweep *sweep, struct map *map, uint32_t row, uint64_t key, uint64_t value)
{
    if (value)
        import_allocated(sweep->trace->importer, map_put(map, row, key, value));
    else
        map_remove(map, row, key);
}

static uint64_t take(struct map *map, uint32_t row, uint64_t key)
{
    uint64_t value = map_get(map, row, key);

    map_remove(map, row, key);
    return value;
}

static void add_call(struct sweep *sweep, const struct record *record)
{
    struct span span = record->call.span;
    uint64_t number = take(&sweep->rows, record->row, LATEST_ARROW),
             head = map_get(&sweep->rows, record->row, QUEUE_HEAD);

    /* An arrow that starts before this call does not belong to it. */
    if ((int64_t)map_get(&sweep->rows, record->row, LATEST_ARROW_US) < record->call.start_us)
        number = 0;
    if (!number && (number = take(&sweep->queues, record->row, head)))
        put(sweep, &sweep->rows, record->row, QUEUE_HEAD, head + 1);
    if (number && span.id == VALUE_NULL)
        span.id = (int64_t)number;
    trace_add_call(sweep->trace, &span, record->call.api);
}

static void add_work(struct sweep *sweep, const struct record *record, int64_t only_device)
{
    struct span span = record->work.span;
    struct rocprof_work work = record->work.place;
    uint64_t end = take(&sweep->ends, record->row, (uint64_t)record->time_us);
    uint32_t caller = (uint32_t)(end >> 32), number = (uint32_t)end;
    int64_t device = work.device == VALUE_NULL ? only_device : work.device;

    if (caller) {
        uint64_t tail = map_get(&sweep->rows, caller, QUEUE_TAIL);

        put(sweep, &sweep->queues, caller, tail, number);
        put(sweep, &sweep->rows, caller, QUEUE_TAIL, tail + 1);
    }
    if (number && span.id == VALUE_NULL)
        span.id = number;
    sweep->unjoined_count += span.id == VALUE_NULL;

    int64_t *row = work.transfer_kind ? trace_transfer_row(sweep->trace, &span, device, work.stream,
                                                           work.transfer_kind)
                                      : trace_kernel_row(sweep->trace, &span, device, work.stream);

    row[KERNEL_PROCESS] = work.process;
    import_add_row(sweep->trace->importer);
}

void launches_finish(struct launches *launches, struct trace *trace)
{
    struct sweep sweep = {trace};
    const struct record *record;
    int64_t now_us = VALUE_NULL;

    if (!launches)
        return;
    while (importer_ok(trace->importer) && (record = sorter_next(launches->sorter))) {
        /* Drops earlier arrow ends that no work claimed: those arrows point at barriers. */
        if (record->time_us != now_us && sweep.ends.count > 0)
            map_free(&sweep.ends);
        now_us = record->time_us;
        if (record->form == FORM_CALL) {
            add_call(&sweep, record);
        } else if (record->form == FORM_WORK) {
            add_work(&sweep, record, launches->has_several_devices ? VALUE_NULL : launches->device);
        } else if (record->form == FORM_ARROW_START) {
            put(&sweep, &sweep.rows, record->row, LATEST_ARROW, record->arrow.number);
            put(&sweep, &sweep.rows, record->row, LATEST_ARROW_US, (uint64_t)now_us);
        } else if (!map_get(&sweep.ends, record->row, (uint64_t)now_us)) {
            put(&sweep, &sweep.ends, record->row, (uint64_t)now_us,
                (uint64_t)record->arrow.caller << 32 | record->arrow.number);
        }
    }
    if (sweep.unjoined_count > 0)
        import_remark(trace->importer, "The file names no launch for %s of its kernels and copies",
                      text_count(sweep.unjoined_count).text);
    import_finish_sorter(trace->importer, launches->sorter);
    map_free(&sweep.rows);
    map_free(&sweep.queues);
    map_free(&sweep.ends);
    free(launches);
}
