/* The `cpu` collector. record/sampling/choice.h decides whether perf or the agent samples. */
#include <errno.h>
#include <unistd.h>

#include "collectors/common/preload/describe.h"
#include "record/sampling/perf_follower.h"

#define KERNEL_CURE "record as root, or set kernel.perf_event_paranoid to 1"
#define KERNEL_NAMES_HIDDEN "Kernel frames have no names; set kernel.kptr_restrict to 0."
#define UNNAMED_CODE                                                                                \
    "Some generated code has no names; have its runtime write a perf map (node --perf-basic-prof; " \
    "java -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit)."

enum {
    SAMPLES_FOR_A_RATE = 100,
    /* A smaller shortfall is not reported, as a busy hypervisor can cause nearly this much. */
    NOTABLE_SHORTFALL_PERCENT = 25,
    FEWEST_EXPECTED_SAMPLES = 20,
};

/* The losses of the agent's sampler. The code that reads perf events counts their losses. */
static const struct loss_counter losses[] = {
    {COUNT_THREADS_WITHOUT_TIMER,
     {"no_timer", LOSS_BLIND_SPOT, "threads"},
     "{thread got|threads got} no timer, as a sandbox forbids it, or as `ulimit -i` allows too few queued signals."},
    LOSS_BY_FULL_RING(FROM_SAMPLER, ""),
    LOSS_BY_OVERWRITING,
    {0},
};

static void describe_agent_samples(const struct collector_run *run, struct process *process,
                                   struct coverage *coverage)
{
    const struct recording *recording = run->recording;
    const _Atomic int64_t *counts = collector_counts(run, process);
    struct short_text samples =
        text_quantity(preload_stacks(counts, FROM_SAMPLER), "sample", "samples");
    const char *why_at_ticks =
        recording->follows_processes
            ? ", as a thread that is short or switches often is sampled at the kernel's tick, "
              "and before Linux 5.13 every thread is"
            : ", as without a perf event a thread is sampled at the kernel's tick";

    if (counts[COUNT_SAMPLES_TAKEN] >= SAMPLES_FOR_A_RATE)
        coverage_note(
            coverage, COVERAGE_COLLECTED,
            "%s taken in-process; asked for %d Hz, got %.0f per CPU second%s.", samples.text,
            recording->options->frequency_hz,
            (double)counts[COUNT_SAMPLES_TAKEN] * 1e9 / (double)MAX(counts[COUNT_SAMPLED_NS], 1),
            counts[COUNT_SAMPLES_AT_TICK] * 10 > counts[COUNT_SAMPLES_TAKEN] ? why_at_ticks : "");
    else
        coverage_note(coverage, COVERAGE_COLLECTED, "%s taken in-process.", samples.text);
    if (counts[COUNT_BLIND_TO_KERNEL] > 0)
        coverage_note(coverage, COVERAGE_COLLECTED,
                      "They leave out kernel time, which needs Linux 5.10, or 5.16 on Arm.");
    if (!recording->follows_processes && counts[COUNT_SAMPLES_TAKEN] >= SAMPLES_FOR_A_RATE &&
        counts[COUNT_SAMPLES_DELAYED] * 2 < counts[COUNT_SAMPLES_TAKEN])
        coverage_note(coverage, COVERAGE_COLLECTED,
                      "Work that repeats in step with that tick may be seen unevenly.");
    coverage_note_loss(
        coverage, COVERAGE_PARTIAL,
        (struct loss){"sandbox", LOSS_BLIND_SPOT, "processes", counts[COUNT_SAMPLING_ENDED]},
        SANDBOX_WORDING("%s"),
        recording->follows_processes ? "perf took over, with native stacks only"
                                     : "sampling ended there");
    collector_describe_losses(run, counts, coverage);
    preload_describe_cut_stacks(counts, FROM_SAMPLER, coverage);
}

static void describe_stacks(const struct perf_events *events, const _Atomic int64_t *counts,
                            struct coverage *coverage)
{
    int64_t samples = counts[PERF_SAMPLES];
    enum coverage_status cut =
        status_for_share(counts[PERF_STACKS_TOO_DEEP] + counts[PERF_STACKS_WITHOUT_RULE], samples);

