#include "collectors/common/preload/stack_writer.h"

enum {
    BATCH_BYTES = 256 << 10,
    MAX_QUEUED_BYTES = 128 << 20,
};

/* One queued call. Its `detail_bytes` follow it in the batch. */
struct request {
    void (*carry_out)(struct stack_writer *stack_writer, const struct request *request);
    struct node_reference about;
    size_t detail_bytes;
};

struct batch {
    struct batch *next;
    size_t size;
    _Alignas(8) uint8_t bytes[BATCH_BYTES];
};

struct stack_writer {
    struct recording *recording;
    struct heartbeat *heartbeat;
    struct batch *filling;
    pthread_t thread;
    bool is_running, owes_flush;
    struct stack_trees *ended; /* ended processes whose request could not be queued */

    pthread_mutex_t mutex;
    pthread_cond_t has_changed;
    struct batch *queue, **queue_end;
    size_t queued_bytes;
    bool is_closing;

    /* Used only by the stack writer's thread. */
    struct frame_names *names;
    struct event_stream samples, sites;
};

struct stack_writer *stack_writer_create(struct recording *recording, struct heartbeat *heartbeat)
{
    struct stack_writer *stack_writer = calloc(1, sizeof *stack_writer);

    if (!stack_writer || !(stack_writer->names = frame_names_create(recording))) {
        free(stack_writer);
        return NULL;
    }
    stack_writer->recording = recording;
    stack_writer->heartbeat = heartbeat;
    stack_writer->queue_end = &stack_writer->queue;
    stack_writer->samples = (struct event_stream){recording->writer, TABLE_SAMPLES};
    stack_writer->sites = (struct event_stream){recording->writer, TABLE_HEAP_SITES};
    pthread_mutex_init(&stack_writer->mutex, NULL);
    pthread_cond_init(&stack_writer->has_changed, NULL);
    return stack_writer;
}

static void define(struct stack_writer *stack_writer, const struct request *request)
{
    const struct preload_record *header = (const void *)(request + 1);

    stack_trees_define(request->about.trees, stack_writer->names, request->about.ring, header,
                       (const uint8_t *)(header + 1));
}

static void write_sample(struct stack_writer *stack_writer, const struct request *request)
{
    const struct stack_sample *sample = (const void *)(request + 1);
    struct node_reference at = request->about;
    uint32_t stack = stack_trees_stack(at.trees, stack_writer->names, at.ring, at.node);

    if (sample->is_ours)
        stack = frame_names_add_own_code(stack_writer->names, stack);

    int64_t row[] = {
        [SAMPLE_THREAD] = sample->thread_key,
        [SAMPLE_TIME] = sample->time_ns,
        [SAMPLE_KIND] = sample->kind,
        [SAMPLE_WEIGHT_NS] = sample->weight_ns,
        [SAMPLE_WEIGHT] = VALUE_NULL,
        [SAMPLE_STACK] = sample->leaf ? frame_names_add_leaf(stack_writer->names, stack,
                                                             sample->leaf, sample->is_wait)
                                      : stack,
        [SAMPLE_ROOTED] = sample->is_rooted,
    };

    EVENT_STREAM_ADD(&stack_writer->samples, 0, row);
}

static void add_site(struct stack_writer *stack_writer, const struct request *request)
{
    struct node_reference at = request->about;
    struct writer *writer = stack_writer->recording->writer;
    struct named_site site = {
        writer_new_key(writer),
        stack_trees_allocating_stack(at.trees, stack_writer->names, at.ring, at.node)};

    if (!ARRAY_PUSH(&at.trees->sites, site))
        writer_fail_no_memory(writer);
}

static void write_site(struct stack_writer *stack_writer, const struct request *request)
{
    const struct site_totals *totals = (const void *)(request + 1);
    const struct stack_trees *trees = request->about.trees;
    uint32_t number = request->about.node;

    if (number > trees->sites.count)
        return;

    const struct named_site *site = &trees->sites.items[number - 1];
    int64_t row[] = {
        [HEAP_PROCESS] = trees->process_key,      [HEAP_STACK] = site->stack,
        [HEAP_ALLOCATIONS] = totals->allocations, [HEAP_ALLOCATED_BYTES] = totals->allocated_bytes,
        [HEAP_PEAK_BYTES] = totals->peak_bytes,   [HEAP_LEAKED_BYTES] = totals->held_bytes,
    };

    EVENT_STREAM_ADD(&stack_writer->sites, site->key, row);
}

static void end_process(struct stack_writer *stack_writer, const struct request *request)
{
    stack_trees_free(request->about.trees, stack_writer->names);
}

static void flush(struct stack_writer *stack_writer, const struct request *request)
{
    (void)request;
    event_stream_flush(&stack_writer->samples);
    event_stream_flush(&stack_writer->sites);
    frame_names_tidy(stack_writer->names);
}

static void carry_out_batch(struct stack_writer *stack_writer, struct batch *batch)
{
    for (size_t used = 0; used < batch->size;) {
        const struct request *request = (const void *)(batch->bytes + used);

        request->carry_out(stack_writer, request);
        used += sizeof *request + request->detail_bytes;
        /* Show progress every 4 KB: an agent may wait for the ring reader, which waits for us. */
        if (used % 4096 < sizeof *request + request->detail_bytes)
            stack_writer->recording->area->header->progress++;
    }
    free(batch);
}

