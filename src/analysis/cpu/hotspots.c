/* Samples by function, by line and by module, and by who called a function. */
#include <assert.h>

#include "analysis/common/function_scopes.h"
#include "analysis/cpu/profile.h"
#include "base/text.h"

enum { DEFAULT_CALLEES = 5 };

enum grouping {
    BY_FUNCTION,
    BY_LINE,
    BY_MODULE,
};

struct hotspot {
    const char *function, *module, *file;
    uint32_t line;
    uint32_t group; /* its index before sorting */
    int64_t samples, self, total;
};

/* The time spent in `callee` when it is called from `caller`. */
struct edge {
    const struct hotspot *callee;
    struct hotspot caller; /* its `self` holds the time */
};

struct hotspots {
    const struct profile *profile;
    uint32_t *group_of_stack;
    struct stack_weight *inclusive; /* by stack */
    GROUPS(struct hotspot) groups;
    GROUPS(struct edge) edges; /* set by find_edges */
};

static bool group_stacks(struct hotspots *hotspots, struct report *report, enum grouping grouping)
{
    uint32_t *scopes = grouping == BY_FUNCTION
                           ? function_scopes_find(report, hotspots->profile->stack_count)
                           : NULL;
    bool ok = scopes || grouping != BY_FUNCTION;

    for (uint32_t stack = 0; ok && stack <= hotspots->profile->stack_count; stack++) {
        struct frame key =
            scopes ? function_of_stack(report, scopes, stack) : *report_stack_frame(report, stack);

        if (grouping == BY_MODULE)
            key = (struct frame){.module = key.module};

        const struct hotspot *spot =
            GROUP_OF(&hotspots->groups, (uint64_t)key.function << 32 | key.module,
                     (uint64_t)key.file << 32 | key.line,
                     (struct hotspot){
                         .function = report_text(report, key.function),
                         .module = report_text(report, key.module),
                         .file = report_text(report, key.file),
                         .line = key.line,
                         .group = (uint32_t)hotspots->groups.count,
                     });

        if ((ok = spot != NULL))
            hotspots->group_of_stack[stack] = spot->group;
    }
    free(scopes);
    return ok;
}

static bool add_up(struct hotspots *hotspots, struct report *report)
{
    assert(hotspots->groups.items);
    hotspots->inclusive = inclusive_weights(hotspots->profile, report, hotspots->group_of_stack,
                                            hotspots->groups.count);
    for (uint32_t stack = 0; hotspots->inclusive && stack <= hotspots->profile->stack_count;
         stack++) {
        const struct stack_weight *weight = &hotspots->profile->by_stack[stack];
        struct hotspot *group = &hotspots->groups.items[hotspots->group_of_stack[stack]];

        value_add_to(&group->samples, weight->samples);
        value_add_to(&group->self, weight->amount);
        value_add_to(&group->total, hotspots->inclusive[stack].amount);
    }
    return hotspots->inclusive != NULL;
}

static bool has_own_samples(const struct hotspot *spot)
{
    return spot->samples > 0 || spot->self > 0;
}

static int compare_hotspots(const void *left, const void *right)
{
    const struct hotspot *a = left, *b = right;
    int order = COMPARE(b->self, a->self);

    order = order ? order : COMPARE(b->total, a->total);
    order = order ? order : summary_compare_text(a->function, b->function);
    order = order ? order : summary_compare_text(a->module, b->module);
    order = order ? order : summary_compare_text(a->file, b->file);
    return order ? order : COMPARE(a->line, b->line);
}

static bool find_hotspots(struct hotspots *hotspots, const struct summary_request *request,
                          enum grouping grouping)
{
    *hotspots = (struct hotspots){summary_profile(request)};
    if (!hotspots->profile)
        return false;
    /* The default output and the viewer show the other kinds of samples, so don't warn there. */
    if (!request->is_interactive && (!request->brief || report_source(request->report, 0)->origin))
        profile_warn_of_others(hotspots->profile, request->report, &request->filter);
    hotspots->group_of_stack = calloc((size_t)hotspots->profile->stack_count + 1, sizeof(uint32_t));
    if (!report_allocated(request->report, hotspots->group_of_stack &&
                                               group_stacks(hotspots, request->report, grouping) &&
                                               add_up(hotspots, request->report)))
        return false;
    /* Time in kymoprof's own code is left out here. `overview` and `modules` show it. */
    for (size_t i = 0; i < hotspots->groups.count; i++) {
        struct hotspot *spot = &hotspots->groups.items[i];

        if (is_own_code(spot->function))
            spot->samples = spot->self = spot->total = 0;
    }
    ARRAY_SORT(&hotspots->groups, compare_hotspots);
    return true;
}

