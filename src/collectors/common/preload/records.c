/* Takes a process's records from all its rings in time order, checks them, and hands them on. */
#include "base/hash.h"
#include "collectors/common/preload/state.h"
#include "os/clock.h"
#include "os/proc.h"
#include "report/write/writer.h"
#include "unwind/walk.h"

/* An agent's tree can exceed MAX_RING_NODES when it grows to fit one very deep stack. */
enum { MAX_KNOWN_NODES = 2 * MAX_RING_NODES };

struct reading {
    struct preload_reader *reader;
    struct preload_process *process;
    struct preload_ring *ring;
};

/* A record other than a heap event, copied out of the ring so that the target can't change it. */
struct message {
    struct preload_record header;
    union {
        uint64_t words[2];
        struct wire_process process;
        struct wire_mapping mapping;
        uint8_t rest[sizeof(struct wire_mapping) + MAX_PRELOAD_TEXT_BYTES + 8];
    };
};

static char *text_of(struct message *message)
{
    char *text = (char *)message->rest + preload_payload_size(message->header.kind);

    text[message->header.text_bytes] = '\0';
    return text;
}

static bool knows_node(const struct preload_ring *ring, uint32_t node)
{
    return node - 1 < ring->nodes.count;
}

static bool take_mapping(struct reading at, struct message *message)
{
    char *path = text_of(message);
    struct wire_mapping *mapping = &message->mapping;
    uint32_t slot = message->header.node;

    if (slot >= MAX_CODE_MAPPINGS)
        return false;
    while (at.process->mapping_hashes.count <= slot) {
        if (!ARRAY_PUSH(&at.process->mapping_hashes, 0))
            return false;
    }
    mapping->build_id_bytes = MIN(mapping->build_id_bytes, sizeof mapping->build_id);
    mapped_path_resolve(at.process->agent.pid, mapping, path, MAX_PRELOAD_TEXT_BYTES);
    message->header.text_bytes = (uint16_t)strlen(path);
    /* The hash ignores the load address, so a reloaded library keeps its allocation sites. */
    at.process->mapping_hashes.items[slot] =
        *path ? hash_pair(hash_bytes(path, strlen(path)),
                          mapping->inode + hash_bytes(mapping->build_id, mapping->build_id_bytes)) +
                    mapping->file_offset - mapping->start
              : 0;
    at.process->agent.counts[COUNT_INTERPRETER_MAPPINGS] +=
        preload_is_interpreter(text_base_name(path));
    return true;
}

static bool take_node(struct reading at, struct message *message)
{
    struct preload_ring *ring = at.ring;
    uint32_t parent = message->header.node;
    uint64_t frame = message->words[0], slot = message->words[1];

    if (parent > ring->nodes.count || ring->nodes.count >= MAX_KNOWN_NODES)
        return false;
    if (message->header.kind == PRELOAD_PYTHON_NODE)
        frame += hash_bytes(text_of(message), message->header.text_bytes);
    else if (slot < at.process->mapping_hashes.count)
        frame += at.process->mapping_hashes.items[slot];

    struct hashed_node node = {hash_pair(parent ? ring->nodes.items[parent - 1].hash : 0, frame)};

    return ARRAY_PUSH(&ring->nodes, node);
}

static void take_thread(struct reading at, struct message *message, int64_t time_ns)
{
    struct recording *recording = at.reader->agent.recording;
    const struct agent_process *identity = &at.process->agent;
    struct preload_ring *ring = at.ring;
    int inner_tid = (int)message->words[0], pid = identity->inner_pid;

    if (message->header.flags) {
        threads_take_news(at.reader, at.process, inner_tid, message->header.flags, text_of(message),
                          time_ns);
        return;
    }
    if (!ring->thread_key || inner_tid != ring->inner_tid) {
        ring->inner_tid = ring->tid = inner_tid;
        ring->thread_key = writer_new_key(recording->writer);
        ring->wait.node = 0;
        if (identity->foreign_namespace)
            proc_outer_ids(identity->foreign_namespace, &pid, &ring->tid);
    }
    write_thread(recording->writer, ring->thread_key, identity->key, ring->tid,
                 threads_name(recording, text_of(message)));
}

