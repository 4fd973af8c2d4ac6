#include "record/perf/core_pmus.h"

#include <ctype.h>
#include <limits.h>
#include <stdio.h>

#include "base/text.h"
#include "os/file.h"

#define PMU_FOLDER "/sys/bus/event_source/devices"

static bool read_attribute(const struct core_pmu *pmu, const char *folder, const char *name,
                           struct buffer *text)
{
    char path[PATH_MAX];

    snprintf(path, sizeof path, PMU_FOLDER "/%s/%s%s", pmu->name, folder, name);
    return file_read_whole(path, text);
}

bool core_pmus_find(struct core_pmus *pmus)
{
    struct path_list folders = {0};
    struct buffer text = {0};
    struct error ignored;
    size_t kinds = 0;
    bool ok = true;

    path_list_add_folder(&folders, PMU_FOLDER, "", &ignored);
    for (size_t i = 0; ok && i < folders.paths.count; i++) {
        struct core_pmu pmu = {0};

        snprintf(pmu.name, sizeof pmu.name, "%s", text_base_name(folders.paths.items[i]));
        /* Only a core's PMU has the file `cpus`. The perf tool goes by the same rule. */
        if (!read_attribute(&pmu, "", "cpus", &text))
            continue;
        kinds++;
        if (isdigit((unsigned char)*buffer_text(&text)) &&
            read_attribute(&pmu, "", "type", &text)) {
            pmu.type = (uint32_t)strtoul(buffer_text(&text), NULL, 10);
            ok = ARRAY_PUSH(&pmus->all, pmu);
        }
    }
    if (!ok || kinds < 2)
        pmus->all.count = 0;
    path_list_free(&folders);
    buffer_free(&text);
    return ok && (pmus->all.count > 0 || ARRAY_PUSH(&pmus->all, (struct core_pmu){0}));
}

bool core_pmu_event_code(const struct core_pmu *pmu, const char *event, uint64_t *code)
{
    struct buffer text = {0};
    bool ok = read_attribute(pmu, "events/", event, &text) &&
              text_starts_with(buffer_text(&text), "event=");

    if (ok) {
        char *end;

        *code = strtoull(buffer_text(&text) + strlen("event="), &end, 0);
        ok = *end != ','; /* we don't parse further terms, such as ",umask=1" */
    }
    buffer_free(&text);
    return ok;
}
