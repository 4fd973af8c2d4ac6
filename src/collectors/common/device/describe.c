#include "collectors/common/device/describe.h"

#include "os/clock.h"

#define WHY_HELD_BACK "behind an unfinished kernel or call, or went to another client of CUPTI."

const struct loss_counter device_losses[] = {
    {COUNT_UNFINISHED,
     {"unfinished", LOSS_MINOR, "kernels and transfers"},
     "{kernel or transfer has|kernels and transfers have} no duration, being unfinished when last seen or left untimed by the driver; have the program wait for the device before it ends."},
    {COUNT_LOST_TO_PAUSES,
     {"lost_to_pauses", LOSS_MINOR, "kernels and transfers"},
     "{kernel or transfer is|kernels and transfers are} missing, being unfinished as a pause began; have the program wait for the device before it starts its profiler."},
    {COUNT_UNTIMED,
     {"untimed", LOSS_EVENTS, "records"},
     "{record is|records are} left out for want of sound times: the command failed, or another tool changed the clock or the queue."},
    {COUNT_SKIPPED_COLLECTIVES,
     {"skipped_collectives", LOSS_MINOR, "launches"},
     "{collective launch has|collective launches have} no counters, as a kernel that waits for other GPUs can hang when it is measured or replayed."},
    {COUNT_SKIPPED_GRAPHS,
     {"skipped_graphs", LOSS_MINOR, "launches"},
     "{launch of a graph has|launches of graphs have} no counters; run without CUDA graphs to measure their kernels."},
    {COUNT_SKIPPED_IN_CAPTURE,
     {"skipped_in_capture", LOSS_MINOR, "launches"},
     "{launch has|launches have} no counters, being made while a graph was captured."},
    {COUNT_SKIPPED_BEHIND_COLLECTIVE,
     {"skipped_behind_collective", LOSS_MINOR, "launches"},
     "{launch has|launches have} no counters, as a collective or a graph was still running, and waiting for it could hang."},
    {COUNT_UNMEASURED,
     {"unmeasured", LOSS_MINOR, "launches"},
     "{chosen launch has|chosen launches have} no counters, as the launch or the reading failed."},
    {COUNT_TOO_NESTED,
     {"too_nested", LOSS_MINOR, "calls"},
     "{call is|calls are} left out, having been made from callbacks nested too deeply; enqueue from a loop instead."},
    {COUNT_DROPPED_BY_CUPTI,
     {"dropped_by_cupti", LOSS_EVENTS, "records"},
     "{record was|records were} dropped by CUPTI, for want of memory; leave more free on the GPU and the host."},
    {COUNT_DROPPED,
     {"dropped", LOSS_EVENTS, "records"},
     "{record was|records were} dropped, as the recorder stood still for 100 ms or too much was left unfinished; write the report to a faster disk."},
    LOSS_BY_OVERWRITING,
    {0},
};

int64_t device_count_kernels(const struct collector_run *run)
{
    return collector_counts(run, NULL)[COUNT_KERNELS];
}

static void describe_notes(const struct collector_run *run, const _Atomic int64_t *counts,
                           enum note_severity severity, enum coverage_status status,
                           struct coverage *coverage)
{
    const struct device_notes *notes = &((const struct device_collector *)run->state)->notes;
    const char *cause = severity == NOTE_ENDED          ? "tracing_ended"
                        : severity == NOTE_RECORDS_LOST ? "unreadable"
                                                        : NULL;

    for (int i = 0; i < notes->count; i++) {
        const struct device_note *note = &notes->all[i];

        if (!((uint64_t)counts[FACT_NOTES] >> i & 1) || note->severity != (int)severity ||
            !*note->text)
            continue;
        if (cause)
            coverage_note_loss(coverage, status, (struct loss){cause, LOSS_EVENTS}, "%s",
                               note->text);
        else
            coverage_note(coverage, status, "%s", note->text);
    }
}

