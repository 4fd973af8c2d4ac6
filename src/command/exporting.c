#include "command/exporting.h"

#include "command/output_stream.h"
#include "command/progress_bar.h"
#include "command/reading.h"
#include "os/terminal.h"

const struct exporter exporters[] = {
    {"perfetto", "the timeline, for ui.perfetto.dev", export_perfetto, .is_binary = true},
    {"chrome", "the timeline, as trace event JSON", export_chrome},
    {"pprof", "samples by stack, for pprof", export_pprof, .is_binary = true},
    {"folded", "samples by stack, for flame graph tools", export_folded},
    {"sqlite", "every table of `kymoprof sql`", export_sqlite, .is_binary = true,
     .keeps_coverage = true},
    {"html", "the viewer as one file, which opens from disk", export_html, .keeps_coverage = true},
    {0},
};

const char *exporter_name_at(int index)
{
    return exporters[index].name;
}

const struct exporter *exporter_find(const char *name, struct error *err)
{
    int index = choose_name(name, exporter_name_at, "export type", err);

    return index < 0 ? NULL : &exporters[index];
}

/* Warns of missing events, unless the user excluded them with a capture window or --keep-last. */
static void warn_of_losses(struct report *report)
{
    const struct report_loss *loss;

    for (size_t i = 0; (loss = report_loss(report, i)); i++) {
        if (!loss->process && (loss->effect == LOSS_EVENTS || loss->effect == LOSS_RECORDING) &&
            !report_loss_has_cause(report, loss, CAUSE_CAPTURE_WINDOW) &&
            !report_loss_has_cause(report, loss, CAUSE_KEEP_LAST)) {
            report_warn(report, "events are missing, and the export can't say so: %s",
                        report_text(report, loss->detail));
            return;
        }
    }
}

static bool write_output(const struct export_job *job, const char *path,
                         struct export_request *request, struct error *err)
{
    struct output_stream out;
    bool ok = output_stream_open(&out, path, stdout, job->overwrites, err) &&
              (path || !job->exporter->is_binary || refuse_terminal(job->exporter->name, err));

    request->out = out.stream;
    request->is_new_file = output_is_draft(&out.file);
    if (path || terminal_size(TERMINAL_OUTPUT).columns == 0)
        request->progress = progress_bar_begin("Exporting");
    ok = ok && job->exporter->write(request, err) && report_check(request->report, err);
    progress_bar_hide();
    return output_stream_close(&out, ok, err);
}

bool export_job_run(const struct export_job *job, struct error *err)
{
    const char *path = job->output && strcmp(job->output, "-") != 0 ? job->output : NULL;
    struct plan plan = {0};
    struct export_request request = {
        .report = open_report(job->input, &plan, err), .path = job->input, .filter = job->filter};
    bool ok = request.report && filter_check(&request.filter, request.report, err) &&
              export_check_kind(&request, err);

    if (ok && path && plan_includes(&plan, path))
        ok = error_set(err, "%s is the file being exported; choose another name with -o", path);
    if (ok && !job->exporter->keeps_coverage)
        warn_of_losses(request.report);
    ok = ok && write_output(job, path, &request, err);
    close_report(request.report);
    plan_free(&plan);
    return ok;
}
