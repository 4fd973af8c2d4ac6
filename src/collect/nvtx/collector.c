#include "collect/nvtx/collector.h"

#include <errno.h>

#include "collect/nvtx/rings.h"
#include "os/clock.h"

/* Busy agents ring the doorbell long before this. */
#define IDLE_WAIT_NS (50 * NS_PER_MS)

struct nvtx {
    struct recording *recording;
    struct agent_rings *rings;
    pthread_t thread;
    bool running;
    atomic_bool stopping;
};

static void *open_nvtx(struct recording *recording, struct coverage *coverage)
{
    if (!recording->options->program) {
        coverage_note(coverage, COVERAGE_UNAVAILABLE,
                      "NVTX finds its tool when a program starts, so attaching is too late; start "
                      "the program with `kymoprof record`.");
        return NULL;
    }
    if (!recording->area->header) {
        coverage_note(coverage, COVERAGE_UNAVAILABLE, "%s.", recording->area->problem.message);
        return NULL;
    }

    struct nvtx *nvtx = calloc(1, sizeof *nvtx);

    if (!nvtx || !(nvtx->rings = agent_rings_create(recording))) {
        coverage_note(coverage, COVERAGE_UNAVAILABLE, "Out of memory.");
        free(nvtx);
        return NULL;
    }
    nvtx->recording = recording;
    return nvtx;
}

static void *drain(void *state)
{
    struct nvtx *nvtx = state;
    struct area *area = nvtx->recording->area;
    int64_t flush_due_ns = nvtx->recording->start_ns + FLUSH_NS;

    for (uint32_t doorbell = 0; !nvtx->stopping;) {
        area_wait(area, doorbell, MAX(MIN(IDLE_WAIT_NS, flush_due_ns - clock_monotonic_ns()), 0));
        doorbell = area->header->doorbell;
        agent_rings_drain(nvtx->rings);
        if (clock_monotonic_ns() >= flush_due_ns) {
            agent_rings_flush(nvtx->rings);
            flush_due_ns = clock_monotonic_ns() + FLUSH_NS;
        }
    }
    return NULL;
}

static bool start(void *state)
{
    struct nvtx *nvtx = state;

    errno = pthread_create(&nvtx->thread, NULL, drain, nvtx);
    nvtx->running = errno == 0;
    return nvtx->running;
}

static void stop(void *state)
{
    struct nvtx *nvtx = state;

    nvtx->stopping = true;
    area_ring_doorbell(nvtx->recording->area);
    if (nvtx->running)
        pthread_join(nvtx->thread, NULL);
    agent_rings_drain(nvtx->rings);
    agent_rings_flush(nvtx->rings);
}

static void settle(void *state)
{
    struct nvtx *nvtx = state;

    agent_rings_free(nvtx->rings);
    nvtx->rings = NULL;
}

static void describe_tally(const struct range_tally *tally, struct coverage *coverage)
{
    if (tally->ranges > 0)
        coverage_note(coverage, COVERAGE_COLLECTED, "%s.",
                      text_quantity(tally->ranges, "range or mark", "ranges and marks").text);
    else
        coverage_note(coverage, COVERAGE_COLLECTED, "No ranges were recorded.");
    if (tally->outside > 0)
        coverage_note(coverage, COVERAGE_COLLECTED, "%s outside the capture window.",
                      text_quantity(tally->outside, "range began", "ranges began").text);
    if (tally->dropped > 0)
        coverage_note(coverage, COVERAGE_PARTIAL,
                      "%s dropped, as the recorder stood still for 100 ms or too many ranges were "
                      "left open; write the report to a faster disk, or end every range.",
                      text_quantity(tally->dropped, "call was", "calls were").text);
    if (tally->malformed > 0)
        coverage_note(coverage, COVERAGE_PARTIAL,
                      "The program wrote over the agent's memory, and records were skipped; look "
                      "for a stray pointer.");
    if (tally->shortened > 0)
        coverage_note(coverage, COVERAGE_COLLECTED, "%s cut to the limit on length.",
                      text_quantity(tally->shortened, "name was", "names were").text);
}

static void describe(void *state, struct coverage *coverage)
{
    struct recording *recording = ((struct nvtx *)state)->recording;
    uint32_t without_ring = recording->area->header->threads_without_ring;

    describe_tally(&recording->range_tally, coverage);
    if (recording->options->iteration && recording->range_tally.iterations == 0)
        coverage_note(coverage, COVERAGE_PARTIAL,
                      "There are no iterations, as no range was named \"%s\"; check --iteration.",
                      recording->options->iteration);
    if (without_ring > 0)
        coverage_note(coverage, COVERAGE_PARTIAL,
                      "%s no ring, so their ranges are missing: /dev/shm was full or out of reach, "
                      "or over %u threads used NVTX at once.",
                      text_quantity(without_ring, "thread got", "threads got").text,
                      recording->area->slot_count);
}

/* Why a process that the agent never reported from may still have used NVTX; or NULL. */
static const char *obstacle_of(unsigned traits)
{
    /* Where libraries are seen as they load, those without NVTX are known to be harmless. */
    bool may_use_nvtx = (traits & TRAIT_EMBEDS_NVTX) || !(traits & TRAIT_SAMPLED);

    if (traits & TRAIT_AGENT_CONNECTED)
        return NULL;
    if (traits & TRAIT_AGENT_LOADED)
        return "The agent was loaded but could not work: the program is static, runs as another "
               "user or has another /dev/shm. Link it dynamically, or run kymoprof where it runs.";
    if (traits & TRAIT_ESCAPED)
        return "It ran a set-uid program, which we can't look into; record as root.";
    if (may_use_nvtx && (traits & TRAIT_32_BIT))
        return "It is a 32-bit program, and this version has only a 64-bit agent.";
    if (may_use_nvtx && (traits & TRAIT_NOT_INJECTED))
        return "Its environment was cleared; pass NVTX_INJECTION64_PATH and " AREA_VARIABLE " on.";
    if ((traits & TRAIT_EMBEDS_NVTX) && !(traits & TRAIT_INJECTED))
        return "It has NVTX but never loaded the agent, and ended before we could see why. If its "
               "environment was cleared, pass NVTX_INJECTION64_PATH and " AREA_VARIABLE " on.";
    return NULL;
}

static void describe_process(void *state, struct process *process, struct coverage *coverage)
{
    const char *obstacle = obstacle_of(process->traits);

    coverage->concerns_source = obstacle != NULL;
    if (obstacle && (process->traits & TRAIT_AGENT_LOADED) &&
        ((struct nvtx *)state)->recording->has_strangers)
        coverage_note(coverage, COVERAGE_PARTIAL,
                      "It ended too soon to be matched with its ranges, which are probably listed "
                      "under the pid that it had in its own PID namespace.");
    else if (obstacle)
        coverage_note(coverage, COVERAGE_UNAVAILABLE, "%s", obstacle);
    else
        describe_tally(&process->range_tally, coverage);
}

static void close_nvtx(void *state)
{
    settle(state);
    free(state);
}

const struct collector nvtx_collector = {
    .open = open_nvtx,
    .start = start,
    .stop = stop,
    .settle = settle,
    .describe = describe,
    .describe_process = describe_process,
    .close = close_nvtx,
};