static void describe_cut(const _Atomic int64_t *counts, bool is_source, struct coverage *coverage)
{
    int64_t cut = counts[COUNT_CUT];

    if (cut == 0)
        return;
    coverage_note_loss(
        coverage, COVERAGE_PARTIAL,
        (struct loss){"held_at_exit", LOSS_BLIND_SPOT, "processes", cut},
        "%s ended by a signal, _exit or exec, or outlasted the recording, while CUPTI held "
        "the records of the last %s%s; end by exit() to keep them.",
        is_source ? "{process|processes}" : "It", text_duration(counts[COUNT_LOST_NS] / cut).text,
        cut > 1 ? " on average" : "");
    coverage_note_loss(coverage, COVERAGE_PARTIAL,
                       (struct loss){"held_back", LOSS_MINOR, "processes", counts[COUNT_HELD_BACK]},
                       "They were held back " WHY_HELD_BACK);
}

static void describe_pauses(const _Atomic int64_t *counts, struct coverage *coverage)
{
    int64_t count = counts[COUNT_PAUSES], paused_ns = counts[COUNT_PAUSED_NS];

    if (count <= 0)
        return;
    coverage->has_broken_off |= counts[COUNT_KERNELS] + counts[COUNT_TRANSFERS] == 0;
    coverage_note_loss(
        coverage, COVERAGE_PARTIAL, (struct loss){"paused", LOSS_EVENTS, "pauses", count},
        "Tracing paused %s%s%s%s while the program's own profiler ran. Work, most calls and "
        "changes to device memory are missing where the counter `paused` is 1; turn that "
        "profiler off to have them.",
        count == 1 ? "once" : "{time|times}", paused_ns > 0 ? " for " : "",
        paused_ns > 0 ? text_duration(paused_ns).text : "",
        paused_ns > 0 && count > 1 ? " in all" : "");
}

/* Notes the counts in `coverage`. Returns false if they are all 0. */
static bool describe_counts(const struct collector_run *run, const _Atomic int64_t *counts,
                            bool is_source, struct coverage *coverage)
{
    bool worked = counts[COUNT_PROCESSES] > 0;

    if (worked)
        coverage_note(coverage, COVERAGE_COLLECTED, "%s, %s and %s.",
                      text_quantity(counts[COUNT_KERNELS], "kernel", "kernels").text,
                      text_quantity(counts[COUNT_TRANSFERS], "transfer", "transfers").text,
                      text_quantity(counts[COUNT_CALLS], "call", "calls").text);
    if (counts[COUNT_MEASURED] > 0)
        coverage_note(coverage, COVERAGE_COLLECTED,
                      "Counters were read for %s, which slows the run.",
                      text_quantity(counts[COUNT_MEASURED], "launch", "launches").text);
    coverage_note_loss(
        coverage, COVERAGE_COLLECTED,
        (struct loss){"outside_window", LOSS_MINOR, "calls and commands", counts[COUNT_OUTSIDE]},
        "{more call or command|more calls and commands} began outside the capture window.");
    describe_notes(run, counts, NOTE_FAILED, worked ? COVERAGE_PARTIAL : COVERAGE_UNAVAILABLE,
                   coverage);
    describe_notes(run, counts, NOTE_PARTIAL, COVERAGE_PARTIAL, coverage);
    describe_notes(run, counts, NOTE_RECORDS_LOST, COVERAGE_PARTIAL, coverage);
    describe_notes(run, counts, NOTE_ENDED, COVERAGE_PARTIAL, coverage);
    if (worked)
        describe_pauses(counts, coverage);
    collector_describe_losses(run, counts, coverage);
    describe_cut(counts, is_source, coverage);
    if (!is_source)
        describe_notes(run, counts, NOTE_WORKS, COVERAGE_COLLECTED, coverage);
    return *coverage->detail;
}

