#include "record/sampling/tracker.h"

#include "record/sampling/handover.h"
#include "record/sampling/pause.h"

/* What sampling keeps for each thread. */
struct thread_sampling {
    bool is_sampled_inside;
    int64_t charged_ns; /* its running time before this moment has been counted */
    struct unsampled_time unsampled;
    struct thread_origin origin;
};

static struct thread_sampling *sampling_of(struct task_thread *thread)
{
    return (void *)thread->sampler_state;
}

static void end_thread(void *short_threads, struct task_thread *thread)
{
    short_threads_note_exit(short_threads, &sampling_of(thread)->origin);
}

bool tracker_init(struct tracker *tracker, struct recording *recording,
                  const struct perf_events *events)
{
    tracker->recording = recording;
    tracker->events = events;
    tracker->samples = (struct sample_rows){
        recording, {recording->writer, TABLE_SAMPLES}, writer_string(recording->writer, KIND_CPU)};
    short_threads_init(&tracker->short_threads, events, &tracker->samples);
    tasks_init(
        &tracker->tasks, recording, events->with_switches,
        (struct task_sampler){sizeof(struct thread_sampling), end_thread, &tracker->short_threads});
    tracker->stacks = stack_builder_create(recording);
    return tracker->stacks != NULL;
}

static void follow_window(struct tracker *tracker, int64_t time_ns)
{
    struct tasks *tasks = &tracker->tasks;
    struct window_edge edge;

    while (window_take_edge(&tracker->recording->window, time_ns, &edge)) {
        struct task_thread *thread;

        for (size_t position = 0; (thread = map_next_pointer(&tasks->threads, &position));)
            state_writer_change(&tasks->states, &thread->span, thread->span.state, thread->span.cpu,
                                edge.time_ns);
        tasks->states.window_is_open = edge.opens;
    }
}

/*
 * A thread that starts while we attach can both inherit events and be given its own. It then sends
 * every record twice, so one set of events is ignored.
 */
static bool is_echo(struct tracker *tracker, const struct perf_record *record)
{
    const struct perf_events *events = tracker->events;
    int tid = record->type == PERF_RECORD_FORK ? record->parent.tid : record->tid;

    if (events->attached.count < 2)
        return false;

    struct task_thread *thread = tasks_find(&tracker->tasks, tid);
    int owner = (int)map_get(&events->tid_by_event, record->event, 0);

    if (thread && !thread->event_owner)
        thread->event_owner = owner;
    return thread && owner != thread->event_owner;
}

static bool is_of_burst(const struct tracker *tracker, const struct perf_record *record)
{
    return (record->type == PERF_RECORD_SAMPLE || record->type == PERF_RECORD_THROTTLE ||
            record->type == PERF_RECORD_LOST) &&
           !map_get(&tracker->events->tid_by_event, record->event, 0);
}

/* There is no user stack during an exec or an exit, as the old program's memory is gone. */
static bool has_user_stack(struct task_process *process, const struct perf_sample *sample)
{
    if (sample->kernel_depth == 0 ||
        intervals_find(&process->space.mappings, sample->registers.values[UNWIND_PROGRAM_COUNTER]))
        process->is_loading = false;
    return !process->is_loading && sample->abi != PERF_SAMPLE_REGS_ABI_NONE &&
           !(sample->stack_bytes == 0 && perf_sample_is_in_system_call(sample));
}

/* Charges a thread's running time to the sampler that is responsible for the thread. */
static void charge(struct tracker *tracker, struct task_thread *thread, int64_t time_ns)
{
    int64_t from_ns = MAX(sampling_of(thread)->charged_ns, thread->span.start_ns);

    sampling_of(thread)->charged_ns = time_ns;
    if (thread->span.state != THREAD_STATE_RUNNING || from_ns >= time_ns)
        return;
    if (sampling_of(thread)->is_sampled_inside) {
        tracker->counts.left_to_agent_ns += time_ns - from_ns;
        /* Samples normally mark a CPU as busy, but perf's timers may be paused. */
        if (time_ns - from_ns >= tracker->events->period_ns)
            placement_note_busy(&tracker->placement, thread->span.cpu);
        return;
    }
    if (tracker->recording->pause)
        pause_note_run(tracker->recording->pause, &sampling_of(thread)->unsampled, from_ns,
                       time_ns);
    if (tracker->tasks.states.window_is_open)
        short_threads_note_run(&tracker->short_threads, &sampling_of(thread)->origin, from_ns,
                               time_ns);
}

