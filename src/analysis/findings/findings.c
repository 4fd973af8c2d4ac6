#include "analysis/findings/diagnosis.h"

static void gather(struct diagnosis *diagnosis)
{
    diagnosis->attribution.iterations = &diagnosis->iterations;
    iterations_load_series(&diagnosis->iterations, diagnosis->report);
    if (!summary_is_too_slow(diagnosis->request, "findings",
                             idle_attribution_row_estimate(diagnosis->report)))
        idle_attribution_load(&diagnosis->attribution, diagnosis->report,
                              &diagnosis->request->filter);
    for (size_t i = 0; i < diagnosis->attribution.usages.devices.all.count; i++) {
        const struct usage *usage = &diagnosis->attribution.usages.all[i];

        diagnosis->most_work_ns = MAX(diagnosis->most_work_ns, usage->all_work_ns);
        diagnosis->most_kernels = MAX(diagnosis->most_kernels, usage->all_kernels);
    }
}

static void ask_finders(struct diagnosis *diagnosis)
{
    static const struct {
        finder *find;
        bool judges_pace; /* the finder judges timing, which reading hardware counters distorts */
    } finders[] = {
        {find_device_losses, true},   {find_warm_up, true},
        {find_low_occupancy},         {find_throttling},
        {find_straggler, true},       {find_slow_iterations, true},
        {find_lock_contention, true}, {find_memory_growth},
    };
    bool has_counters = diagnosis_has_counters(diagnosis);

    if (has_counters && !diagnosis->request->is_unasked)
        report_warn(
            diagnosis->report,
            "reading counters stalls each launch, so `findings` does not judge idle time or waiting; record without --kernel-metrics for those");
    for (size_t i = 0; i < COUNT_OF(finders) && !report_has_failed(diagnosis->report); i++) {
        if (!has_counters || !finders[i].judges_pace)
            finders[i].find(diagnosis);
    }
    for (size_t i = 0; i < diagnosis->findings.count; i++)
        report_allocated(diagnosis->report, !diagnosis->findings.items[i].evidence.failed);
}

static int compare_findings(const void *left, const void *right)
{
    const struct finding *a = left, *b = right;

    return a->saving_ns != b->saving_ns ? COMPARE(b->saving_ns, a->saving_ns)
                                        : strcmp(a->kind->name, b->kind->name);
}

void findings_load(struct diagnosis *diagnosis, const struct summary_request *request)
{
    *diagnosis = (struct diagnosis){request, request->report,
                                    report_run_ns(request->report, &request->filter)};
    gather(diagnosis);
    ask_finders(diagnosis);
    ARRAY_SORT(&diagnosis->findings, compare_findings);
}

void findings_free(struct diagnosis *diagnosis)
{
    for (size_t i = 0; i < diagnosis->findings.count; i++)
        buffer_free(&diagnosis->findings.items[i].evidence);
    free(diagnosis->findings.items);
    free(diagnosis->iterations.all.items);
    idle_attribution_free(&diagnosis->attribution);
}

const char *finding_advice(const struct finding_kind *kind, struct buffer *text)
{
    buffer_add_text(text, kind->advice);
    if (kind->tables)
        buffer_printf(text, " `stats -r %s` tells more.", kind->tables);
    return buffer_text(text);
}

static void summarize_findings(const struct summary_request *request)
{
    static const struct column columns[] = {
        {"finding", STYLE_PLAIN},          {"saving_ns", STYLE_DURATION},
        {"saving_percent", STYLE_PERCENT}, {"percent_of", STYLE_PLAIN},
        {"start_ns", STYLE_INSTANT},       {"duration_ns", STYLE_DURATION},
        {"source", STYLE_PLAIN},           {"pid", STYLE_PLAIN},
        {"device", STYLE_PLAIN},           {"title", STYLE_NAME},
        {"evidence", STYLE_PROSE},         {"advice", STYLE_PROSE},
    };
    struct summary_request for_programs = *request;
    struct diagnosis diagnosis;

    findings_load(&diagnosis, request);
    for_programs.for_people = false; /* keeps `process`, which the viewer links to */
    summary_begin_owned(&for_programs, columns, COUNT_OF(columns), 0);
    for (size_t i = 0; i < diagnosis.findings.count; i++) {
        struct finding *finding = &diagnosis.findings.items[i];
        bool saves = finding->saving_ns != VALUE_NULL;
        struct buffer advice = {0};
        struct cell cells[] = {
            cell_text(finding->kind->name),
            cell_integer(finding->saving_ns),
            cell_if(saves, cell_percent(finding->saving_ns, finding->whole_ns)),
            cell_if(saves, cell_text(finding->whole)),
            cell_integer(finding->start_ns),
            cell_if(finding->start_ns != VALUE_NULL, cell_integer(finding->duration_ns)),
            identity_source(finding->source),
            cell_integer(report_process(request->report, finding->process)->pid),
            cell_integer(finding->device),
            cell_text(finding->kind->title),
            cell_text(buffer_text(&finding->evidence)),
            cell_text(finding_advice(finding->kind, &advice)),
        };

        sink_identify(
            request->sink,
            (struct identity){.source = identity_source(finding->source),
                              .process = finding->process,
                              .device = cell_integer(finding->device),
                              .shape = cell_if(finding->shape != 0, cell_integer(finding->shape))});
        summary_row_owned(request, cells, finding->source, finding->process);
        report_free_text(request->report, &advice);
    }
    findings_free(&diagnosis);
}

const struct summary findings_summary = {
    .name = "findings",
    .help = "what is slow and why, by the time that it could save",
    .title = "Findings",
    .write = summarize_findings,
    .rows = "fault that a finding looks for and that is worth mending",
    .is_default = true,
    .is_paged = true,
};
