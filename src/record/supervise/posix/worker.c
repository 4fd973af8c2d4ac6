#include "record/supervise/posix/worker.h"

#include <errno.h>

#include "os/clock.h"
#include "os/file.h"
#include "record/log.h"
#include "remote/gatherer.h"

/* After the launcher ends, a rank that is silent for this long is presumed dead. */
enum { SILENCE_MS = 15000 };

struct gathering {
    struct recorder_status *status;
    struct store *store;
    struct gatherer *gatherer;
    struct gatherer_counts counts;
};

static int64_t tick_gathering(void *state)
{
    struct gathering *gathering = state;
    struct recorder_status *status = gathering->status;

    gathering->counts = gatherer_work(gathering->gatherer);
    status->ranks = gathering->counts.ranks;
    status->write_failure = gathering->counts.failure;
    status->written_bytes = (int64_t)store_written_bytes(gathering->store);
    status->is_at_limit = store_is_full(gathering->store);
    status->awaits_space = store_awaits_space(gathering->store);
    return clock_monotonic_ns() + NS_PER_SECOND;
}

static void pass_to_ranks(void *state, enum order order)
{
    struct gathering *gathering = state;

    gathering->status->capturing = order == ORDER_START;
    gatherer_order(gathering->gatherer, order);
}

static void finish_gathering(void *state, const struct target_end *end)
{
    struct gathering *gathering = state;

    do {
        tick_gathering(gathering);
    } while (end && gathering->counts.connected > 0 &&
             file_await(gatherer_descriptor(gathering->gatherer), SILENCE_MS));
    log_line("gathered %s", text_quantity(gathering->counts.ranks, "rank", "ranks").text);
    gathering->status->end_ns = clock_monotonic_ns();
    gatherer_free(gathering->gatherer);
    if (gathering->counts.ranks > 0 && !store_finish(gathering->store, &gathering->status->file) &&
        !gathering->status->write_failure)
        gathering->status->write_failure = errno;
    gathering->status->written_bytes = (int64_t)store_written_bytes(gathering->store);
    store_free(gathering->store);
    free(gathering);
}

static struct worker start_gathering(const struct recorder_setup *setup, struct error *err)
{
    struct gathering *gathering = malloc(sizeof *gathering);
    struct store *store =
        store_create_live(setup->output_fd, setup->output_name, recorder_own_limits(setup));
    struct gatherer *gatherer =
        gathering && store ? gatherer_create(setup->delivery.gathering, store) : NULL;

    if (!gatherer) {
        error_from_errno(err, "cannot prepare for the ranks' reports");
        store_free(store);
        free(gathering);
        return (struct worker){0};
    }
    *gathering = (struct gathering){setup->status, store, gatherer};
    setup->status->start_ns = clock_monotonic_ns();
    setup->status->capturing = !setup->options->starts_paused;
    return (struct worker){gathering, gatherer_descriptor(gatherer), tick_gathering, pass_to_ranks,
                           finish_gathering};
}

struct worker worker_start(const struct recorder_setup *setup, struct error *err)
{
    if (setup->delivery.gathering)
        return start_gathering(setup, err);
    return (struct worker){recorder_start(setup, err), -1, recorder_tick, recorder_obey,
                           recorder_finish};
}