static void charge_if_known(struct tracker *tracker, const struct perf_record *record)
{
    struct task_thread *thread = tasks_find(&tracker->tasks, record->tid);

    if (thread)
        charge(tracker, thread, record->time_ns);
}

static void review_pause(struct tracker *tracker, int64_t time_ns)
{
    struct task_thread *thread;
    bool agent_samples = false;

    for (size_t position = 0; (thread = map_next_pointer(&tracker->tasks.threads, &position));) {
        charge(tracker, thread, time_ns);
        agent_samples |= sampling_of(thread)->is_sampled_inside;
    }
    pause_review(tracker->recording->pause, agent_samples, time_ns);
}

/* Notes which threads the agent now samples. Ignores claims from before a process's last exec. */
static void follow_handover(struct tracker *tracker, int64_t time_ns)
{
    struct thread_claim claim;

    while (handover_take(tracker->recording->handover, time_ns, &claim)) {
        struct task_thread *thread = tasks_find(&tracker->tasks, claim.tid);

        if (thread && thread->process->entry->start_ns <= claim.time_ns)
            sampling_of(thread)->is_sampled_inside = !claim.is_given_up;
    }
}

static void keep_sample(struct tracker *tracker, struct task_thread *thread,
                        const struct perf_record *record, bool is_of_burst)
{
    struct task_process *process = thread->process;
    struct cpu_sample sample = {
        .process = process->entry,
        .thread_key = thread->span.thread_key,
        .time_ns = record->time_ns,
        .weight_ns = is_of_burst ? record->sample.period_ns : tracker->events->period_ns,
        .is_of_burst = is_of_burst,
    };

    if (process->maps_are_stale)
        tasks_read_maps(&tracker->tasks, process);
    sample.stack =
        thread->span.is_of_agent
            ? stack_builder_build_own(tracker->stacks)
            : stack_builder_build(tracker->stacks,
                                  has_user_stack(process, &record->sample) ? &process->space : NULL,
                                  record);
    short_threads_add_sample(&tracker->short_threads, &sampling_of(thread)->origin, &sample);
}

static void add_sample(struct tracker *tracker, const struct perf_record *record)
{
    struct tasks *tasks = &tracker->tasks;
    struct task_thread *thread = tasks_thread(tasks, record->pid, record->tid, record->time_ns);

    placement_note_busy(&tracker->placement, record->cpu);
    if (thread && sampling_of(thread)->is_sampled_inside && !tasks->with_states)
        tracker->counts.left_to_agent_ns += tracker->events->period_ns;
    if (!thread || !tasks->states.window_is_open || sampling_of(thread)->is_sampled_inside)
        tracker->counts.unwanted_samples++;
    if (!thread || !tasks->states.window_is_open)
        return;
    if (tasks->with_states && thread->span.state != THREAD_STATE_RUNNING)
        state_writer_change(&tasks->states, &thread->span, THREAD_STATE_RUNNING, record->cpu,
                            record->time_ns);
    if (sampling_of(thread)->is_sampled_inside)
        return;
    charge(tracker, thread, record->time_ns);
    keep_sample(tracker, thread, record, false);
}

static void add_burst_sample(struct tracker *tracker, const struct perf_record *record)
{
    struct tasks *tasks = &tracker->tasks;
    struct task_thread *thread = tasks_find(tasks, record->tid);
    bool may_keep =
        thread && tasks->states.window_is_open && !sampling_of(thread)->is_sampled_inside;

    if (may_keep)
        charge(tracker, thread, record->time_ns);
    if (short_threads_want_sample(&tracker->short_threads,
                                  may_keep ? &sampling_of(thread)->origin : NULL, record->cpu) &&
        may_keep)
        keep_sample(tracker, thread, record, true);
}

static void switch_thread(struct tracker *tracker, const struct perf_record *record)
{
    struct tasks *tasks = &tracker->tasks;
    struct task_thread *thread = tasks_thread(tasks, record->pid, record->tid, record->time_ns);
    enum thread_state state = !(record->flags & PERF_RECORD_MISC_SWITCH_OUT) ? THREAD_STATE_RUNNING
                              : record->flags & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT
                                  ? THREAD_STATE_READY
                                  : THREAD_STATE_WAITING;

    if (!thread)
        return;
    charge(tracker, thread, record->time_ns);
    state_writer_change(&tasks->states, &thread->span, state, record->cpu, record->time_ns);
}

static void follow_fork(struct tracker *tracker, const struct perf_record *record)
{
    struct task_thread *child = tasks_fork(&tracker->tasks, record);
    struct task_thread *creator = tasks_find(&tracker->tasks, record->parent.tid);

    if (child && creator && tracker->tasks.with_states)
        short_threads_note_fork(&tracker->short_threads, &sampling_of(creator)->origin,
                                creator->tid, &sampling_of(child)->origin, record->time_ns);
}

