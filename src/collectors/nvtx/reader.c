#include "collectors/nvtx/reader.h"

#include "collectors/nvtx/burst.h"
#include "os/clock.h"
#include "record/rings/cursor.h"
#include "report/format/iteration.h"

enum {
    /* A program that never ends its ranges must not fill our memory. */
    MAX_PUSHED = 1 << 16,
    MAX_STARTED = 1 << 18,
    MAX_DOMAINS = 1024,
};

struct open_range {
    struct label label;
    struct buffer args; /* the arguments of the beginning, and then of the end */
    int64_t thread_key, start_ns;
    /*
     * If the range was already written as unfinished, the keys of its rows in `ranges` and
     * `iterations`, so that its end can replace those rows. Otherwise 0.
     */
    int64_t key, iteration_key;
    uint32_t style, depth;
    bool in_window;
};

struct range_stack {
    uint32_t domain;
    int64_t overflow; /* pushes past MAX_PUSHED that await their pops */
    ARRAY(struct open_range) open;
};

struct late_end {
    uint64_t id;
    int64_t time_ns;
    uint32_t new_name; /* the name that the end gives the range; or 0 */
    struct buffer args;
    bool retried;
};

struct range_process {
    struct agent_process agent;
    struct iteration_counter iterations;
    struct map started; /* open ranges by id */
    ARRAY(struct late_end) late_ends;
};

struct range_thread {
    struct agent_thread agent;
    uint64_t shortened_seen;
    int64_t latest_ns;
    ARRAY(struct range_stack) stacks;
};

struct ranges {
    struct agent_reader agent;
    uint32_t push_style, start_style, mark_style;
    struct labels labels;
};

static struct range_process *process_of(const struct range_thread *thread)
{
    return thread->agent.process;
}

static bool open_reader(void *reader)
{
    struct ranges *ranges = reader;

    ranges->labels.recording = ranges->agent.recording;
    labels_expire(&ranges->labels, clock_monotonic_ns());
    ranges->push_style = writer_string(ranges->agent.writer, "push");
    ranges->start_style = writer_string(ranges->agent.writer, "start");
    ranges->mark_style = writer_string(ranges->agent.writer, "mark");
    return true;
}

static void count_shortened(struct range_thread *thread)
{
    thread->agent.counts[COUNT_SHORTENED] +=
        take_increase(thread->agent.ring->shortened_names, &thread->shortened_seen);
}

static void begin_round(void *reader)
{
    ((struct ranges *)reader)->labels.round++;
}

static void flush(void *reader)
{
    labels_expire(&((struct ranges *)reader)->labels, clock_monotonic_ns());
}

static void close_reader(void *reader)
{
    struct ranges *ranges = reader;

    name_cache_free(&ranges->labels.passing_names);
    arg_list_free(&ranges->labels.args);
}

static void write_iteration(struct ranges *ranges, const struct range_process *process,
                            const struct open_range *range, int64_t duration_ns)
{
    int64_t row[] = {
        [ITERATION_PROCESS] = process->agent.key, [ITERATION_DEVICE] = VALUE_NULL,
        [ITERATION_MODEL] = VALUE_NULL,           [ITERATION_NUMBER] = range->label.iteration,
        [ITERATION_START] = range->start_ns,      [ITERATION_DURATION] = duration_ns,
    };

    if (range->iteration_key ||
        iteration_counts(&process->iterations, range->label.iteration_strength))
        EVENT_STREAM_ADD(&ranges->agent.rows[TABLE_ITERATIONS], range->iteration_key, row);
}

static void write_range(struct ranges *ranges, struct range_process *process,
                        const struct open_range *range, int64_t duration_ns)
{
    int64_t row[] = {
        [RANGE_THREAD] = range->thread_key,   [RANGE_START] = range->start_ns,
        [RANGE_DURATION] = duration_ns,       [RANGE_DEPTH] = range->depth,
        [RANGE_DOMAIN] = range->label.domain, [RANGE_NAME] = range->label.name,
        [RANGE_STYLE] = range->style,         [RANGE_ARG_SET] = 0,
    };

    if (!range->in_window)
        return;
    if (range->args.size > 0)
        row[RANGE_ARG_SET] =
            labels_store_args(&ranges->labels, (struct slice){range->args.bytes, range->args.size});
    event_stream_add(&ranges->agent.rows[TABLE_RANGES], range->key, row,
                     (row[RANGE_ARG_SET] ? RANGE_ARG_SET : RANGE_STYLE) + 1);
    if (range->label.iteration_strength)
        write_iteration(ranges, process, range, duration_ns);
}

