#include "record/sampling/choice.h"

/* What the traced collectors ask of the samplers. */
struct demand {
    unsigned sampling_collectors;
    bool preloads_sampler; /* another collector preloads the sampler anyway */
    bool expects_agent_samples;
};

static struct demand demand_of(const struct record_options *options)
{
    struct demand demand = {.expects_agent_samples = options->samples_in_process};

    for (int id = 0; id < options->collectors->count; id++) {
        const struct collector *collector = options->collectors->items[id];

        if (!(options->traced & COLLECTOR_BIT(id)))
            continue;
        if (collector->takes_samples)
            demand.sampling_collectors |= COLLECTOR_BIT(id);
        else
            demand.preloads_sampler |= collector->entry.has_sampler;
        if (options->program && collector->expects_agent_samples)
            demand.expects_agent_samples |= collector->expects_agent_samples(options->program);
    }
    return demand;
}

/* Leaves out the sampling collectors if perf events can take all the samples. */
unsigned sampler_choose_agents(const struct record_options *options)
{
    struct demand demand = demand_of(options);
    bool is_perf_enough = demand.sampling_collectors && !demand.preloads_sampler &&
                          !options->samples_in_process && perf_events_are_allowed();

    return options->traced & ~(is_perf_enough ? demand.sampling_collectors : 0);
}

static bool agent_can_sample(const struct recording *recording)
{
    return recording->area->header && recording->area->hooks.can_sample;
}

void sampler_choose_events(const struct recording *recording, struct perf_events *events)
{
    const struct record_options *options = recording->options;
    struct demand demand = demand_of(options);

    events->period_ns = demand.sampling_collectors ? perf_period_ns(options->frequency_hz) : 0;
    events->with_switches = events->period_ns && !options->without_thread_states;
    events->has_separate_timers =
        events->with_switches && agent_can_sample(recording) && demand.expects_agent_samples;
}

void sampler_instruct_agent(struct recording *recording, int64_t period_ns)
{
    struct area_header *header = recording->area->header;

    recording->samples_all_inside =
        period_ns && agent_can_sample(recording) &&
        (recording->options->samples_in_process || !recording->follows_processes);
    if (!header)
        return;
    header->sample_period_ns = (uint32_t)period_ns;
    header->tasks |= (recording->samples_all_inside ? TASK_SAMPLE_ALL : 0) |
                     (recording->follows_processes ? TASK_USE_PERF : 0) |
                     (recording->pause ? TASK_WAKE_PERF : 0);
}
