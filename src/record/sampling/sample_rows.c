#include "record/sampling/sample_rows.h"

static void count_sample(_Atomic int64_t *counts, const struct built_stack *stack)
{
    counts[PERF_SAMPLES]++;
    if (stack->outcome == UNWIND_TOO_DEEP)
        counts[PERF_STACKS_TOO_DEEP]++;
    if (stack->outcome == UNWIND_NO_RULE)
        counts[PERF_STACKS_WITHOUT_RULE]++;
    if (stack->has_unreadable_file)
        counts[PERF_STACKS_UNNAMED]++;
}

void sample_rows_add(struct sample_rows *rows, const struct cpu_sample *sample)
{
    int64_t row[] = {
        [SAMPLE_THREAD] = sample->thread_key,
        [SAMPLE_TIME] = sample->time_ns,
        [SAMPLE_KIND] = rows->kind,
        [SAMPLE_WEIGHT_NS] = sample->weight_ns,
        [SAMPLE_WEIGHT] = VALUE_NULL,
        [SAMPLE_STACK] = sample->stack.id,
        [SAMPLE_ROOTED] = sample->stack.outcome == UNWIND_ROOTED,
    };

    EVENT_STREAM_ADD(&rows->stream, 0, row);
    rows->written_ns += sample->weight_ns;
    count_sample(sample->process->counts, &sample->stack);
    count_sample(rows->recording->counts, &sample->stack);
}
