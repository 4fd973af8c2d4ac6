#include "agent/preload/channel.h"

#include "agent/hooking/memory.h"
#include "agent/hooking/next.h"
#include "agent/preload/signals.h"

enum {
    FIRST_CAPACITY = 1024,
    GROWTH_FACTOR = 8,
    /* Once a sample has sent this many bytes of new nodes, it is cut to its innermost frames. */
    MOST_NEW_BYTES_OF_A_SAMPLE = 128 << 10,
    FRAMES_OF_A_SHORTENED_SAMPLE = 32,
    /* Room for MAX_FRAMES native frames plus as many Python frames. */
    SAMPLES_CAPACITY = 8 * MAX_FRAMES,
    SAMPLES_RING_BYTES = 1 << 20,
    NARROW_RING_BYTES = 256 << 10, /* used instead if address space is short */
    AMPLE_SPARE_BYTES = 1 << 30,
};

static bool reserve_nodes(struct channel *channel, uint32_t capacity)
{
    struct tree_node *nodes = memory_reserve(capacity * sizeof *nodes);

    if (!nodes)
        return false;
    memory_release(channel->nodes, channel->reserved_capacity * sizeof *nodes);
    channel->nodes = nodes;
    channel->reserved_capacity = capacity;
    channel->capacity = 0;
    return true;
}

static bool open_channel(struct channel *channel, uint32_t capacity, uint32_t mapped_bytes)
{
    if (!reserve_nodes(channel, capacity))
        return false;
    channel->mapped_bytes =
        memory_spare_bytes() >= AMPLE_SPARE_BYTES ? mapped_bytes : NARROW_RING_BYTES;
    channel->generation = code_map_generation;
    channel->ring = ring_create(SLOT_FIRST_PRELOADED_BYTES, channel->mapped_bytes);
    if (channel->ring)
        memory_note_mapped(channel->ring, channel->mapped_bytes);
    else
        channel_abandon(channel);
    return channel->ring != NULL;
}

bool channel_open_for_hooks(struct channel *channel)
{
    channel->max_capacity = 2 * MAX_RING_NODES;
    return open_channel(channel, FIRST_CAPACITY * GROWTH_FACTOR, SLOT_BYTES);
}

bool channel_open_for_samples(struct channel *channel)
{
    channel->max_capacity = SAMPLES_CAPACITY;
    channel->native.is_in_hurry = true;
    if (!open_channel(channel, SAMPLES_CAPACITY, SAMPLES_RING_BYTES))
        return false;
    ring_writer(channel->ring)->never_waits = true;
    return true;
}

void channel_abandon(struct channel *channel)
{
    memory_release(channel->nodes, channel->reserved_capacity * sizeof *channel->nodes);
    memory_release(channel->ring, channel->mapped_bytes);
}

static void forget_last_stack(struct channel *channel)
{
    stack_cache_forget(&channel->cache);
    channel->native.reusable = channel->python.link_count = channel->path_count = 0;
    channel->is_in_python = ring_writer(channel->ring)->busy = false;
}

void channel_adopt(struct channel *channel, struct own_stack stack, bool reads_python)
{
    channel->reads_python = reads_python;
    channel->native.own = stack;
    forget_last_stack(channel);
}

void channel_recover(struct channel *channel)
{
    forget_last_stack(channel);
    /* Force a new tree: the abandoned call may have sent a node that `node_count` leaves out. */
    channel->generation--;
}

bool channel_send(struct channel *channel, unsigned source, struct preload_record header,
                  const void *payload, const char *text)
{
    uint32_t size = preload_record_size(header.kind, header.text_bytes);
    uint32_t payload_size = preload_payload_size(header.kind);
    struct record *record = ring_begin(channel->ring, size, source);

    if (!record)
        return false;
    memset((char *)record + size - sizeof(uint64_t), 0, sizeof(uint64_t));
    memcpy(record, &header, sizeof header);
    if (payload)
        memcpy(record + 1, payload, payload_size);
    if (text)
        memcpy((char *)(record + 1) + payload_size, text, header.text_bytes);
    ring_commit(channel->ring, record, size);
    return true;
}