static void free_hotspots(struct hotspots *hotspots)
{
    free(hotspots->group_of_stack);
    free(hotspots->inclusive);
    GROUPS_FREE(&hotspots->groups);
    GROUPS_FREE(&hotspots->edges);
}

static void summarize_samples(const struct summary_request *request)
{
    static const struct column columns[] = {
        {"self_percent", STYLE_PERCENT},
        {"self_ns", STYLE_DURATION},
        {"total_percent", STYLE_PERCENT},
        {"total_ns", STYLE_DURATION},
        {"samples", STYLE_COUNT},
        {"module", STYLE_NAME},
        {"function", STYLE_FUNCTION},
        {"file", STYLE_PATH},
        {"line", STYLE_PLAIN},
    };
    static const size_t column_counts[] = {[BY_MODULE] = 6, [BY_FUNCTION] = 7, [BY_LINE] = 9};
    struct hotspots hotspots;
    bool is_found = find_hotspots(&hotspots, request, (enum grouping)request->variant);

    profile_begin_table(request, columns, column_counts[request->variant]);
    for (size_t i = 0; is_found && i < hotspots.groups.count; i++) {
        const struct hotspot *spot = &hotspots.groups.items[i];
        int64_t whole = hotspots.profile->total.amount;
        struct cell cells[] = {
            cell_percent(spot->self, whole),
            cell_integer(spot->self),
            cell_percent(spot->total, whole),
            cell_integer(spot->total),
            cell_if(hotspots.profile->kind.counts_samples, cell_integer(spot->samples)),
            cell_text(spot->module),
            cell_text(spot->function),
            cell_text(spot->file),
            cell_positive(spot->line),
        };

        /* In the default output the heap has its own tables, so write no rows for it here. */
        if (request->brief && hotspots.profile->is_of_heap && !request->filter.kind)
            break;
        if (has_own_samples(spot) || (spot->total > 0 && !request->brief))
            summary_row(request, cells);
    }
    free_hotspots(&hotspots);
}

/* Whether the function has this name, which may be written `module!function` as in debuggers. */
static bool is_named(struct report *report, const struct hotspot *spot, const char *name)
{
    struct buffer plain = {0};

    if (!spot->function)
        return false;
    if (spot->module && text_starts_with(name, spot->module) && name[strlen(spot->module)] == '!')
        name += strlen(spot->module) + 1;

    size_t size = strlen(name);

    function_name_add_plain(&plain, spot->function);

    bool matches = strcmp(buffer_text(&plain), name) == 0 ||
                   (strncmp(spot->function, name, size) == 0 && strchr("(", spot->function[size]));

    report_free_text(report, &plain);
    return matches;
}

static int compare_edges(const void *left, const void *right)
{
    const struct edge *a = left, *b = right;

    return a->callee != b->callee ? COMPARE(a->callee, b->callee)
                                  : compare_hotspots(&a->caller, &b->caller);
}

static int compare_totals(const void *left, const void *right)
{
    const struct hotspot *a = left, *b = right;

    return a->total != b->total ? COMPARE(b->total, a->total) : compare_hotspots(a, b);
}

static bool is_callee(const struct summary_request *request, const struct hotspot *spot,
                      size_t place)
{
    if (request->function)
        return spot->total > 0 && is_named(request->report, spot, request->function);
    return request->has_all_callees ? spot->total > 0
                                    : place < DEFAULT_CALLEES && has_own_samples(spot);
}

