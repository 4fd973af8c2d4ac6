#include "analysis/device/usage.h"

#include "base/text.h"
#include "query/report_sorter.h"

/* The largest copy that counts as a scalar, such as a training loss, a count or a flag. */
enum { FEW_VALUES_BYTES = 64 };

/*
 * A device's last work before the selection and first after it. They bound the gaps at its edges.
 */
struct neighbours {
    bool has_earlier, has_inside, has_later;
    struct work_item earlier, later;
};

struct item_reader {
    struct usages *usages;
    struct sorter *sorter;
    struct map activities;
    uint32_t pageable, to_host;
    struct neighbours *neighbours; /* for each device */
    uint32_t process;              /* the process of the latest kernel or transfer */
    bool is_process_chosen;
    struct pauses pauses;
    /* The (device, process) pairs whose pauses have been copied to the device's usage. */
    struct map pause_owners;
    uint64_t pause_bytes;
};

/* Sets the item's cause. Returns false for a task that only synchronises other tasks. */
static bool classify(struct item_reader *reader, const struct work *work, struct work_item *item)
{
    if (work->is_kernel) {
        enum activity activity = kernel_activity(work->report, &reader->activities, work->name,
                                                 events_id(&work->rows, KERNEL_TYPE));

        _Static_assert((int)ACTIVITY_TRANSFER == CAUSE_TRANSFER, "in the same order");
        item->cause = (uint8_t)activity;
        return activity != ACTIVITY_NONE;
    }

    int64_t bytes = events_value(&work->rows, TRANSFER_BYTES);
    bool is_pageable = events_value(&work->rows, TRANSFER_HOST_MEMORY) == reader->pageable &&
                       bytes >= LARGE_COPY_BYTES;

    item->cause = is_pageable ? CAUSE_PAGEABLE : CAUSE_TRANSFER;
    item->is_result = work->name == reader->to_host && (bytes < 0 || bytes > FEW_VALUES_BYTES);
    return true;
}

static int64_t end_of(const struct work_item *item)
{
    return item->start_ns + item->duration_ns;
}

/* Keeps the nearest item before or after the span. Ties go to the one that the sweep would use. */
static void keep_neighbour(struct neighbours *near, const struct work_item *item, bool is_later)
{
    struct work_item *kept = is_later ? &near->later : &near->earlier;
    bool *has_one = is_later ? &near->has_later : &near->has_earlier;
    int starts = COMPARE(item->start_ns, kept->start_ns),
        ends = COMPARE(end_of(item), end_of(kept));

    if (!*has_one || (is_later ? starts < 0 || (starts == 0 && ends > 0)
                               : ends > 0 || (ends == 0 && starts >= 0)))
        *kept = *item;
    *has_one = true;
}

/* Counts an item, and adds it to the sorter. `bytes` is negative if unknown. */
static void keep(struct item_reader *reader, struct work_item *item, int64_t bytes)
{
    struct usages *usages = reader->usages;
    struct usage *usage = &usages->all[item->place];

    if (!span_is_timed(item->start_ns, item->duration_ns))
        return;
    value_add_to(&usage->all_work_ns, item->duration_ns);
    usage->all_kernels += item->is_kernel;
    usage->communicates |= item->cause == CAUSE_COMMUNICATION;
    if (item->start_ns >= usages->filter.to_ns ||
        (item->start_ns < usages->filter.from_ns && end_of(item) <= usages->filter.from_ns)) {
        keep_neighbour(&reader->neighbours[item->place], item,
                       item->start_ns >= usages->filter.to_ns);
        return;
    }
    item->phase = (uint8_t)phase_of(&usages->phases, usage->device, item->process, item->start_ns,
                                    item->duration_ns);
    reader->neighbours[item->place].has_inside = true;
    sorter_add(reader->sorter, item);
    if (item->start_ns < usages->filter.from_ns)
        return;

    struct cause_total *total = usage_total(usage, item->phase, item->cause);

    total->count++;
    if (bytes >= 0) {
        value_add_to(&total->bytes, bytes);
        value_add_to(&total->copy_ns, item->duration_ns);
    }
}

