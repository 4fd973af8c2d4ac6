/*
 * Turns each wait into a call, and into samples for its time off the CPU. A long wait gets a sample
 * at every flush. So the wait shows even if the recorder is killed, and its time is spread over the
 * timeline.
 */
#include "collectors/common/preload/state.h"

#include "os/proc.h"
#include "unwind/walk.h"

/* The kernel updates a running thread's CPU time only at each tick. */
#define LONGEST_TICK_NS (10 * NS_PER_MS)

void waits_begin(struct preload_reader *reader, struct preload_ring *ring,
                 const struct preload_record *header, int64_t cpu_ns, const char *name)
{
    struct open_wait *wait = &ring->wait;

    wait->node = header->node;
    wait->flags = header->flags;
    wait->name_bytes = (uint8_t)MIN(header->text_bytes, sizeof wait->name);
    memcpy(wait->name, name, wait->name_bytes);
    wait->start_ns = wait->written_until_ns = agent_clock_to_ns(reader->agent.clock, header->time);
    wait->call_key = wait->ran_ns = 0;
    wait->start_cpu_ns = cpu_ns;
}

static uint32_t name_of(struct preload_reader *reader, const struct open_wait *wait)
{
    return writer_bytes(reader->agent.writer, wait->name, wait->name_bytes);
}

/* Writes a sample for the wait's next part in the capture window. False if no part is left. */
static bool write_sample(struct preload_reader *reader, struct preload_process *process,
                         struct preload_ring *ring, int64_t until_ns)
{
    struct open_wait *wait = &ring->wait;
    const struct window *window = &reader->agent.recording->window;
    int64_t from_ns = window_first_open_from(window, wait->written_until_ns);

    wait->written_until_ns = MAX(wait->written_until_ns, until_ns);
    if (from_ns >= until_ns)
        return false;

    struct stack_sample sample = {
        .thread_key = ring->thread_key,
        .time_ns = from_ns,
        .weight_ns = value_subtract(MIN(until_ns, window_closing_after(window, from_ns)), from_ns),
        .kind = reader->wait_kind,
        .leaf = name_of(reader, wait),
        .is_wait = true,
        .is_rooted = (wait->flags & STACK_OUTCOME_BITS) == UNWIND_ROOTED,
    };

    stack_writer_add_sample(reader->stack_writer, preload_node(process, ring, wait->node), &sample);
    preload_count_stack(process, FROM_WAIT, wait->flags);
    process->agent.counts[COUNT_WAITED_NS] =
        value_add(process->agent.counts[COUNT_WAITED_NS], sample.weight_ns);
    return true;
}

static void write_call(struct preload_reader *reader, struct preload_ring *ring,
                       int64_t duration_ns)
{
    int64_t row[] = {
        [CALL_THREAD] = ring->thread_key,
        [CALL_START] = ring->wait.start_ns,
        [CALL_DURATION] = duration_ns,
        [CALL_API] = reader->wait_kind,
        [CALL_NAME] = name_of(reader, &ring->wait),
        [CALL_CORRELATION] = VALUE_NULL,
    };

    EVENT_STREAM_ADD(&reader->agent.rows[TABLE_CALLS], ring->wait.call_key, row);
}

void waits_end(struct preload_reader *reader, struct preload_process *process,
               struct preload_ring *ring, int64_t time_ns, int64_t blocked_ns)
{
    struct open_wait *wait = &ring->wait;
    int64_t duration_ns = MAX(value_subtract(time_ns, wait->start_ns), 0);

    if (wait->node && ((blocked_ns > 0 &&
                        write_sample(reader, process, ring,
                                     value_add(wait->start_ns, MIN(blocked_ns, duration_ns)))) ||
                       wait->call_key)) {
        process->agent.counts[COUNT_WAITS] += !wait->call_key;
        write_call(reader, ring, duration_ns);
    }
    wait->node = 0;
}

/* Returns the CPU time used in the open wait. For a large cached read, that is all of the wait. */
static int64_t time_run(const struct preload_process *process, struct preload_ring *ring)
{
    struct open_wait *wait = &ring->wait;
    int64_t cpu_ns;

    if (proc_thread_cpu_time(process->agent.pid, ring->tid, &cpu_ns))
        wait->ran_ns = MAX(value_subtract(cpu_ns, wait->start_cpu_ns), 0);
    return wait->ran_ns < LONGEST_TICK_NS ? wait->ran_ns : value_add(wait->ran_ns, LONGEST_TICK_NS);
}

void waits_announce(struct preload_reader *reader, struct preload_process *process,
                    struct preload_ring *ring, int64_t until_ns)
{
    struct open_wait *wait = &ring->wait;

    if (!wait->node ||
        !write_sample(reader, process, ring, value_subtract(until_ns, time_run(process, ring))) ||
        wait->call_key)
        return;
    wait->call_key = writer_new_key(reader->agent.writer);
    process->agent.counts[COUNT_WAITS]++;
    write_call(reader, ring, VALUE_NULL);
}
