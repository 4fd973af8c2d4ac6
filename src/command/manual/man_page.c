#include <limits.h>

#include "command/manual/manual.h"

static const char opening[] =
    ".TH KYMOPROF 1 \"\" \"kymoprof " KYMOPROF_VERSION "\" \"User Commands\"\n"
    ".nh\n.ad l\n"
    ".SH NAME\n"
    "kymoprof \\- profile native and GPU jobs\n"
    ".SH SYNOPSIS\n"
    ".B kymoprof\n.IR COMMAND \" [\" OPTIONS \"] ...\"\n.br\n"
    ".B kymoprof help\n.RI [ COMMAND ]\n.br\n"
    ".B kymoprof \\-\\-version\n"
    ".SH DESCRIPTION\n"
    "kymoprof records call stacks, CUDA and OpenCL work, power, NVTX ranges, threads, waits, the\n"
    "heap and MPI on one clock: here, over ssh or across a cluster.\n"
    "It writes one report that survives a kill and opens without the program.\n"
    ".PP\n"
    "A \\fIPATH\\fR to read is a report, another tool's file, a folder with the files of one job,\n"
    "or \\- for standard input.\n"
    "A \\fITIME\\fR is seconds, or a number followed by ns, us, ms, s, m or h.\n"
    "A \\fILIST\\fR is separated by commas, and its option may be repeated.\n"
    "Data goes to standard output, and messages to standard error.\n"
    ".SH COMMANDS\n";

static const char closing[] =
    ".SH SEE ALSO\n"
    "The guides and the reference, in \\fIshare/doc/kymoprof\\fR of the installation.\n";

static const struct {
    enum exit_code code;
    const char *meaning;
} exit_codes[] = {
    {EXIT_OK, "Success."},
    {EXIT_ERROR, "An error."},
    {EXIT_USAGE, "Wrong usage."},
    {EXIT_REGRESSION, "diff found a regression past --fail-above."},
    {EXIT_OUR_FAILURE, "record was misused, failed before the launch, or did not meet --require."},
    {EXIT_CANNOT_RUN, "The program can't be run."},
    {EXIT_NOT_FOUND, "The program was not found."},
    {EXIT_CONNECTION_LOST, "The connection of --ssh was lost."},
};

/* groff would turn these characters into typographic ones, which break a pasted command. */
static const char *const escapes[UCHAR_MAX + 1] = {
    ['\\'] = "\\e",  ['-'] = "\\-",   ['\''] = "\\(aq",
    ['`'] = "\\(ga", ['^'] = "\\(ha", ['~'] = "\\(ti"};

static void add_text(struct buffer *out, const char *before, const char *text, const char *after)
{
    buffer_add_text(out, before);
    for (const char *c = text; *c; c++) {
        if (*c == '.' && (c == text || c[-1] == '\n'))
            buffer_add_text(out, "\\&");
        if (escapes[(unsigned char)*c])
            buffer_add_text(out, escapes[(unsigned char)*c]);
        else
            buffer_add(out, c, 1);
    }
    buffer_add_text(out, after);
}

static void add_option(struct buffer *out, const struct option *option)
{
    buffer_add_text(out, ".TP\n");
    if (option->letter)
        buffer_printf(out, "\\fB\\-%c\\fR, ", option->letter);
    add_text(out, "\\fB\\-\\-", option->name, "\\fR");
    if (option->value)
        add_text(out, " \\fI", option->value, "\\fR");
    add_text(out, "\n", option->help, "\n");
}

static void add_more_help(struct buffer *out, const struct command *command)
{
    struct buffer text = {0};

    command_add_more_help(command, &text);
    if (text.size > 0)
        add_text(out, ".PP\n.nf\n", buffer_text(&text) + strspn(buffer_text(&text), "\n"), ".fi\n");
    out->failed |= text.failed;
    buffer_free(&text);
}

static void add_command(struct buffer *out, const struct command *command)
{
    add_text(out, ".SS ", command->name, "\n");
    add_text(out, "\\fBkymoprof ", command->name, "\\fR");
    if (command->options->help)
        buffer_add_text(out, " [\\fIOPTIONS\\fR]");
    if (*command->operands)
        add_text(out, " \\fI", command->operands, "\\fR");
    add_text(out, "\n.PP\n", command->summary, ".\n");
    for (const struct option *option = command->options; option->help; option++)
        add_option(out, option);
    add_more_help(out, command);
    add_text(out, ".PP\nExamples:\n.nf\n", command->examples, ".fi\n");
}

void man_page_add(struct buffer *out, const struct command *const *commands)
{
    buffer_add_text(out, opening);
    for (const struct command *const *command = commands; *command; command++)
        add_command(out, *command);
    buffer_add_text(out, ".SH EXIT STATUS\n"
                         "Once its program runs, \\fBrecord\\fR ends as that did. Otherwise:\n");
    for (size_t i = 0; i < sizeof exit_codes / sizeof *exit_codes; i++) {
        buffer_printf(out, ".TP\n.B %d\n", (int)exit_codes[i].code);
        add_text(out, "", exit_codes[i].meaning, "\n");
    }
    buffer_add_text(out, closing);
}
