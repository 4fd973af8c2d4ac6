/*
 * Finds reasons why runs can't be judged against each other. A run that failed, stopped early or
 * lost events has less of everything, and would look faster.
 */
#include <stdarg.h>
#include <stdio.h>

#include "analysis/diff/comparison.h"
#include "base/text.h"

struct error run_title(const struct comparison *comparison, const struct run *run)
{
    bool is_alone = comparison->request->reports[run->side].count == 1;
    struct error title;

    error_set(&title, "%s %s run (%.200s)",
              is_alone              ? "the"
              : run->side == BEFORE ? "an"
                                    : "a",
              side_word(run->side), report_path(run->report));
    return title;
}

void comparison_add_defect(struct comparison *comparison, const struct run *run,
                           unsigned short_topics, const char *format, ...)
{
    struct error reason;
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(reason.message, sizeof reason.message, format, arguments);
    va_end(arguments);
    comparison->short_topics[run->side] |= short_topics;
    text_add_printable(&comparison->defects, run_title(comparison, run).message);
    buffer_add_text(&comparison->defects, " ");
    text_add_printable(&comparison->defects, reason.message);
    buffer_add_text(&comparison->defects, "\n");
}

/* How much work a run did, in units that don't depend on its speed. */
struct extent {
    int64_t ranks;
    int64_t iterations;     /* the length of the run's longest series */
    int64_t all_iterations; /* the sum of each rank's longest series */
};

/* Measures the whole run. In a selected span, a faster program would fit more iterations. */
static void measure_extent(const struct run *run, struct extent *extent)
{
    const struct filter all_time = filter_over(&run->filter, INT64_MIN, INT64_MAX);
    struct iterations iterations = {0};
    struct map most_of_rank = {0};
    size_t ranks = report_count_ranks(run->report, &all_time);

    iterations_load_timed(&iterations, run->report, &all_time);
    *extent = (struct extent){(int64_t)(ranks ? ranks : report_source_count(run->report))};
    for (size_t first = 0, count; first < iterations.all.count; first += count) {
        uint64_t rank = (uint64_t)iterations.all.items[first].rank;
        uint64_t most = map_get(&most_of_rank, rank, 0);

        if ((count = iterations_in_series(&iterations, first)) > most) {
            extent->iterations = MAX(extent->iterations, (int64_t)count);
            extent->all_iterations += (int64_t)(count - most);
            report_allocated(run->report, map_put(&most_of_rank, rank, 0, count));
        }
    }
    map_free(&most_of_rank);
    free(iterations.all.items);
}

static void check_extent(struct comparison *comparison, const struct run *run, struct extent own,
                         const struct run *fullest, struct extent full)
{
    const unsigned growing_topics = ALL_TOPICS & ~(1u << TOPIC_ITERATIONS);
    const struct diff_request *request = comparison->request;
    bool is_in_one_rank = own.iterations == full.iterations;
    /* A run may lack iterations if NVTX was off, or if only the later side marks them. */
    bool would_have_any = run->side >= fullest->side && collector_worked(run->report, "nvtx");

    if (own.ranks < full.ranks)
        comparison_add_defect(comparison, run, ALL_TOPICS, "has %s, and %s has %s",
                              text_quantity(own.ranks, "rank", "ranks").text,
                              run_title(comparison, fullest).message, text_count(full.ranks).text);
    else if (own.all_iterations < full.all_iterations && (own.iterations > 0 || would_have_any) &&
             !request->is_per_iteration && (request->topics & growing_topics))
        comparison_add_defect(
            comparison, run, growing_topics,
            "finished %s%s, and %s %s; if that is meant, --per-iteration allows for it",
            text_quantity(is_in_one_rank ? own.all_iterations : own.iterations, "iteration",
                          "iterations")
                .text,
            is_in_one_rank ? " in all of its ranks" : "", run_title(comparison, fullest).message,
            text_count(is_in_one_rank ? full.all_iterations : full.iterations).text);
}

static void check_extents(struct comparison *comparison)
{
    const struct run *runs = comparison->runs.items;
    struct extent *extents = calloc(comparison->runs.count, sizeof *extents);
    size_t fullest = 0;

    if (!report_allocated(comparison->report, extents))
        return;
    for (size_t i = 0; i < comparison->runs.count; i++) {
        measure_extent(&runs[i], &extents[i]);
        if (extents[i].ranks != extents[fullest].ranks
                ? extents[i].ranks > extents[fullest].ranks
                : extents[i].all_iterations > extents[fullest].all_iterations)
            fullest = i;
    }
    for (size_t i = 0; i < comparison->runs.count; i++)
        check_extent(comparison, &runs[i], extents[i], &runs[fullest], extents[fullest]);
    free(extents);
}

/* Adds a defect if the run lacks a topic that others on its side have, as that lowers the mean. */
static void check_topics(struct comparison *comparison, const struct run *run)
{
    for (int topic = 0; topic < TOPIC_COUNT; topic++) {
        if (topic_contents(topic) && (comparison->request->topics >> topic & 1) &&
            comparison->has_topic[run->side][topic] && !(run->topics >> topic & 1)) {
            comparison_add_defect(comparison, run, ALL_TOPICS,
                                  "has no %s, unlike the other runs of its side",
                                  topic_contents(topic));
            return;
        }
    }
}

void comparison_find_defects(struct comparison *comparison)
{
    check_extents(comparison);

    /* A short run is often the result of a failure, so the failures are listed first. */
    struct buffer of_extents = comparison->defects;

    comparison->defects = (struct buffer){0};
    comparison_check_endings(comparison);
    for (size_t i = 0; i < comparison->runs.count; i++) {
        const struct run *run = &comparison->runs.items[i];

        if (report_defect(run->report))
            comparison_add_defect(comparison, run, ALL_TOPICS, "is not whole: %s",
                                  report_defect(run->report));
        else
            comparison_check_coverage(comparison, run);
        check_topics(comparison, run);
    }
    buffer_add_text(&comparison->defects, buffer_text(&of_extents));
    report_allocated(comparison->report, !comparison->defects.failed);
    report_free_text(comparison->report, &of_extents);
}

void comparison_warn_of_defects(struct comparison *comparison)
{
    if (comparison->request->defects) {
        buffer_add_text(comparison->request->defects, buffer_text(&comparison->defects));
        return;
    }
    for (const char *line = buffer_text(&comparison->defects); *line;
         line += strcspn(line, "\n") + 1)
        report_warn(comparison->report, "the comparison may mislead, as %.*s",
                    (int)strcspn(line, "\n"), line);
}
