#include "agent/preload/pool.h"

#include "agent/hooking/memory.h"
#include "agent/preload/process.h"
#include "agent/preload/signals.h"
#include "agent/slot.h"

enum {
    MAX_CHANNELS = 64,
    CPUS_OF_A_CHANNEL = 4,
    /* Add a channel only if this many would fit, to leave address space for signal stacks. */
    SPARE_CHANNELS = 4,
    /* The first ring starts larger in Python, whose frames have long names. */
    PYTHON_RING_BYTES = 128 << 10,
    SEND_ATTEMPTS = 100,
    SEND_PAUSE_NS = 100000,
};

static struct pooled_channel *channels[MAX_CHANNELS];
/* How many `channels` are ready. Increment it only after storing the new entry. */
static _Atomic uint32_t count;
static atomic_flag is_growing = ATOMIC_FLAG_INIT;

/* More threads need more channels, as a thread preempted in the handler keeps its channel. */
static uint32_t channels_for(uint32_t thread_count)
{
    uint32_t running = thread_count < agent.area->cpu_count ? thread_count : agent.area->cpu_count;
    uint32_t wanted = 1 + running / CPUS_OF_A_CHANNEL;

    for (; thread_count > 1; thread_count /= 4)
        wanted++;
    return wanted < MAX_CHANNELS ? wanted : MAX_CHANNELS;
}

static void add_channel(void)
{
    struct pooled_channel *pooled = memory_reserve(sizeof *pooled);

    if (!pooled || !channel_open_for_samples(&pooled->channel)) {
        memory_release(pooled, sizeof *pooled);
        return;
    }
    if (process.reads_python && count == 0)
        pooled->channel.ring->wanted_bytes = PYTHON_RING_BYTES;
    channels[count] = pooled;
    count++;
}

bool pool_provide(uint32_t thread_count)
{
    if (count < channels_for(thread_count) && sandbox_allows(CALLS_FOR_RINGS) &&
        !atomic_flag_test_and_set(&is_growing)) {
        if (count == 0 || (count < MAX_CHANNELS && agent.area->spare_bytes > SLOT_FIRST_BYTES &&
                           memory_spare_bytes() > SPARE_CHANNELS * sizeof **channels))
            add_channel();
        atomic_flag_clear(&is_growing);
    }
    return count > 0;
}

struct pooled_channel *pool_try_to_take(int tid)
{
    uint32_t known = count;

    for (uint32_t i = 0; i < known; i++) {
        struct pooled_channel *pooled = channels[((uint32_t)tid + i) % known];

        if (!atomic_flag_test_and_set(&pooled->is_taken))
            return pooled;
    }
    return NULL;
}

void pool_give_back(struct pooled_channel *pooled)
{
    atomic_flag_clear(&pooled->is_taken);
}

void pool_count_dropped(void)
{
    if (count > 0 && !agent.area->stopped)
        channels[0]->channel.ring->dropped_records[FROM_SAMPLER]++;
}

/* Signals are blocked meanwhile, as a handler might jump out and leave the channel taken. */
static bool try_to_send(int turn, struct preload_record header, const void *payload,
                        const char *text)
{
    uint64_t blocked = signals_block_all();
    struct pooled_channel *pooled = pool_try_to_take(turn);
    bool is_sent = pooled && channel_send(&pooled->channel, FROM_SAMPLER, header, payload, text);

    if (pooled)
        pool_give_back(pooled);
    signals_set_blocked(blocked);
    return is_sent;
}

void pool_send(struct preload_record header, const void *payload, const char *text)
{
    /* The recorder's `progress` at the last drop. While it is unchanged, senders don't wait. */
    static _Atomic uint32_t stalled_progress = UINT32_MAX;

    for (int attempt = 0; count > 0 && !try_to_send(attempt, header, payload, text); attempt++) {
        if (attempt == SEND_ATTEMPTS || agent.area->stopped ||
            agent.area->progress == stalled_progress) {
            stalled_progress = agent.area->progress;
            pool_count_dropped();
            return;
        }
        ring_doorbell();
        slot_pause(SEND_PAUSE_NS);
    }
}

void pool_reset_in_child(void)
{
    for (; count > 0; count--) {
        channel_abandon(&channels[count - 1]->channel);
        memory_release(channels[count - 1], sizeof **channels);
    }
    atomic_flag_clear(&is_growing);
}
