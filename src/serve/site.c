#include "serve/site.h"

static bool load_lanes(struct lanes *lanes, struct report *report, struct error *err)
{
    const struct filter everything = FILTER_ALL;

    return lanes_load(lanes, report, &everything, err);
}

static void close_lanes(const struct site *site, struct lanes *lanes)
{
    struct report *report = lanes->report;

    lanes_free(lanes);
    if (report != site->original)
        report_close(report);
}

bool site_open(struct site *site, struct report *report, const char *path, struct error *err)
{
    bool is_whole = !report_warning(report, 0);

    site->original = report;
    site->path = path;
    /* What has passed the check once needs none again. */
    site->checked_bytes = is_whole ? 0 : REPORT_CHECKED_BYTES;
    site->version = 1;
    site->size_bytes = report_size_as_opened(report);
    pthread_mutex_init(&site->lock, NULL);
    return load_lanes(&site->lanes, report, err);
}

void site_close(struct site *site)
{
    close_lanes(site, &site->lanes);
    pthread_mutex_destroy(&site->lock);
}

struct report *site_new_reader(const struct site *site, struct error *err)
{
    return report_reopen(site->original, site->path, site->checked_bytes, err);
}

bool site_refresh(struct site *site, struct error *err)
{
    uint64_t size_bytes = report_size_on_disk(site->original, site->path);
    struct lanes newer = {0};

    if (size_bytes == site->size_bytes && report_check(site->lanes.report, err))
        return true;

    struct report *report = site_new_reader(site, err);

    if (!report || !load_lanes(&newer, report, err)) {
        close_lanes(site, &newer);
        return false;
    }
    close_lanes(site, &site->lanes);
    site->lanes = newer;
    site->size_bytes = size_bytes;
    site->version++;
    return true;
}