static void add_neighbours(struct item_reader *reader, size_t place)
{
    const struct neighbours *near = &reader->neighbours[place];

    reader->usages->all[place].is_timed =
        near->has_inside || (near->has_earlier && near->has_later);
    if (near->has_earlier)
        sorter_add(reader->sorter, &near->earlier);
    if (near->has_later)
        sorter_add(reader->sorter, &near->later);
}

static bool is_chosen(struct item_reader *reader, const struct report *report, uint32_t process)
{
    if (process != reader->process)
        reader->is_process_chosen = filter_has_process(&reader->usages->filter, report, process);
    reader->process = process;
    return reader->is_process_chosen;
}

static void take_pauses(struct item_reader *reader, struct report *report, size_t place,
                        uint32_t process)
{
    struct pauses *pauses = &reader->usages->all[place].pauses;
    size_t before = pauses->all.count;

    if (reader->pauses.all.count == 0 || map_get(&reader->pause_owners, place, process))
        return;
    report_allocated(report,
                     map_put(&reader->pause_owners, place, process, 1) &&
                         pauses_copy(pauses, &reader->pauses,
                                     reader->usages->devices.all.items[place].source, process));
    reader->pause_bytes += (pauses->all.count - before) * sizeof(struct pause);
    if (!report_affords(report, reader->pause_bytes, "many pauses of many devices"))
        reader->pauses.all.count = 0;
}

static void read_item(struct item_reader *reader, const struct work *work, size_t place)
{
    struct usage *usage = &reader->usages->all[place];
    struct work_item item = {
        work->start_ns, work->duration_ns, work->correlation,           (uint32_t)place,
        work->process,  work->name,        .is_kernel = work->is_kernel};

    if (is_chosen(reader, work->report, work->process)) {
        usage->is_chosen = true;
        /* Work that began before the selection keeps the device busy, but is not counted. */
        if (filter_has_time(&reader->usages->filter, work->start_ns)) {
            ++*(work->is_kernel ? &usage->kernels : &usage->transfers);
            usage->unfinished +=
                work->duration_ns == VALUE_NULL &&
                !span_was_never_timed(report_source(work->report, work->source), work->start_ns);
        }
    }
    take_pauses(reader, work->report, place, work->process);
    if (classify(reader, work, &item))
        keep(reader, &item, work->is_kernel ? -1 : events_value(&work->rows, TRANSFER_BYTES));
}

static size_t place_of_process(const struct item_reader *reader, const struct report *report,
                               uint32_t process)
{
    const struct report_process *facts = report_process(report, process);
    const char *name = facts->pid == VALUE_NULL ? report_text(report, facts->command) : NULL;
    int64_t device;

    return name && text_starts_with(name, "device ") &&
                   text_to_integer(name + strlen("device "), &device)
               ? device_place(&reader->usages->devices, facts->source, device)
               : NO_PLACE;
}

/* Ascend's databases hold their collectives as ranges, and not among their kernels. */
static void read_collective_ranges(struct item_reader *reader, struct report *report)
{
    uint32_t communication = report_name(report, DOMAIN_COMMUNICATION),
             thread = report_thread_count(report);

    while (thread > 0 &&
           (report_thread(report, thread)->tid != VALUE_NULL ||
            place_of_process(reader, report, report_thread(report, thread)->process) == NO_PLACE))
        thread--;
    if (thread == 0)
        return;

    struct events rows = events_of(report, &FILTER_ALL, TABLE_RANGES,
                                   COLUMN_BITS(RANGE_THREAD, RANGE_START, RANGE_DURATION,
                                               RANGE_DEPTH, RANGE_DOMAIN, RANGE_NAME));

    while (events_next(&rows)) {
        uint32_t process = report_thread(report, events_id(&rows, RANGE_THREAD))->process;
        size_t place = events_value(&rows, RANGE_DOMAIN) == communication
                           ? place_of_process(reader, report, process)
                           : NO_PLACE;
        struct work_item item = {events_value(&rows, RANGE_START),
                                 events_value(&rows, RANGE_DURATION),
                                 VALUE_NULL,
                                 (uint32_t)place,
                                 process,
                                 events_id(&rows, RANGE_NAME),
                                 CAUSE_COMMUNICATION};

        if (place == NO_PLACE)
            continue;
        reader->usages->all[place].is_chosen |= is_chosen(reader, report, process);
        keep(reader, &item, -1);
    }
}

