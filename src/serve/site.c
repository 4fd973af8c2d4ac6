#include "serve/site.h"

#include "os/clock.h"
#include "report/read/stacks.h"

/* After a refresh slower than this, the next one is delayed, to leave CPU time for requests. */
#define SLOW_REFRESH_NS (300 * NS_PER_MS)

static void close_lanes(const struct site *site, struct lanes *lanes)
{
    struct report *report = lanes->report;

    lanes_free(lanes);
    if (report != site->original)
        report_close(report);
}

bool site_open(struct site *site, struct served_report shown, struct served_report baseline,
               struct error *err)
{
    struct report *report = shown.report;
    bool is_whole = !report_warning(report, 0);

    site->original = report;
    site->path = shown.path;
    site->filter = FILTER_ALL;
    site->filter.ranks = shown.ranks;
    site->baseline = baseline;
    /* If the report opened without warnings, later readers don't verify all checksums up front. */
    site->checked_bytes = is_whole ? 0 : REPORT_CHECKED_BYTES;
    site->version = 1;
    site->size_bytes = report_size_as_opened(report);
    pthread_mutex_init(&site->lock, NULL);
    pthread_mutex_init(&site->refresh_lock, NULL);
    return lanes_load(&site->lanes, report, &site->filter, err);
}

void site_close(struct site *site)
{
    close_lanes(site, &site->lanes);
    pthread_mutex_destroy(&site->lock);
    pthread_mutex_destroy(&site->refresh_lock);
}

struct report *site_new_reader(const struct site *site, struct error *err)
{
    return report_reopen(site->original, site->path, site->checked_bytes, err);
}

static bool load_anew(struct site *site, struct lanes *lanes, struct error *err)
{
    struct report *report = site_new_reader(site, err);

    if (!report || !lanes_load(lanes, report, &site->filter, err))
        return false;
    /* Loads the stacks now, so that a later request need not do it while holding the lock. */
    report_stack_count(report);
    return report_check(report, err);
}

static void swap_lanes(struct site *site, struct lanes *lanes)
{
    struct lanes older = site->lanes;

    site->lanes = *lanes;
    *lanes = older;
}

bool site_lock(struct site *site, struct error *err)
{
    struct lanes lanes = {0};

    pthread_mutex_lock(&site->lock);
    if (report_check(site->lanes.report, err))
        return true;

    bool ok = load_anew(site, &lanes, err);

    if (ok) {
        site->version +=
            report_size_as_opened(lanes.report) != report_size_as_opened(site->lanes.report);
        swap_lanes(site, &lanes);
    }
    close_lanes(site, &lanes);
    if (!ok)
        site_unlock(site);
    return ok;
}

void site_unlock(struct site *site)
{
    pthread_mutex_unlock(&site->lock);
}

static bool replace_lanes(struct site *site, struct error *err)
{
    struct lanes lanes = {0};
    bool ok = load_anew(site, &lanes, err);

    if (ok) {
        pthread_mutex_lock(&site->lock);
        swap_lanes(site, &lanes);
        site->version++;
        pthread_mutex_unlock(&site->lock);
    }
    close_lanes(site, &lanes);
    return ok;
}

bool site_refresh(struct site *site, struct error *err)
{
    if (pthread_mutex_trylock(&site->refresh_lock) != 0)
        return true;

    int64_t start_ns = clock_monotonic_ns();
    uint64_t size_bytes = report_size_on_disk(site->original, site->path);
    bool ok = true;

    if (size_bytes != site->size_bytes && start_ns >= site->next_refresh_ns) {
        ok = replace_lanes(site, err);
        site->size_bytes = ok ? size_bytes : site->size_bytes;

        int64_t took_ns = clock_monotonic_ns() - start_ns;

        site->next_refresh_ns = took_ns > SLOW_REFRESH_NS ? start_ns + 4 * took_ns : 0;
    }
    pthread_mutex_unlock(&site->refresh_lock);
    return ok;
}
