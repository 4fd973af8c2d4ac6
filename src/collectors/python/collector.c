/* Adds Python's frames to the stacks that the preloaded agent walks; see agent/preload/python.h. */
#include "collectors/common/preload/describe.h"

#define PYTHON_VERSIONS "CPython 3.10 to 3.14"

static const struct loss_counter losses[] = {
    LOSS_BY_SANDBOX(COUNT_SAMPLING_ENDED, "later samples have no Python frames"),
    {0},
};

/* Guesses from the command whether Python will run. "py" matches python, pytest and train.py. */
static bool expects_agent_samples(char *const *program)
{
    for (; *program; program++) {
        if (strstr(text_base_name(*program), "py") || strstr(*program, "torchrun"))
            return true;
    }
    return false;
}

static bool open_python(struct collector_run *run, struct coverage *refusal)
{
    struct area_header *area = run->recording->area->header;

    (void)refusal;
    area->tasks |= TASK_PYTHON | (area->sample_period_ns ? TASK_SAMPLE_PYTHON : 0);
    return true;
}

static struct short_text python_stacks(const _Atomic int64_t *counts)
{
    int64_t count = 0;

    for (unsigned source = 0; source < PRELOAD_SOURCE_COUNT; source++)
        count += counts[STACK_COUNT(source, STACKS_WITH_PYTHON)];
    return text_quantity(count, "stack has", "stacks have");
}

static void describe(const struct collector_run *run, struct coverage *coverage)
{
    const _Atomic int64_t *counts = collector_counts(run, NULL);
    int64_t processes = counts[COUNT_PYTHON_PROCESSES];

    coverage->is_idle = processes == 0;
    if (processes == 0)
        coverage_note(coverage, COVERAGE_COLLECTED, "No Python frames were recorded.");
    else
        coverage_note(coverage, COVERAGE_COLLECTED, "%s Python frames, in %s.",
                      python_stacks(counts).text,
                      text_quantity(processes, "process", "processes").text);
    if (processes > 0)
        collector_describe_losses(run, counts, coverage);
}

static void describe_process(const struct collector_run *run, struct process *process,
                             struct coverage *coverage)
{
    const struct recording *recording = run->recording;
    const _Atomic int64_t *counts = collector_counts(run, process);
    unsigned traits = process->traits, version = (unsigned)counts[FACT_PYTHON_VERSION];
    int64_t support = counts[FACT_PYTHON_SUPPORT];
    bool maps_python =
        (process->evidence[run->id] & EVIDENCE_NEEDED) || counts[COUNT_INTERPRETER_MAPPINGS] > 0;
    bool is_known = recording->follows_processes && (traits & TRAIT_SAMPLED);

    /* Silence from the agent is normal in a process that has no Python. */
    if (support == PYTHON_ABSENT && !maps_python &&
        (is_known || (traits & TRAIT_PRELOADED) || !recording->samples_all_inside)) {
        coverage_note(coverage, COVERAGE_COLLECTED, "No Python was seen in it.");
        return;
    }
    if (support == PYTHON_ABSENT && (traits & TRAIT_FORKED) && !(traits & TRAIT_PRELOADED) &&
        (traits & TRAIT_PRELOAD_MAPPED)) {
        coverage_note(coverage, COVERAGE_COLLECTED, "It ran no Python of its own.");
        return;
    }
    if (support == PYTHON_READABLE)
        coverage_note(coverage, COVERAGE_COLLECTED, "CPython %u.%u; %s its frames.", version >> 8,
                      version & 0xff, python_stacks(counts).text);
    else if (support == PYTHON_UNKNOWN_VERSION)
        coverage_note(
            coverage, COVERAGE_UNAVAILABLE,
            "It runs Python %u.%u, whose frames this version can't read, so its stacks are "
            "native only; use " PYTHON_VERSIONS ".",
            version >> 8, version & 0xff);
    else if (support != PYTHON_ABSENT)
        coverage_note(coverage, COVERAGE_UNAVAILABLE,
                      "Its Python %u.%u is a free-threaded, 32-bit or changed build, so its stacks "
                      "are native only; use a 64-bit build with the GIL.",
                      version >> 8, version & 0xff);
    else if ((traits & TRAIT_PRELOAD_MAPPED) ||
             preload_describe_entry(recording, process, coverage))
        coverage_note(coverage, COVERAGE_UNAVAILABLE,
                      "Its stacks are native only: it loaded Python after it had started, hides "
                      "Python's symbols, or has too tight a sandbox, `ulimit -v` or /dev/shm. Put "
                      "its libpython in LD_PRELOAD, or run it without those.");
    if (support == PYTHON_READABLE)
        collector_describe_losses(run, counts, coverage);
    coverage->concerns_source = support != PYTHON_READABLE;
}

static void examine(struct examination *exam)
{
    if (examination_has_agent(exam))
        coverage_note(&exam->result, COVERAGE_COLLECTED,
                      "The agent is in place for " PYTHON_VERSIONS ".");
    examination_conclude(exam, "python");
}

extern const struct preload_rule python_preload;

const struct collector python_collector = {
    .name = "python",
    .entry = {.library = KYMOPROF_PROCESSOR "/" SAMPLER_FILE_NAME,
              .preload = &python_preload,
              .has_sampler = true},
    .evidence = {.is_library = preload_is_interpreter},
    .reader = &preload_reader,
    .losses = losses,
    .expects_agent_samples = expects_agent_samples,
    .open = open_python,
    .describe = describe,
    .describe_process = describe_process,
    .examine = examine,
};