/* Clips an interval to the selection, adds it to `phase_ns`, and returns the clipped length. */
static int64_t add_to_span(const struct usages *usages, struct usage *usage, enum phase phase,
                           int64_t start_ns, int64_t end_ns)
{
    int64_t amount_ns = usages_selected_ns(usages, start_ns, end_ns);

    usage->phase_ns[MIN(phase, PHASE_STEADY)] += amount_ns;
    if (amount_ns > 0 && phase == PHASE_WARM_UP && usage->phase_ns[PHASE_STEADY] == 0)
        usage->steady_from_ns = MIN(end_ns, usages->filter.to_ns);
    return amount_ns;
}

static void add_gap(struct usages *usages, struct usage *usage, struct gap gap)
{
    if (usages_selected_ns(usages, gap.start_ns, gap.end_ns) == 0)
        return;
    gap.phase = phase_of(&usages->phases, usage->device, gap.next->process, gap.start_ns,
                         gap.end_ns - gap.start_ns);

    int64_t idle_ns = add_to_span(usages, usage, gap.phase, gap.start_ns, gap.end_ns);

    usage->idle_ns += idle_ns;
    usage->longest_idle_ns = MAX(usage->longest_idle_ns, idle_ns);
    if (usages->take_gap && usage->is_chosen)
        usages->take_gap(usages, &gap);
}

static void add_gap_before(struct usages *usages, const struct work_item *next)
{
    struct usage *usage = &usages->all[next->place];
    struct gap gap = {end_of(&usage->latest), next->start_ns, &usage->latest, next};

    for (; usage->next_pause < usage->pauses.all.count; usage->next_pause++) {
        const struct pause *pause = &usage->pauses.all.items[usage->next_pause];

        if (pause->start_ns > next->start_ns)
            break;
        add_gap(usages, usage, (struct gap){gap.start_ns, pause->start_ns, gap.before, next});
        gap.start_ns = MAX(gap.start_ns, pause->end_ns);
        if (pause->end_ns > next->start_ns)
            break;
    }
    add_gap(usages, usage, gap);
}

/* Charges the time up to `until_ns` to the running work. In overlaps the lowest `cause` wins. */
static void advance(const struct usages *usages, struct usage *usage, int64_t until_ns)
{
    for (int cause = 0; cause < WORK_CAUSE_COUNT; cause++) {
        const struct work_item *holder = &usage->holders[cause];
        int64_t end_ns = MIN(end_of(holder), until_ns);

        if (end_ns <= usage->now_ns)
            continue;

        int64_t amount_ns = add_to_span(usages, usage, holder->phase, usage->now_ns, end_ns);

        usage->held_ns[cause] += amount_ns;
        usage->busy_ns += amount_ns;
        usage->now_ns = end_ns;
    }
    usage->now_ns = until_ns;
}

void cause_total_add(struct cause_total *total, const struct piece *piece, bool is_outlier)
{
    int64_t amount_ns = piece->amount_ns;

    total->total_ns += amount_ns;
    total->atypical_ns += piece->is_cut || is_outlier ? amount_ns : 0;
    if (amount_ns > total->longest.amount_ns ||
        (amount_ns == total->longest.amount_ns && piece->start_ns < total->longest.start_ns))
        total->longest = *piece;
    for (int i = 0; i < LEADING_PIECES; i++) {
        int64_t displaced_ns = MIN(total->leading_ns[i], amount_ns);

        total->leading_ns[i] = MAX(total->leading_ns[i], amount_ns);
        amount_ns = displaced_ns;
    }
}

static void release_holder(const struct usages *usages, struct usage *usage, enum cause cause)
{
    const struct work_item *holder = &usage->holders[cause];
    struct piece piece = {
        usage->held_ns[cause], holder->start_ns, holder->duration_ns, holder->name,
        holder->start_ns < usages->filter.from_ns || end_of(holder) > usages->filter.to_ns};

    if (piece.amount_ns > 0)
        cause_total_add(usage_total(usage, holder->phase, cause), &piece,
                        holder->phase == PHASE_OUTLIER);
    usage->held_ns[cause] = 0;
}