void device_describe(const struct collector_run *run, struct coverage *coverage)
{
    const struct device_collector *state = run->state;

    coverage->is_idle = !describe_counts(run, collector_counts(run, NULL), true, coverage);
    if (!coverage->is_idle)
        agent_describe_ringless(run->recording, coverage);
    else if (state->absence)
        coverage_note(coverage, COVERAGE_UNAVAILABLE, "%s", state->absence);
    else
        coverage_note(coverage, COVERAGE_COLLECTED, "No process was seen to use %s.",
                      run->collector->entry.title);
}

/*
 * Whether the process may have used this API. Without perf events we can't see its libraries, so we
 * assume that it did if our agent couldn't enter it.
 */
static bool may_use_api(const struct collector_run *run, const struct process *process)
{
    const struct device_collector *state = run->state;
    unsigned traits = process->traits, evidence = process->evidence[run->id];

    return (evidence & EVIDENCE_NEEDED) ||
           (!(traits & TRAIT_SAMPLED) && !state->absence &&
            ((traits & TRAIT_32_BIT) || (evidence & EVIDENCE_OTHER_TOOL)));
}

/* Notes why the agent could not trace a process that has the API's library. */
static void describe_obstacle(const struct collector_run *run, const struct process *process,
                              struct coverage *coverage)
{
    const struct device_collector *state = run->state;
    unsigned traits = process->traits, evidence = process->evidence[run->id];

    if (traits & TRAIT_32_BIT)
        coverage_note(coverage, COVERAGE_UNAVAILABLE,
                      "It is a 32-bit program, and devices are traced only in 64-bit ones.");
    else if (evidence & EVIDENCE_LIBRARY_TAKES_NO_TOOL)
        coverage_note(coverage, COVERAGE_UNAVAILABLE, "%s", state->api->cure_for_library);
    else if (evidence & EVIDENCE_OTHER_TOOL)
        coverage_note(coverage, COVERAGE_UNAVAILABLE, AGENT_IS_NOT_IN("%s"),
                      run->collector->entry.variable->name);
    else if ((traits & TRAIT_MAPS_CODE) && !(traits & TRAIT_PRELOAD_MAPPED))
        coverage_note(coverage, COVERAGE_UNAVAILABLE, AGENT_DID_NOT_ENTER);
    else if ((traits & TRAIT_AGENT_LOADED) && !(traits & TRAIT_AGENT_CONNECTED))
        coverage_note(coverage, COVERAGE_UNAVAILABLE, AGENT_COULD_NOT_CONNECT);
}

void device_describe_process(const struct collector_run *run, struct process *process,
                             struct coverage *coverage)
{
    const struct device_collector *state = run->state;
    const _Atomic int64_t *counts = collector_counts(run, process);
    int64_t held_since_ns = counts[FACT_HELD_SINCE_NS],
            held_ns = clock_monotonic_ns() - held_since_ns;

    if (describe_counts(run, counts, false, coverage)) {
        if (held_since_ns && held_ns > HELD_BACK_NS)
            coverage_note_loss(coverage, COVERAGE_PARTIAL,
                               (struct loss){"still_held", LOSS_MINOR, "ns", held_ns},
                               "The records of the last %s are held back " WHY_HELD_BACK,
                               text_duration(held_ns).text);
        return;
    }
    if (may_use_api(run, process))
        describe_obstacle(run, process, coverage);
    coverage->concerns_source = coverage->status != COVERAGE_COLLECTED;
    if (coverage->concerns_source ||
        (!state->absence && agent_describe_unseen(run->recording, process, coverage)))
        return;
    coverage->is_about_source = !may_use_api(run, process);
    if (state->absence && collector_counts(run, NULL)[COUNT_PROCESSES] == 0)
        coverage_note(coverage, COVERAGE_UNAVAILABLE, "%s", state->absence);
    else
        coverage_note(coverage, COVERAGE_COLLECTED, "It did not use %s.",
                      run->collector->entry.title);
}