    coverage_note_loss(
        coverage, cut,
        (struct loss){"stack_copy_ended", LOSS_MINOR, "stacks", counts[PERF_STACKS_TOO_DEEP]},
        "{stack was|stacks were} cut where the %zu KiB copy of the stack ended, as the callers beyond it changed "
        "too fast, were too many, or could not be read; %suse --in-process.",
        events->stack_bytes / 1024,
        events->stack_bytes < AMPLE_STACK_BYTES ? "raise `ulimit -l` for a larger one, or " : "");
    coverage_note_loss(
        coverage, cut,
        (struct loss){"no_unwind_rule", LOSS_MINOR, "stacks", counts[PERF_STACKS_WITHOUT_RULE]},
        "{stack was|stacks were} cut in code without unwind tables or frame pointers; build it with either "
        "(for Java, run with -XX:+PreserveFramePointer).");
    coverage_note_loss(
        coverage, status_for_share(counts[PERF_STACKS_UNNAMED], samples),
        (struct loss){"unreadable_file", LOSS_MINOR, "samples", counts[PERF_STACKS_UNNAMED]},
        "{sample has|samples have} code from a file that was unreadable, not ELF, or gone before we could open it.");
}

/* Notes CPU time that has no samples, as when threads end before any timer has fired. */
static void describe_shortfall(const struct tracker *tracker, int64_t cpu_ns,
                               struct coverage *coverage)
{
    const struct recording *recording = tracker->recording;
    double period_ns = (double)tracker->events->period_ns, expected = (double)cpu_ns / period_ns;
    double found =
        (double)tracker->samples.written_ns / period_ns + (double)tracker->counts.unwanted_samples;

    if (!tracker->events->with_kernel)
        expected *=
            (double)recording->user_ns / (double)MAX(recording->user_ns + recording->system_ns, 1);

    double percent = 100 - 100 * found / MAX(expected, 1);

    if (expected >= FEWEST_EXPECTED_SAMPLES && percent > NOTABLE_SHORTFALL_PERCENT)
        coverage_note_loss(
            coverage, expected >= SAMPLES_FOR_A_RATE ? COVERAGE_PARTIAL : COVERAGE_COLLECTED,
            (struct loss){"short_threads", LOSS_MINOR, "samples", (int64_t)(expected - found)},
            "%.0f%% of the CPU time has no samples, as happens to %s; compare with `-r "
            "threads`.",
            percent,
            tracker->events->with_switches
                ? "the first few short threads, and to those of under 50 microseconds"
                : "short threads and processes with --no-thread-states");
}

/* Notes the CPU time that was left to the agent's sampler, but got no samples. */
static void describe_agent_shortfall(const _Atomic int64_t *of_agent, int64_t cpu_ns,
                                     struct coverage *coverage)
{
    double percent = 100 - 100 * (double)of_agent[COUNT_SAMPLED_NS] / (double)MAX(cpu_ns, 1);

    if (cpu_ns >= SAMPLES_FOR_A_RATE * NS_PER_MS && percent > NOTABLE_SHORTFALL_PERCENT)
        coverage_note_loss(
            coverage, COVERAGE_PARTIAL,
            (struct loss){"missed_by_agent", LOSS_MINOR, "ns", cpu_ns - of_agent[COUNT_SAMPLED_NS]},
            "%.0f%% of the CPU time that was left to the agent has no samples: threads "
            "were too short, or blocked its signal.",
            percent);
}

static void describe_rate(const struct tracker *tracker, int64_t cpu_ns, struct coverage *coverage)
{
    const struct recording *recording = tracker->recording;
    int64_t samples = recording->counts[PERF_SAMPLES];
    struct short_text count = text_quantity(samples, "sample", "samples");

    if (samples >= SAMPLES_FOR_A_RATE && cpu_ns > 0)
        coverage_note(coverage, COVERAGE_COLLECTED, "%s; asked for %d Hz, got %.0f per CPU second.",
                      count.text, recording->options->frequency_hz,
                      (double)(samples + tracker->counts.unwanted_samples) * 1e9 / (double)cpu_ns);
    else
        coverage_note(coverage, COVERAGE_COLLECTED, "%s at %d Hz.", count.text,
                      recording->options->frequency_hz);
}