static void *work(void *state)
{
    struct stack_writer *stack_writer = state;

    heartbeat_watch(stack_writer->heartbeat);
    pthread_mutex_lock(&stack_writer->mutex);
    while (stack_writer->queue || !stack_writer->is_closing) {
        struct batch *batch = stack_writer->queue;

        if (!batch) {
            pthread_cond_wait(&stack_writer->has_changed, &stack_writer->mutex);
            continue;
        }
        if (!(stack_writer->queue = batch->next))
            stack_writer->queue_end = &stack_writer->queue;
        stack_writer->queued_bytes -= batch->size;
        pthread_cond_broadcast(&stack_writer->has_changed);
        pthread_mutex_unlock(&stack_writer->mutex);
        carry_out_batch(stack_writer, batch);
        pthread_mutex_lock(&stack_writer->mutex);
    }
    pthread_mutex_unlock(&stack_writer->mutex);
    return NULL;
}

static void submit_batch(struct stack_writer *stack_writer)
{
    struct batch *batch = stack_writer->filling;

    if (!batch)
        return;
    stack_writer->filling = NULL;
    if (!stack_writer->is_running)
        stack_writer->is_running =
            pthread_create(&stack_writer->thread, NULL, work, stack_writer) == 0;
    if (!stack_writer->is_running) {
        carry_out_batch(stack_writer, batch);
        return;
    }

    struct batch *shrunk = realloc(batch, offsetof(struct batch, bytes) + batch->size);

    batch = shrunk ? shrunk : batch;
    pthread_mutex_lock(&stack_writer->mutex);
    while (stack_writer->queued_bytes > MAX_QUEUED_BYTES)
        pthread_cond_wait(&stack_writer->has_changed, &stack_writer->mutex);
    *stack_writer->queue_end = batch;
    stack_writer->queue_end = &batch->next;
    stack_writer->queued_bytes += batch->size;
    pthread_cond_broadcast(&stack_writer->has_changed);
    pthread_mutex_unlock(&stack_writer->mutex);
}

/* Queues a request and its details, a multiple of 8 bytes. Returns false if memory runs out. */
static bool queue(struct stack_writer *stack_writer, struct request request, const void *details)
{
    size_t size = sizeof request + request.detail_bytes;

    if (stack_writer->filling && stack_writer->filling->size + size > BATCH_BYTES)
        submit_batch(stack_writer);
    if (!stack_writer->filling) {
        if (!(stack_writer->filling = malloc(sizeof *stack_writer->filling))) {
            writer_fail_no_memory(stack_writer->recording->writer);
            return false;
        }
        stack_writer->filling->next = NULL;
        stack_writer->filling->size = 0;
    }

    struct request *copy = (void *)(stack_writer->filling->bytes + stack_writer->filling->size);

    *copy = request;
    if (details)
        memcpy(copy + 1, details, request.detail_bytes);
    stack_writer->filling->size += size;
    stack_writer->owes_flush = request.carry_out != flush;
    return true;
}

void stack_writer_define(struct stack_writer *stack_writer, struct stack_trees *trees,
                         uint32_t ring, const struct preload_record *record)
{
    size_t size = preload_record_size(record->kind, record->text_bytes);

    queue(stack_writer, (struct request){define, {trees, ring}, size}, record);
}

void stack_writer_add_sample(struct stack_writer *stack_writer, struct node_reference stack,
                             const struct stack_sample *sample)
{
    queue(stack_writer, (struct request){write_sample, stack, sizeof *sample}, sample);
}

void stack_writer_add_site(struct stack_writer *stack_writer, struct node_reference stack)
{
    queue(stack_writer, (struct request){add_site, stack}, NULL);
}

void stack_writer_update_site(struct stack_writer *stack_writer, struct stack_trees *trees,
                              uint32_t site, struct site_totals totals)
{
    queue(stack_writer, (struct request){write_site, {trees, 0, site}, sizeof totals}, &totals);
}

void stack_writer_end_process(struct stack_writer *stack_writer, struct stack_trees *trees)
{
    if (queue(stack_writer, (struct request){end_process, {trees}}, NULL))
        return;
    trees->next_ended = stack_writer->ended;
    stack_writer->ended = trees;
}

void stack_writer_submit(struct stack_writer *stack_writer, bool flushes)
{
    if (flushes && stack_writer->owes_flush)
        queue(stack_writer, (struct request){flush}, NULL);
    submit_batch(stack_writer);
}

void stack_writer_free(struct stack_writer *stack_writer)
{
    stack_writer_submit(stack_writer, true);
    pthread_mutex_lock(&stack_writer->mutex);
    stack_writer->is_closing = true;
    pthread_cond_broadcast(&stack_writer->has_changed);
    pthread_mutex_unlock(&stack_writer->mutex);
    if (stack_writer->is_running)
        pthread_join(stack_writer->thread, NULL);
    for (struct stack_trees *next; stack_writer->ended; stack_writer->ended = next) {
        next = stack_writer->ended->next_ended;
        stack_trees_free(stack_writer->ended, stack_writer->names);
    }
    /* Write any rows that are left because there was no memory to queue their flush. */
    event_stream_flush(&stack_writer->samples);
    event_stream_flush(&stack_writer->sites);
    frame_names_free(stack_writer->names);
    free(stack_writer);
}