/* Adds up time by caller. Only a recursion's outermost call counts, so the shares sum to 100%. */
static bool find_edges(struct hotspots *hotspots, const struct summary_request *request)
{
    struct {
        const struct hotspot *spot;
        bool is_callee;
    } *groups = calloc(hotspots->groups.count + 1, sizeof *groups);
    bool ok = groups != NULL;

    for (size_t i = 0; ok && i < hotspots->groups.count; i++) {
        const struct hotspot *spot = &hotspots->groups.items[i];

        groups[spot->group].spot = spot;
        groups[spot->group].is_callee = is_callee(request, spot, i);
    }
    for (uint32_t stack = 0; ok && stack <= hotspots->profile->stack_count; stack++) {
        const struct stack_weight *weight = &hotspots->inclusive[stack];
        uint32_t callee = hotspots->group_of_stack[stack],
                 caller = hotspots->group_of_stack[report_stack_parent(request->report, stack)];

        if (!groups[callee].is_callee || stack_weight_is_empty(weight))
            continue;

        const struct hotspot *spot = groups[caller].spot;

        assert(spot);

        struct edge *edge =
            GROUP_OF(&hotspots->edges, callee, caller,
                     (struct edge){groups[callee].spot, {spot->function, spot->module}});

        if ((ok = edge != NULL)) {
            value_add_to(&edge->caller.samples, weight->samples);
            value_add_to(&edge->caller.self, weight->amount);
        }
    }
    ARRAY_SORT(&hotspots->edges, compare_edges);
    free(groups);
    return ok;
}

static void write_edges(const struct summary_request *request, const struct hotspots *hotspots)
{
    static const struct column columns[] = {
        {"function", STYLE_FUNCTION},    {"share_percent", STYLE_PERCENT},
        {"total_ns", STYLE_DURATION},    {"samples", STYLE_COUNT},
        {"caller_module", STYLE_NAME},   {"caller", STYLE_FUNCTION},
        {"function_module", STYLE_NAME},
    };

    profile_begin_table(request, columns, COUNT_OF(columns));
    for (size_t i = 0; i < hotspots->edges.count; i++) {
        const struct hotspot *callee = hotspots->edges.items[i].callee,
                             *caller = &hotspots->edges.items[i].caller;
        struct cell cells[] = {
            cell_text(callee->function),
            cell_percent(caller->self, callee->total),
            cell_integer(caller->self),
            cell_if(request->profile->kind.counts_samples, cell_integer(caller->samples)),
            cell_text(caller->module),
            cell_text(caller->function),
            cell_text(callee->module),
        };

        summary_row(request, cells);
    }
}

static void summarize_callers(const struct summary_request *request)
{
    struct hotspots hotspots;
    struct error failure;

    if (find_hotspots(&hotspots, request, BY_FUNCTION)) {
        if (request->has_all_callees)
            ARRAY_SORT(&hotspots.groups, compare_totals);
        report_allocated(request->report, find_edges(&hotspots, request));
    }
    if (request->function && hotspots.edges.count == 0) {
        error_set(&failure, "no sample has a function named %s; `-r hotspots -n 0` lists them",
                  request->function);
        report_fail(request->report, &failure);
    }
    write_edges(request, &hotspots);
    free_hotspots(&hotspots);
}

const struct summary hotspots_summary = {
    .name = "hotspots",
    .help = "CPU time by function",
    .title = "Hotspots",
    .grouping = "by function",
    .write = summarize_samples,
    .variant = BY_FUNCTION,
    .needs = {&need_samples},
    .rows = "samples of the program",
    .is_default = true,
};

const struct summary lines_summary = {
    .name = "lines",
    .help = "CPU time by source line",
    .title = "Hotspots by line",
    .grouping = "by source line",
    .write = summarize_samples,
    .variant = BY_LINE,
    .needs = {&need_samples},
    .rows = "samples of the program",
};

const struct summary modules_summary = {
    .name = "modules",
    .help = "CPU time by program and library",
    .title = "Hotspots by module",
    .grouping = "by program and library",
    .write = summarize_samples,
    .variant = BY_MODULE,
    .needs = {&need_samples},
    .rows = "samples of the program",
};

const struct summary callers_summary = {
    .name = "callers",
    .help = "who called a function",
    .title = "Callers",
    .grouping = "by caller",
    .write = summarize_callers,
    .needs = {&need_samples},
    .rows = "samples of the program",
};
