/* The server's routes. docs/reference/viewer.md describes each. */
#include <inttypes.h>

#include "analysis/diff/diff.h"
#include "analysis/summaries.h"
#include "base/number_list.h"
#include "base/text.h"
#include "query/sql/query.h"
#include "serve/site.h"
#include "viewer/description.h"
#include "viewer/page.h"
#include "viewer/table.h"

enum {
    DEFAULT_ROWS = 1000,
    MAX_ROWS = 1000000,
    MOST_CELLS = 1000000,
    /* Without the parameter `exact`, api/cells reads at most this many rows (about 25 ms). */
    QUICK_ROWS = 1200000,
};

static bool answer_report(struct site *site, struct exchange *exchange, struct error *err)
{
    int64_t known = 0;

    if (!exchange_integer(exchange, "version", &known, err))
        return false;
    if ((uint64_t)known != site->version)
        return json_add_description(&exchange->body, &site->lanes, site->path, site->baseline.path,
                                    site->version, err);
    buffer_printf(&exchange->body, "{\"version\":%" PRId64 "}", known);
    return true;
}

static bool choose_lanes(const char *list, bool *is_wanted, size_t count, struct error *err)
{
    for (char *end; *list; list = end + (*end == ',')) {
        unsigned long lane = strtoul(list, &end, 10);

        if (end == list || lane >= count)
            return error_set(err, "lanes must be numbers below %zu, separated by commas", count);
        is_wanted[lane] = true;
    }
    return true;
}

static bool read_view(struct exchange *exchange, struct lanes_view *view, struct error *err)
{
    if (!exchange_integer(exchange, "from", &view->from_ns, err) ||
        !exchange_integer(exchange, "to", &view->to_ns, err) ||
        !exchange_integer(exchange, "bucket", &view->bucket_ns, err))
        return false;
    if (view->from_ns >= view->to_ns || view->bucket_ns < 1)
        return error_set(err, "give from, a later to, and a bucket of at least 1, in nanoseconds");
    view->most_rows_read = exchange_text(exchange, "exact") ? 0 : QUICK_ROWS;
    view->most_cells = MOST_CELLS;
    view->text = exchange_text(exchange, "text");
    return true;
}

static bool answer_cells(struct site *site, struct exchange *exchange, struct error *err)
{
    const char *list = exchange_text(exchange, "lanes");
    int64_t version = (int64_t)site->version;
    struct lanes_view view = {0};

    if (!read_view(exchange, &view, err) || !exchange_integer(exchange, "version", &version, err))
        return false;
    if ((uint64_t)version != site->version) {
        exchange->status = HTTP_CONFLICT;
        return error_set(err, "the report has changed; ask for its lanes again");
    }

    bool *is_wanted = calloc(site->lanes.all.count + 1, sizeof *is_wanted);

    view.is_wanted = list ? is_wanted : NULL;

    bool ok = (is_wanted || error_no_memory(err)) &&
              (!list || choose_lanes(list, is_wanted, site->lanes.all.count, err)) &&
              json_add_cells(&exchange->body, &site->lanes, &view, err);

    free(is_wanted);
    return ok;
}

static bool read_limit(struct exchange *exchange, size_t *limit, struct error *err)
{
    int64_t rows = DEFAULT_ROWS;
    bool ok = exchange_integer(exchange, "limit", &rows, err);

    *limit = (size_t)rows;
    return ok && ((rows > 0 && rows <= MAX_ROWS) ||
                  error_set(err, "limit must be from 1 to %d", MAX_ROWS));
}

static bool read_span(struct exchange *exchange, struct filter *filter, struct error *err)
{
    *filter = FILTER_ALL;
    return exchange_integer(exchange, "from", &filter->from_ns, err) &&
           exchange_integer(exchange, "to", &filter->to_ns, err) &&
           (filter->from_ns < filter->to_ns || error_set(err, "to must be later than from"));
}

/* The parameter `rank`, if given, replaces the ranks that the server was started with. */
static bool read_ranks(const struct site *site, struct exchange *exchange, const char **ranks,
                       struct error *err)
{
    const char *list = exchange_text(exchange, "rank");