static void take_description(struct reading at, struct message *message)
{
    struct preload_process *process = at.process;
    const char *word = text_of(message), *end = word + message->header.text_bytes;
    struct buffer command = {0};

    process->description = message->process;
    process->has_description = true;
    process->first_ring = process->first_ring ? process->first_ring : at.ring->cursor.header;
    process->agent.counts[COUNT_PYTHON_PROCESSES] +=
        message->process.python_support == PYTHON_READABLE;
    process->agent.counts[COUNT_OWN_ALLOCATORS] += message->process.has_own_allocator;
    process->agent.counts[COUNT_BLIND_TO_KERNEL] += message->process.is_blind_to_kernel;
    for (; word < end; word += strlen(word) + 1)
        text_add_shell_word(&command, word);
    process->command = writer_command(at.reader->agent.writer, buffer_text(&command));
    buffer_free(&command);
}

static void take_sample(struct reading at, const struct message *message, int64_t time_ns)
{
    int64_t *counts = at.process->agent.counts;
    unsigned flags = message->header.flags;
    const struct sampled_thread *thread =
        threads_take_sample(at.reader, at.process, (int)(message->words[1] & INT32_MAX),
                            (uint32_t)(message->words[1] >> 32), time_ns);
    struct stack_sample sample = {
        .thread_key = thread ? thread->key : 0,
        .time_ns = time_ns,
        .weight_ns = (int64_t)MIN(message->words[0], UINT64_C(1) << 40),
        .kind = at.reader->cpu_kind,
        .leaf = flags & SAMPLE_IN_KERNEL ? at.reader->kernel_name : 0,
        .is_rooted = (flags & STACK_OUTCOME_BITS) == UNWIND_ROOTED,
        .is_ours = flags & SAMPLE_IN_AGENT,
    };

    if (!thread)
        return;
    counts[COUNT_SAMPLED_NS] += sample.weight_ns;
    counts[COUNT_SAMPLES_TAKEN]++;
    counts[COUNT_SAMPLES_AT_TICK] += (flags & SAMPLE_AT_TICK) != 0;
    counts[COUNT_SAMPLES_DELAYED] += (flags & SAMPLE_IS_DELAYED) != 0;
    if (!preload_is_captured(at.reader, time_ns))
        return;
    preload_count_stack(at.process, FROM_SAMPLER, flags);
    stack_writer_add_sample(at.reader->stack_writer,
                            preload_node(at.process, at.ring, message->header.node), &sample);
}

static void take_exec(struct reading at, struct message *message, int64_t time_ns)
{
    int pid = (int)message->words[0];

    if (at.process->agent.foreign_namespace)
        return;
    if (message->header.kind == PRELOAD_EXEC_FAILED)
        execs_cancel(at.reader, pid);
    else
        (void)ARRAY_PUSH(
            &at.reader->execs,
            (struct expected_exec){pid, MIN(time_ns, clock_monotonic_ns()),
                                   writer_string(at.reader->agent.writer, text_of(message))});
}

static void take_step_back(struct reading at, uint64_t tasks, int64_t time_ns)
{
    bool ends_sampling = tasks & (TASK_SAMPLE_ALL | TASK_SAMPLE_PYTHON);

    if (ends_sampling)
        threads_drop_all(at.reader, at.process, true, time_ns);
    at.process->agent.counts[COUNT_SAMPLING_ENDED] += ends_sampling;
    at.process->agent.counts[COUNT_HEAP_ENDED] += (tasks & TASK_HEAP) != 0;
    at.process->agent.counts[COUNT_WAITS_ENDED] += (tasks & TASK_WAIT) != 0;
}

static bool take_definition(struct reading at, struct message *message)
{
    if (message->header.kind == PRELOAD_FORGET) {
        at.ring->nodes.count = 0;
        at.ring->wait.node = 0;
    } else if (!(message->header.kind == PRELOAD_MAPPING ? take_mapping : take_node)(at, message)) {
        return false;
    }
    stack_writer_define(at.reader->stack_writer, at.process->trees, at.ring->number,
                        (const void *)message);
    return true;
}