static void add_args(struct buffer *args, struct slice more)
{
    if (more.size > 0)
        buffer_add(args, more.bytes, more.size);
}

static void begin_range(struct ranges *ranges, struct range_thread *thread,
                        struct open_range *range, struct label label, uint32_t style)
{
    struct window *window = &ranges->agent.recording->window;
    struct iteration_mark mark = {label.iteration, label.iteration_strength};

    if (label.is_capture_range)
        window_enter_range(window, thread->latest_ns);
    if (mark.strength)
        label.iteration = iteration_begin(&process_of(thread)->iterations, mark);
    *range = (struct open_range){
        .label = label,
        .thread_key = thread->agent.key,
        .start_ns = thread->latest_ns,
        .style = style,
        .in_window = window_is_open(window, thread->latest_ns),
    };
    if (range->in_window)
        add_args(&range->args, label.args);
    thread->agent.counts[range->in_window ? COUNT_RANGES : COUNT_OUTSIDE]++;
    thread->agent.counts[COUNT_ITERATIONS] += mark.strength > 0;
}

static void leave_capture_range(struct ranges *ranges, const struct open_range *range,
                                int64_t time_ns)
{
    if (range->label.is_capture_range)
        window_leave_range(&ranges->agent.recording->window, time_ns);
}

static void end_range(struct ranges *ranges, struct range_process *process,
                      struct open_range *range, int64_t time_ns, struct label end)
{
    if (end.name)
        range->label.name = end.name;
    add_args(&range->args, end.args);
    write_range(ranges, process, range, MAX(value_subtract(time_ns, range->start_ns), 0));
    leave_capture_range(ranges, range, time_ns);
    buffer_free(&range->args);
}

static void abandon_range(struct ranges *ranges, struct range_process *process,
                          struct open_range *range)
{
    if (!range->key)
        write_range(ranges, process, range, VALUE_NULL);
    leave_capture_range(ranges, range,
                        MAX(ranges->agent.clock->latest.monotonic_ns, range->start_ns));
    buffer_free(&range->args);
}

static void announce_range(struct ranges *ranges, struct range_process *process,
                           struct open_range *range, int64_t before_ns)
{
    if (range->key || range->start_ns >= before_ns)
        return;
    range->key = writer_new_key(ranges->agent.writer);
    if (iteration_counts(&process->iterations, range->label.iteration_strength))
        range->iteration_key = range->key;
    write_range(ranges, process, range, VALUE_NULL);
}

/* Each domain has a stack of its own. */
static struct range_stack *stack_of(struct range_thread *thread, uint32_t domain)
{
    for (size_t i = 0; i < thread->stacks.count; i++) {
        if (thread->stacks.items[i].domain == domain)
            return &thread->stacks.items[i];
    }
    if (thread->stacks.count == MAX_DOMAINS ||
        !ARRAY_PUSH(&thread->stacks, (struct range_stack){.domain = domain}))
        return NULL;
    return &thread->stacks.items[thread->stacks.count - 1];
}

static void push(struct ranges *ranges, struct range_thread *thread, uint32_t domain,
                 struct label label)
{
    struct range_stack *stack = stack_of(thread, domain);

    if (!stack || stack->overflow || stack->open.count == MAX_PUSHED ||
        !ARRAY_RESERVE(&stack->open, stack->open.count + 1)) {
        thread->agent.counts[COUNT_DROPPED]++;
        if (stack)
            stack->overflow++;
        return;
    }

    struct open_range *range = &stack->open.items[stack->open.count];

    begin_range(ranges, thread, range, label, ranges->push_style);
    range->depth = (uint32_t)stack->open.count++;
}

static void pop(struct ranges *ranges, struct range_thread *thread, uint32_t domain,
                struct label label)
{
    struct range_stack *stack = stack_of(thread, domain);

    if (stack && stack->overflow > 0)
        stack->overflow--;
    else if (stack && stack->open.count > 0)
        end_range(ranges, thread->agent.process, &stack->open.items[--stack->open.count],
                  thread->latest_ns, label);
}

static void mark(struct ranges *ranges, struct range_thread *thread, uint32_t domain,
                 struct label label)
{
    const struct range_stack *stack = stack_of(thread, domain);
    struct open_range range;

    label.iteration_strength = 0;
    label.is_capture_range = false;
    begin_range(ranges, thread, &range, label, ranges->mark_style);
    range.depth = stack ? (uint32_t)stack->open.count : 0;
    write_range(ranges, thread->agent.process, &range, 0);
    buffer_free(&range.args);
}

