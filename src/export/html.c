/* The viewer's page, with the answers that a server would give embedded in it. */
#include "export/export.h"

#include "analysis/device/work.h"
#include "analysis/summaries.h"
#include "base/text.h"
#include "viewer/description.h"
#include "viewer/page.h"
#include "viewer/table.h"

/* These limits keep the file small enough to mail. */
enum {
    MOST_CELLS = 500000,
    MOST_ROWS = 5000,
    MOST_TREE_ROWS = 20000,
    MOST_KINDS = 8,
};

enum selection { ALL_TABLES, BRIEF_TABLES, SAMPLE_TABLES };

/* As in `view`, --kind affects only the summaries that add up samples. */
static bool add_summaries(struct buffer *data, const struct export_request *request,
                          enum selection selection, struct profile *profile, struct error *err)
{
    bool ok = true, brief = selection == BRIEF_TABLES;
    struct profile usual = {0};

    buffer_add_text(data, "{");
    for (size_t i = 0; ok && summaries[i]; i++) {
        const struct summary *summary = summaries[i];
        struct summary_request asked = {
            .report = request->report,
            .filter = request->filter,
            .profile = summary->grouping || !request->filter.kind ? profile : &usual,
            .limit = summary->is_tree ? MOST_TREE_ROWS : MOST_ROWS,
            .brief = brief,
            .is_unasked = true,
        };

        if ((brief && !summary->is_default) || (selection == SAMPLE_TABLES && !summary->grouping))
            continue;
        asked.filter.kind = summary->grouping ? request->filter.kind : NULL;
        json_begin(data, summary->name, "");
        ok = json_add_summary(data, summary, asked, err);
        if (ok && summary == &callers_summary) {
            asked.has_all_callees = true;
            asked.limit = MOST_TREE_ROWS;
            json_begin(data, "all-callers", "");
            ok = json_add_summary(data, summary, asked, err);
        }
    }
    buffer_add_text(data, "}");
    profile_free(&usual);
    return ok;
}

static bool add_kind(struct buffer *data, const struct export_request *request, const char *kind,
                     struct error *err)
{
    struct export_request other = *request;
    struct profile profile = {0};

    other.filter.kind = kind;
    json_begin(data, kind, "");

    bool ok = add_summaries(data, &other, SAMPLE_TABLES, &profile, err);

    profile_free(&profile);
    return ok;
}

/* Adds the sample-based summaries for each kind of sample other than the one in `shown`. */
static bool add_other_kinds(struct buffer *data, const struct export_request *request,
                            const struct profile *shown, struct error *err)
{
    size_t count = request->filter.kind ? 0 : MIN(shown->kinds.count, MOST_KINDS);
    bool ok = true;

    buffer_add_text(data, "{");
    for (size_t i = 0; ok && i < count; i++) {
        uint32_t kind = shown->kinds.items[i].name;

        ok = !kind || kind == shown->kind.name ||
             add_kind(data, request, report_text(request->report, kind), err);
    }
    ok = ok && (work_row_estimate(request->report) == 0 ||
                add_kind(data, request, KIND_DEVICE_IDLE, err));
    buffer_add_text(data, "}");
    return ok;
}

static bool add_timeline(struct buffer *data, const struct export_request *request,
                         const struct lanes *lanes, struct error *err)
{
    struct lanes_view view = {request->filter.from_ns, request->filter.to_ns - 1,
                              .most_cells = MOST_CELLS, .counts_first = true,
                              .wants_details = true};
    bool ok = json_add_cells(data, lanes, &view, err);

    if (view.is_coarser)
        report_warn(request->report,
                    "the page holds at most %s events, so its timeline keeps only coarser zoom "
                    "levels; its tables count every event, and `kymoprof view` or an export with "
                    "--from and --to shows each",
                    text_count(MOST_CELLS).text);
    return ok;
}

static void add_filter(struct buffer *data, const struct filter *filter)
{
    json_begin(data, "filter", "{");
    json_add(data, "from", cell_integer(filter->from_ns));
    json_add(data, "to", cell_if(filter->to_ns != INT64_MAX, cell_integer(filter->to_ns)));
    json_add(data, "rank", cell_text(filter->ranks));
    json_add(data, "process", cell_if(filter->process != 0, cell_integer(filter->process)));
    json_add(data, "pid", cell_integer(filter->pid));
    json_add(data, "tid", cell_integer(filter->tid));
    json_add(data, "kind", cell_text(filter->kind));
    buffer_add_text(data, "}");
}

static bool add_answers(struct buffer *data, const struct export_request *request,
                        const struct lanes *lanes, struct error *err)
{
    struct profile profile = {0};

    buffer_add_text(data, "{");
    add_filter(data, &request->filter);
    json_begin(data, "cells", "");

    bool ok = add_timeline(data, request, lanes, err);

    json_begin(data, "description", "");
    ok = ok && json_add_description(data, lanes, text_base_name(request->path), NULL, 1, err);
    json_begin(data, "tables", "");
    ok = ok && add_summaries(data, request, ALL_TABLES, &profile, err);
    json_begin(data, "brief_tables", "");
    ok = ok && add_summaries(data, request, BRIEF_TABLES, &profile, err);
    json_begin(data, "other_kinds", "");
    ok = ok && add_other_kinds(data, request, &profile, err);
    buffer_add_text(data, "}");
    profile_free(&profile);
    return ok;
}

bool export_html(const struct export_request *request, struct error *err)
{
    struct buffer data = {0}, page = {0};
    struct lanes lanes;

    report_watch(request->report, request->progress);

    bool ok = lanes_load(&lanes, request->report, &request->filter, err) &&
              add_answers(&data, request, &lanes, err) && page_write(&page, &data, err);

    if (ok)
        export_drain(request, &page, true);
    lanes_free(&lanes);
    buffer_free(&data);
    buffer_free(&page);
    return ok;
}
