/* Time by thread and by process. */
#include "analysis/cpu/profile.h"

struct task_time {
    uint32_t id;
    int64_t samples, sampled_ns;
    int64_t running_ns, ready_ns, waiting_ns;
    int64_t peak_bytes;
    bool has_states, hides_ready;
};

static void add_samples(struct task_time *threads, const struct summary_request *request)
{
    int64_t samples_unit = report_name(request->report, UNIT_SAMPLES);
    int64_t wait = report_name(request->report, KIND_WAIT);
    struct events samples = events_of(
        request->report, &request->filter, TABLE_SAMPLES,
        COLUMN_BITS(SAMPLE_THREAD, SAMPLE_WEIGHT_NS, SAMPLE_WEIGHT, SAMPLE_UNIT, SAMPLE_KIND));

    while (events_next(&samples)) {
        struct task_time *thread = &threads[events_value(&samples, SAMPLE_THREAD)];

        if (events_value(&samples, SAMPLE_KIND) == wait)
            continue;
        value_add_to(&thread->samples, samples_in_row(&samples, samples_unit));
        value_add_to(&thread->sampled_ns, MAX(events_value(&samples, SAMPLE_WEIGHT_NS), 0));
    }
}

static void add_states(struct task_time *threads, const struct summary_request *request)
{
    int64_t running = report_name(request->report, "running"),
            ready = report_name(request->report, "ready"),
            off_cpu = report_name(request->report, STATE_OFF_CPU);
    struct events states =
        events_of(request->report, &request->filter, TABLE_THREAD_STATES,
                  COLUMN_BITS(STATE_THREAD, STATE_START, STATE_DURATION, STATE_NAME));

    events_include_earlier(&states);
    while (events_next(&states)) {
        struct task_time *thread = &threads[events_value(&states, STATE_THREAD)];
        int64_t start_ns = events_value(&states, STATE_START),
                state = events_value(&states, STATE_NAME);
        int64_t duration_ns = events_value(&states, STATE_DURATION);
        int64_t end_ns = duration_ns == VALUE_NULL
                             ? report_source(request->report, states.scan.source)->end_ns
                             : value_add(start_ns, duration_ns);
        int64_t *sum = state == running ? &thread->running_ns
                       : state == ready ? &thread->ready_ns
                                        : &thread->waiting_ns;

        start_ns = MAX(start_ns, request->filter.from_ns);
        end_ns = MIN(end_ns, request->filter.to_ns);
        if (end_ns > start_ns) {
            value_add_to(sum, value_subtract(end_ns, start_ns));
            thread->has_states = true;
            thread->hides_ready |= state == off_cpu;
        }
    }
}

static struct task_time *create_tasks(struct report *report, uint32_t count)
{
    struct task_time *tasks = calloc((size_t)count + 1, sizeof *tasks);

    report_allocated(report, tasks);
    for (uint32_t id = 0; tasks && id <= count; id++)
        tasks[id].id = id;
    return tasks;
}

static int compare_tasks(const void *left, const void *right)
{
    const struct task_time *a = left, *b = right;
    int order = COMPARE(b->running_ns, a->running_ns);

    order = order ? order : COMPARE(b->sampled_ns, a->sampled_ns);
    return order ? order : COMPARE(a->id, b->id);
}

static void summarize_threads(const struct summary_request *request)
{
    static const struct column columns[] = {
        {"pid", STYLE_PLAIN},         {"tid", STYLE_PLAIN},
        {"samples", STYLE_COUNT},     {"running_ns", STYLE_DURATION},
        {"ready_ns", STYLE_DURATION}, {"waiting_ns", STYLE_DURATION},
        {"name", STYLE_NAME},
    };
    struct report *report = request->report;
    uint32_t count = report_thread_count(report);
    struct task_time *threads = create_tasks(report, count);
    bool sampled =
        report_row_estimate(report, TABLE_SAMPLES) > 0 || collector_worked(report, "cpu");

    if (!threads)
        return;
    add_samples(threads, request);
    add_states(threads, request);
    array_sort(threads + 1, count, sizeof *threads, compare_tasks);
    summary_begin_owned(request, columns, COUNT_OF(columns), 0);
    for (uint32_t i = 1; i <= count; i++) {
        const struct task_time *time = &threads[i];
        const struct report_thread *thread = report_thread(report, time->id);
        struct cell cells[] = {
            cell_integer(report_process(report, thread->process)->pid),
            cell_integer(thread->tid),
            cell_if(sampled, cell_integer(time->samples)),
            cell_if(time->has_states, cell_integer(time->running_ns)),
            cell_if(time->has_states && !time->hides_ready, cell_integer(time->ready_ns)),
            cell_if(time->has_states, cell_integer(time->waiting_ns)),
            summary_name(request, thread->name),
        };

        if (filter_has_thread(&request->filter, report, time->id) &&
            (time->has_states || !request->brief))
            summary_row_owned(request, cells, thread->source, thread->process);
    }
    free(threads);
}