static void describe_kernel(const struct tracker *tracker, const _Atomic int64_t *of_agent,
                            struct coverage *coverage)
{
    int64_t system_ns = tracker->recording->system_ns;
    int64_t cpu_ns = tracker->recording->user_ns + system_ns;

    if (tracker->recording->naming_losses.kernel_hides_names)
        coverage_note(coverage, COVERAGE_PARTIAL, KERNEL_NAMES_HIDDEN);
    if (tracker->events->with_kernel)
        return;
    /* Perf's samples lack kernel time here, but the agent's samples include it. */
    if (of_agent[COUNT_SAMPLED_NS] * 2 > cpu_ns && of_agent[COUNT_BLIND_TO_KERNEL] == 0)
        coverage_note(coverage, COVERAGE_COLLECTED,
                      "Only those taken in-process cover kernel time; " KERNEL_CURE ".");
    else if (cpu_ns > 0)
        coverage_note_loss(
            coverage, status_for_share(system_ns, cpu_ns),
            (struct loss){"kernel_time", LOSS_BLIND_SPOT, system_ns > 0 ? "ns" : NULL, system_ns},
            "Kernel time, %.1f%% of the CPU time, was not sampled; " KERNEL_CURE ".",
            100.0 * (double)system_ns / (double)cpu_ns);
    else
        coverage_note(coverage, COVERAGE_COLLECTED, "Kernel time is not sampled; " KERNEL_CURE ".");
}

static void describe_with_perf(const struct collector_run *run, struct coverage *coverage)
{
    const struct recording *recording = run->recording;
    const struct tracker *tracker = &recording->follower->tracker;
    const _Atomic int64_t *of_agent = collector_counts(run, NULL);
    struct perf_totals totals = recording->follower->totals;
    int64_t discarded = recording->follower->discarded;
    const struct tracker_counts *counts = &tracker->counts;
    int64_t lost = MAX(totals.lost_records, counts->lost_records);

    describe_rate(tracker, totals.cpu_ns, coverage);
    if (counts->left_to_agent_ns > 0 || of_agent[COUNT_SAMPLES_TAKEN] > 0) {
        describe_agent_samples(run, NULL, coverage);
        describe_agent_shortfall(of_agent, counts->left_to_agent_ns, coverage);
    }
    if (recording->pause)
        coverage_note_loss(
            coverage,
            status_for_share(recording->pause->missed_ns, totals.cpu_ns + counts->left_to_agent_ns),
            (struct loss){"timers_paused", LOSS_MINOR, "ns", recording->pause->missed_ns},
            "Other threads ran for %s before perf took up sampling again; "
            "--no-thread-states keeps it on.",
            text_duration(recording->pause->missed_ns).text);
    coverage_note_loss(
        coverage, COVERAGE_PARTIAL, (struct loss){"kernel_ring_full", LOSS_EVENTS, "records", lost},
        "{record was|records were} lost, as the kernel's %zu KiB rings were full; lower -F, or raise "
        "`ulimit -l`.",
        tracker->events->rings.starting_bytes / 1024);
    coverage_note_loss(
        coverage, COVERAGE_PARTIAL, (struct loss){"fell_behind", LOSS_EVENTS, "records", discarded},
        "{record was|records were} dropped, as the recorder fell behind; lower -F, or write to a faster disk.");
    coverage_note_loss(
        coverage, COVERAGE_PARTIAL,
        (struct loss){"throttled", LOSS_EVENTS, "pauses", counts->throttles},
        "The kernel paused sampling {time|times}; keep -F under kernel.perf_event_max_sample_rate.");
    if (lost == 0 && discarded == 0 && counts->throttles == 0)
        describe_shortfall(tracker, totals.cpu_ns, coverage);
    describe_stacks(tracker->events, recording->counts, coverage);
    if (tracker->tasks.met_unnamed_code)
        coverage_note(coverage, COVERAGE_PARTIAL, UNNAMED_CODE);
    if (!tracker->events->with_switches)
        coverage_note(coverage, COVERAGE_COLLECTED, "Thread states were turned off.");
    describe_kernel(tracker, of_agent, coverage);
    preload_describe_naming(recording, coverage);
}