static void start(struct ranges *ranges, struct range_thread *thread, uint64_t id,
                  struct label label)
{
    struct map *started = &process_of(thread)->started;
    struct open_range *range =
        started->count < MAX_STARTED && !map_get(started, id, 0) ? malloc(sizeof *range) : NULL;

    if (range && map_put_pointer(started, id, 0, range)) {
        begin_range(ranges, thread, range, label, ranges->start_style);
    } else {
        free(range);
        thread->agent.counts[COUNT_DROPPED]++;
    }
}

static bool match_end(struct ranges *ranges, struct range_process *process, struct late_end end)
{
    struct open_range *range = map_get_pointer(&process->started, end.id, 0);

    if (!range)
        return false;
    map_remove(&process->started, end.id, 0);
    end_range(ranges, process, range, end.time_ns,
              (struct label){.name = end.new_name, .args = {end.args.bytes, end.args.size}});
    free(range);
    return true;
}

static void end(struct ranges *ranges, struct range_thread *thread, uint64_t id, struct label label)
{
    struct late_end late = {.id = id, .time_ns = thread->latest_ns, .new_name = label.name};

    add_args(&late.args, label.args);
    if (!match_end(ranges, thread->agent.process, late)) {
        if (ARRAY_PUSH(&process_of(thread)->late_ends, late))
            return;
        thread->agent.counts[COUNT_DROPPED]++;
    }
    buffer_free(&late.args);
}

static void name_thread(struct ranges *ranges, const struct range_thread *thread, uint64_t tid,
                        uint32_t name)
{
    struct writer *writer = ranges->agent.writer;
    bool is_own = tid == thread->agent.inner_tid;
    int64_t row[] = {
        [THREAD_PROCESS] = process_of(thread)->agent.key,
        [THREAD_TID] = is_own ? thread->agent.tid : (int64_t)tid,
        [THREAD_LABEL] = name,
    };

    writer_entity(writer, TABLE_THREADS, is_own ? thread->agent.key : writer_new_key(writer), row);
}

static void handle(struct ranges *ranges, struct range_thread *thread, const struct record *record,
                   const uint8_t *bytes)
{
    const uint64_t *text = (const void *)(bytes + record_text_offset(record->kind));
    struct label label = {0};
    uint64_t argument = 0;
    int64_t time_ns = agent_clock_to_ns(ranges->agent.clock, record->time);

    /* Keep times in order: a new calibration of the clock can step it back a few nanoseconds. */
    thread->latest_ns = MAX(thread->latest_ns, time_ns);
    if (record->kind >= RECORD_START)
        memcpy(&argument, bytes + sizeof *record, sizeof argument);
    if (record->name_bytes > 0 || (record->kind != RECORD_POP && record->kind != RECORD_END &&
                                   record->kind != RECORD_DEFERRED))
        label = labels_find(&ranges->labels, record, text);
    if (record->kind == RECORD_PUSH)
        push(ranges, thread, record->domain, label);
    else if (record->kind == RECORD_POP)
        pop(ranges, thread, record->domain, label);
    else if (record->kind == RECORD_MARK)
        mark(ranges, thread, record->domain, label);
    else if (record->kind == RECORD_START)
        start(ranges, thread, argument, label);
    else if (record->kind == RECORD_THREAD_NAME)
        name_thread(ranges, thread, argument, label.name);
    else if (record->kind == RECORD_END)
        end(ranges, thread, argument, label);
    else if (window_is_open(&ranges->agent.recording->window, thread->latest_ns))
        thread->agent.counts[COUNT_DEFERRED] += (uint32_t)argument;
}

static uint32_t read_burst(struct ranges *ranges, struct range_thread *thread, uint32_t domain,
                           const uint8_t *bytes, uint32_t size)
{
    const struct window *window = &ranges->agent.recording->window;
    const struct range_stack *stack = stack_of(thread, domain);
    struct burst burst;

    if (options_have_capture_range(ranges->agent.recording->options) ||
        !window_is_open(window, thread->latest_ns) || !ranges->agent.rows[TABLE_RANGES].plain ||
        !stack || stack->overflow || stack->open.count + MAX_BURST_DEPTH > MAX_PUSHED)
        return 0;
    burst.labels = &ranges->labels;
    burst.clock = ranges->agent.clock;
    burst.block = ranges->agent.rows[TABLE_RANGES].plain;
    burst.domain = domain;
    burst.style = ranges->push_style;
    burst.thread_key = thread->agent.key;
    burst.depth = (int64_t)stack->open.count;
    burst.window_end_ns = window->latest_ns;
    burst.latest_ns = thread->latest_ns;

    size_t rows_before = burst.block->rows;
    uint32_t used = burst_read(&burst, bytes, size);

    thread->agent.counts[COUNT_RANGES] += (int64_t)(burst.block->rows - rows_before);
    for (size_t i = 0; i < burst.open_count; i++) {
        thread->latest_ns = burst.open[i].start_ns;
        push(ranges, thread, domain, burst.open[i].slot->label);
    }
    thread->latest_ns = burst.latest_ns;
    return used;
}