static __attribute__((noinline)) bool start_tree_again(struct channel *channel, uint32_t capacity,
                                                       unsigned source)
{
    if (!channel_send(channel, source, (struct preload_record){PRELOAD_FORGET}, NULL, NULL))
        return false;

    if (capacity > channel->reserved_capacity) {
        PROTECT_ERRNO;
        uint64_t blocked = signals_block_all();

        reserve_nodes(channel, capacity);
        signals_set_blocked(blocked);
    }
    memset(channel->nodes, 0, channel->capacity * sizeof *channel->nodes);
    channel->capacity =
        capacity < channel->reserved_capacity ? capacity : channel->reserved_capacity;
    channel->node_count = channel->path_count = 0;
    channel->epoch++;
    return true;
}

static __attribute__((noinline)) bool enlarge_tree(struct channel *channel, uint32_t depth,
                                                   unsigned source)
{
    uint32_t capacity = channel->capacity ? channel->capacity * GROWTH_FACTOR : FIRST_CAPACITY;

    capacity = capacity < channel->max_capacity ? capacity : channel->max_capacity;
    while (capacity / 4 < depth)
        capacity *= 2;
    if (!start_tree_again(channel, capacity, source))
        return false;
    /* Drop the stack if a sandbox or a limit kept the tree from growing enough. */
    if (channel->capacity / 2 < depth)
        channel->ring->dropped_records[source]++;
    return channel->capacity / 2 >= depth;
}

static bool announce_mapping(struct channel *channel, uint32_t slot, unsigned source)
{
    if (slot == NO_MAPPING || channel->announced_serials[slot] == code_map_at(slot)->wire.serial)
        return true;

    const char *path = code_map_at(slot)->path;
    struct preload_record header = {PRELOAD_MAPPING, 0, (uint16_t)strnlen(path, MAX_PATH_BYTES),
                                    slot};

    if (!channel_send(channel, source, header, &code_map_at(slot)->wire, path))
        return false;
    channel->announced_serials[slot] = code_map_at(slot)->wire.serial;
    return true;
}

/* Sends a node, and fills `entry`. Returns its number, or 0. A native frame has no `python`. */
static __attribute__((noinline)) uint32_t
define_node(struct channel *channel, struct tree_node *entry, uint32_t parent, uint64_t frame,
            const struct python_frame *python, unsigned source)
{
    struct preload_record header = {python ? PRELOAD_PYTHON_NODE : PRELOAD_NODE, .node = parent};
    uint64_t words[2] = {frame};

    if (python) {
        struct python_source described = python_describe(python, channel->text);

        words[0] = described.line;
        words[1] = described.name_bytes;
        header.text_bytes = (uint16_t)described.text_bytes;
    } else {
        words[1] = native_mapping_of(&channel->native, frame);
    }
    if ((!python && !announce_mapping(channel, (uint32_t)words[1], source)) ||
        !channel_send(channel, source, header, words, channel->text))
        return 0;
    channel->defined_bytes += preload_record_size(header.kind, header.text_bytes);
    *entry = (struct tree_node){frame, parent, ++channel->node_count};
    return entry->node;
}

/* Follows a stack down the tree. Frames that match the previous stack need no lookup. */
struct descent {
    struct channel *channel;
    unsigned source;
    uint32_t depth, known_depth, node;
};

static ALWAYS_INLINE bool descend(struct descent *descent, uint64_t frame,
                                  const struct python_frame *python)
{
    struct channel *channel = descent->channel;
    struct tree_node *step = &channel->path[descent->depth];

    if (descent->depth >= descent->known_depth || step->frame != frame) {
        uint32_t mask = channel->capacity - 1, parent = descent->node;
        uint32_t place = (uint32_t)mix(frame, (uint64_t)parent << 40) & mask;
        struct tree_node *entry;

        while ((entry = &channel->nodes[place])->node &&
               (entry->frame != frame || entry->parent != parent))
            place = (place + 1) & mask;
        descent->known_depth = 0;
        if (UNLIKELY(!entry->node) &&
            !define_node(channel, entry, parent, frame, python, descent->source))
            return false;
        *step = *entry;
    }
    descent->node = step->node;
    descent->depth++;
    return true;
}