static bool take_message(struct reading at, struct preload_record header, const uint8_t *bytes,
                         uint32_t size)
{
    int64_t time_ns = agent_clock_to_ns(at.reader->agent.clock, header.time);
    struct message message;

    message.header = header;
    memcpy(message.rest, bytes + sizeof header, size - sizeof header);
    if ((header.kind == PRELOAD_SAMPLE || header.kind == PRELOAD_WAIT_BEGIN) &&
        !knows_node(at.ring, header.node))
        return false;
    if (header.kind == PRELOAD_SAMPLE)
        take_sample(at, &message, time_ns);
    else if (header.kind == PRELOAD_WAIT_BEGIN)
        waits_begin(at.reader, at.ring, &header, (int64_t)message.words[0], text_of(&message));
    else if (header.kind == PRELOAD_WAIT_END)
        waits_end(at.reader, at.process, at.ring, time_ns, (int64_t)message.words[0]);
    else if (header.kind == PRELOAD_THREAD)
        take_thread(at, &message, time_ns);
    else if (header.kind == PRELOAD_PROCESS)
        take_description(at, &message);
    else if (header.kind == PRELOAD_STEP_BACK)
        take_step_back(at, message.words[0], time_ns);
    else if (header.kind == PRELOAD_EXEC || header.kind == PRELOAD_EXEC_FAILED)
        take_exec(at, &message, time_ns);
    else
        return take_definition(at, &message);
    return true;
}

#define KIND_BIT(kind) (UINT32_C(1) << ((kind)-PRELOAD_ALLOCATE))
#define KIND(name) KIND_BIT(PRELOAD_##name)
#define GAINS (KIND(ALLOCATE) | KIND(MAP) | KIND(REMAP_TO) | KIND(OPEN))
#define LOSSES                                                                                     \
    (KIND(FREE) | KIND(REALLOC_FROM) | KIND(UNMAP) | KIND(REMAP_FROM) | KIND(MOVE_FAILED) |        \
     KIND(RESERVE) | KIND(CLOSE))

/* Handles one record, and returns its size or 0 if malformed. `available` must cover the header. */
static __attribute__((noinline)) uint32_t take_record(struct reading at,
                                                      struct preload_record header,
                                                      const uint8_t *bytes, uint32_t available)
{
    heap_enter_queued(at.reader, at.process);
    if (header.kind == RECORD_GAP) {
        /* The dropped records may include the end of the open wait. */
        at.ring->wait.node = 0;
        return sizeof header;
    }

    uint32_t size = preload_record_size(header.kind, header.text_bytes);
    struct preload_event event = {header};

    if (header.kind < PRELOAD_ALLOCATE || header.kind >= PRELOAD_KIND_LIMIT || size > available ||
        header.text_bytes > MAX_PRELOAD_TEXT_BYTES)
        return 0;
    if (!(KIND_BIT(header.kind) & (GAINS | LOSSES)))
        return take_message(at, header, bytes, size) ? size : 0;
    if ((KIND_BIT(header.kind) & GAINS) && !knows_node(at.ring, header.node))
        return 0;
    if (size > offsetof(struct preload_event, first))
        memcpy(&event.first, bytes + offsetof(struct preload_event, first), sizeof event.first);
    if (size > offsetof(struct preload_event, second))
        memcpy(&event.second, bytes + offsetof(struct preload_event, second), sizeof event.second);
    heap_take(at.reader, at.process, at.ring, &event);
    return size;
}

static void publish_tail(struct preload_reader *reader, struct preload_ring *ring)
{
    reader->agent.recording->area->header->progress += ring->published_tail != ring->cursor.tail;
    ring->published_tail = ring->cursor.tail;
    cursor_set_tail(&ring->cursor, ring->cursor.tail);
}

/*
 * Queues a free, or an allocation at a known site. Looking a block up mostly misses the cache, so
 * the block's slot is prefetched now and used when the queue is full.
 */
static inline void queue_block(struct preload_reader *reader, struct preload_process *process,
                               struct queued_block block)
{
    const struct heap_blocks *blocks = &process->ledger.blocks;

    if (blocks->slots)
        __builtin_prefetch(&blocks->slots[heap_blocks_home(blocks, block.address)], 1);
    reader->queue[reader->queue_count] = block;
    if (++reader->queue_count == HEAP_QUEUE_SIZE)
        heap_enter_queued(reader, process);
}

/* The fast path for allocations and frees. Stops at any other record, or at a time past `until`. */
static inline uint32_t queue_blocks(struct reading at, const uint8_t *bytes, uint32_t available,
                                    uint64_t until)
{
    const struct hashed_node *nodes = at.ring->nodes.items;
    size_t node_count = at.ring->nodes.count;
    struct preload_event event;
    uint32_t used = 0;

    while (used + sizeof event <= available) {
        memcpy(&event, bytes + used, sizeof event);
        __builtin_prefetch(bytes + used + 1024);

        bool is_free = event.header.kind == PRELOAD_FREE;
        uint32_t site = event.header.kind == PRELOAD_ALLOCATE &&
                                event.header.node - 1 < node_count && event.first &&
                                event.second <= MAX_BLOCK_BYTES
                            ? nodes[event.header.node - 1].site
                            : 0;

        if (event.header.time > until || !(is_free || site))
            break;
        queue_block(at.reader, at.process,
                    (struct queued_block){event.header.time, event.first, event.second, site,
                                          event.header.flags});
        used += preload_record_size(is_free ? PRELOAD_FREE : PRELOAD_ALLOCATE, 0);
    }
    return used;
}