static void add_peaks(struct task_time *processes, const struct summary_request *request)
{
    int64_t rss = report_name(request->report, "peak_rss");
    struct events counters = events_of(request->report, &request->filter, TABLE_COUNTERS,
                                       COLUMN_BITS(COUNTER_PROCESS, COUNTER_NAME, COUNTER_VALUE));

    while (events_next(&counters)) {
        struct task_time *process = &processes[events_value(&counters, COUNTER_PROCESS)];
        double bytes = value_to_real(events_value(&counters, COUNTER_VALUE));

        if (events_value(&counters, COUNTER_NAME) == rss && bytes > (double)process->peak_bytes &&
            bytes < 1e18)
            process->peak_bytes = (int64_t)bytes;
    }
}

static void write_processes(const struct summary_request *request,
                            const struct task_time *processes)
{
    static const struct column columns[] = {
        {"process", STYLE_PLAIN},       {"pid", STYLE_PLAIN},
        {"start_ns", STYLE_DURATION},   {"duration_ns", STYLE_DURATION},
        {"running_ns", STYLE_DURATION}, {"peak_rss_bytes", STYLE_BYTES},
        {"exit_status", STYLE_COUNT},   {"command", STYLE_NAME},
    };

    /* Show `process` first to people, who need it for --process. For programs it comes last. */
    summary_begin_owned(request, columns + !request->for_people,
                        COUNT_OF(columns) - !request->for_people, 0);
    for (uint32_t i = 1; i <= report_process_count(request->report); i++) {
        const struct task_time *time = &processes[i];
        const struct report_process *process = report_process(request->report, time->id);
        bool has_ended = process->end_ns != VALUE_NULL;
        struct cell cells[] = {
            cell_integer(time->id),
            cell_integer(process->pid),
            cell_integer(process->start_ns),
            cell_if(has_ended && process->start_ns != VALUE_NULL,
                    cell_integer(value_subtract(process->end_ns, process->start_ns))),
            cell_if(time->has_states, cell_integer(time->running_ns)),
            cell_positive(time->peak_bytes),
            cell_integer(process->exit_status),
            summary_name(request, process->command),
        };

        if (process->start_ns < request->filter.to_ns &&
            (!has_ended || process->end_ns >= request->filter.from_ns) &&
            filter_has_process(&request->filter, request->report, time->id)) {
            sink_identify(
                request->sink,
                (struct identity){.source = identity_source(process->source), .process = time->id});
            summary_row_owned(request, cells + !request->for_people, process->source, time->id);
        }
    }
}

static void summarize_processes(const struct summary_request *request)
{
    struct report *report = request->report;
    struct task_time *threads = create_tasks(report, report_thread_count(report));
    struct task_time *processes = create_tasks(report, report_process_count(report));

    if (threads && processes) {
        add_states(threads, request);
        add_peaks(processes, request);
        for (uint32_t id = 1; id <= report_thread_count(report); id++) {
            struct task_time *process = &processes[report_thread(report, id)->process];

            value_add_to(&process->running_ns, threads[id].running_ns);
            process->has_states |= threads[id].has_states;
        }
        array_sort(processes + 1, report_process_count(report), sizeof *processes, compare_tasks);
        write_processes(request, processes);
    }
    free(threads);
    free(processes);
}

const struct summary processes_summary = {
    .name = "processes",
    .help = "each fork and exec, with its time and memory",
    .title = "Processes",
    .write = summarize_processes,
};

const struct summary threads_summary = {
    .name = "threads",
    .help = "how long each thread ran and waited",
    .title = "Threads",
    .write = summarize_threads,
    .is_default = true,
};
