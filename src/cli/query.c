#include "analysis/inventory.h"
#include "base/text.h"
#include "cli/message.h"
#include "cli/printer.h"
#include "cli/reading.h"
#include "os/file.h"
#include "report/format.h"

static bool add_report(struct printer *printer, const char *path, const char *place,
                       struct error *err)
{
    struct report *report = open_report(path, err);

    if (report && !printer->columns)
        inventory_begin(&printer->sink);

    bool ok = report && inventory_add(&printer->sink, report, place, err);

    close_report(report);
    return ok;
}

/* One unreadable file doesn't hide the others. */
static bool add_tree(struct printer *printer, const char *folder, struct error *err)
{
    struct path_list files = {0};
    bool listed = path_list_add_folder(&files, folder, REPORT_SUFFIX, true, err), any = false;

    for (size_t i = 0; listed && i < files.paths.count; i++) {
        const char *path = files.paths.items[i], *place = path + strlen(folder);

        if (add_report(printer, path, place + (*place == '/'), err))
            any = true;
        else
            say("warning: skipped a file: %s", err->message);
    }
    path_list_free(&files);
    return listed &&
           (any || error_set(err, "there is no readable " REPORT_SUFFIX " file under %s", folder));
}

static int run(struct arguments *arguments)
{
    struct buffer scratch = {0};
    struct printer printer;
    struct error err;

    if (!printer_init(&printer, arguments, &err))
        return command_misused(arguments->command, &err);

    const char *path = complete_report_path(arguments->operands[0], &scratch);
    bool ok = file_is_folder(path) ? add_tree(&printer, path, &err)
                                   : add_report(&printer, path, text_base_name(path), &err);

    buffer_free(&scratch);
    return conclude(printer_finish(&printer, ok, &err), &err);
}

const struct command query_command = {
    .name = "query",
    .operands = "PATH",
    .summary = "List the recordings in a file or a folder tree",
    .options = (const struct option[]){FORMAT_OPTION, {0}},
    .examples = "  kymoprof query run.kymo\n"
                "  kymoprof query --format csv results/\n",
    .min_operands = 1,
    .max_operands = 1,
    .run = run,
};