static ALWAYS_INLINE bool descend_to(struct descent *descent, uint32_t place)
{
    const struct channel *channel = descent->channel;
    uint32_t index = channel->reads_python ? channel->python.merged[place] : place;

    if (!(index & MERGED_IS_PYTHON))
        return descend(descent, channel->native.frames[index].at.address, NULL);

    const struct python_frame *frame = &channel->python.frames[index - MERGED_IS_PYTHON];

    return descend(descent, frame->identity, frame);
}

static __attribute__((noinline)) struct captured_stack name_stack(struct channel *channel,
                                                                  unsigned source, bool may_be_torn)
{
    struct python_stack *python = &channel->python;

    if (channel->reads_python)
        python_walk(python, &channel->native, may_be_torn);

    uint32_t depth = channel->reads_python ? python->merged_count : channel->native.count;
    unsigned outcome = channel->reads_python ? python->outcome : channel->native.outcome;

    if (UNLIKELY(channel->node_count + depth > channel->capacity / 2) &&
        !enlarge_tree(channel, depth, source)) {
        channel->path_count = 0;
        return NO_STACK;
    }

    struct descent descent = {channel, source, .known_depth = channel->path_count};
    bool is_named = true;

    channel->defined_bytes = 0;
    for (uint32_t place = 0; is_named && place < depth; place++) {
        /* Skip to the innermost frames. The next sample can reuse the nodes sent so far. */
        if (UNLIKELY(channel->defined_bytes > MOST_NEW_BYTES_OF_A_SAMPLE) &&
            source == FROM_SAMPLER && depth - place > FRAMES_OF_A_SHORTENED_SAMPLE) {
            descent = (struct descent){channel, source};
            place = depth - FRAMES_OF_A_SHORTENED_SAMPLE;
            outcome = UNWIND_TOO_DEEP;
        }
        is_named = descend_to(&descent, place);
    }
    channel->path_count = descent.depth;
    return (struct captured_stack){is_named ? descent.node : 0,
                                   (uint8_t)(outcome | (python->count ? STACK_HAS_PYTHON : 0))};
}

static __attribute__((noinline)) bool forget_addresses(struct channel *channel, unsigned source)
{
    uint32_t generation = code_map_generation;

    native_forget(&channel->native);
    stack_cache_forget(&channel->cache);
    if (channel->capacity > 0 && !start_tree_again(channel, channel->capacity, source))
        return false;
    channel->generation = generation;
    return true;
}

static ALWAYS_INLINE bool is_up_to_date(struct channel *channel, unsigned source)
{
    return channel->generation ==
               atomic_load_explicit(&code_map_generation, memory_order_relaxed) ||
           forget_addresses(channel, source);
}

static ALWAYS_INLINE struct captured_stack
recall_stack(struct channel *channel, const struct call_site *site, uint64_t hash, unsigned source)
{
    if (UNLIKELY(!hash))
        return name_stack(channel, source, true);
    if (channel->reads_python)
        hash = mix(hash, python_hash(&channel->python) << 1);

    struct recent_stack *recent = &channel->recent[hash >> 32 & (RECENT_STACK_COUNT - 1)];

    if (UNLIKELY(recent->hash != hash + channel->epoch || !recent->stack.node)) {
        native_walk_from_hook(&channel->native, site);
        recent->stack = name_stack(channel, source, false);
        recent->hash = hash + channel->epoch;
    }
    return recent->stack;
}

struct captured_stack channel_capture_call(struct channel *channel, const struct call_site *site,
                                           unsigned source)
{
    if (!is_up_to_date(channel, source))
        return NO_STACK;

    uint64_t hash = stack_cache_identify(&channel->cache, &channel->native, site);

    channel->is_in_python = channel->reads_python;

    struct captured_stack stack = recall_stack(channel, site, hash, source);

    channel->is_in_python = false;
    return stack;
}

struct captured_stack channel_capture_sample(struct channel *channel,
                                             const struct unwind_registers *registers)
{
    if (!is_up_to_date(channel, FROM_SAMPLER))
        return NO_STACK;
    native_walk_from_signal(&channel->native, registers);
    /* Check again, as the walk itself may discover that code was unloaded. */
    return !channel->native.is_late && is_up_to_date(channel, FROM_SAMPLER)
               ? name_stack(channel, FROM_SAMPLER, true)
               : NO_STACK;
}
