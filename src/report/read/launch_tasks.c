#include "report/read/launch_tasks.h"

#include "base/number_list.h"
#include "report/read/reader_internal.h"

/* Limits strlen(--ranks) * task_count, as the --ranks list is parsed once for each task. */
#define MOST_LIST_BYTES_READ (UINT64_C(1) << 28)

static bool is_believable(const struct report *report, const struct report_source *source)
{
    const char *chosen = report_text(report, source->chosen_tasks);

    return source->task_count <= MAX_TASKS &&
           (!chosen || strlen(chosen) * (uint64_t)source->task_count <= MOST_LIST_BYTES_READ);
}

static void find_cause(struct launch_tasks *launch, const struct report *report)
{
    const struct report_source *first = report_source(report, 0);
    bool has_one_host = true;

    for (size_t i = 0; i < report_source_count(report); i++)
        has_one_host &= report_source(report, i)->host == first->host;
    if (first->is_gathered)
        error_set(&launch->cause,
                  "never started, or could not reach the launching host; see the job's standard "
                  "error, and check firewalls and that every node has kymoprof at the same path");
    else if (has_one_host && first->host && first->host_tasks > 0 &&
             first->host_tasks <= (int64_t)launch->present.count &&
             first->host_tasks < launch->task_count)
        error_set(&launch->cause,
                  "probably wrote to a folder that %s doesn't share; copy the other nodes' files "
                  "here, or record with --launcher",
                  report_text(report, first->host));
    else
        error_set(&launch->cause,
                  "never started, could not write, or wrote elsewhere; see the job's standard "
                  "error, and open the folder with all of its files");
}

bool launch_tasks_load(struct launch_tasks *launch, const struct report *report)
{
    bool ok = true;

    *launch = (struct launch_tasks){0};
    for (size_t i = 0; ok && i < report_source_count(report); i++) {
        const struct report_source *source = report_source(report, i);

        if (source->task_count > launch->task_count && is_believable(report, source)) {
            launch->task_count = source->task_count;
            launch->chosen = report_text(report, source->chosen_tasks);
        }
        launch->has_inner_ranks |= source->task != VALUE_NULL && source->rank != source->task;
        ok = source->task == VALUE_NULL || map_put(&launch->present, (uint64_t)source->task, 0, 1);
    }
    find_cause(launch, report);
    return ok;
}

int64_t launch_tasks_next_missing(const struct launch_tasks *launch, int64_t from)
{
    for (int64_t task = from;; task++) {
        task = launch->chosen ? number_list_next(launch->chosen, task) : task;
        if (task >= launch->task_count)
            return -1;
        if (!map_get(&launch->present, (uint64_t)task, 0))
            return task;
    }
}

static void warn_of_missing(struct report *report, const char *path)
{
    struct number_list missing = {0};
    struct launch_tasks launch;

    report_allocated(report, launch_tasks_load(&launch, report));
    for (int64_t task = -1; (task = launch_tasks_next_missing(&launch, task + 1)) >= 0;)
        number_list_add(&missing, task);
    if (missing.count > 0)
        report_warn_of_defect(report, "%s is missing %s%s %s of %s: %s %s", path,
                              launch.has_inner_ranks ? "the ranks of task" : "rank",
                              missing.count > 1 ? "s" : "", number_list_finish(&missing),
                              text_count(launch.task_count).text, missing.count > 1 ? "they" : "it",
                              launch.cause.message);
    report_free_text(report, &missing.text);
    map_free(&launch.present);
}

/* The sources of one launch have distinct ranks, the same job and run, and nearby times. */
static bool is_one_launch(struct report *report)
{
    const struct report_source *first = report_source(report, 0);
    int64_t last_start_ns = INT64_MIN, first_end_ns = INT64_MAX;
    struct map ranks = {0};
    bool is_one = true;

    for (size_t i = 0; is_one && i < report_source_count(report); i++) {
        const struct report_source *source = report_source(report, i);
        int64_t rank = source->task != VALUE_NULL ? source->task : source->rank;

        is_one = rank != VALUE_NULL && source->job == first->job && source->run == first->run &&
                 source->task_count == first->task_count && !map_get(&ranks, (uint64_t)rank, 0);
        report_allocated(report, map_put(&ranks, (uint64_t)rank, 0, 1));
        last_start_ns = MAX(last_start_ns, source->start_ns);
        first_end_ns = MIN(first_end_ns, source->end_ns);
    }
    map_free(&ranks);
    return is_one && (first->task == VALUE_NULL ||
                      value_subtract(last_start_ns, first_end_ns) < LONGEST_PAUSE_NS);
}

void launch_tasks_warn(struct report *report, const char *path)
{
    const struct report_source *first = report_source(report, 0);
    size_t count = report_source_count(report);

    if (count > 1 && !is_one_launch(report))
        report_warn(report,
                    "%s holds %zu recordings that are not the ranks of one job; they are "
                    "shown together",
                    path, count);
    /* A user who opens one rank's file by name already knows that other ranks are missing. */
    if (count > 1 || first->is_gathered || strcmp(first->path, path) != 0)
        warn_of_missing(report, path);
}