/* Reads the records up to `until`, and sets `next_time`. Returns false if the ring is now empty. */
static inline bool read_until(struct reading at, uint64_t until)
{
    struct ring_cursor *cursor = &at.ring->cursor;
    struct preload_record header;
    struct record next;

    while (cursor_peek(cursor, &next)) {
        if ((at.ring->next_time = next.time) > until)
            return true;

        const uint8_t *bytes = ring_bytes(cursor->header) + cursor->tail;
        uint32_t available = MIN(cursor_run_bytes(cursor), READ_STEP_BYTES);
        uint32_t size = queue_blocks(at, bytes, available, until);

        if (size == 0 && available >= sizeof header) {
            memcpy(&header, &next, sizeof header);
            size = take_record(at, header, bytes, available);
        }
        /* The target wrote over its ring. Skip to a place that is known to begin a record. */
        if (size == 0)
            at.process->agent.counts[COUNT_MALFORMED]++;
        cursor->tail = size ? cursor->tail + size : cursor->head;
        if (cursor->tail - at.ring->published_tail >= READ_STEP_BYTES)
            publish_tail(at.reader, at.ring);
    }
    return false;
}

static void sink(struct preload_ring **heap, size_t count, size_t place)
{
    for (size_t child; (child = 2 * place + 1) < count; place = child) {
        struct preload_ring *ring = heap[place];

        child += child + 1 < count && heap[child + 1]->next_time < heap[child]->next_time;
        if (ring->next_time < heap[child]->next_time)
            return;
        heap[place] = heap[child];
        heap[child] = ring;
    }
}

static size_t gather_busy_rings(struct preload_reader *reader, struct preload_process *process)
{
    size_t count = 0;

    if (!ARRAY_RESERVE(&reader->by_next_time, process->rings.count)) {
        writer_fail_no_memory(reader->agent.writer);
        return 0;
    }
    for (size_t i = 0; i < process->rings.count; i++) {
        struct preload_ring *ring = process->rings.items[i];
        struct record next;

        area_grant(reader->agent.recording->area, ring->slot, ring->cursor.header);
        process->agent.counts[COUNT_MALFORMED] +=
            !cursor_load_head(&ring->cursor) ||
            cursor_skip_future(&ring->cursor, reader->agent.clock);
        for (unsigned source = 0; source < PRELOAD_SOURCE_COUNT; source++)
            process->agent.counts[STACK_COUNT(source, STACKS_DROPPED)] +=
                cursor_take_dropped(&ring->cursor, source);
        if (cursor_peek(&ring->cursor, &next)) {
            ring->next_time = next.time;
            reader->by_next_time.items[count++] = ring;
        }
    }
    for (size_t place = count / 2; place > 0; place--)
        sink(reader->by_next_time.items, count, place - 1);
    return count;
}

/*
 * An agent timestamps an event only after publishing the records that the event refers to. So for
 * any event before `until`, those records are already in some ring.
 */
void preload_read(void *context, void *state, uint64_t until)
{
    struct preload_reader *reader = context;
    struct preload_process *process = state;
    size_t count = gather_busy_rings(reader, process);
    struct preload_ring **heap = reader->by_next_time.items;

    while (count > 0) {
        struct preload_ring *earliest = heap[0];
        uint64_t limit = until;

        for (size_t child = 1; child <= 2 && child < count; child++)
            limit = MIN(limit, heap[child]->next_time);
        if (!read_until((struct reading){reader, process, earliest}, limit) ||
            earliest->next_time > until) {
            publish_tail(reader, earliest);
            heap[0] = heap[--count];
        }
        sink(heap, count, 0);
    }
    heap_enter_queued(reader, process);
    threads_heed_refusal(reader, process);
    /* The process has ended, and its rings are about to be unmapped. */
    if (until == UINT64_MAX) {
        threads_drop_all(reader, process, false, 0);
        process->first_ring = NULL;
    }
}