static void describe_without_perf(const struct collector_run *run, struct coverage *coverage)
{
    const struct recording *recording = run->recording;

    describe_agent_samples(run, NULL, coverage);
    describe_agent_shortfall(collector_counts(run, NULL), recording->user_ns + recording->system_ns,
                             coverage);
    agent_describe_ringless(recording, coverage);
    preload_describe_naming(recording, coverage);
    coverage_note(coverage, COVERAGE_PARTIAL, "There are no thread states or kernel frames. %s.",
                  recording->follower->refusal.message);
}

static void describe_hardware_counters(const struct hardware_counters *counters,
                                       struct coverage *coverage)
{
    int refusal = counters->refusal;

    if (!refusal)
        return;
    /* These errors mean absent hardware, as in a virtual machine, and not a lack of permission. */
    if (refusal == ENOENT || refusal == EOPNOTSUPP || refusal == ENODEV)
        coverage_note(coverage, COVERAGE_COLLECTED, "This machine %s hardware counters.",
                      hardware_counters_work(counters) ? "lacks some" : "has no");
    else
        coverage_note(coverage, COVERAGE_COLLECTED, "Hardware counters were refused: %s.",
                      strerror(refusal));
}

static void describe(const struct collector_run *run, struct coverage *coverage)
{
    struct follower *follower = run->recording->follower;

    if (!run->recording->follows_processes) {
        describe_without_perf(run, coverage);
        return;
    }
    follower_update_totals(follower);
    describe_with_perf(run, coverage);
    describe_hardware_counters(&follower->hardware, coverage);
}

static void describe_process_with_perf(const struct collector_run *run, struct process *process,
                                       struct coverage *coverage)
{
    const struct perf_events *events = &run->recording->follower->events;
    unsigned traits = process->traits;

    /* If a process vanished for no known reason, assume that it ended on a CPU we don't watch. */
    if ((traits & (TRAIT_VANISHED | TRAIT_ESCAPED | TRAIT_RECORDS_LOST)) == TRAIT_VANISHED &&
        !events->rings.covers_all_cpus)
        traits |= TRAIT_OTHER_CPUS;

    coverage->concerns_source =
        (traits & (TRAIT_ESCAPED | TRAIT_OTHER_CPUS)) || !(traits & TRAIT_SAMPLED);
    if (!(traits & TRAIT_SAMPLED)) {
        coverage_note(coverage, COVERAGE_UNAVAILABLE,
                      "Perf events did not reach it: it belongs to another user, or a set-uid "
                      "program started it. Record as root.");
        return;
    }
    coverage_note(coverage, COVERAGE_COLLECTED, "%s.",
                  text_quantity(process->counts[PERF_SAMPLES], "sample", "samples").text);
    describe_stacks(events, process->counts, coverage);
    if (collector_counts(run, process)[COUNT_SAMPLED_THREADS] > 0)
        describe_agent_samples(run, process, coverage);
    if (traits & TRAIT_UNNAMED_CODE)
        coverage_note(coverage, COVERAGE_PARTIAL, UNNAMED_CODE);
    if (traits & TRAIT_ESCAPED)
        coverage_note(coverage, COVERAGE_PARTIAL,
                      "It went on to run a set-uid program, which the kernel lets nobody follow; "
                      "record that program itself, as root.");
    if (traits & TRAIT_OTHER_CPUS)
        coverage_note_loss(
            coverage, COVERAGE_PARTIAL, (struct loss){"no_ring_on_cpu", LOSS_EVENTS},
            "It moved to CPUs that have no ring, where it was not sampled: either its control "
            "group gained them later, or `ulimit -l` is too low.");
    if (traits & TRAIT_RECORDS_LOST)
        coverage_note_loss(coverage, COVERAGE_PARTIAL, (struct loss){"records_lost", LOSS_EVENTS},
                           "Records were lost while it ran; lower -F.");
}

static void describe_process(const struct collector_run *run, struct process *process,
                             struct coverage *coverage)
{
    if (run->recording->follows_processes)
        describe_process_with_perf(run, process, coverage);
    else if (preload_describe_entry(run->recording, process, coverage))
        describe_agent_samples(run, process, coverage);
}

