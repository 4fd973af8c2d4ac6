#include "collectors/cuda/inside/correlation.h"

/* Ids have 32 bits and wrap around, so two ids can be ordered only if they are this close. */
enum { FARTHEST_STEP = 1 << 30 };

static _Atomic uint32_t shift, latest, latest_before_pause;

uint32_t correlation_of(uint32_t cupti_id)
{
    return cupti_id ? cupti_id + shift : 0;
}

void correlation_note_call(uint32_t id)
{
    if (!latest || (int32_t)(id - latest) > 0)
        atomic_store_explicit(&latest, id, memory_order_relaxed);
    if (latest_before_pause && latest - latest_before_pause > FARTHEST_STEP)
        latest_before_pause = 0;
}

void correlation_note_pause(void)
{
    latest_before_pause = latest;
}

void correlation_note_restart(void)
{
    shift = latest;
}

bool correlation_is_stale(uint32_t id)
{
    static atomic_bool is_noted;
    bool is_stale = id && latest_before_pause && (int32_t)(id - latest_before_pause) <= 0;

    if (is_stale && !atomic_exchange(&is_noted, true))
        device_note(API_CUDA, NOTE_PARTIAL,
                    "After the program's own profiler, CUPTI tied the work of graphs to the wrong "
                    "launches, so it has no correlation; use CUPTI 13.1 Update 1 or later.");
    return is_stale;
}
