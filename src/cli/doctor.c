#include "collect/doctor.h"
#include "cli/printer.h"
#include "cli/reading.h"

static void print_check(void *sink, const char *check, const struct coverage *result)
{
    const char *status =
        result->status == COVERAGE_COLLECTED ? "ok" : coverage_status_name(result->status);
    struct cell cells[] = {cell_text(check), cell_text(status), cell_text(result->detail)};

    ((struct sink *)sink)->row(sink, cells);
}

static int run(struct arguments *arguments)
{
    static const struct column columns[] = {
        {"check", STYLE_PLAIN}, {"status", STYLE_PLAIN}, {"detail", STYLE_PROSE}};
    struct printer printer;
    struct error err;

    if (!printer_init(&printer, arguments, &err))
        return command_misused(arguments->command, &err);
    printer.sink.begin(&printer.sink, columns, COUNT_OF(columns));
    doctor_examine(print_check, &printer.sink);
    return conclude(printer_finish(&printer, true, &err), &err);
}

const struct command doctor_command = {
    .name = "doctor",
    .operands = "",
    .summary = "Show what can be recorded here, and the cure for what can't",
    .options = (const struct option[]){FORMAT_OPTION, {0}},
    .examples = "  kymoprof doctor\n"
                "  srun kymoprof doctor --format json\n",
    .run = run,
};