    *ranks = list ? list : site->filter.ranks;
    return !list || number_list_is_valid(list) ||
           error_set(err, "rank must be a list such as 0 or 0-3,8");
}

static bool read_request(const struct site *site, struct exchange *exchange,
                         struct summary_request *request, struct error *err)
{
    struct filter *filter = &request->filter;

    if (!read_span(exchange, filter, err))
        return false;
    filter->kind = exchange_text(exchange, "kind");
    request->function = exchange_text(exchange, "function");
    request->kernel = exchange_text(exchange, "kernel");
    request->brief = exchange_text(exchange, "brief") != NULL;
    return read_limit(exchange, &request->limit, err) &&
           read_ranks(site, exchange, &filter->ranks, err) &&
           exchange_integer(exchange, "process", &filter->process, err) &&
           exchange_integer(exchange, "pid", &filter->pid, err) &&
           exchange_integer(exchange, "tid", &filter->tid, err);
}

static bool answer_stats(struct site *site, struct report *report, struct exchange *exchange,
                         struct error *err)
{
    const struct summary *summary = summary_named(exchange_text(exchange, "report"));
    struct profile profile = {0};
    struct summary_request request = {.report = report, .profile = &profile};

    if (!summary)
        return error_set(err, "there is no such report; `kymoprof help stats` lists them");

    bool ok = read_request(site, exchange, &request, err) &&
              json_add_summary(&exchange->body, summary, request, err);

    profile_free(&profile);
    return ok;
}

static bool answer_share(struct site *site, struct report *report, struct exchange *exchange,
                         struct error *err)
{
    const char *text = exchange_text(exchange, "text");
    struct summary_request request = {.report = report};
    struct profile profile = {0};
    int64_t amount = 0;
    bool ok = read_request(site, exchange, &request, err) &&
              filter_check(&request.filter, report, err) &&
              profile_load(&profile, report, &request.filter, err) &&
              search_weigh(report, &profile, text ? text : "", &amount, err);

    json_add(&exchange->body, NULL, cell_integer(amount));
    profile_free(&profile);
    return ok;
}

static bool answer_sql(struct site *site, struct report *report, struct exchange *exchange,
                       struct error *err)
{
    const char *query = exchange_text(exchange, "query");
    size_t limit, first_warning = report_warning_count(report);
    struct filter span;

    (void)site; /* a query chooses its own ranks */
    if (!read_limit(exchange, &limit, err) || !read_span(exchange, &span, err))
        return false;

    struct json_table table = json_table_begin(&exchange->body, limit);
    struct sql_limits limits = {span.from_ns, span.to_ns - (span.to_ns != INT64_MAX),
                                &table.has_more};
    bool ok = sql_query(report, query ? query : "", &table.sink, limits, err);

    json_table_end(&table, report, first_warning);
    return ok;
}

static bool answer_search(struct site *site, struct report *report, struct exchange *exchange,
                          struct error *err)
{
    struct search search = {exchange_text(exchange, "text"),
                            .backwards = exchange_text(exchange, "backwards") != NULL};
    struct match match;

    search.after_place = search.backwards ? INT64_MAX : -1;
    if (!search.text)
        return error_set(err, "give the text to search for");
    if (!read_ranks(site, exchange, &search.ranks, err) ||
        !exchange_integer(exchange, "from", &search.after_ns, err) ||
        !exchange_integer(exchange, "place", &search.after_place, err) ||
        !search_next(report, search, &match, err))
        return false;
    json_add_match(&exchange->body, report, &match);
    return true;
}

static bool write_diff(struct diff_request *request, const char *part, struct error *err)
{
    struct diff_outcome outcome = {0};

    if (!part || strcmp(part, "changes") == 0)
        return diff_quantities(request, &outcome, err);
    if (strcmp(part, "tree") == 0)
        return diff_tree(request, err);
    /* Selects only the topic of iterations, so that runs with unequal counts cause no warning. */
    request->topics = 1u << TOPIC_ITERATIONS;
    return strcmp(part, "iteration") == 0
               ? diff_iteration(request, err)
               : error_set(err, "part must be changes, tree or iteration");
}