static bool open_cpu(struct collector_run *run, struct coverage *refusal)
{
    struct recording *recording = run->recording;
    const char *obstacle = area_obstacle(recording->area, run->id);

    if (recording->follows_processes || recording->samples_all_inside)
        return true;
    coverage_note(refusal, COVERAGE_UNAVAILABLE, "%s.",
                  recording->follower ? recording->follower->refusal.message : "Out of memory");
    if (obstacle && *obstacle)
        coverage_note(refusal, COVERAGE_UNAVAILABLE, "Nor can it be sampled in-process. %s.",
                      obstacle);
    return false;
}

static int64_t count_events(const struct collector_run *run)
{
    return run->recording->counts[PERF_SAMPLES] +
           preload_stacks(collector_counts(run, NULL), FROM_SAMPLER);
}

static void examine_kernel_frames(struct examination *exam, const struct perf_events *events)
{
    struct symbol_table symbols = {0};

    if (!events->with_kernel)
        coverage_note(&exam->result, COVERAGE_UNAVAILABLE,
                      "Kernel time is not sampled; " KERNEL_CURE ".");
    else if (!symbol_table_add_kernel(&symbols))
        coverage_note(&exam->result, COVERAGE_PARTIAL, KERNEL_NAMES_HIDDEN);
    else
        coverage_note(&exam->result, COVERAGE_COLLECTED, "Kernel time is sampled, with names.");
    exam->result.cause = CAUSE_KERNEL_REFUSED;
    symbol_table_free(&symbols);
    examination_conclude(exam, "kernel frames");
}

static void examine_hardware_counters(struct examination *exam, const struct perf_events *events)
{
    struct hardware_counters counters = {0};

    hardware_counters_follow(&counters, getpid(), true, events->with_kernel);
    if (!hardware_counters_work(&counters))
        exam->result.status = COVERAGE_UNAVAILABLE;
    else
        coverage_note(&exam->result, counters.refusal ? COVERAGE_PARTIAL : COVERAGE_COLLECTED,
                      "The processor's counters can be read.");
    describe_hardware_counters(&counters, &exam->result);
    hardware_counters_close(&counters);
    examination_conclude(exam, "hardware counters");
}

static void examine(struct examination *exam)
{
    struct perf_events events = {.period_ns = perf_period_ns(DEFAULT_FREQUENCY_HZ),
                                 .rings.local_ranks = 1};
    struct error err;

    perf_rings_add_cpus_of(&events.rings, getpid());

    /* This test takes no samples, as the perf events would be enabled only by an exec. */
    bool works =
        perf_events_open(&events, &err) && perf_events_follow(&events, getpid(), true, &err);

    if (works)
        coverage_note(&exam->result, COVERAGE_COLLECTED,
                      "Sampling works on %s, with %zu KiB rings and stacks of up to %zu KiB.",
                      text_quantity((int64_t)events.rings.all.count, "CPU", "CPUs").text,
                      events.rings.starting_bytes / 1024, events.stack_bytes / 1024);
    else if (exam->obstacle)
        coverage_note(&exam->result, COVERAGE_UNAVAILABLE, "%s.", err.message);
    else
        coverage_note(&exam->result, COVERAGE_PARTIAL,
                      "Programs are sampled in-process, at the kernel's tick. %s.", err.message);
    if (!works && events.is_refused)
        exam->result.cause = CAUSE_KERNEL_REFUSED;
    if (works && events.stack_bytes < AMPLE_STACK_BYTES)
        coverage_note(&exam->result, COVERAGE_PARTIAL,
                      "Deeper stacks will be cut; raise `ulimit -l` to %zu.",
                      events.rings.all.count * 1028);
    examination_conclude(exam, "cpu");
    if (works) {
        examine_kernel_frames(exam, &events);
        examine_hardware_counters(exam, &events);
    }
    perf_events_close(&events);
}

const struct collector cpu_collector = {
    .name = "cpu",
    .entry = {.library = KYMOPROF_PROCESSOR "/" SAMPLER_FILE_NAME, .has_sampler = true},
    .reader = &preload_reader,
    .losses = losses,
    .takes_samples = true,
    .open = open_cpu,
    .describe = describe,
    .describe_process = describe_process,
    .count_events = count_events,
    .examine = examine,
};
