/*
 * Writes the table `calls`. An OpenCL call is built from a begin record and an end record. CUPTI
 * sends each CUDA call whole, so CUDA's begin and end records serve only to write a long call as
 * unfinished.
 */
#include "collectors/common/device/process.h"
#include "os/proc.h"

/* `remember` empties a map that has this many keys. At worst, a row is then written twice. */
enum { MAX_REMEMBERED_KEYS = 1 << 16 };

static void remember(struct map *keys, uint64_t first, uint64_t second, int64_t key)
{
    if (keys->count == MAX_REMEMBERED_KEYS)
        map_free(keys);
    map_put(keys, first, second, (uint64_t)key);
}

int64_t calls_widen_correlation(struct device_process *process, uint64_t id)
{
    uint64_t latest = process->latest_correlation;

    if (!process->reader->api->has_32_bit_correlations || id == 0)
        return id ? (int64_t)id : VALUE_NULL;

    int32_t step = (int32_t)(uint32_t)(id - latest);
    int64_t widened = (int64_t)latest + step < 0 ? (uint32_t)id : (int64_t)latest + step;

    process->latest_correlation = MAX(latest, (uint64_t)widened);
    return widened;
}

static void write_call(struct device_process *process, int64_t thread_key,
                       const struct open_call *call, int64_t duration_ns)
{
    int64_t row[] = {
        [CALL_THREAD] = thread_key,
        [CALL_START] = call->start_ns,
        [CALL_DURATION] = duration_ns,
        [CALL_API] = process->reader->api_names[call->api % APIS_PER_COLLECTOR],
        [CALL_NAME] = call->name,
        [CALL_CORRELATION] = call->correlation,
    };

    if (call->in_window)
        EVENT_STREAM_ADD(&process->reader->agent.rows[TABLE_CALLS], call->key, row);
    if (!call->key)
        process->agent.counts[call->in_window ? COUNT_CALLS : COUNT_OUTSIDE]++;
}

/* Drops calls that were open while callbacks were off: an unseen return would look like a hang. */
static void forget_unwatched(const struct device_process *process, struct device_thread *thread)
{
    if (thread->depth > 0 && thread->open[0].start_ns < process->unwatched_since_ns)
        thread->depth = 0;
}

void calls_begin(struct device_process *process, struct device_thread *thread,
                 const struct device_event *event)
{
    forget_unwatched(process, thread);
    if (thread->depth++ >= MAX_OPEN_CALLS) {
        process->agent.counts[COUNT_TOO_NESTED]++;
        return;
    }
    thread->open[thread->depth - 1] = (struct open_call){
        .start_ns = event->time_ns,
        .correlation = calls_widen_correlation(process, event->as.call_begin.correlation),
        .api = event->api,
        .name = event->name,
        .in_window = is_in_window(process, event->time_ns),
    };
}

void calls_end(struct device_process *process, struct device_thread *thread, int64_t time_ns)
{
    thread->last_start_ns = thread->last_end_ns = time_ns;
    if (thread->depth == 0 || --thread->depth >= MAX_OPEN_CALLS)
        return;

    const struct open_call *call = &thread->open[thread->depth];

    thread->last_start_ns = call->start_ns;
    thread->last_end_ns = MAX(time_ns, call->start_ns);
    if (!process->reader->api->sends_finished_calls || call->key)
        write_call(process, thread->agent.key, call, thread->last_end_ns - call->start_ns);
}

void calls_announce(struct device_thread *thread, int64_t before_ns)
{
    struct device_process *process = thread->agent.process;

    forget_unwatched(process, thread);
    for (size_t depth = 0; depth < MIN(thread->depth, MAX_OPEN_CALLS); depth++) {
        struct open_call *call = &thread->open[depth];
        /* CUPTI sends no record for a driver call that is nested in a runtime call. */
        bool is_nested = depth > 0 && process->reader->api->sends_finished_calls;

        if (call->key || call->start_ns >= before_ns || !call->in_window || is_nested)
            continue;
        call->key = writer_new_key(process->reader->agent.writer);
        process->agent.counts[COUNT_CALLS]++;
        /*
         * Leave the name out of the key: this may be a driver call, while CUPTI's record will name
         * the runtime call around it. The two share their correlation id.
         */
        if (process->reader->api->sends_finished_calls)
            remember(&process->announced_calls, (uint64_t)call->correlation, 0, call->key);
        write_call(process, thread->agent.key, call, VALUE_NULL);
    }
}

bool calls_open_thread(void *state)
{
    const struct agent_thread *thread = state;
    struct device_process *process = thread->process;

    if (process->agent.foreign_namespace)
        remember(&process->thread_keys, thread->inner_tid, 0, thread->key);
    return true;
}

static int64_t thread_key_of(struct device_process *process, uint32_t inner_tid)
{
    int64_t key = (int64_t)map_get(&process->thread_keys, inner_tid, 0);
    int pid = process->agent.inner_pid, tid = (int)inner_tid;

    if (key)
        return key;
    if (process->agent.foreign_namespace)
        proc_outer_ids(process->agent.foreign_namespace, &pid, &tid);
    key = writer_new_key(process->reader->agent.writer);
    write_thread(process->reader->agent.writer, key, process->agent.key, tid, 0);
    remember(&process->thread_keys, inner_tid, 0, key);
    return key;
}

static void note_kept(struct device_process *process, int64_t opened_ns, int64_t correlation)
{
    for (size_t age = 1; age <= MIN(process->opening_count, REMEMBERED_OPENINGS); age++) {
        struct opening *known =
            &process->openings[(process->opening_count - age) % REMEMBERED_OPENINGS];

        if (known->opened_ns == opened_ns) {
            *known = (struct opening){opened_ns, MIN(known->first, correlation),
                                      MAX(known->last, correlation)};
            return;
        }
    }
    process->openings[process->opening_count++ % REMEMBERED_OPENINGS] =
        (struct opening){opened_ns, correlation, correlation};
}

bool calls_window_kept(const struct device_process *process, int64_t correlation)
{
    for (size_t i = 0; i < MIN(process->opening_count, REMEMBERED_OPENINGS); i++) {
        if (process->openings[i].first <= correlation && correlation <= process->openings[i].last)
            return true;
    }
    return false;
}

void calls_add_finished(struct device_process *process, const struct device_event *event)
{
    const struct wire_call *record = &event->as.call;
    int64_t opened_ns =
        window_opening_before(&process->reader->agent.recording->window, record->start_ns);
    struct open_call call = {
        .start_ns = record->start_ns,
        .correlation = calls_widen_correlation(process, record->correlation),
        .api = event->api,
        .name = event->name,
        .in_window = opened_ns != 0,
    };

    if (!work_times_are_sound(process, record->start_ns, record->end_ns, event->time_ns)) {
        process->agent.counts[COUNT_UNTIMED]++;
        return;
    }
    if (call.in_window && call.correlation != VALUE_NULL)
        note_kept(process, opened_ns, call.correlation);
    call.key = (int64_t)map_get(&process->announced_calls, (uint64_t)call.correlation, 0);
    if (call.key)
        map_remove(&process->announced_calls, (uint64_t)call.correlation, 0);
    write_call(process, thread_key_of(process, (uint32_t)record->tid), &call,
               record->end_ns ? record->end_ns - record->start_ns : VALUE_NULL);
}