static bool answer_diff(struct site *site, struct report *report, struct exchange *exchange,
                        struct error *err)
{
    struct report *baseline = NULL;
    struct diff_request request = {
        .reports = {[BEFORE] = {&baseline, 1}, [AFTER] = {&report, 1}},
        .filter = FILTER_ALL,
        .topics = ALL_TOPICS,
        .fail_percent = -1,
        .is_per_iteration = exchange_text(exchange, "per_iteration") != NULL,
        .iterations = {VALUE_NULL, VALUE_NULL},
    };
    size_t limit, first_warning = report_warning_count(report);

    if (!site->baseline.report)
        return error_set(err, "there is nothing to compare with; run `kymoprof view BEFORE AFTER`");
    if (!read_limit(exchange, &limit, err) ||
        !read_ranks(site, exchange, &request.filter.ranks, err) ||
        !exchange_integer(exchange, "before", &request.iterations[BEFORE], err) ||
        !exchange_integer(exchange, "after", &request.iterations[AFTER], err) ||
        !(baseline =
              report_reopen(site->baseline.report, site->baseline.path, REPORT_CHECKED_BYTES, err)))
        return false;

    struct json_table table = json_table_begin(&exchange->body, limit);

    exchange_watch(exchange, baseline);
    request.filter.kind = exchange_text(exchange, "kind");
    request.sink = &table.sink;
    request.defects = &table.defects;
    request.limit = limit + 1; /* an extra row shows whether a tree was cut short */

    bool ok = write_diff(&request, exchange_text(exchange, "part"), err);

    for (size_t i = 0; report_warning(baseline, i); i++)
        report_warn(report, "%s", report_warning(baseline, i));
    json_table_end(&table, report, first_warning);
    report_close(baseline);
    return ok;
}

static const struct route {
    const char *name;
    bool (*of_timeline)(struct site *site, struct exchange *exchange, struct error *err);
    bool (*of_own_reader)(struct site *site, struct report *report, struct exchange *exchange,
                          struct error *err);
    bool looks_for_growth;
} routes[] = {
    {"api/report", .of_timeline = answer_report, .looks_for_growth = true},
    {"api/cells", .of_timeline = answer_cells},
    {"api/stats", .of_own_reader = answer_stats},
    {"api/sql", .of_own_reader = answer_sql},
    {"api/search", .of_own_reader = answer_search},
    {"api/share", .of_own_reader = answer_share},
    {"api/diff", .of_own_reader = answer_diff},
    {NULL},
};

static bool ask_timeline(const struct route *route, struct site *site, struct exchange *exchange,
                         struct error *err)
{
    if ((route->looks_for_growth && !site_refresh(site, err)) || !site_lock(site, err))
        return false;
    exchange_watch(exchange, site->lanes.report);

    bool ok = route->of_timeline(site, exchange, err) && report_check(site->lanes.report, err);

    report_watch(site->lanes.report, NULL);
    site_unlock(site);
    return ok;
}

static bool ask_own_reader(const struct route *route, struct site *site, struct exchange *exchange,
                           struct error *err)
{
    struct report *report = site_new_reader(site, err);

    if (!report)
        return false;
    exchange_watch(exchange, report);

    bool ok = route->of_own_reader(site, report, exchange, err) && report_check(report, err);

    report_close(report);
    return ok;
}

void routes_answer(struct site *site, struct exchange *exchange, const char *name)
{
    const struct route *route = routes;
    struct error err;
    bool ok = true;

    while (route->name && strcmp(route->name, name) != 0)
        route++;
    if (!*name) {
        exchange->type = "text/html";
        ok = page_write(&exchange->body, NULL, &err);
    } else if (route->name) {
        ok = exchange_read_form(exchange, &err) &&
             (route->of_timeline ? ask_timeline : ask_own_reader)(route, site, exchange, &err);
    } else {
        exchange_refuse(exchange, HTTP_NOT_FOUND, "There is no such page.");
    }
    if (!ok)
        exchange_fail(exchange, MAX(exchange->status, HTTP_BAD_REQUEST), err.message);
}