static uint32_t read_records(void *reader, void *state, const uint8_t *bytes, uint32_t size,
                             uint64_t until)
{
    struct ranges *ranges = reader;
    struct range_thread *thread = state;
    uint32_t used = 0;

    while (size - used >= sizeof(struct record)) {
        struct record record;

        /* Copied, as the target could change it between a check and a use. */
        memcpy(&record, bytes + used, sizeof record);

        uint32_t record_bytes =
            record_size(record.kind, (uint32_t)record.domain_bytes + record.name_bytes);

        if (record.kind < RECORD_PUSH || record.kind > RECORD_DEFERRED ||
            record_bytes > size - used || record.time > until)
            break;

        uint32_t burst_bytes =
            record.kind == RECORD_PUSH
                ? read_burst(ranges, thread, record.domain, bytes + used, size - used)
                : 0;

        if (burst_bytes == 0)
            handle(ranges, thread, &record, bytes + used);
        used += burst_bytes > 0 ? burst_bytes : record_bytes;
    }
    return used;
}

/* Retries range ends that were read before their start, which may be in another thread's ring. */
static void match_late_ends(void *ranges, void *state, struct process *entry)
{
    struct range_process *process = state;
    size_t kept = 0;

    (void)entry;
    /* One retry is enough, as a start is always in its ring before its end is. */
    for (size_t i = 0; i < process->late_ends.count; i++) {
        struct late_end late = process->late_ends.items[i];

        if (!match_end(ranges, process, late) && !late.retried) {
            late.retried = true;
            process->late_ends.items[kept++] = late;
        } else {
            buffer_free(&late.args);
        }
    }
    process->late_ends.count = kept;
}

static void announce_thread(void *ranges, void *state, int64_t before_ns)
{
    struct range_thread *thread = state;

    count_shortened(thread);
    for (size_t i = 0; i < thread->stacks.count; i++) {
        struct range_stack *stack = &thread->stacks.items[i];

        for (size_t depth = 0; depth < stack->open.count; depth++)
            announce_range(ranges, thread->agent.process, &stack->open.items[depth], before_ns);
    }
}

static void announce_process(void *ranges, void *state, int64_t before_ns)
{
    struct range_process *process = state;
    struct open_range *range;

    for (size_t position = 0; (range = map_next_pointer(&process->started, &position));)
        announce_range(ranges, process, range, before_ns);
}

static void abandon_thread(void *ranges, void *state)
{
    struct range_thread *thread = state;

    count_shortened(thread);
    for (size_t i = 0; i < thread->stacks.count; i++) {
        struct range_stack *stack = &thread->stacks.items[i];

        for (size_t depth = 0; depth < stack->open.count; depth++)
            abandon_range(ranges, thread->agent.process, &stack->open.items[depth]);
        free(stack->open.items);
    }
    free(thread->stacks.items);
    memset(&thread->stacks, 0, sizeof thread->stacks);
}

static void close_process(void *ranges, void *state, struct process *entry, int64_t end_ns)
{
    struct range_process *process = state;
    struct open_range *range;

    (void)entry, (void)end_ns;
    for (size_t position = 0; (range = map_next_pointer(&process->started, &position)); free(range))
        abandon_range(ranges, process, range);
    map_free(&process->started);
    for (size_t i = 0; i < process->late_ends.count; i++)
        buffer_free(&process->late_ends.items[i].args);
    free(process->late_ends.items);
}

const struct ring_reader nvtx_reader = {
    .ring_kind = RING_OF_VENDORS,
    .source = FROM_NVTX,
    .count_limit = NVTX_COUNT_LIMIT,
    .reader_bytes = sizeof(struct ranges),
    .process_bytes = sizeof(struct range_process),
    .thread_bytes = sizeof(struct range_thread),
    .open = open_reader,
    .read = read_records,
    .begin_round = begin_round,
    .update_process = match_late_ends,
    .announce_thread = announce_thread,
    .announce_process = announce_process,
    .flush = flush,
    .abandon_thread = abandon_thread,
    .close_process = close_process,
    .close = close_reader,
};
