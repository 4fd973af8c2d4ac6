/* Prints each finding as a few sentences, with the --from and --to that show an example of it. */
#include "analysis/findings/diagnosis.h"
#include "base/text.h"
#include "render/summary_text.h"

void write_findings_text(const struct summary_request *request)
{
    static const struct column columns[] = {
        {"title", STYLE_PLAIN}, {"could_save", STYLE_PROSE}, {"evidence", STYLE_PROSE},
        {"try", STYLE_PROSE},   {"example", STYLE_PLAIN},
    };
    struct diagnosis diagnosis;

    findings_load(&diagnosis, request);
    summary_begin(request, columns, COUNT_OF(columns), 0);
    for (size_t i = 0; i < diagnosis.findings.count; i++) {
        struct finding *finding = &diagnosis.findings.items[i];
        struct buffer saving = {0}, example = {0}, advice = {0};
        int64_t from_us = MAX(finding->start_ns, 0) / 1000,
                to_us = value_add(finding->start_ns, finding->duration_ns) / 1000 + 1;

        buffer_printf(&saving, "up to %s, %.0f%% of %s", text_duration(finding->saving_ns).text,
                      percent_of(finding->saving_ns, finding->whole_ns), finding->whole);
        buffer_printf(&example, "--from %.6f --to %.6f", (double)from_us / 1e6,
                      (double)to_us / 1e6);

        struct cell cells[] = {
            cell_text(finding->kind->title),
            cell_if(finding->saving_ns != VALUE_NULL, cell_text(buffer_text(&saving))),
            cell_text(buffer_text(&finding->evidence)),
            cell_text(finding_advice(finding->kind, &advice)),
            cell_if(finding->start_ns != VALUE_NULL, cell_text(buffer_text(&example))),
        };

        summary_row(request, cells);
        report_free_text(request->report, &saving);
        report_free_text(request->report, &example);
        report_free_text(request->report, &advice);
    }
    findings_free(&diagnosis);
}