static void begin(const struct usages *usages, struct usage *usage, int64_t start_ns)
{
    usage->has_begun = true;
    usage->first_ns = usage->steady_from_ns = MAX(start_ns, usages->filter.from_ns);
    usage->now_ns = usage->latest.start_ns = start_ns;
    for (int cause = 0; cause < WORK_CAUSE_COUNT; cause++)
        usage->holders[cause].start_ns = start_ns;
}

static void add_item(struct usages *usages, const struct work_item *item)
{
    struct usage *usage = &usages->all[item->place];

    if (!usage->has_begun)
        begin(usages, usage, item->start_ns);
    advance(usages, usage, item->start_ns);
    add_gap_before(usages, item);
    if (end_of(item) >= end_of(&usage->latest))
        usage->latest = *item;
    if (end_of(item) > end_of(&usage->holders[item->cause])) {
        release_holder(usages, usage, item->cause);
        usage->holders[item->cause] = *item;
    }
    if (item->cause == CAUSE_COMPUTE)
        value_add_to(&usage->kernel_ns, usages_selected_ns(usages, item->start_ns, end_of(item)));
}

static void finish(const struct usages *usages, struct usage *usage)
{
    advance(usages, usage, end_of(&usage->latest));
    usage->last_ns = MIN(usage->now_ns, usages->filter.to_ns);
    for (enum cause cause = 0; cause < WORK_CAUSE_COUNT; cause++)
        release_holder(usages, usage, cause);
}

static void sweep(struct usages *usages, struct report *report)
{
    struct item_reader reader = {
        usages, .pageable = report_name(report, MEMORY_PAGEABLE),
        .to_host = report_name(report, "d2h"),
        .neighbours = calloc(usages->devices.all.count + 1, sizeof(struct neighbours)),
        .process = UINT32_MAX};

    if (!report_allocated(report, reader.neighbours))
        return;
    reader.sorter = report_sorter_create(report, sizeof(struct work_item));
    pauses_load(&reader.pauses, report);

    struct work work = work_of(report, &FILTER_ALL, COLUMN_BIT(KERNEL_TYPE));

    while (work_next(&work)) {
        size_t place = device_place(&usages->devices, work.source, work.device);

        if (place != NO_PLACE)
            read_item(&reader, &work, place);
    }
    for (size_t place = 0; place < usages->devices.all.count; place++) {
        take_pauses(&reader, report, place, 0);
        pauses_join(&usages->all[place].pauses);
    }
    read_collective_ranges(&reader, report);
    for (size_t place = 0; place < usages->devices.all.count; place++)
        add_neighbours(&reader, place);
    for (const struct work_item *item; (item = report_sorter_next(report, &reader.sorter));)
        add_item(usages, item);
    for (size_t place = 0; place < usages->devices.all.count; place++)
        finish(usages, &usages->all[place]);
    map_free(&reader.activities);
    map_free(&reader.pause_owners);
    free(reader.pauses.all.items);
    free(reader.neighbours);
}

void usages_load(struct usages *usages, struct report *report, const struct filter *filter)
{
    static const enum table tables[] = {TABLE_KERNELS, TABLE_TRANSFERS};

    usages->filter = *filter;
    device_list_load(&usages->devices, report, tables, COUNT_OF(tables));
    usages->all = calloc(usages->devices.all.count + 1, sizeof *usages->all);
    if (!report_allocated(report, usages->all))
        usages->devices.all.count = 0;
    for (size_t place = 0; place < usages->devices.all.count; place++)
        usages->all[place].device = &usages->devices.all.items[place];
    if (usages->all && work_row_estimate(report) > 0)
        sweep(usages, report);
}

void usages_free(struct usages *usages)
{
    for (size_t place = 0; place < usages->devices.all.count; place++)
        free(usages->all[place].pauses.all.items);
    phases_free(&usages->phases);
    device_list_free(&usages->devices);
    free(usages->all);
}