/* Carries `origin` over to the new program, as a thread's perf timers survive an exec. */
static void follow_exec(struct tracker *tracker, const struct perf_record *record)
{
    struct task_thread *thread = tasks_find(&tracker->tasks, record->tid);
    struct thread_origin origin = {0};

    if (thread) {
        origin = sampling_of(thread)->origin;
        sampling_of(thread)->origin = (struct thread_origin){0};
    }
    thread = tasks_exec(&tracker->tasks, record);
    if (thread)
        sampling_of(thread)->origin = origin;
    else
        short_threads_note_exit(&tracker->short_threads, &origin);
}

void tracker_note_loss(struct tracker *tracker)
{
    struct task_process *process;

    for (size_t position = 0; (process = map_next_pointer(&tracker->tasks.processes, &position));) {
        process->entry->traits |= TRAIT_RECORDS_LOST;
        process->maps_are_stale = true;
    }
    short_threads_back_off(&tracker->short_threads);
}

void tracker_handle(struct tracker *tracker, const struct perf_record *record)
{
    struct tasks *tasks = &tracker->tasks;

    follow_window(tracker, record->time_ns);
    follow_handover(tracker, record->time_ns);
    /* Don't count a burst's lost samples: the remaining ones are scaled up to replace them. */
    if (is_of_burst(tracker, record)) {
        if (record->type == PERF_RECORD_SAMPLE)
            add_burst_sample(tracker, record);
        return;
    }
    if (record->type == PERF_RECORD_LOST) {
        tracker->counts.lost_records += record->lost;
        tracker_note_loss(tracker);
        return;
    }
    /* A thread that is being reaped has no ids any more. */
    if (record->pid <= 0 || record->tid <= 0 || is_echo(tracker, record))
        return;
    switch (record->type) {
    case PERF_RECORD_SAMPLE:
        add_sample(tracker, record);
        break;
    case PERF_RECORD_SWITCH:
        switch_thread(tracker, record);
        break;
    case PERF_RECORD_MMAP2:
        tasks_map(tasks, record);
        break;
    case PERF_RECORD_COMM:
        charge_if_known(tracker, record);
        if (record->flags & PERF_RECORD_MISC_COMM_EXEC)
            follow_exec(tracker, record);
        else
            tasks_rename(tasks, record);
        break;
    case PERF_RECORD_FORK:
        follow_fork(tracker, record);
        break;
    case PERF_RECORD_EXIT:
        charge_if_known(tracker, record);
        tasks_exit(tasks, record);
        break;
    default:
        tracker->counts.throttles++;
    }
}

void tracker_advance(struct tracker *tracker, int64_t time_ns)
{
    follow_window(tracker, time_ns);
    follow_handover(tracker, time_ns);
    if (tracker->recording->pause)
        review_pause(tracker, time_ns);
    short_threads_review(&tracker->short_threads, time_ns);
    if (time_ns - tracker->recording->start_ns >= SHORTEST_NAMED_RUN_NS)
        naming_begin(tracker->recording->naming);
}

void tracker_flush(struct tracker *tracker, int64_t time_ns)
{
    struct tasks *tasks = &tracker->tasks;
    struct task_thread *thread;

    tracker_advance(tracker, time_ns);
    tasks_tidy(tasks, time_ns);
    for (size_t position = 0; (thread = map_next_pointer(&tasks->threads, &position));) {
        state_writer_announce(&tasks->states, &thread->span, time_ns - OPEN_SPAN_NS);
        short_threads_release(&tracker->short_threads, &sampling_of(thread)->origin,
                              time_ns - OPEN_SPAN_NS);
        if (perf_rings_miss_cpus_of(&tracker->events->rings, thread->tid))
            thread->process->entry->traits |= TRAIT_OTHER_CPUS;
    }
    short_threads_flush(&tracker->short_threads);
    event_stream_flush(&tracker->samples.stream);
    event_stream_flush(&tasks->states.rows);
}

void tracker_finish(struct tracker *tracker, int64_t time_ns)
{
    tracker_flush(tracker, time_ns);
    tasks_free(&tracker->tasks, time_ns);
    short_threads_free(&tracker->short_threads);
    stack_builder_free(tracker->stacks);
    event_stream_flush(&tracker->samples.stream);
    tracker->recording->waiting_ns = tracker->tasks.states.waiting_ns;
}
